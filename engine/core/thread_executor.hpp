#pragma once

#include <memory>

#include "engine/core/executor.hpp"

namespace esr {

/// Runs tasks on this many threads of this process.
std::unique_ptr<Executor> thread_executor(int threads);

}  // namespace esr
