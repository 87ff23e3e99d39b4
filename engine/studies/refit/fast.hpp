#pragma once

#include <optional>

#include "engine/studies/refit/fold.hpp"

namespace esr {

/// Newton's step with the full fit's curvature, and more steps until the forecast is within the tolerance.
/// None where that cannot be trusted to end on the training likelihood's highest peak.
std::optional<Refit> refit_fast(const Baseline& baseline, const Fold& fold);

}  // namespace esr
