#pragma once

#include <span>

#include "engine/studies/topology/folds.hpp"

namespace esr {

/// Searches the training data from each rival, whose one chance is this cell's. Then fits the full data's
/// tree and those that may beat it, and predicts the cell on the best.
TopologyFold settle_fold(const Baseline& baseline, Cell cell, std::span<const Rival> rivals);

}  // namespace esr
