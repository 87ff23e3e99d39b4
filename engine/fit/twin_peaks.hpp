#pragma once

#include <span>
#include <vector>

#include "engine/fit/space.hpp"

namespace esr {

/// Where the tree parts sequences that are all but identical, the likelihood has two kinds of peak: they
/// arrived at the same residues separately, or the branches between them are closed and everything that hangs
/// from those is long. Returns a start of the second kind for each such group that x has of the first.
std::vector<Vector> close_paths(const Tree& tree, const ParameterSpace& space, const Vector& x,
                                std::span<const Column> columns);

}  // namespace esr
