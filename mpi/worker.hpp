#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_queue.hpp"
#include "mpi/cpu_share.hpp"
#include "mpi/dealer.hpp"

namespace esr::mpi {

/// A rank other than 0: it computes tasks of whatever kind. Rank 1 may be the dealer too.
class Worker {
public:
    explicit Worker(Channel& channel) : channel_(channel) {}
    ~Worker() { resize(0); }

    /// Returns when the reducer has finished. The channel is not used afterwards.
    void serve();
    /// Whether a thread is still inside a task that is no longer wanted.
    [[nodiscard]] bool computing();

private:
    struct Task {
        std::shared_ptr<LazyFunction> function;
        TaskMessage message;
    };

    void receive(Channel::Message message);
    void send_heartbeat();
    void resize(int threads);
    void compute();
    [[nodiscard]] Channel::Clock::duration pause() const;

    Channel& channel_;
    StopToken stop_ = current_stop();
    std::map<std::uint64_t, std::shared_ptr<LazyFunction>> jobs_;
    OpenMessage opening_;
    int held_ = 0;  ///< Tasks received and not yet answered.
    bool finished_ = false;
    std::optional<int> dealer_rank_;
    std::optional<RemoteDealer> dealer_;
    CpuShare cpu_share_;
    Channel::Clock::time_point next_heartbeat_;
    std::vector<std::thread> threads_;

    std::mutex mutex_;  ///< Guards all below.
    std::deque<Task> tasks_;
    std::vector<ResultMessage> results_;
    int busy_ = 0;
    bool retiring_ = false;
    std::condition_variable new_task_, new_result_;
};

}  // namespace esr::mpi
