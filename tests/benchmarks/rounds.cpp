// Runs a command on one thread, and records each round of tasks that it deals. scripts/many_cores.py replays
// the record on many cores.
//
//     bench_rounds RECORD cv|asr|fit OPTIONS...
//
// RECORD gets one JSON object a line. Times are the CPU seconds of the thread, and sizes are bytes.

#include <fmt/format.h>
#include <fmt/os.h>
#include <fmt/ranges.h>

#include <ctime>
#include <exception>
#include <memory>
#include <utility>

#include "cli/commands.hpp"

namespace {

using namespace esr;

class Stopwatch {
public:
    /// The seconds since the last call.
    double lap() {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        const double now = static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
        return now - std::exchange(last_, now);
    }

private:
    double last_ = 0;
};

/// `serial` is the master's own work since the line before.
class Recorder : public Executor {
public:
    explicit Recorder(const std::string& path) : record_(fmt::output_file(path)) {}

    Job open(const JobKind& kind, Bytes context) override {
        const double serial = watch_.lap();
        TaskFunction function = kind.prepare(context);
        record_.print(R"({{"kind": "{}", "serial": {}, "context": {}, "prepare": {}}})"
                      "\n",
                      kind.name, serial, context.size(), watch_.lap());
        return {[this, &kind, function](std::size_t count, const auto& make, const auto& reduce) {
            run(kind.name, function, count, make, reduce);
        }};
    }

    [[nodiscard]] int workers() const override { return 1; }

    void finish() { record_.print("{{\"kind\": \"end\", \"serial\": {}}}\n", watch_.lap()); }

private:
    /// Each task is listed as: its own time, the master's time for it, its size, and its result's.
    void run(const std::string& kind, const TaskFunction& function, std::size_t count,
             const Job::MakeTask& make, const Job::Reduce& reduce) {
        const double serial = watch_.lap();
        std::vector<std::string> tasks;
        for (std::size_t index = 0; index < count; ++index) {
            const Bytes task = make(index);
            const double making = watch_.lap();
            Bytes result = function(task);
            const double work = watch_.lap();
            const std::size_t size = result.size();
            reduce(index, std::move(result));
            tasks.push_back(fmt::format("[{}, {}, {}, {}]", work, making + watch_.lap(), task.size(), size));
        }
        record_.print("{{\"kind\": \"{}\", \"serial\": {}, \"tasks\": [{}]}}\n", kind, serial,
                      fmt::join(tasks, ", "));
        record_.flush();
    }

    fmt::ostream record_;
    Stopwatch watch_;
};

constexpr cli::Subcommand kSubcommands[] = {
    {"cv", "", cli::run_cv}, {"asr", "", cli::run_asr}, {"fit", "", cli::run_fit}};

}  // namespace

int main(int argc, char** argv) try {
    if (argc < 3) throw std::invalid_argument("usage: bench_rounds RECORD cv|asr|fit OPTIONS...");
    Recorder recorder(argv[1]);
    workflows::Context context{recorder};
    cli::dispatch(context, kSubcommands, {argv + 2, argv + argc});
    recorder.finish();
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
