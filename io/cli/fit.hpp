#pragma once

#include "engine/fit/fit.hpp"

namespace esr {

/// Shows a progress line, and warns if the fit does not converge.
Fit fit_with_progress(Executor& executor, const Problem& problem);

}  // namespace esr
