#pragma once

#include <map>

#include "engine/core/alignment.hpp"
#include "models/model.hpp"

namespace esr {

/// How many cells show each state set, gaps included.
using StateCounts = std::map<StateSet, double>;

StateCounts count_states(const Alignment& alignment);

/// +F as IQ-TREE counts it, or +FC as RAxML-NG does. Both are floored, so that a letter missing from the
/// training data stays possible.
StateVector counted_frequencies(const StateCounts& counts, FrequencyMode mode = FrequencyMode::counted);

}  // namespace esr
