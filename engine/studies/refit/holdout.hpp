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

/// By wide tile, marks for the components that it is computed under. Empty stands for all of them.
using TileComponents = std::vector<std::vector<char>>;

/// Those that matter to some column of each tile, in the whole data or in the training data.
TileComponents relevant_components(const Baseline& baseline, Holdout holdout);

/// The training data's log-likelihood.
Objective training_objective(const Baseline& baseline, Holdout holdout,
                             const TileComponents& components = {});

}  // namespace esr
