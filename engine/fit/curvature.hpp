#pragma once

#include <vector>

#include "engine/fit/space.hpp"
#include "engine/numeric/sparse.hpp"

namespace esr::inline fit {

/// The full-data likelihood around its optimum: what every fold starts from.
struct Curvature {
    Point optimum;
    /// Minus the Hessian. Neighbouring branches and the model's parameters have entries of their own. Distant
    /// branches interact only through the columns' unknown rates, which is the part of low rank.
    SparseLowRank information;
    /// The gradient of each column's log-likelihood: [parameter * columns + column].
    std::vector<float> scores;
    /// Whether a component matters to a column: [column * components + component].
    std::vector<char> relevant;
    ComponentLists representatives;  ///< Where the model has many profiles.
};

/// The branches' entries are exact, or under many profiles those of the representatives, and the model's are
/// differences of exact gradients. Up to `dense_branches` branches, every pair of them has an entry.
Curvature measure_curvature(Executor& executor, const Problem& problem, const Fit& full,
                            int dense_branches = 100);

}  // namespace esr::inline fit
