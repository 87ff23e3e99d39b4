#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/tasks/executor.hpp"

namespace esr::inline tasks {

/// What became of one task.
struct TaskOutcome {
    Bytes result;
    std::exception_ptr failure;
    double seconds = 0;
};

/// A job's task function in one process. The first task prepares it, so all processes prepare side by side.
class LazyFunction {
public:
    LazyFunction(const JobKind& kind, std::shared_ptr<const Bytes> context)
        : kind_(kind), context_(std::move(context)) {}
    TaskOutcome attempt(const Bytes& task) noexcept;
    /// Whether a thread is preparing it now.
    [[nodiscard]] bool preparing() const { return preparing_; }

private:
    const JobKind& kind_;
    std::shared_ptr<const Bytes> context_;
    TaskFunction function_;
    std::mutex mutex_;
    std::atomic<bool> preparing_{false};
};

/// The executor of one process: its threads take the tasks of all running jobs on demand. A `Dealer` may
/// take tasks from the same queue, to have them done elsewhere.
class TaskQueue : public Executor {
public:
    struct OpenJob {
        OpenJob(const JobKind& of, const std::shared_ptr<const Bytes>& bytes)
            : kind(of), context(bytes), function(of, bytes) {}
        const JobKind& kind;
        std::shared_ptr<const Bytes> context;  ///< Null unless there is a dealer to send it.
        LazyFunction function;
        std::atomic<bool> closed{false};
        double typical_seconds = -1;  ///< Of recent tasks; negative until one is done.
    };
    struct Round;
    struct Task {
        std::shared_ptr<OpenJob> job;
        std::shared_ptr<Round> round;
        std::size_t index = 0;
        Bytes bytes;
        std::size_t round_size = 0;
        int most_held = 0;  ///< The largest `held` for which `take` would have given it.
    };
    /// Called, with no lock held, when there are new tasks and whenever a thread here ends one. The dealer's
    /// own thread may have to wait for a core behind the very threads that call this.
    using Dealer = std::function<void()>;

    explicit TaskQueue(Dealer dealer = {}) : dealer_(std::move(dealer)) {}
    ~TaskQueue() override;

    Job open(const JobKind& kind, Bytes context) override;
    [[nodiscard]] int workers() const override { return workers_; }
    void set_threads(int per_rank) override;
    /// Runs `here` threads, and plans for `elsewhere` more behind the dealer.
    void resize(int here, int elsewhere);

    /// The next task for a thread elsewhere that already holds `held`. A task in reserve hides the latency
    /// of messages, and is given only where it cannot leave another thread idle for long.
    std::optional<Task> take(int held);
    /// Puts a task that was taken back at the head of its round.
    void retry(const Task& task);
    /// Only a task's first outcome counts.
    void finish(const Task& task, TaskOutcome outcome);
    /// Fails every running and later round.
    void fail(const std::exception_ptr& failure);
    /// Threads here that are inside a task. A round that stops or fails does not wait for them.
    [[nodiscard]] int busy_threads() const { return busy_; }
    [[nodiscard]] bool has_free_core() const { return threads_here_ == 0 || busy_ < threads_here_; }

private:
    void run(const std::shared_ptr<OpenJob>& job, std::size_t count, const Job::MakeTask& make_task,
             const Job::Reduce& reduce);
    void publish(Round& round, std::vector<Task> tasks);
    void withdraw(Round& round);
    [[nodiscard]] Round* most_urgent() const;
    void compute();
    void join();

    Dealer dealer_;
    std::mutex mutex_;
    std::condition_variable work_;
    std::vector<Round*> rounds_;
    std::deque<Task> claimed_;  ///< For waiting threads here that have yet to wake.
    std::size_t waiting_ = 0;
    std::exception_ptr failure_;
    bool retiring_ = false;
    std::atomic<int> workers_{0}, threads_here_{0}, busy_{0};
    std::vector<std::thread> threads_;
};

}  // namespace esr::inline tasks
