// What dealing and reducing cost; docs/cluster.md has the figures. Run it plainly or under mpirun:
//
//   bench_dispatch efficiency                tasks of known CPU time, against a perfect schedule
//   bench_dispatch rates FOLDER own|shared   tasks that take no time, with a store in FOLDER

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "engine/cv/predictions.hpp"
#include "engine/tasks/task_kind.hpp"
#include "io/store/cells.hpp"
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
        const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + load.task_seconds;
        while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
        return Bytes(load.result_bytes);
    };
});

Job open(Executor& executor, const Load& load) {
    Bytes context(sizeof load);
    std::memcpy(context.data(), &load, sizeof load);
    return executor.open(kLoad, context);
}

Bytes make_task(std::size_t /*index*/) { return Bytes(2000); }
void discard(std::size_t /*index*/, const Bytes& /*result*/) {}

void efficiency(Executor& executor, const char* name, const Load& load, int rounds, int tasks_a_thread) {
    const auto job = open(executor, load);
    const double start = seconds_on(CLOCK_MONOTONIC);
    for (int round = 0; round < rounds; ++round)
        job.run(tasks_a_thread * executor.workers(), make_task, discard);
    const double ideal = rounds * tasks_a_thread * load.task_seconds;
    fmt::print("{}: {:.1f}%\n", name, 100 * ideal / (seconds_on(CLOCK_MONOTONIC) - start));
}

/// Where ranks share cores, a role's CPU time tells what it could do on a core of its own.
struct Clocks {
    clockid_t reducer = CLOCK_PROCESS_CPUTIME_ID;
    std::optional<clockid_t> dealer;

    void time(const std::string& name, std::size_t tasks, const std::function<void()>& work) const {
        const double start = seconds_on(CLOCK_MONOTONIC), reducer_start = seconds_on(reducer);
        const double dealer_start = dealer ? seconds_on(*dealer) : 0;
        work();
        fmt::print("{}, {} tasks: {:.3f} s by the clock; CPU seconds: {:.3f} of rank 0", name, tasks,
                   seconds_on(CLOCK_MONOTONIC) - start, seconds_on(reducer) - reducer_start);
        fmt::print("{}\n",
                   dealer ? fmt::format(", {:.3f} of the dealer", seconds_on(*dealer) - dealer_start) : "");
    }
};

Predictions blank_folds(const std::vector<Cell>& cells, const std::string& /*ballast*/) {
    return Predictions(vector_of(cells, [](Cell cell) { return Prediction{cell}; }));
}

const TaskKind kBlankFolds("blank folds", blank_folds);

/// Site-wise cross-validation in the shape of the terpene synthases. A task is a run of sequences in one
/// column, so its cells lie far apart in the store.
void rates(Executor& executor, const std::filesystem::path& folder, const Clocks& clocks) {
    constexpr int kSequences = 415, kColumns = 922, kRepeats = 3;
    constexpr std::size_t kSharedBytes = 10'000'000;
    std::vector<std::vector<Cell>> tasks;
    for (int step = 0; step < kColumns; ++step) {
        // Columns come in order of cost, not of position; a large prime visits each once.
        const int column = static_cast<int>(step * 1'000'003LL % kColumns);
        const int cells_a_task = step % 5 == 0 ? 128 : kSequences;
        for (int sequence = 0; sequence < kSequences; ++sequence) {
            if (sequence % cells_a_task == 0) tasks.emplace_back();
            tasks.back().push_back({sequence, column});
        }
    }
    const auto make = [&](std::size_t task) { return tasks[task]; };
    const auto job = kBlankFolds.open(executor, std::string(kSharedBytes, 'x'));
    const std::size_t threads = executor.workers();
    clocks.time("sending 10 MB to each rank", threads, [&] { job.run(threads, make, [](auto&&...) {}); });
    job.run(tasks.size(), make, [](auto&&...) {});

    const std::string path = folder / "bench_dispatch.h5";
    if (std::filesystem::exists(path)) throw std::runtime_error(path + " is in the way");
    const Alignment alignment{std::vector<std::string>(kSequences, "s"),
                              std::vector(kSequences, std::string(kColumns, 'A'))};
    Datasets datasets = cell_datasets("M", Scheme::site, alignment);
    append(datasets, alignment_datasets(alignment));
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
        StoreWriter store(path);
        store.restructure({{}, datasets});
        clocks.time(fmt::format("{} cells to the disk", kSequences * kColumns), tasks.size(), [&] {
            CellQueue queue(store, kColumns);
            job.run(tasks.size(), make, [&](std::size_t, const Predictions& finished) {
                queue.add("M", Scheme::site, finished.cells());
            });
            queue.close();
        });
        store.discard();
    }
}

}  // namespace

int main(int argc, char** argv) {
    // The ranks of one host find the dealer's clock through this file.
    const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
    const std::string dealer_file = argc == 4 ? std::string(argv[2]) + "/bench_dispatch.pid" : "";
    if (rank != nullptr && std::string(rank) == "1") std::ofstream(dealer_file) << getpid();

    return mpi::launch([&](Executor& executor) {
        const std::string mode = argc > 1 ? argv[1] : "";
        Clocks clocks;
        if (mode == "rates" && argc == 4) {
            executor.set_threads(1);
            pid_t dealer = 0;
            std::ifstream(dealer_file) >> dealer;
            std::filesystem::remove(dealer_file);
            const bool own = std::string(argv[3]) == "own";
            if (mpi::set_roles(executor, own ? mpi::Roles::separate : mpi::Roles::shared))
                clock_getcpuclockid(dealer, &clocks.dealer.emplace());
        }
        fmt::print("{} computing threads\n", executor.workers());
        if (mode == "efficiency" && argc == 2) {
            efficiency(executor, "rounds of one 5 ms task a thread", {0.005, 3000}, 400, 1);
            efficiency(executor, "rounds of eight 5 ms tasks a thread", {0.005, 3000}, 50, 8);
            efficiency(executor, "one round of 10 ms tasks with 30 kB results", {0.01, 30000}, 1, 200);
        } else if (mode == "rates" && argc == 4) {
            rates(executor, argv[2], clocks);
        } else {
            throw std::invalid_argument("usage: bench_dispatch efficiency | rates FOLDER own|shared");
        }
        return 0;
    });
}
