#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/tasks/executor.hpp"

namespace esr::workflows {

/// "3.2 MB".
std::string format_bytes(double bytes);

struct MemoryPlan {
    int side_by_side = 1;       ///< How many models may run at once.
    double bytes_per_rank = 0;  ///< An upper estimate, for the rank that needs most.
};

/// Runs as many models at once as every host has memory for; the master needs `master_bytes` besides.
/// Throws `InputError` where even one does not fit.
MemoryPlan plan_memory(const Executor& executor, const std::vector<Problem>& problems, double master_bytes);

/// Calls `drive` for 0 to count - 1, `at_once` at a time, from threads that hand their work to the executor
/// and mostly wait. A failure asks the others to stop, and is rethrown once they have.
void side_by_side(std::size_t count, int at_once, const std::function<void(std::size_t index)>& drive);

}  // namespace esr::workflows
