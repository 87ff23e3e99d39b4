#include "engine/tasks/task_queue.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/tasks/stop.hpp"

namespace esr::inline tasks {
namespace {

using namespace std::chrono_literals;

/// A signal handler cannot notify a condition variable, so waits look at the stop token this often.
constexpr auto kStopCheck = 25ms;

/// How many of a round's tasks may be made but not yet reduced. That bounds the memory, and is enough to
/// keep the workers busy while the reducer waits for a disk. `largest` is 0 until a result has been seen.
std::size_t window(std::size_t workers, std::size_t largest) {
    constexpr std::size_t kMegabyte = 1 << 20;
    if (largest == 0) return 4 * workers;
    const std::size_t budget = std::max<std::size_t>(64, workers) * kMegabyte;
    return std::clamp(budget / largest, 4 * workers, 512 * workers);
}

/// How many tasks a thread elsewhere may hold and still get one in reserve.
int most_held(double typical_seconds, std::size_t undealt, int workers) {
    constexpr double kLatency = 0.002;  // Of a result's way to the dealer and the next task's way back.
    constexpr double kLongTask = 0.1;
    constexpr int kMostHeld = 15;
    if (typical_seconds < 0 || typical_seconds >= kLongTask) return 0;
    int held = 0;
    while (held < kMostHeld && held * typical_seconds < kLatency &&
           undealt >= std::size_t(held + 1) * workers)
        ++held;
    return held;
}

}  // namespace

TaskOutcome LazyFunction::attempt(const Bytes& task) noexcept {
    try {
        if (const std::lock_guard lock(mutex_); context_) {
            preparing_ = true;
            function_ = kind_.prepare(*context_);
            preparing_ = false;
            context_.reset();
        }
        const auto start = std::chrono::steady_clock::now();
        Bytes result = function_(task);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        return {std::move(result), nullptr, taken.count()};
    } catch (...) {
        preparing_ = false;
        return {{}, std::current_exception()};
    }
}

/// One call of `Job::run`. The queue's mutex guards it.
struct TaskQueue::Round {
    std::size_t undealt = 0;
    std::deque<Task> ready;
    std::deque<std::pair<std::size_t, Bytes>> results;
    std::vector<bool> finished;  ///< By task.
    bool has_retries = false;
    std::exception_ptr failure;
    StopToken stop = current_stop();
    bool withdrawn = false;
    std::condition_variable changed;

    Task pop() {
        Task task = std::move(ready.front());
        ready.pop_front();
        --undealt;
        return task;
    }
};

TaskQueue::~TaskQueue() { join(); }

Job TaskQueue::open(const JobKind& kind, Bytes context) {
    auto job = std::make_shared<OpenJob>(kind, std::make_shared<const Bytes>(std::move(context)));
    if (!dealer_) job->context.reset();
    // Tasks and the dealer hold the job too, so it is closed when the last copy of this goes.
    const std::shared_ptr<void> closer(nullptr, [job](void*) { job->closed = true; });
    return {[this, job, closer](const auto&... round) { run(job, round...); }};
}

void TaskQueue::set_threads(int per_rank) {
    resize(per_rank > 0 ? per_rank : std::max(1, int(std::thread::hardware_concurrency())), 0);
}

void TaskQueue::resize(int here, int elsewhere) {
    workers_ = here + elsewhere;
    threads_here_ = here;
    if (here < std::ssize(threads_)) join();
    while (std::ssize(threads_) < here) threads_.emplace_back([this] { compute(); });
}

void TaskQueue::join() {
    std::unique_lock lock(mutex_);
    retiring_ = true;
    lock.unlock();
    work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
    lock.lock();
    retiring_ = false;
}

void TaskQueue::run(const std::shared_ptr<OpenJob>& job, std::size_t count, const Job::MakeTask& make_task,
                    const Job::Reduce& reduce) {
    const auto round = std::make_shared<Round>();
    const std::unique_ptr<Round, std::function<void(Round*)>> withdrawal(
        round.get(), [this](Round* ended) { withdraw(*ended); });
    std::unique_lock lock(mutex_);
    round->undealt = count;
    round->finished.resize(count);
    round->failure = failure_;
    rounds_.push_back(round.get());

    const std::size_t threads = workers();
    std::size_t made = 0, reduced = 0, largest_task = 0, largest = 0;
    while (reduced < count) {
        if (!round->failure && round->stop.requested()) round->failure = std::make_exception_ptr(Stopped{});
        // Tasks go out in batches, so that the first need not wait until the last is made.
        const std::size_t limit = std::min({count, reduced + window(threads, largest), made + 8 * threads});
        if (!round->failure && made < limit) {
            lock.unlock();
            std::vector<Task> tasks;
            for (; made < limit; ++made) {
                tasks.push_back({job, round, made, make_task(made), count});
                largest_task = std::max(largest_task, tasks.back().bytes.size());
            }
            publish(*round, std::move(tasks));
            lock.lock();
        } else if (!round->results.empty()) {
            // Also after a failure or a stop: finished work is kept.
            auto [index, result] = std::move(round->results.front());
            round->results.pop_front();
            lock.unlock();
            largest = std::max(largest, largest_task + result.size() + sizeof(Task));
            reduce(index, std::move(result));
            ++reduced;
            lock.lock();
        } else if (round->failure) {
            std::rethrow_exception(round->failure);
        } else {
            round->changed.wait_for(lock, kStopCheck);
        }
    }
}

void TaskQueue::publish(Round& round, std::vector<Task> tasks) {
    int claims = 0;
    {
        const std::lock_guard lock(mutex_);
        for (Task& task : tasks) round.ready.push_back(std::move(task));
        for (; claimed_.size() < waiting_ && !round.ready.empty(); ++claims) claimed_.push_back(round.pop());
    }
    // The dealer goes first, since a thread that wakes here may take this core.
    if (dealer_) dealer_();
    while (claims-- > 0) work_.notify_one();
}

void TaskQueue::withdraw(Round& round) {
    const std::lock_guard lock(mutex_);
    std::erase(rounds_, &round);
    round.ready.clear();
    round.withdrawn = true;
}

// The shortest round goes first: it is a step of some fit, which cannot go on without it.
TaskQueue::Round* TaskQueue::most_urgent() const {
    Round* best = nullptr;
    for (Round* round : rounds_)
        if (!round->ready.empty() && !round->failure && (best == nullptr || round->undealt < best->undealt))
            best = round;
    return best;
}

std::optional<TaskQueue::Task> TaskQueue::take(int held) {
    const std::lock_guard lock(mutex_);
    Round* round = most_urgent();
    if (round == nullptr) return {};
    Task& next = round->ready.front();
    next.most_held = most_held(next.job->typical_seconds, round->undealt, workers_);
    if (held > next.most_held) return {};
    return round->pop();
}

void TaskQueue::retry(const Task& task) {
    Round& round = *task.round;
    {
        const std::lock_guard lock(mutex_);
        if (round.withdrawn || round.finished[task.index]) return;
        round.ready.push_front(task);
        ++round.undealt;
        round.has_retries = true;
    }
    work_.notify_one();
}

void TaskQueue::finish(const Task& task, TaskOutcome outcome) {
    Round& round = *task.round;
    {
        const std::lock_guard lock(mutex_);
        if (round.withdrawn || round.finished[task.index]) return;
        round.finished[task.index] = true;
        if (round.has_retries)
            round.undealt -=
                std::erase_if(round.ready, [&](const Task& one) { return one.index == task.index; });
        if (!outcome.failure) {
            double& typical = task.job->typical_seconds;
            typical = typical < 0 ? outcome.seconds : (3 * typical + outcome.seconds) / 4;
            round.results.emplace_back(task.index, std::move(outcome.result));
        } else if (!round.failure) {
            round.failure = outcome.failure;
        }
    }
    round.changed.notify_one();
}

void TaskQueue::fail(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    for (Round* round : rounds_)
        if (!round->failure) round->failure = failure;
}

void TaskQueue::compute() {
    std::unique_lock lock(mutex_);
    while (!retiring_) {
        Task task;
        if (!claimed_.empty()) {
            task = std::move(claimed_.front());
            claimed_.pop_front();
            if (task.round->withdrawn) continue;
        } else if (Round* round = most_urgent()) {
            task = round->pop();
        } else {
            ++waiting_;
            work_.wait(lock);
            --waiting_;
            continue;
        }
        ++busy_;
        lock.unlock();
        const StopScope scope(task.round->stop);
        TaskOutcome outcome = task.job->function.attempt(task.bytes);
        --busy_;
        finish(std::exchange(task, {}), std::move(outcome));
        if (dealer_) dealer_();
        lock.lock();
    }
}

std::unique_ptr<Executor> thread_executor(int threads) {
    auto queue = std::make_unique<TaskQueue>();
    queue->set_threads(threads);
    return queue;
}

}  // namespace esr::inline tasks
