#include "mpi/dealer.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "engine/tasks/serialise.hpp"

namespace esr::mpi {

void Dealer::set_roster(const Roster& roster) {
    ranks_.resize(roster.threads.size());
    health_ = Health(roster.threads);
    by_load_.clear();
    for (int rank = kReducer + 1; rank < std::ssize(ranks_); ++rank) {
        ranks_[rank].host = roster.hosts[rank];
        ranks_[rank].threads = roster.threads[rank];
        if (ranks_[rank].threads > 0 && !ranks_[rank].left_out) by_load_.insert(load(rank));
    }
}

std::pair<int, int> Dealer::load(int rank) const {
    return {int(ranks_[rank].tickets.size()) / std::max(1, ranks_[rank].threads), rank};
}

void Dealer::open(OpenMessage job, std::shared_ptr<const Bytes> context) {
    const std::uint64_t number = job.job;
    jobs_[number] = {std::move(job), std::move(context)};
}

void Dealer::close(std::uint64_t job) {
    for (const int rank : jobs_.at(job).ranks) channel_.send(rank, Tag::close, to_bytes(job));
    jobs_.erase(job);
}

void Dealer::answered(const Receipt& receipt) {
    health_.heard(receipt.rank);
    const bool gets_tasks = by_load_.erase(load(receipt.rank)) > 0;
    ranks_[receipt.rank].tickets.erase(receipt.ticket);
    if (gets_tasks) by_load_.insert(load(receipt.rank));
}

void Dealer::heard(int rank, double cpu_share) {
    health_.heard(rank, cpu_share >= 0 ? std::optional(cpu_share) : std::nullopt);
}

void Dealer::deal() {
    if (const auto now = Channel::Clock::now(); now >= next_review_) {
        next_review_ = now + Health::kReviewInterval;
        review();
    }
    while (!by_load_.empty()) {
        const auto [held, rank] = *by_load_.begin();
        const std::optional<TaskMessage> task = source_.take(held);
        if (!task) break;
        send(rank, *task);
    }
}

void Dealer::review() {
    health_.review();
    for (int rank = kReducer + 1; rank < std::ssize(ranks_); ++rank) {
        Rank& worker = ranks_[rank];
        if (worker.threads == 0) continue;
        const Health::State state = health_.state(rank);
        if (state == Health::State::well && worker.left_out && worker.tickets.empty()) {
            worker.left_out = false;
            by_load_.insert(load(rank));
        } else if (state != Health::State::well && !worker.left_out) {
            worker.left_out = true;
            by_load_.erase(load(rank));
            for (const std::uint64_t ticket : worker.tickets) source_.take_back(ticket);
            const char* cause = state == Health::State::slow ? "is slow" : "does not answer";
            std::fputs(fmt::format("esr: rank {} on {} {}, so other ranks take its tasks\n", rank,
                                   worker.host, cause)
                           .c_str(),
                       stderr);
        }
    }
}

void Dealer::send(int rank, const TaskMessage& task) {
    if (SentJob& job = jobs_.at(task.job); job.ranks.insert(rank).second) {
        channel_.send(rank, Tag::open, to_bytes(job.opening));
        channel_.send(rank, Tag::context, job.context);
    }
    channel_.send(rank, Tag::task, to_bytes(task));
    by_load_.erase(load(rank));
    ranks_[rank].tickets.insert(task.ticket);
    by_load_.insert(load(rank));
}

RemoteDealer::RemoteDealer(Channel& channel)
    : channel_(channel),
      dealer_(channel,
              {[this](int held) { return take(held); }, [this](std::uint64_t ticket) { enqueue(ticket); }}) {}

bool RemoteDealer::receive(Channel::Message& message) {
    if (message.tag == Tag::heartbeat) {
        dealer_.heard(message.source, from_bytes<double>(message.bytes));
        return true;
    }
    if (message.source != kReducer) return false;
    switch (message.tag) {
        case Tag::roster:
            dealer_.set_roster(from_bytes<Roster>(message.bytes));
            return true;
        case Tag::open:
            opening_ = from_bytes<OpenMessage>(message.bytes);
            return true;
        case Tag::context:
            dealer_.open(opening_, std::make_shared<const Bytes>(std::move(message.bytes)));
            return true;
        case Tag::orders:
            obey(from_bytes<Orders>(message.bytes));
            return true;
        case Tag::finish:
            // It goes this way so that each worker, this rank's too, first takes all that was sent to it.
            unanswered_.clear();
            for (int rank = kDealer; rank < channel_.size(); ++rank) channel_.send(rank, Tag::finish);
            return true;
        default:
            return false;
    }
}

void RemoteDealer::obey(Orders orders) {
    for (const Receipt& receipt : orders.receipts) {
        dealer_.answered(receipt);
        unanswered_.erase(receipt.ticket);
    }
    for (Order& order : orders.tasks) {
        const std::uint64_t ticket = order.message.ticket;
        unanswered_.emplace(ticket, std::move(order));
        enqueue(ticket);
    }
    for (const std::uint64_t job : orders.closed_jobs) {
        std::erase_if(unanswered_, [job](const auto& entry) { return entry.second.message.job == job; });
        dealer_.close(job);
    }
}

void RemoteDealer::enqueue(std::uint64_t ticket) {
    if (const auto order = unanswered_.find(ticket); order != unanswered_.end())
        waiting_.emplace(order->second.round_size, ticket);
}

std::optional<TaskMessage> RemoteDealer::take(int held) {
    while (!waiting_.empty()) {
        const auto order = unanswered_.find(waiting_.begin()->second);
        if (order != unanswered_.end() && held > order->second.most_held) break;
        waiting_.erase(waiting_.begin());
        if (order != unanswered_.end()) return order->second.message;
    }
    return std::nullopt;
}

}  // namespace esr::mpi
