#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/tasks/task_queue.hpp"
#include "mpi/machine.hpp"

namespace esr::mpi {

// The messages between the master (rank 0) and a worker. Those of one sender arrive in order.

inline constexpr int kMaster = 0;

enum class Tag : std::uint8_t {
    // From a worker.
    hello,    ///< Its `Machine`; its first message.
    result,   ///< A `ResultMessage`.
    stop,     ///< A signal asked it to stop.
    goodbye,  ///< Its last message, in answer to `finish`.
    // From the master.
    threads,  ///< How many to run.
    open,     ///< An `OpenMessage`, before the worker's first task of a job.
    context,  ///< The context of the job just opened, as it is: one buffer serves all workers.
    task,     ///< A `TaskMessage`.
    close,    ///< The number of a job to forget.
    finish,   ///< The master's last message.
};

struct OpenMessage {
    std::uint64_t job = 0;
    std::string kind;
};

struct TaskMessage {
    std::uint64_t job = 0, ticket = 0;
    Bytes task;
};

/// An exception cannot be sent, so its kind and its text are. `input` is an `InputError`.
enum class Failure : std::uint8_t { none, stopped, input, other };

struct ResultMessage {
    std::uint64_t ticket = 0;
    Bytes result;
    double seconds = 0;
    Failure failure = Failure::none;
    std::string error;
};

/// Starts and ends MPI, and carries messages without ever blocking: a blocking call would burn a core, and
/// a blocking send would wait for a rank that is computing. One thread at a time may use it.
class Channel {
public:
    using Clock = std::chrono::steady_clock;
    struct Message {
        int source = 0;
        Tag tag{};
        Bytes bytes;
    };

    Channel();
    ~Channel();

    /// The name and version of the MPI that this program runs with.
    [[nodiscard]] static std::string library();

    [[nodiscard]] int rank() const;
    [[nodiscard]] int size() const;

    void send(int to, Tag tag, std::shared_ptr<const Bytes> bytes);
    void send(int to, Tag tag, Bytes bytes = {});
    /// Moves all transfers on, and returns the messages that are now whole.
    std::vector<Message> poll();

    [[nodiscard]] bool sending() const;
    /// Whether a large transfer is under way, which goes only as fast as both ends poll.
    [[nodiscard]] bool in_bulk_transfer() const;
    /// Since a message last came or went.
    [[nodiscard]] Clock::duration silence() const;

    /// Ends all ranks.
    [[noreturn]] void abort(int status);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace esr::mpi
