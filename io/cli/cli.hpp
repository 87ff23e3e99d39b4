#pragma once

#include "engine/core/executor.hpp"

namespace esr {

/// Runs one command line, on rank 0 alone. Prints any error, and returns the exit status: 0 done, 2 bad
/// input or usage, 75 stopped cleanly and resumable, 1 anything else.
int run_cli(int argc, char** argv, Executor& executor);

}  // namespace esr
