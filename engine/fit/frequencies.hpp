#pragma once

#include <map>

#include "engine/core/alignment.hpp"

namespace esr {

/// How many cells show each state set, gaps included.
using StateCounts = std::map<StateSet, double>;

StateCounts count_states(const Alignment& alignment);

/// +F as IQ-TREE counts it, but floored, so that a letter missing from the training data stays possible.
StateVector counted_frequencies(const StateCounts& counts);

}  // namespace esr
