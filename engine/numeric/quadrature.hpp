#pragma once

#include "engine/numeric/dense.hpp"

namespace esr::inline numeric {

/// Moves a distribution onto `count` of its own points, so that sums over it cost less. The total and the
/// next `count` - 1 moments stay the same, and of the ways to achieve that, this one comes closest in the
/// moment after those. The other masses are 0. With too few distinct points, all are kept.
Vector on_few_points(const Vector& points, const Vector& masses, int count);

/// Kernel quadrature: weights, few of them above 0 and none below, that make a sum of functions out of some
/// of them. `products` holds the inner product of each function with each. The weighted sum is within
/// `tolerance` of the plain sum, in that norm.
Vector sparse_weights(const std::vector<Vector>& products, double tolerance);

}  // namespace esr::inline numeric
