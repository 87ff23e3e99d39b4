#pragma once

#include "io/store/summary.hpp"
#include "io/store/writer.hpp"

namespace esr {

/// Runs what the store lacks of the bootstrap that tests the calibration of the verdict's first model, and
/// brings `summary` up to date with it.
void complete_calibration(Executor& executor, StoreWriter& store, Summary& summary);

}  // namespace esr
