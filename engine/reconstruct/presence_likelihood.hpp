#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"

namespace esr::inline reconstruct {

inline constexpr int kGapRateClasses = 4;

/// A process of two states, residue and gap, on the fitted tree. Columns are independent.
struct GapModel {
    double residue_frequency = 1;
    double rate = 0;   ///< How often a state is drawn anew from the frequencies, per unit of branch length.
    double alpha = 1;  ///< The gamma shape of the rate among columns.
    /// The chance that a tip's state is drawn anew whatever its branch's length. Misaligned sequences differ
    /// even from their twins, and should not drag their ancestors along.
    double tip_noise = 0;
    /// The odds of a residue at the root, over those at equilibrium. At 1 the process is reversible. Above 1,
    /// deletions outnumber insertions.
    double root_excess = 1;

    /// Of a gap and of a residue.
    [[nodiscard]] std::array<double, 2> frequencies() const {
        return {1 - residue_frequency, residue_frequency};
    }
    [[nodiscard]] std::array<double, 2> root_frequencies() const;
};

/// By class of rate and node: the chance that the state is drawn anew on the branch above.
std::array<std::vector<double>, kGapRateClasses> redraw_chances(const GapModel& model, const Tree& tree);

enum class Occupancy : std::uint8_t { gap, residue, unknown };

using Occupancies = std::vector<std::vector<Occupancy>>;  ///< [sequence][column]

/// `X` is a residue. `?` is unknown, and so is all of a sequence that has only gaps.
Occupancies occupancies(const Alignment& alignment);

/// Few patterns of gaps occur below any node, so each is computed once for all the columns that share it.
class PresenceLikelihood {
public:
    PresenceLikelihood(const Occupancies& tips, Tree tree);

    void evaluate(const GapModel& model);

    /// Given that some sequence has a residue there, as alignments hold no other columns.
    [[nodiscard]] double column_log_likelihood(int column) const;

    /// By node, the probability of a residue: an ancestor's given all tips, a tip's given all other tips.
    [[nodiscard]] std::vector<double> presence(int column) const;

private:
    /// The likelihood of a gap and of a residue. Each has its own power of two, as a wide polytomy can push
    /// them further apart than a double reaches, and then bring them back.
    struct Partial {
        std::array<double, 2> value{1, 1};
        std::array<int, 2> exponent{};
    };
    /// Carries partial `first` up the branch of `node` or, with no node, multiplies it by `second`.
    struct Step {
        int node, first, second;
    };

    static Partial aligned(const Partial& partial);
    static Partial lifted(const Partial& below, double redrawn, const std::array<double, 2>& frequency);
    /// Each class's share of a column's likelihood, and the logarithm of that likelihood.
    [[nodiscard]] std::pair<std::array<double, kGapRateClasses>, double> class_shares(int column) const;

    Tree tree_;
    std::vector<Step> steps_;
    std::vector<std::vector<int>> inside_;  ///< [node][column]: a partial. One more column holds only gaps.
    std::array<double, 2> frequency_{}, root_frequency_{};
    std::array<std::vector<double>, kGapRateClasses> redrawn_;  ///< By class and node.
    std::array<std::vector<Partial>, kGapRateClasses> partials_;
    double log_observable_ = 0;
};

}  // namespace esr::inline reconstruct
