#include "mpi/master.hpp"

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
    if (message.failure == Failure::input) return std::make_exception_ptr(InputError(message.error));
    return std::make_exception_ptr(
        std::runtime_error(fmt::format("rank {} on {}: {}", rank, host, message.error)));
}

}  // namespace

Master::Master(Channel* channel)
    : channel_(channel),
      machines_(channel != nullptr ? channel->size() : 1),
      held_(machines_.size()),
      queue_(channel != nullptr ? TaskQueue::Dealer([this] { deal_now(); }) : nullptr) {
    machines_[kMaster] = this_machine();
    for (std::size_t heard = 1; heard < machines_.size(); std::this_thread::sleep_for(200us))
        for (const Channel::Message& message : channel_->poll()) {
            receive(message);
            if (message.tag == Tag::hello) ++heard;
        }
    Master::set_threads(0);
    if (channel_ != nullptr) dealer_ = std::thread([this] { keep_dealing(); });
}

Master::~Master() { end_dealing(); }

Job Master::open(const JobKind& kind, Bytes context) { return queue_.open(kind, std::move(context)); }

void Master::set_threads(int per_rank) {
    {
        const std::lock_guard lock(mutex_);
        threads_ = plan_threads(machines_, per_rank);
        by_load_.clear();
        for (int rank = 1; rank < std::ssize(threads_); ++rank) {
            channel_->send(rank, Tag::threads, to_bytes(threads_[rank]));
            by_load_.emplace(held_[rank] / threads_[rank], rank);
        }
    }
    // New threads inherit the room, so the old ones go first.
    queue_.resize(0, 0);
    make_room_for(threads_[kMaster]);
    queue_.resize(threads_[kMaster], std::accumulate(threads_.begin() + 1, threads_.end(), 0));
}

void Master::keep_dealing() {
    std::unique_lock lock(mutex_);
    while (dealing_) {
        if (Clock::now() >= next_poll_) {
            exchange();
            next_poll_ = Clock::now() + pause();
        }
        poll_sooner_.wait_until(lock, Clock::time_point(next_poll_));
    }
}

void Master::deal_now() {
    std::unique_lock lock(mutex_);
    if (!dealing_) return;
    exchange();
    const Clock::time_point planned = std::exchange(next_poll_, Clock::now() + pause());
    const bool sooner = next_poll_ < planned;
    lock.unlock();
    if (sooner) poll_sooner_.notify_one();
}

// Each poll takes time from a computing thread, and each pause may keep a worker waiting.
Master::Clock::duration Master::pause() const {
    if (channel_->in_bulk_transfer()) return 20us;
    if (dealt_.empty() && !channel_->sending()) return 20ms;
    if (channel_->silence() > 50ms) return 1ms;
    if (queue_.has_free_core()) return 20us;
    const bool all_have_reserves = by_load_.begin()->first > 1;
    return all_have_reserves ? 1500us : 250us;
}

void Master::exchange() {
    try {
        for (const Channel::Message& message : channel_->poll()) receive(message);
        while (true) {
            const auto [held, rank] = *by_load_.begin();
            std::optional<TaskQueue::Task> task = queue_.take(held);
            if (!task) break;
            send(rank, std::move(*task));
        }
        std::erase_if(jobs_, [this](const auto& entry) {
            const auto& [job, sent] = entry;
            if (!job->closed) return false;
            for (const int rank : sent.ranks) channel_->send(rank, Tag::close, to_bytes(sent.number));
            return true;
        });
    } catch (const std::exception&) {
        // The study gets the error, and can save what it has.
        dealing_ = false;
        broken_ = true;
        queue_.fail(std::current_exception());
    }
}

void Master::receive(const Channel::Message& message) {
    const int rank = message.source;
    if (message.tag == Tag::hello) machines_[rank] = from_bytes<Machine>(message.bytes);
    if (message.tag == Tag::stop) stop_.request();
    if (message.tag != Tag::result) return;

    auto done = from_bytes<ResultMessage>(message.bytes);
    if (done.failure == Failure::stopped) stop_.request();
    const std::exception_ptr failure = failure_of(done, rank, machines_[rank].host);
    queue_.finish(dealt_.at(done.ticket), {std::move(done.result), failure, done.seconds});
    dealt_.erase(done.ticket);
    change_held(rank, -1);
}

void Master::send(int rank, TaskQueue::Task task) {
    SentJob& sent = jobs_.try_emplace(task.job, SentJob{next_number_++}).first->second;
    if (sent.ranks.insert(rank).second) {
        channel_->send(rank, Tag::open, to_bytes(OpenMessage{sent.number, task.job->kind.name}));
        channel_->send(rank, Tag::context, task.job->context);
    }
    const std::uint64_t ticket = next_number_++;
    channel_->send(rank, Tag::task,
                   to_bytes(TaskMessage{sent.number, ticket, std::exchange(task.bytes, {})}));
    dealt_.emplace(ticket, std::move(task));
    change_held(rank, +1);
}

void Master::change_held(int rank, int change) {
    by_load_.erase({held_[rank] / threads_[rank], rank});
    held_[rank] += change;
    by_load_.emplace(held_[rank] / threads_[rank], rank);
}

void Master::end_dealing() {
    {
        const std::lock_guard lock(mutex_);
        dealing_ = false;
    }
    poll_sooner_.notify_one();
    if (dealer_.joinable()) dealer_.join();
}

bool Master::dismiss_workers() {
    constexpr auto kPatience = 30s;
    end_dealing();
    if (channel_ == nullptr) return true;
    if (broken_) return false;
    for (int rank = 1; rank < channel_->size(); ++rank) channel_->send(rank, Tag::finish);
    for (int left = channel_->size() - 1; left > 0 || channel_->sending();) {
        if (channel_->silence() > kPatience) return false;
        std::this_thread::sleep_for(200us);
        for (const Channel::Message& message : channel_->poll())
            if (message.tag == Tag::goodbye) --left;
    }
    return true;
}

}  // namespace esr::mpi
