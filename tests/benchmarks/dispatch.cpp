// What dealing and reducing cost. See docs/cluster.md.

#include <fmt/core.h>

#include <chrono>
#include <cstring>
#include <ctime>

#include "mpi/launch.hpp"

namespace {

using namespace esr;

double seconds_on(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return double(time.tv_sec) + 1e-9 * double(time.tv_nsec);
}

struct Load {
    double task_seconds = 0;
    std::size_t result_bytes = 0;
};

const JobKind kLoad("load", [](const Bytes& context) -> TaskFunction {
    Load load;
    std::memcpy(&load, context.data(), sizeof load);
    return [load](const Bytes&) {
        if (load.task_seconds > 0)
            for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + load.task_seconds;
                 seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
                continue;
        return Bytes(load.result_bytes);
    };
});

void efficiency(Executor& executor, const char* name, const Load& load, int rounds, int tasks) {
    Bytes context(sizeof load);
    std::memcpy(context.data(), &load, sizeof load);
    const auto job = executor.open(kLoad, context);
    const double start = seconds_on(CLOCK_MONOTONIC);
    for (int round = 0; round < rounds; ++round)
        job->run(
            tasks, [](std::size_t) { return Bytes(2000); }, [](std::size_t, const Bytes&) {});
    const double taken = seconds_on(CLOCK_MONOTONIC) - start;
    fmt::print("{:<44}{:5.1f}% efficient\n", name,
               100 * rounds * tasks * load.task_seconds / (taken * executor.workers()));
}

}  // namespace

int main() {
    return launch([](Executor& executor) {
        const int threads = executor.workers();
        efficiency(executor, "rounds of one 5 ms task a thread", {0.005, 3000}, 200, threads);
        efficiency(executor, "rounds of eight 5 ms tasks a thread", {0.005, 3000}, 25, 8 * threads);
        efficiency(executor, "one round of 10 ms tasks, 30 kB results", {0.01, 30000}, 1, 100 * threads);
        return 0;
    });
}
