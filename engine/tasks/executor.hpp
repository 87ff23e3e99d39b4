#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace esr::inline tasks {

using Bytes = std::vector<char>;

/// Turns one task into its result. Several threads call it at once, and the result depends on nothing
/// but the task and the job's context.
using TaskFunction = std::function<Bytes(const Bytes& task)>;

/// A kind of work. Each is one object with static storage, and enters its name in a table, so that
/// another rank of the same program can find it. The engine uses it through `TaskKind`, which adds types.
struct JobKind {
    using Prepare = std::function<TaskFunction(const Bytes& context)>;
    JobKind(std::string own_name, Prepare preparer);
    static const JobKind& named(const std::string& name);

    const std::string name;
    const Prepare prepare;
};

/// Work whose context is sent to each process, and prepared there, once. It can run many rounds of tasks.
struct Job {
    using MakeTask = std::function<Bytes(std::size_t index)>;
    using Reduce = std::function<void(std::size_t index, Bytes result)>;

    /// Deals tasks 0 to count - 1 on demand and in that order, so the costliest should come first.
    /// `make_task` is called in that order, and `reduce` gets each result once, in any order, both on the
    /// calling thread. Throws `Stopped` after a request to stop, and rethrows the failure of any task.
    std::function<void(std::size_t count, const MakeTask& make_task, const Reduce& reduce)> run;
};

/// One machine's share of a run.
struct Host {
    std::string name;
    int ranks = 1;
    int threads = 1;          ///< Computing threads, over all its ranks.
    double memory_bytes = 0;  ///< Available to its ranks together at the start, within any cgroup limit.
};

/// Threads in one process, or ranks with threads. Studies run on the master alone and reach the workers
/// through this. Several threads may open and run jobs at once.
class Executor {
public:
    virtual ~Executor() = default;
    virtual Job open(const JobKind& kind, Bytes context) = 0;
    /// How many tasks can run at once. No result may depend on it.
    [[nodiscard]] virtual int workers() const = 0;
    /// Sets the computing threads of each rank, while no job is open. With 0, the ranks of a host divide
    /// the cores that they may use.
    virtual void set_threads(int /*per_rank*/) {}
    /// The machines that compute, the master's first. Empty where they are not known.
    [[nodiscard]] virtual std::vector<Host> hosts() const { return {}; }
};

/// Runs every task on the calling thread: for work that is itself one task of a larger job.
Executor& inline_executor();

/// Runs tasks on this many threads of this process; with 0, on one for each core.
std::unique_ptr<Executor> thread_executor(int threads);

}  // namespace esr::inline tasks
