#pragma once

#include <map>

#include "engine/core/alignment.hpp"
#include "models/partition.hpp"

namespace esr::inline fit {

/// How many cells show each state set, gaps included.
using StateCounts = std::map<StateSet, double>;

/// Whether a sequence has only gaps under one model of a user's parts. As in IQ-TREE, it is then not counted.
bool is_absent(const std::string& row, const Partition& partition, int model);

/// With a partition, only in the columns under one of its models.
StateCounts count_states(const Alignment& alignment, const Partition* partition = nullptr, int model = 0);

/// +F as IQ-TREE counts it, or +FC as RAxML-NG does. Both are floored, so that a letter missing from the
/// training data stays possible.
StateVector counted_frequencies(const StateCounts& counts, FrequencyMode mode = FrequencyMode::counted);

}  // namespace esr::inline fit
