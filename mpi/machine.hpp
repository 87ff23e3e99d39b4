#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/tasks/executor.hpp"
#include "mpi/launch.hpp"

namespace esr::mpi {

/// What one rank may use of its host.
struct Machine {
    std::string host;
    std::vector<int> cores;  ///< Its affinity mask; empty if the rank has never answered.
    double core_quota = 0;   ///< A cgroup's limit on CPU time, in cores; infinite without one.
    double memory_bytes = 0;
};

/// `root` holds proc/ and sys/.
Machine this_machine(const std::filesystem::path& root = "/");

struct RankPlan {
    std::vector<int> threads;     ///< Computing threads, by rank.
    bool separate_roles = false;  ///< The reducer has rank 0 to itself, and rank 1 deals.
};

/// With `per_rank` 0, each core is divided among the ranks that may use it. The dealer gives up one thread,
/// which may be its only one, if it is apart from the reducer or the job is large. Roles stay shared where
/// that would leave no thread to compute.
RankPlan plan_ranks(const std::vector<Machine>& ranks, int per_rank, Roles roles);

std::vector<Host> hosts_of(const std::vector<Machine>& ranks, const std::vector<int>& threads);

/// mpirun pins a rank to a single core unless told otherwise. Where that is too few for `threads`, this
/// gives the calling thread, and those that it starts, the cores that mpirun itself may use.
void make_room_for(int threads);

}  // namespace esr::mpi
