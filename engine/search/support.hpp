#pragma once

#include "engine/search/splits.hpp"
#include "engine/search/tasks.hpp"

namespace esr {

/// Each inner branch's share of the likelihood among its three arrangements (Anisimova et al. 2011).
Splits abayes_support(const Alignment& alignment, const Fit& fitted);

/// Columns drawn with replacement.
Alignment resample_columns(const Alignment& alignment, std::uint64_t seed, std::uint64_t replicate);

/// One tree for each row of the record, from a fit and a search of its own on resampled columns.
std::vector<Tree> bootstrap_trees(Executor& executor, const Alignment& alignment, const Model& model,
                                  std::uint64_t seed, TaskRecord& record);

}  // namespace esr
