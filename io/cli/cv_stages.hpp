#pragma once

#include <cstdint>

#include "io/cli/cv_plan.hpp"

namespace esr {

/// Computes what the plan lacks, into the store. The cheapest work comes first, so that a run that is stopped
/// has whole results to show. At most `at_once` models are in memory together.
void compute_plan(Executor& executor, StoreWriter& store, const CvPlan& plan, const CvSettings& settings,
                  std::uint64_t seed, int at_once);

}  // namespace esr
