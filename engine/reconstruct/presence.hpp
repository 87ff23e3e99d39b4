#pragma once

#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"

namespace esr::inline reconstruct {

inline constexpr int kGapFolds = 5;

/// How often a tip's hidden residue or gap is called rightly, from the rest of its column and a model
/// fitted to other columns. Columns without any residue are not counted.
struct GapValidation {
    double residues = 0, residues_correct = 0;
    double gaps = 0, gaps_correct = 0;
    double expected_correct = 0;  ///< The sum of the calls' probabilities.
    double majority_correct = 0;  ///< By the majority of the column's other tips, for comparison.
    double unconverged_fits = 0;  ///< Of the fit to all columns and those of the folds.
};

struct Presence {
    GapModel model;
    double log_likelihood = 0;
    /// [node][column]: the probability of a residue. A tip has its own state, where that is known.
    std::vector<std::vector<float>> probability;
    GapValidation validation;
};

struct GapFitSettings {
    bool rooted = false;   ///< The top node is the family's ancestor, so `GapModel::root_excess` is fitted.
    int iterations = 200;  ///< A fit that takes more counts as unconverged.
};

/// Fits the gap model by maximum likelihood on the tree's lengths, applies it to each column alone, and
/// cross-validates it.
Presence infer_presence(const Occupancies& tips, const Tree& tree, const GapFitSettings& settings = {});

}  // namespace esr::inline reconstruct
