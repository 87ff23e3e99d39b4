#pragma once

// Upper estimates, which tests/e2e/test_memory.py compares with the peaks. `memory_need` is defined here too.

#include "engine/cv/cross_validation.hpp"

namespace esr::inline cv {

/// Of a fit, and of computing its ancestors but not of holding them.
MemoryNeed fit_memory(const Problem& problem);

/// For a fit on one thread, whatever the tree.
double most_fit_bytes(const Alignment& alignment, const Partition& partition);

}  // namespace esr::inline cv
