// What dealing and reducing cost; docs/cluster.md has the figures. Run it plainly or under mpirun:
//
//   bench_dispatch efficiency     tasks of known CPU time, against a perfect schedule
//   bench_dispatch rates FOLDER   tasks that take no time, with a store in FOLDER

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <ctime>
#include <filesystem>

#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/store/cells.hpp"
#include "mpi/launch.hpp"
#include "workflows/cv/plan.hpp"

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

/// Where ranks share cores, rank 0's CPU time tells what it could do on a core of its own.
void rate(const std::string& name, std::size_t tasks, const std::function<void()>& work) {
    const double start = seconds_on(CLOCK_MONOTONIC), start_cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    work();
    fmt::print("{}: {:.0f} tasks/s; {:.0f} a CPU second of rank 0\n", name,
               double(tasks) / (seconds_on(CLOCK_MONOTONIC) - start),
               double(tasks) / (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start_cpu));
}

Problem blank_problem(int sequences, int columns) {
    Problem problem{{}, {}, parse_model("Poisson")};
    std::string newick;
    for (int row = 0; row < sequences; ++row) {
        problem.alignment.names.push_back(fmt::format("s{}", row));
        problem.alignment.rows.emplace_back(columns, 'A');
    }
    problem.tree = parse_newick(fmt::format("({});", fmt::join(problem.alignment.names, ",")));
    for (int row = 0; row < sequences; ++row) problem.tree.sequence[row] = row;
    return problem;
}

/// A task is a run of sequences in one column, as in site-wise cross-validation: its cells lie far apart.
void rates(Executor& executor, const std::filesystem::path& folder) {
    constexpr int kSequences = 1024, kColumns = 1000, kCells = 128, kBlocks = kSequences / kCells;
    constexpr std::size_t kTasks = kBlocks * kColumns;
    const auto job = open(executor, {0, kCells * sizeof(Prediction)});
    job.run(kTasks, make_task, discard);
    rate(fmt::format("master, results of {} kB", kCells * sizeof(Prediction) / 1000), 4 * kTasks,
         [&] { job.run(4 * kTasks, make_task, discard); });

    const std::string path = folder / "bench_dispatch.h5";
    if (std::filesystem::exists(path)) throw std::runtime_error(path + " is in the way");
    StoreWriter store(path);
    const workflows::CvSettings settings{
        path, {Scheme::site}, 1, std::vector<std::uint8_t>(kSequences * kColumns, 1)};
    const workflows::CvPlan plan =
        prepare_store({executor}, store, {blank_problem(kSequences, kColumns)}, settings, 0);
    rate(fmt::format("master and reducer, {} cells a task to the disk", kCells), kTasks, [&] {
        CellQueue queue(store, kColumns);
        job.run(kTasks, make_task, [&](std::size_t index, const Bytes& result) {
            std::vector<Prediction> cells(kCells);
            std::memcpy(static_cast<void*>(cells.data()), result.data(), result.size());
            for (int cell = 0; cell < kCells; ++cell)
                cells[cell].cell = {int(index % kBlocks) * kCells + cell, int(index / kBlocks)};
            queue.add(plan.models.front().label, Scheme::site, cells);
        });
        queue.close();
    });
    std::filesystem::remove(path);
}

}  // namespace

int main(int argc, char** argv) {
    return mpi::launch([&](Executor& executor) {
        const std::string mode = argc > 1 ? argv[1] : "";
        fmt::print("{} computing threads\n", executor.workers());
        if (mode == "efficiency" && argc == 2) {
            efficiency(executor, "rounds of one 5 ms task a thread", {0.005, 3000}, 400, 1);
            efficiency(executor, "rounds of eight 5 ms tasks a thread", {0.005, 3000}, 50, 8);
            efficiency(executor, "one round of 10 ms tasks with 30 kB results", {0.01, 30000}, 1, 200);
        } else if (mode == "rates" && argc == 3) {
            rates(executor, argv[2]);
        } else {
            throw std::invalid_argument("usage: bench_dispatch efficiency | rates FOLDER");
        }
        return 0;
    });
}
