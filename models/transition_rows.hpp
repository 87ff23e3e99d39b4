#pragma once

#include "models/expansion.hpp"

namespace esr::inline models {

/// The rows of `transition_matrix` for some states. The others are the identity's.
StateMatrix transition_rows(const Eigensystem& system, double distance, StateSet states);

}  // namespace esr::inline models
