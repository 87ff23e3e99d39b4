#pragma once

#include <cstdint>
#include <functional>

#include "engine/tasks/executor.hpp"

namespace esr::mpi {

/// The body of `main`. Under mpirun or srun, rank 0 runs `program` and the other ranks serve its jobs;
/// without a launcher MPI is not started at all. Returns this rank's exit status: the program's on rank 0,
/// and 0 on the others, so that the launcher reports the program's. SIGTERM, SIGUSR1 and Ctrl-C,
/// to any rank, stop the token under which `program` runs; a second Ctrl-C ends the process at once.
int launch(const std::function<int(Executor&)>& program);

/// Whether the reducer, which runs the program, has rank 0 to itself while rank 1 deals the tasks. By default
/// it has in a job of many ranks.
enum class Roles : std::uint8_t { automatic, shared, separate };

/// For the executor that `launch` gives, before its first job. Returns whether the roles are now separate,
/// which takes two threads beside rank 0's.
bool set_roles(Executor& executor, Roles roles);

}  // namespace esr::mpi
