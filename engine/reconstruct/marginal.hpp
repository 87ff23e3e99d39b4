#pragma once

#include <array>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/executor.hpp"
#include "engine/core/tree.hpp"
#include "models/model.hpp"

namespace esr {

using Distribution = std::array<float, kStates>;

Distribution to_distribution(const StateVector& probabilities);

/// The 20 x N distribution of one node: one entry for each column.
using Reconstruction = std::vector<Distribution>;

/// One reconstruction for each node of the tree, at the given lengths and values. An ancestor's is
/// conditional on all tips, and a tip's on all other tips.
std::vector<Reconstruction> marginal_reconstructions(Executor& executor, const Alignment& alignment,
                                                     const Tree& tree, const Model& model);

}  // namespace esr
