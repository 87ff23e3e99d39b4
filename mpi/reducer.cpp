#include "mpi/reducer.hpp"

#include <fmt/core.h>

#include <chrono>
#include <exception>
#include <mutex>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/tasks/serialise.hpp"

namespace esr::mpi {
namespace {

using namespace std::chrono_literals;

/// The exception that a worker reported, or null. Unless it is a stop or the user's fault, it names the rank.
std::exception_ptr failure_of(const ResultMessage& message, int rank, const std::string& host) {
    if (message.failure == Failure::none) return nullptr;
    if (message.failure == Failure::stopped) return std::make_exception_ptr(Stopped{});
    const std::string error(message.bytes.begin(), message.bytes.end());
    if (message.failure == Failure::input) return std::make_exception_ptr(InputError(error));
    return std::make_exception_ptr(std::runtime_error(fmt::format("rank {} on {}: {}", rank, host, error)));
}

/// Passes on messages until each worker has sent one with this tag, or none has for `patience`. Returns the
/// ranks that have not.
std::vector<int> await_workers(Channel& channel, Tag tag, Channel::Clock::duration patience,
                               const std::function<void(Channel::Message)>& receive) {
    constexpr auto kPause = 200us;
    // A longer gap between polls is this rank's own delay, as when the whole job is suspended.
    constexpr Channel::Clock::duration kLongestGap = 100ms;
    std::set<int> missing;
    for (int rank = kReducer + 1; rank < channel.size(); ++rank) missing.insert(rank);
    Channel::Clock::duration waited{};
    for (auto polled = Channel::Clock::now(); !missing.empty() && waited < patience;) {
        std::this_thread::sleep_for(kPause);
        for (Channel::Message& message : channel.poll()) {
            if (message.tag == tag && missing.erase(message.source) > 0) waited = {};
            receive(std::move(message));
        }
        const auto now = Channel::Clock::now();
        waited += std::min(now - std::exchange(polled, now), kLongestGap);
    }
    return {missing.begin(), missing.end()};
}

}  // namespace

Reducer::Reducer(Channel* channel)
    : channel_(channel),
      machines_(channel != nullptr ? channel->size() : 1),
      queue_(channel != nullptr ? TaskQueue::Dealer([this] { exchange_now(); }) : nullptr) {
    machines_[kReducer] = this_machine();
    if (channel_ != nullptr) meet_workers();
    Reducer::set_threads(0);
    if (channel_ != nullptr) poller_ = std::thread([this] { keep_exchanging(); });
}

Reducer::~Reducer() { end_exchanges(); }

// A rank that is missed here is lost to the whole run, and a first connection can be slow.
void Reducer::meet_workers() {
    const auto greet = [this](Channel::Message message) {
        if (message.tag == Tag::hello) machines_[message.source] = from_bytes<Machine>(message.bytes);
        receive(std::move(message));
    };
    for (const int rank : await_workers(*channel_, Tag::hello, 4 * kPatience, greet))
        fmt::print(stderr, "esr: rank {} does not answer, so the run starts without it\n", rank);
}

Job Reducer::open(const JobKind& kind, Bytes context) {
    if (channel_ != nullptr) {
        const std::lock_guard lock(mutex_);
        if (!announced_) announce_plan();
    }
    return queue_.open(kind, std::move(context));
}

bool Reducer::set_roles(Roles roles) {
    if (announced_) throw std::logic_error("the ranks have their roles already");
    roles_ = roles;
    set_threads(threads_per_rank_);
    return plan_.separate_roles;
}

void Reducer::set_threads(int per_rank) {
    {
        const std::lock_guard lock(mutex_);
        threads_per_rank_ = per_rank;
        plan_ = plan_ranks(machines_, per_rank, roles_);
        if (announced_) announce_plan();
    }
    // New threads inherit the room, so the old ones go first.
    queue_.resize(0, 0);
    make_room_for(plan_.separate_roles ? per_rank : plan_.threads[kReducer]);
    queue_.resize(plan_.threads[kReducer],
                  std::accumulate(plan_.threads.begin() + 1, plan_.threads.end(), 0));
}

void Reducer::announce_plan() {
    if (announced_ && plan_.separate_roles == dealer_.has_value())
        throw std::logic_error("the ranks have their roles already");
    announced_ = true;
    roles_ = plan_.separate_roles ? Roles::separate : Roles::shared;
    Roster roster{plan_.threads};
    for (const Machine& machine : machines_) roster.hosts.push_back(machine.host);
    if (plan_.separate_roles) {
        channel_->send(kDealer, Tag::roster, to_bytes(roster));
    } else {
        const auto next = [this](int held) -> std::optional<TaskMessage> {
            std::optional<Order> order = take(held);
            return order ? std::optional(std::move(order->message)) : std::nullopt;
        };
        const auto again = [this](std::uint64_t ticket) {
            if (const auto task = dealt_.find(ticket); task != dealt_.end()) queue_.retry(task->second);
        };
        if (!dealer_) dealer_.emplace(*channel_, Dealer::Source{next, again});
        dealer_->set_roster(roster);
    }
    for (int rank = kReducer + 1; rank < channel_->size(); ++rank)
        channel_->send(rank, Tag::setup, to_bytes(Setup{plan_.threads[rank], dealer_ ? kReducer : kDealer}));
}

void Reducer::keep_exchanging() {
    std::unique_lock lock(mutex_);
    while (exchanging_) {
        if (Clock::now() >= next_poll_) {
            exchange();
            next_poll_ = Clock::now() + pause();
        }
        poll_sooner_.wait_until(lock, Clock::time_point(next_poll_));
    }
}

void Reducer::exchange_now() {
    std::unique_lock lock(mutex_);
    if (!exchanging_) return;
    exchange();
    const Clock::time_point planned = std::exchange(next_poll_, Clock::now() + pause());
    const bool sooner = next_poll_ < planned;
    lock.unlock();
    if (sooner) poll_sooner_.notify_one();
}

// Each poll takes time from a computing thread, and each pause may keep a worker waiting.
Reducer::Clock::duration Reducer::pause() const {
    if (channel_->in_bulk_transfer()) return 20us;
    if (dealt_.empty() && !channel_->sending()) return 20ms;
    if (channel_->silence() > 50ms) return 1ms;
    if (queue_.has_free_core()) return 20us;
    return dealer_ && dealer_->all_have_reserves() ? 1500us : 250us;
}

void Reducer::exchange() {
    try {
        for (Channel::Message& message : channel_->poll()) receive(std::move(message));
        if (dealer_) {
            cpu_share_.sample(queue_.busy_threads());
            dealer_->heard(kReducer, cpu_share_.take().value_or(-1));
            dealer_->deal();
            close_jobs();
        } else if (announced_) {
            send_orders();
        }
    } catch (const std::exception&) {
        // The study gets the error, and can save what it has.
        exchanging_ = false;
        failure_ = std::current_exception();
        queue_.fail(failure_);
    }
}

void Reducer::receive(Channel::Message message) {
    const int rank = message.source;
    if (message.tag == Tag::stop) stop_.request();
    if (message.tag == Tag::heartbeat && dealer_) dealer_->heard(rank, from_bytes<double>(message.bytes));
    if (message.tag != Tag::result) return;

    ResultMessage done = unpack_result(std::move(message.bytes));
    if (done.failure == Failure::stopped) stop_.request();
    // The ticket is gone if another worker has answered it, or its job is closed.
    if (const auto task = dealt_.extract(done.ticket)) {
        const std::exception_ptr failure = failure_of(done, rank, machines_[rank].host);
        queue_.finish(task.mapped(), {std::move(done.bytes), failure, done.seconds});
    }
    if (dealer_) {
        dealer_->answered({rank, done.ticket});
    } else {
        orders_.receipts.push_back({rank, done.ticket});
    }
}

std::optional<Order> Reducer::take(int held) {
    std::optional<TaskQueue::Task> task = queue_.take(held);
    if (!task) return std::nullopt;
    const auto [job, is_new] = job_numbers_.try_emplace(task->job, next_number_++);
    if (is_new) {
        const OpenMessage opening{job->second, task->job->kind.name};
        if (dealer_) {
            dealer_->open(opening, task->job->context);
        } else {
            channel_->send(kDealer, Tag::open, to_bytes(opening));
            channel_->send(kDealer, Tag::context, task->job->context);
        }
    }
    Order order{{job->second, next_number_++, task->bytes}, task->round_size, task->most_held};
    dealt_.emplace(order.message.ticket, std::move(*task));
    return order;
}

void Reducer::close_jobs() {
    std::erase_if(job_numbers_, [this](const auto& entry) {
        if (!entry.first->closed) return false;
        std::erase_if(dealt_, [&](const auto& task) { return task.second.job == entry.first; });
        if (dealer_) {
            dealer_->close(entry.second);
        } else {
            orders_.closed_jobs.push_back(entry.second);
        }
        return true;
    });
}

// Beside what the workers hold, the dealer gets a task for each of their threads.
void Reducer::send_orders() {
    const int threads = std::max(1, workers());
    while (std::optional<Order> order = take(std::max(0, int(dealt_.size()) / threads - 1)))
        orders_.tasks.push_back(std::move(*order));
    close_jobs();
    if (orders_.receipts.empty() && orders_.tasks.empty() && orders_.closed_jobs.empty()) return;
    channel_->send(kDealer, Tag::orders, to_bytes(std::exchange(orders_, {})));
}

void Reducer::end_exchanges() {
    {
        const std::lock_guard lock(mutex_);
        exchanging_ = false;
    }
    poll_sooner_.notify_one();
    if (poller_.joinable()) poller_.join();
}

std::vector<int> Reducer::dismiss_workers() {
    end_exchanges();
    if (failure_) std::rethrow_exception(failure_);
    if (channel_ == nullptr) return {};
    const int last = announced_ && !dealer_ ? kDealer : channel_->size() - 1;
    for (int rank = kReducer + 1; rank <= last; ++rank) channel_->send(rank, Tag::finish);
    std::vector<int> missing =
        await_workers(*channel_, Tag::goodbye, kPatience, [](const Channel::Message&) {});
    // Every message has then arrived, but MPI may not have said so yet.
    while (missing.empty() && channel_->sending() && channel_->silence() < kPatience) channel_->poll();
    return missing;
}

}  // namespace esr::mpi
