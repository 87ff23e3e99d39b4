#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

#include "engine/tasks/stop.hpp"
#include "mpi/channel.hpp"

namespace esr::mpi {

/// The executor on rank 0. Its own threads and the other ranks take tasks from one queue.
class Master : public Executor {
public:
    /// `channel` is null where this is the only rank.
    explicit Master(Channel* channel);
    ~Master() override;

    Job open(const JobKind& kind, Bytes context) override;
    [[nodiscard]] int workers() const override { return queue_.workers(); }
    void set_threads(int per_rank) override;
    [[nodiscard]] std::vector<Host> hosts() const override { return hosts_of(machines_, threads_); }

    /// Tells the workers to end, and returns whether all answered. The channel is not used afterwards.
    bool dismiss_workers();
    /// Whether a thread here is still inside a task that is no longer wanted.
    [[nodiscard]] bool computing() const { return queue_.busy_threads() > 0; }

private:
    using Clock = Channel::Clock;
    struct SentJob {
        std::uint64_t number = 0;
        std::set<int> ranks;  ///< Those that have its context.
    };

    void keep_dealing();
    void end_dealing();
    void deal_now();
    void exchange();
    void receive(const Channel::Message& message);
    void send(int rank, TaskQueue::Task task);
    void change_held(int rank, int change);
    [[nodiscard]] Clock::duration pause() const;

    Channel* channel_;
    StopToken stop_ = current_stop();  ///< A signal to any rank stops it.
    std::vector<Machine> machines_;
    std::vector<int> threads_;

    std::mutex mutex_;                       ///< Guards the channel and all below.
    std::vector<int> held_;                  ///< Tasks out at each rank.
    std::set<std::pair<int, int>> by_load_;  ///< Tasks held by each thread of a worker, and its rank.
    std::unordered_map<std::uint64_t, TaskQueue::Task> dealt_;
    std::map<std::shared_ptr<TaskQueue::OpenJob>, SentJob> jobs_;
    std::uint64_t next_number_ = 0;
    bool dealing_ = true, broken_ = false;
    Clock::time_point next_poll_;
    std::condition_variable poll_sooner_;
    std::thread dealer_;
    TaskQueue queue_;  ///< Last, so that its threads end before what they use.
};

}  // namespace esr::mpi
