#include "mpi/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <future>
#include <stdexcept>
#include <string_view>
#include <thread>

#include "engine/tasks/stop.hpp"
#include "mpi/reducer.hpp"
#include "mpi/worker.hpp"

namespace esr::mpi {
namespace {

// A signal is sent to the process, and its handler can reach nothing but globals.
std::atomic<bool> interrupted{false};
// It is never destroyed, as a signal may come while the process exits.
const StopToken& kSignalled = *new StopToken;

void on_signal(int number) {
    // Only Ctrl-C escalates: a scheduler and a launcher may each send their own SIGTERM.
    if (number == SIGINT && interrupted.exchange(true)) {
        std::signal(SIGINT, SIG_DFL);
        std::raise(SIGINT);
    }
    kSignalled.request();
}

void stop_on_signals() {
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGTERM, SIGUSR1, SIGINT}) sigaction(number, &action, nullptr);
}

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// 0 where the variable is absent, or no number.
int number_in(const char* name) {
    const std::string_view text = variable(name);
    int number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

/// How many processes an MPI launcher says that it started: 1 without one, and 0 where it does not say.
int launched_ranks() {
    if (const int ranks = number_in("OMPI_COMM_WORLD_SIZE"); ranks > 0) return ranks;
    const int by_pmi = std::max(number_in("PMI_SIZE"), number_in("MV2_COMM_WORLD_SIZE"));
    if (variable("PMIX_RANK").empty() && (by_pmi > 0 || variable("PMI_RANK").empty()))
        return std::max(by_pmi, 1);
    // PMIx has no variable for the size. Slurm's holds only if Slurm is the launcher, and not one within its
    // job.
    const std::string_view server = variable("PMIX_NAMESPACE");
    if (!server.empty() && !server.starts_with("slurm.")) return 0;
    const int in_step = number_in("SLURM_STEP_NUM_TASKS");
    return std::max(by_pmi, in_step > 0 ? in_step : number_in("SLURM_NTASKS"));
}

/// Tasks that srun started without MPI may each have a command line of their own, so they are not refused.
void warn_of_unconnected_tasks() {
    const int tasks = number_in("SLURM_STEP_NUM_TASKS");
    if (tasks < 2 || variable("SLURM_PROCID") != "1" || !variable("OMPI_COMM_WORLD_SIZE").empty()) return;
    fmt::print(stderr,
               "esr: warning: srun started {} tasks without MPI, so each runs its command alone. To share "
               "one job, use srun --mpi=pmix, or mpirun\n",
               tasks);
}

/// Null unless a launcher has started other ranks. A lone process never starts MPI, which aborts where it
/// does not know the launcher.
std::unique_ptr<Channel> connect() {
    const int launched = launched_ranks();
    if (launched == 1) {
        warn_of_unconnected_tasks();
        return nullptr;
    }
    const std::string_view ranks = variable("OMPI_COMM_WORLD_SIZE");
    const bool one_of_several = launched > 1 || number_in("PMIX_RANK") > 0 || number_in("PMI_RANK") > 0;
    // On one host, Open MPI's search for a fast network is time lost.
    if (!ranks.empty() && ranks == variable("OMPI_COMM_WORLD_LOCAL_SIZE")) setenv("OMPI_MCA_pml", "ob1", 0);
    // Idle ranks sleep. Where ranks share cores, Open MPI would give the dealer's away at every poll.
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0);
    auto channel = std::make_unique<Channel>();
    if (channel->size() > 1) return channel;
    channel.reset();  // During an exception it would abort.
    if (!one_of_several) return nullptr;
    throw std::runtime_error(
        fmt::format("error: the launcher started several copies that cannot reach each other, so each would "
                    "do the whole job. It belongs to another MPI than the one that esr was built with ({}). "
                    "Use that one's mpirun, or no launcher",
                    Channel::library()));
}

/// Tasks that were abandoned may go on for minutes, and nothing needs them.
int leave(int status, bool computing) {
    std::fflush(nullptr);
    if (computing) std::_Exit(status);
    return status;
}

/// Ends the whole job: the other ranks would wait for this one for ever.
[[noreturn]] void give_up(Channel* channel, const std::string& cause, int status = EXIT_FAILURE) {
    const std::string place = channel != nullptr ? fmt::format("rank {}: ", channel->rank()) : "";
    std::fputs(fmt::format("esr: {}{}\n", place, cause).c_str(), stderr);
    std::fflush(nullptr);
    if (channel != nullptr) channel->abort(status);
    std::_Exit(status);
}

/// For a job that has to be ended by force. srun then reports the killed ranks, and not the program's status,
/// so a job script may name a file for that.
void report_forced_end(const std::string& cause, int status) {
    fmt::print(stderr, "esr: ending the job with status {}, {}\n", status, cause);
    std::fflush(nullptr);
    std::ofstream(std::string(variable("ESR_STATUS_FILE")), std::ios::in) << status << '\n';
}

/// Ends MPI on rank 0, where `missing` are the ranks that did not say goodbye.
void disconnect(std::unique_ptr<Channel> channel, const std::vector<int>& missing, int status) {
    if (!channel) return;
    if (!missing.empty()) {
        report_forced_end(fmt::format("without an answer from rank {}", fmt::join(missing, ", ")), status);
        channel->abort(status);
    }
    // MPI_Finalize waits for every rank, and one may freeze even now.
    std::promise<void> ended;
    const std::jthread watch([status, end = ended.get_future()] {
        // In steps, so that a suspension of the whole job does not count.
        for (auto left = 4 * kPatience; left > left.zero(); left -= kHeartbeat)
            if (end.wait_for(kHeartbeat) == std::future_status::ready) return;
        report_forced_end("as MPI does not end", status);
        std::_Exit(status);
    });
    channel.reset();
    ended.set_value();
}

}  // namespace

bool set_roles(Executor& executor, Roles roles) { return dynamic_cast<Reducer&>(executor).set_roles(roles); }

int launch(const std::function<int(Executor&)>& program) {
    stop_on_signals();
    const StopScope scope(kSignalled);
    // These outlive the handler below, which must not wait for their threads.
    std::unique_ptr<Channel> channel;
    std::optional<Worker> worker;
    std::optional<Reducer> reducer;
    try {
        channel = connect();
        if (channel && channel->rank() != kReducer) {
            worker.emplace(*channel).serve();
            channel.reset();
            return leave(EXIT_SUCCESS, worker->computing());
        }
        const int status = program(reducer.emplace(channel.get()));
        std::fflush(nullptr);
        const std::vector<int> missing = reducer->dismiss_workers();
        disconnect(std::move(channel), missing, status);
        return leave(status, reducer->computing());
    } catch (const std::exception& error) {
        give_up(channel.get(), error.what());
    }
}

}  // namespace esr::mpi
