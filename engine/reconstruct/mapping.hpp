#pragma once

// Stochastic mapping (Nielsen 2002) by uniformisation (Rodrigue, Philippe and Lartillot 2008). With m for the
// fastest rate of leaving a state and B = I + Q / m, a branch of length t has a Poisson number of steps of B,
// with mean m t, of which some change nothing. That needs no eigensystem, so every draw can have a new
// process.

#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"
#include "models/model.hpp"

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
    /// Single precision is ample for a draw, and twice as fast.
    using Row = std::array<float, kStates>;

    /// The series of one branch: B^n x for the partial likelihoods x below it, from n = 0.
    struct Series {
        std::size_t list = 0, first = 0;
        int terms = 0;
    };

    void set_process(const ColumnProcess& process);
    [[nodiscard]] Row step(const Row& below) const;
    [[nodiscard]] Row message(int node, std::size_t list, std::size_t first, double length);
    void pass_up(std::span<const StateSet> column, std::span<const double> lengths);
    void draw_branch(int node, double length, Random& random);

    const Tree& tree_;
    std::array<Row, kStates> from_{}, to_{};  ///< B by rows, and by columns.
    StateVector leaving_{};
    double fastest_ = 0;
    /// Tips with the same residue share a list of rows. The last list is for all other nodes.
    std::array<std::vector<Row>, kStates + 1> lists_;
    std::vector<Series> series_;
    std::vector<Row> partials_;
    std::vector<char> has_residue_;
    std::vector<std::pair<int, double>> path_;
    Mapping mapping_;
};

}  // namespace esr::inline reconstruct
