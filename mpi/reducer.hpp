#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_queue.hpp"
#include "mpi/cpu_share.hpp"
#include "mpi/dealer.hpp"
#include "mpi/machine.hpp"

namespace esr::mpi {

/// The executor on rank 0. Its own threads and the dealer take tasks from one queue, and the workers send
/// their results straight here.
class Reducer : public Executor {
public:
    /// `channel` is null where this is the only rank.
    explicit Reducer(Channel* channel);
    ~Reducer() override;

    Job open(const JobKind& kind, Bytes context) override;
    [[nodiscard]] int workers() const override { return queue_.workers(); }
    void set_threads(int per_rank) override;
    [[nodiscard]] std::vector<Host> hosts() const override { return hosts_of(machines_, plan_.threads); }

    /// Before the first job. Returns whether the reducer now has a rank of its own.
    bool set_roles(Roles roles);

    /// Tells the workers to end, and returns the ranks that do not answer. The channel is not used
    /// afterwards. Throws if it has failed.
    std::vector<int> dismiss_workers();
    /// Whether a thread here is still inside a task that is no longer wanted.
    [[nodiscard]] bool computing() const { return queue_.busy_threads() > 0; }

private:
    using Clock = Channel::Clock;

    void meet_workers();
    void announce_plan();
    void keep_exchanging();
    void end_exchanges();
    void exchange_now();
    void exchange();
    void receive(Channel::Message message);
    std::optional<Order> take(int held);
    void close_jobs();
    void send_orders();
    [[nodiscard]] Clock::duration pause() const;

    Channel* channel_;
    StopToken stop_ = current_stop();  ///< A signal to any rank stops it.
    std::vector<Machine> machines_;
    int threads_per_rank_ = 0;
    Roles roles_ = Roles::automatic;
    RankPlan plan_;

    std::mutex mutex_;              ///< Guards the channel and all below.
    bool announced_ = false;        ///< The plan goes out with the first job, when the options are known.
    std::optional<Dealer> dealer_;  ///< Where it shares this rank.
    Orders orders_;                 ///< For a dealer elsewhere, and not yet sent.
    CpuShare cpu_share_;
    std::unordered_map<std::uint64_t, TaskQueue::Task> dealt_;  ///< By ticket, until answered.
    std::map<std::shared_ptr<TaskQueue::OpenJob>, std::uint64_t> job_numbers_;
    std::uint64_t next_number_ = 0;
    bool exchanging_ = true;
    std::exception_ptr failure_;
    Clock::time_point next_poll_;
    std::condition_variable poll_sooner_;
    std::thread poller_;
    TaskQueue queue_;  ///< Last, so that its threads end before what they use.
};

}  // namespace esr::mpi
