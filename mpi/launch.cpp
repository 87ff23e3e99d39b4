#include "mpi/launch.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "engine/core/stop.hpp"
#include "mpi/master.hpp"
#include "mpi/worker.hpp"

namespace esr {
namespace {

std::atomic<bool> interrupted{false};

void on_signal(int number) {
    // Only Ctrl-C escalates: a scheduler and a launcher may each send their own SIGTERM.
    if (number == SIGINT && interrupted.exchange(true)) {
        std::signal(SIGINT, SIG_DFL);
        std::raise(SIGINT);
    }
    request_stop();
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

/// Null unless a launcher may have started other ranks.
std::unique_ptr<Channel> connect() {
    const std::string_view ranks = variable("OMPI_COMM_WORLD_SIZE");
    if (ranks == "1" || (ranks.empty() && variable("PMIX_RANK").empty() && variable("PMI_RANK").empty()))
        return nullptr;
    // On one host, Open MPI's search for a fast network is time lost.
    if (!ranks.empty() && ranks == variable("OMPI_COMM_WORLD_LOCAL_SIZE")) setenv("OMPI_MCA_pml", "ob1", 0);
    // Idle ranks sleep. Where ranks share cores, Open MPI would give the master's away at every poll.
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0);
    auto channel = std::make_unique<Channel>();
    return channel->size() > 1 ? std::move(channel) : nullptr;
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

}  // namespace

int launch(const std::function<int(Executor&)>& program) {
    stop_on_signals();
    // These outlive the handler below, which must not wait for their threads.
    std::unique_ptr<Channel> channel;
    std::optional<Worker> worker;
    std::optional<Master> master;
    try {
        channel = connect();
        if (channel && channel->rank() != kMaster) {
            worker.emplace(*channel).serve();
            channel.reset();
            return leave(EXIT_SUCCESS, worker->computing());
        }
        const int status = program(master.emplace(channel.get()));
        std::fflush(nullptr);
        if (!master->dismiss_workers())
            give_up(channel.get(), "lost touch with a worker", status != 0 ? status : EXIT_FAILURE);
        channel.reset();
        return leave(status, master->computing());
    } catch (const std::exception& error) {
        give_up(channel.get(), error.what());
    }
}

}  // namespace esr
