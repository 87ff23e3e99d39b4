#pragma once

#include "engine/studies/refit/fast.hpp"

namespace esr {

/// The highest peak of the exact training likelihood. The climb starts near the full fit, which has seen the
/// hidden data, so every other peak that would change the forecast is climbed too. Ties are fitted afresh.
/// Unless `everywhere`, other lengths are looked for only where the fold has changed something.
Refit refit_exact(const Baseline& baseline, const Fold& fold, const Headway& from, bool everywhere);

/// A fit that is given nothing but the training data, the topology and the form of the model.
Refit refit_afresh(const Baseline& baseline, const Fold& fold);

}  // namespace esr
