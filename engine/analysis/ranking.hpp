#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/analysis/statistics.hpp"

namespace esr::inline analysis {

/// What ranking needs of one model's predictions. The arrays are [sequence][column].
struct CellScores {
    std::vector<double> log_probability;  ///< Of the true residue; NaN where there is none to score.
    std::vector<std::uint8_t> mistake;
    std::vector<float> top_probability;
};
CellScores score_cells(const Alignment& alignment, const SchemeResults& results);

/// Fewer columns give no usable standard error.
inline constexpr int kLeastColumnsToCompare = 10;

/// [sequence][column]: 1 where there is a residue to score, and its prediction is done.
using ScoredCells = std::vector<std::uint8_t>;
ScoredCells scored_cells(const Alignment& alignment, const SchemeResults& results);

/// Models that can be compared, and the cells that all of them have scored.
struct Comparison {
    std::vector<std::size_t> models;  ///< Places in the input, ascending. Empty if nothing is scored.
    ScoredCells cells;
    int columns = 0;  ///< That hold one of the cells.
};

/// Admits models from the one with the most cells down, each if it has at least half of the cells that are
/// common so far. So a short trial cannot shrink the comparison of the others. The second model has no
/// comparison to shrink, and is also admitted with `kLeastColumnsToCompare` common columns.
Comparison comparable_models(int columns, std::span<const std::span<const std::uint8_t>> scored);

/// One model, set against the first in the ranking.
struct RankedModel {
    int model = 0;                   ///< Its place in the input.
    double log_probability = 0;      ///< Of the true residues.
    double average_probability = 0;  ///< Of the most probable ones.
    double difference = 0;           ///< From the first model; never positive.
    double standard_error = 0;       ///< Of the difference, with columns as the independent units.
    /// The difference is more than two standard errors, and more than 1, which the fits' own tolerances
    /// could account for.
    bool worse = false;
    /// The mistakes that only one of the two makes, and the median entropy of their columns (figure 6d).
    int own_mistakes = 0, first_models_own_mistakes = 0;
    double own_entropy = kUndefined, first_models_own_entropy = kUndefined;
    /// For a tied model: the residues in which an ancestor differs from the first model's, on average and at
    /// most.
    double mean_ancestor_difference = kUndefined, most_ancestor_difference = kUndefined;
};

struct Ranking {
    std::vector<RankedModel> models;  ///< The best first; ties keep the input's order.
    std::int64_t residues = 0;        ///< Only those that every model has predicted are compared.
    int columns = 0;                  ///< That hold one of them.
};

Ranking rank_models(const Alignment& alignment, std::span<const CellScores> models);

/// Each ancestor's most probable residues, with `-` for a gap, by its name.
using AncestralResidues = std::map<std::string, std::string>;

/// Over the ancestors that both have, and the columns where both have a residue.
void compare_ancestors(RankedModel& tied, const AncestralResidues& first, const AncestralResidues& own);

}  // namespace esr::inline analysis
