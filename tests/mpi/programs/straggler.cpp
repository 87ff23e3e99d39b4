// The real executor with a last rank that falls behind, for tests/e2e/test_stragglers.py. All ranks are on
// one host.
//
//   straggler HOW own|shared [STATUS]
//
// HOW says what happens to that rank:
//   context   it is frozen before a large context is sent to it
//   task      it freezes inside a task
//   wake      the same, but it is woken once its tasks are done elsewhere, and must then get new ones
//   end       it is frozen after the last task
//   finalize  it freezes as it ends MPI
//   stuck     its task never returns, and takes no CPU time
//   long      its task computes for longer than a frozen rank is waited for
//
// It prints "victim answered 1", or 0 if another rank took that one's task, and exits with STATUS.

#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>
#include <thread>

#include "engine/tasks/task_kind.hpp"
#include "mpi/health.hpp"
#include "mpi/launch.hpp"

namespace {

using namespace esr;
using namespace std::chrono_literals;

struct Answer {
    int task = 0;
    int rank = 0;
    int process = 0;
};

std::atomic<bool> freezes_in_finalize{false};

int own_rank() {
    const char* rank = std::getenv("PMIX_RANK");
    return rank != nullptr ? std::stoi(rank) : 0;
}

void compute_for(std::chrono::seconds time) {
    for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;)
        continue;
}

Answer work(const int& task, const std::string& how, const int& victim, const std::string& /*ballast*/) {
    if (own_rank() == victim) {
        if (how == "task" || how == "wake") std::raise(SIGSTOP);
        if (how == "finalize") freezes_in_finalize = true;
        if (how == "stuck") std::this_thread::sleep_for(1h);
        if (how == "long") compute_for(mpi::kPatience + 1s);
    }
    std::this_thread::sleep_for(100ms);
    return {task, own_rank(), getpid()};
}

const TaskKind kWork("work", work);

/// A task for each thread. Gives the process of each rank that answered.
std::map<int, int> run_round(const TypedJob<int, Answer>& job, int tasks) {
    std::map<int, int> processes;
    std::vector<int> answers(tasks);
    job.run(
        tasks, [](std::size_t task) { return int(task); },
        [&](std::size_t task, const Answer& answer) {
            answers.at(task) += answer.task == task ? 1 : 2;
            processes[answer.rank] = answer.process;
        });
    if (answers != std::vector(tasks, 1)) throw std::logic_error("a task was not reduced exactly once");
    return processes;
}

void run(Executor& executor, const std::string& how) {
    const int tasks = executor.workers(), victim = executor.hosts().front().ranks - 1;
    const auto plain = kWork.open(executor, "", victim, "");
    std::map<int, int> processes;
    while (!processes.contains(victim)) processes = run_round(plain, tasks);

    if (how == "context") kill(processes[victim], SIGSTOP);
    const auto job = kWork.open(executor, how, victim, std::string(8'000'000, 'x'));
    fmt::print("victim answered {}\n", run_round(job, tasks).count(victim));
    if (how == "wake") {
        kill(processes[victim], SIGCONT);
        while (!run_round(plain, tasks).contains(victim)) continue;
    }
    run_round(plain, 2 * tasks);
    if (how == "end") kill(processes[victim], SIGSTOP);
}

}  // namespace

// MPI's profiling interface lets a program stand in for any of its functions.
extern "C" int MPI_Finalize() {
    if (freezes_in_finalize) std::raise(SIGSTOP);
    return PMPI_Finalize();
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    return mpi::launch([&](Executor& executor) {
        executor.set_threads(1);
        const bool own = argv[2] == std::string("own");
        if (mpi::set_roles(executor, own ? mpi::Roles::separate : mpi::Roles::shared) != own) return 2;
        run(executor, argv[1]);
        return argc > 3 ? std::stoi(argv[3]) : 0;
    });
}
