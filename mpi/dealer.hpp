#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "mpi/channel.hpp"
#include "mpi/health.hpp"

namespace esr::mpi {

/// Gives tasks to the workers that hold the fewest, each after its job's context. It takes them back from a
/// worker that is frozen or slow, which then gets no more until it has recovered and answered them all.
class Dealer {
public:
    struct Source {
        /// The next task for a thread that already holds `held`, if there is one. Its job is open.
        std::function<std::optional<TaskMessage>(int held)> take;
        /// Asks for a task to be done elsewhere. Its first worker may still answer.
        std::function<void(std::uint64_t ticket)> take_back;
    };

    Dealer(Channel& channel, Source source) : channel_(channel), source_(std::move(source)) {}

    void set_roster(const Roster& roster);
    void open(OpenMessage job, std::shared_ptr<const Bytes> context);
    void close(std::uint64_t job);
    void answered(const Receipt& receipt);
    /// As in `Tag::heartbeat`.
    void heard(int rank, double cpu_share);
    /// Call it at least every few milliseconds.
    void deal();

    [[nodiscard]] bool all_have_reserves() const { return by_load_.empty() || by_load_.begin()->first > 1; }

private:
    struct SentJob {
        OpenMessage opening;
        std::shared_ptr<const Bytes> context;
        std::set<int> ranks;  ///< Those that have the context.
    };
    struct Rank {
        std::string host;
        int threads = 0;
        std::set<std::uint64_t> tickets;
        bool left_out = false;
    };

    void review();
    void send(int rank, const TaskMessage& task);
    /// Its entry in `by_load_`.
    [[nodiscard]] std::pair<int, int> load(int rank) const;

    Channel& channel_;
    Source source_;
    std::vector<Rank> ranks_;
    /// Of the workers that get tasks: those held by each of its threads, and its rank.
    std::set<std::pair<int, int>> by_load_;
    std::map<std::uint64_t, SentJob> jobs_;
    Health health_;
    Channel::Clock::time_point next_review_;
};

/// The dealer on a rank apart from the reducer. It keeps each task until the reducer has a result for it.
class RemoteDealer {
public:
    explicit RemoteDealer(Channel& channel);

    /// False if the message is not for the dealer.
    bool receive(Channel::Message& message);
    void deal() { dealer_.deal(); }

private:
    void obey(Orders orders);
    void enqueue(std::uint64_t ticket);
    std::optional<TaskMessage> take(int held);

    Channel& channel_;
    OpenMessage opening_;
    std::unordered_map<std::uint64_t, Order> unanswered_;        ///< By ticket.
    std::set<std::pair<std::uint64_t, std::uint64_t>> waiting_;  ///< The round's size, and the ticket.
    Dealer dealer_;
};

}  // namespace esr::mpi
