// The executor's contract. CTest runs this program plainly, and under mpirun at several rank counts,
// also with the argument `own`, for a reducer on a rank of its own.

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <numeric>
#include <set>
#include <thread>

#include "engine/core/error.hpp"
#include "engine/tasks/executor.hpp"
#include "mpi/launch.hpp"

namespace esr {
namespace {

using namespace std::chrono_literals;

Executor* executor = nullptr;
bool own_reducer = false;

Bytes as_bytes(long value) {
    const std::string text = std::to_string(value);
    return {text.begin(), text.end()};
}
long as_number(const Bytes& bytes) { return std::stol(std::string(bytes.begin(), bytes.end())); }
Bytes index_task(std::size_t index) { return as_bytes(long(index)); }
void ignore(std::size_t /*index*/, const Bytes& /*result*/) {}

int ranks() {
    int count = 0;
    for (const Host& host : executor->hosts()) count += host.ranks;
    return count;
}

/// Results of very different sizes, which depend on the whole context.
Bytes echo(long context_sum, long task) { return Bytes(task * 7919 % 70000, char(context_sum + task)); }
const JobKind kEcho("echo", [](const Bytes& context) -> TaskFunction {
    return [sum = std::accumulate(context.begin(), context.end(), 0L)](const Bytes& task) {
        return echo(sum, as_number(task));
    };
});

/// Sleeps for the task's milliseconds, and tells which process did.
const JobKind kSleep("sleep", [](const Bytes&) -> TaskFunction {
    return [](const Bytes& task) {
        std::this_thread::sleep_for(as_number(task) * 1ms);
        return as_bytes(getpid());
    };
});

/// Tells how many jobs of this kind its process holds.
const JobKind kCensus("census", [](const Bytes&) -> TaskFunction {
    static const auto token = std::make_shared<int>();
    return [held = token](const Bytes&) {
        std::this_thread::sleep_for(5ms);
        return as_bytes(held.use_count() - 1);
    };
});

const JobKind kFailing("failing", [](const Bytes& context) -> TaskFunction {
    if (!context.empty()) throw std::runtime_error("bad context");
    return [](const Bytes& task) {
        if (as_number(task) == 7) throw InputError("bad task");
        return task;
    };
});

void expect_echoes(Executor& on, const Bytes& context, const std::vector<int>& rounds) {
    const long sum = std::accumulate(context.begin(), context.end(), 0L);
    const auto caller = std::this_thread::get_id();
    const auto job = on.open(kEcho, context);
    for (const int count : rounds) {
        std::vector<int> seen(count);
        std::size_t made = 0;
        job.run(
            count,
            [&](std::size_t index) {
                EXPECT_EQ(index, made++);
                return index_task(index + count);
            },
            [&](std::size_t index, const Bytes& result) {
                EXPECT_EQ(std::this_thread::get_id(), caller);
                EXPECT_TRUE(result == echo(sum, long(index) + count)) << index;
                ++seen.at(index);
            });
        EXPECT_EQ(seen, std::vector<int>(count, 1));
    }
}

TEST(Executor, ReducesEachResultOnceOnTheCallingThread) {
    expect_echoes(*executor, {1, 2, 3}, {0, 1, 2, 3, 16, 1000, 1});
    expect_echoes(*thread_executor(3), {1, 2, 3}, {0, 1, 2, 3, 16, 1000, 1});
}

TEST(Executor, SendsALargeContextBeforeItsTasks) { expect_echoes(*executor, Bytes(30'000'001, 1), {50}); }

TEST(Executor, RunsTheJobsOfSeveralThreadsAtOnce) {
    std::vector<std::future<void>> drivers;
    for (char driver = 0; driver < 4; ++driver)
        drivers.push_back(std::async(std::launch::async, [driver] {
            for (char job = 0; job < 5; ++job) expect_echoes(*executor, {driver, job}, {2, 5, 16, 3, 40});
        }));
    for (auto& driver : drivers) driver.get();
}

TEST(Executor, GivesEveryRankATaskBeforeAnyGetsTwo) {
    const auto job = executor->open(kSleep, {});
    // Quick tasks come first, since they invite tasks in reserve.
    job.run(
        100, [](std::size_t) { return as_bytes(0); }, ignore);
    std::multiset<long> processes;
    job.run(
        executor->workers(), [](std::size_t) { return as_bytes(200); },
        [&](std::size_t, const Bytes& result) { processes.insert(as_number(result)); });
    EXPECT_EQ(executor->workers(), 2 * ranks() - (own_reducer ? 3 : 0));
    EXPECT_EQ(processes.count(getpid()), own_reducer ? 0 : 2);
    for (const long process : processes) EXPECT_LE(processes.count(process), 2);
    EXPECT_EQ(std::set(processes.begin(), processes.end()).size(), ranks() - (own_reducer ? 1 : 0));
}

TEST(Executor, ComputesOnWhileTheReducerWaits) {
    static std::atomic<int> finished;
    static const JobKind counted("counted", [](const Bytes&) -> TaskFunction {
        return [](const Bytes&) {
            ++finished;
            return Bytes(1 << 20);
        };
    });
    std::size_t made = 0, reduced = 0, most_ahead = 0;
    const auto threads = thread_executor(2);
    threads->open(counted, {})
        .run(
            300,
            [&](std::size_t) {
                most_ahead = std::max(most_ahead, ++made - reduced);
                return Bytes{};
            },
            [&](std::size_t, const Bytes&) {
                if (++reduced != 2) return;
                for (int wait = 0; wait < 30000 && finished < 50; ++wait) std::this_thread::sleep_for(1ms);
                EXPECT_GE(finished, 50);
            });
    EXPECT_LE(most_ahead, 64) << "megabytes may wait for the reducer";
}

TEST(Executor, FreesAClosedJobOnEveryRank) {
    long most = 0;
    for (int job = 0; job < 10; ++job)
        executor->open(kCensus, {})
            .run(2 * executor->workers(), index_task,
                 [&](std::size_t, const Bytes& n) { most = std::max(most, as_number(n)); });
    // A thread may still be letting go of the one before.
    EXPECT_LE(most, 3);
}

TEST(Executor, RethrowsFailuresAndStaysUsable) {
    EXPECT_THROW(executor->open(kFailing, {}).run(100, index_task, ignore), InputError);
    EXPECT_THROW(executor->open(kFailing, {1}).run(100, index_task, ignore), std::runtime_error);
    const auto refuse = [](std::size_t, const Bytes&) { throw std::length_error("disk full"); };
    EXPECT_THROW(executor->open(kEcho, {}).run(100, index_task, refuse), std::length_error);
    expect_echoes(*executor, {4}, {100});
}

}  // namespace
}  // namespace esr

int main(int argc, char** argv) {
    return esr::mpi::launch([&](esr::Executor& executor) {
        executor.set_threads(2);
        esr::executor = &executor;
        testing::InitGoogleTest(&argc, argv);
        if (argc > 1 && argv[1] == std::string("own")) {
            esr::own_reducer = true;
            if (!esr::mpi::set_roles(executor, esr::mpi::Roles::separate)) return 1;
        }
        return RUN_ALL_TESTS();
    });
}
