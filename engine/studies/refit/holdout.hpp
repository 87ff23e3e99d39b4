#pragma once

#include "engine/studies/refit/baseline.hpp"

namespace esr {

/// What a fold hides: one cell, a whole sequence (no column), or a whole column (no sequence).
struct Holdout {
    int sequence = kNone;
    int column = kNone;

    [[nodiscard]] bool touches(int j) const { return column == kNone || column == j; }
};

/// Column j as the training data have it.
Column training_column(const Baseline& baseline, Holdout holdout, int j);

/// The full problem's bounds, with counted frequencies pinned at the training data's counts.
Bounds training_bounds(const Baseline& baseline, Holdout holdout);

/// The fold as a problem of its own, which knows nothing of the full fit.
Problem training_problem(const Baseline& baseline, Holdout holdout);

/// `ParameterSpace::across` for the training data.
std::vector<int> training_across(const Baseline& baseline, Holdout holdout);

/// Marks those that matter to some column of a tile, in the whole data or in the training data.
std::vector<char> relevant_components(const Baseline& baseline, Holdout holdout, const Tile& tile);

/// `relevant` leaves out of each tile the components that none of its columns can use.
enum class Components : std::uint8_t { all, relevant };

/// The training data's log-likelihood.
Objective training_objective(const Baseline& baseline, Holdout holdout, Components components);

}  // namespace esr
