#pragma once

// The messages between ranks. Those of one sender arrive in order.
//
// Rank 0 is the reducer: it runs the program, makes the tasks and takes their results. The dealer gives the
// tasks to the workers. It is a part of rank 0, or of rank 1 where the reducer has a rank of its own:
//
//     reducer --orders--> dealer --task--> worker --result--> reducer

#include <cstdint>
#include <string>
#include <vector>

#include "engine/tasks/executor.hpp"

namespace esr::mpi {

inline constexpr int kReducer = 0;
/// Unless it shares the reducer's rank.
inline constexpr int kDealer = 1;

enum class Tag : std::uint8_t {
    // From a worker to the reducer.
    hello,    ///< Its `Machine`; its first message.
    result,   ///< A `ResultMessage`, packed.
    stop,     ///< A signal asked it to stop.
    goodbye,  ///< Its last message, in answer to `finish`.
    // From a worker to the dealer.
    heartbeat,  ///< Its latest `CpuShare`, or a negative number if there is no new one.
    // From the reducer.
    setup,   ///< To a worker: its `Setup`.
    roster,  ///< To the dealer: a `Roster`.
    orders,  ///< To the dealer: `Orders`.
    // From the dealer to a worker. The reducer sends the dealer `open`, `context` and `finish` too.
    open,     ///< An `OpenMessage`, before the first task of a job.
    context,  ///< The context of the job just opened, as it is: one buffer serves all workers.
    task,     ///< A `TaskMessage`.
    close,    ///< The number of a job to forget.
    finish,   ///< The last message.
};

struct Setup {
    int threads = 0;
    int dealer = kReducer;
};

/// By rank.
struct Roster {
    std::vector<int> threads;
    std::vector<std::string> hosts;
};

struct OpenMessage {
    std::uint64_t job = 0;
    std::string kind;
};

struct TaskMessage {
    std::uint64_t job = 0, ticket = 0;
    Bytes task;
};

/// A task that waits with the dealer.
struct Order {
    TaskMessage message;
    std::uint64_t round_size = 0;  ///< The shortest round goes first.
    int most_held = 0;             ///< It may go to a thread that already holds this many.
};

/// The reducer has this worker's whole result.
struct Receipt {
    int rank = 0;
    std::uint64_t ticket = 0;
};

struct Orders {
    std::vector<Receipt> receipts;
    std::vector<Order> tasks;
    std::vector<std::uint64_t> closed_jobs;
};

/// An exception cannot be sent, so its kind and its text are. `input` is an `InputError`.
enum class Failure : std::uint8_t { none, stopped, input, other };

struct ResultMessage {
    std::uint64_t ticket = 0;
    double seconds = 0;
    Failure failure = Failure::none;
    Bytes bytes;  ///< The result, or the text of the failure.
};

/// Results are most of the traffic, so their bytes stay in place, and the rest goes behind them.
Bytes pack(ResultMessage message);
ResultMessage unpack_result(Bytes bytes);

}  // namespace esr::mpi
