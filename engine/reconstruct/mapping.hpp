#pragma once

// Stochastic mapping (Nielsen 2002) by uniformisation (Rodrigue, Philippe and Lartillot 2008). With m for the
// fastest rate of leaving a state and B = I + Q / m, a branch of length t has a Poisson number of steps of B,
// with mean m t, of which some change nothing. That needs no eigensystem, so every draw can have a new
// process.

#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"
#include "engine/reconstruct/mapping_kernel.hpp"

namespace esr::inline reconstruct {

/// The rate from a to b is exchangeabilities[a][b] * weights[b], and the root is drawn by the weights.
struct ColumnProcess {
    std::array<StateVector, kStates> exchangeabilities;  ///< With 0 on the diagonal.
    StateVector weights;
};

/// One history of one column, as far as the process's likelihood depends on it.
struct Mapping {
    struct Substitution {
        int node;  ///< The one below its branch.
        int from, to;
    };

    std::vector<int> states;  ///< By node; `kNone` where no tip below has a residue.
    std::vector<Substitution> substitutions;
    StateVector dwell{};           ///< The length of tree that is spent in each state.
    std::vector<double> pressure;  ///< By node: the mean rate of leaving the state, along the branch.
};

/// Draws histories from their posterior. It keeps its buffers from one column to the next.
class Mapper {
public:
    explicit Mapper(const Tree& tree);

    /// `column` is by sequence. The result is valid until the next call.
    const Mapping& draw(std::span<const StateSet> column, const ColumnProcess& process,
                        std::span<const double> lengths, Random& random);

private:
    void set_process(const ColumnProcess& process);
    void draw_branch(int node, double length, Random& random);

    const Tree& tree_;
    std::array<Uniformised::Row, kStates> from_{};  ///< B by rows.
    StateVector leaving_{};
    Uniformised pass_;
    std::vector<std::pair<int, double>> path_;
    Mapping mapping_;
};

}  // namespace esr::inline reconstruct
