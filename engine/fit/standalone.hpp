#pragma once

#include "engine/fit/fit.hpp"

namespace esr::inline fit {

/// As `fit_model`, for a fit on which no prediction builds. Unless the family is
/// small, it stops once the log-likelihood is right to seven decimals.
Fit fit_standalone(Executor& executor, const Problem& problem, const FitCheckpoint& checkpoint = {});

}  // namespace esr::inline fit
