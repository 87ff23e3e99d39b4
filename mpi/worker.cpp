#include "mpi/worker.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>
#include <new>
#include <stdexcept>
#include <thread>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/tasks/serialise.hpp"
#include "mpi/machine.hpp"

namespace esr::mpi {
namespace {

using namespace std::chrono_literals;

std::pair<Failure, std::string> describe(const std::exception_ptr& failure) {
    if (!failure) return {Failure::none, ""};
    try {
        std::rethrow_exception(failure);
    } catch (const Stopped&) {
        return {Failure::stopped, ""};
    } catch (const InputError& error) {
        return {Failure::input, error.what()};
    } catch (const std::bad_alloc&) {
        return {Failure::other, "out of memory"};
    } catch (const std::exception& error) {
        return {Failure::other, error.what()};
    } catch (...) {
        return {Failure::other, "unknown exception"};
    }
}

}  // namespace

void Worker::serve() {
    channel_.send(kReducer, Tag::hello, to_bytes(this_machine()));
    bool stop_reported = false;
    while (!finished_) {
        std::unique_lock lock(mutex_);
        new_result_.wait_for(lock, pause(), [this] { return !results_.empty(); });
        std::vector<ResultMessage> results = std::exchange(results_, {});
        lock.unlock();

        for (ResultMessage& result : results) channel_.send(kReducer, Tag::result, pack(std::move(result)));
        held_ -= int(results.size());
        if (stop_.requested() && !std::exchange(stop_reported, true)) channel_.send(kReducer, Tag::stop);
        for (Channel::Message& message : channel_.poll()) receive(std::move(message));
        if (dealer_) dealer_->deal();
        send_heartbeat();
        // Last, since a thread that wakes may take this core.
        lock.lock();
        const std::size_t waiting = tasks_.size();
        lock.unlock();
        for (std::size_t task = 0; task < std::min(waiting, threads_.size()); ++task) new_task_.notify_one();
    }
    channel_.send(kReducer, Tag::goodbye);
    for (; channel_.sending(); std::this_thread::sleep_for(200us)) channel_.poll();
}

void Worker::send_heartbeat() {
    if (!dealer_rank_ || finished_) return;
    // While one thread prepares a job, the others may be waiting for it.
    const bool preparing =
        std::ranges::any_of(jobs_, [](const auto& job) { return job.second->preparing(); });
    cpu_share_.sample(std::min(held_, preparing ? 1 : int(threads_.size())));
    const auto now = Channel::Clock::now();
    if (now < next_heartbeat_) return;
    next_heartbeat_ = now + kHeartbeat;
    channel_.send(*dealer_rank_, Tag::heartbeat, to_bytes(cpu_share_.take().value_or(-1)));
}

// While all threads compute, the next task can lie in MPI until one of them ends. An idle rank polls ever
// more rarely: it is late by a tenth of its wait at most.
Channel::Clock::duration Worker::pause() const {
    if (channel_.in_bulk_transfer()) return 20us;
    if (dealer_) return channel_.silence() > 50ms ? 1ms : 20us;
    if (held_ >= std::max<int>(1, threads_.size())) return channel_.sending() ? 1ms : 20ms;
    return std::clamp<Channel::Clock::duration>(channel_.silence() / 10, 20us, 10ms);
}

void Worker::receive(Channel::Message message) {
    if (message.tag == Tag::roster && !dealer_) dealer_.emplace(channel_);
    if (dealer_ && dealer_->receive(message)) return;
    switch (message.tag) {
        case Tag::setup: {
            const auto setup = from_bytes<Setup>(message.bytes);
            dealer_rank_ = setup.dealer;
            resize(setup.threads);
            break;
        }
        case Tag::heartbeat:  // It has overtaken the roster that makes this rank the dealer.
            break;
        case Tag::open:
            opening_ = from_bytes<OpenMessage>(message.bytes);
            break;
        case Tag::context:
            jobs_[opening_.job] = std::make_shared<LazyFunction>(
                JobKind::named(opening_.kind), std::make_shared<const Bytes>(std::move(message.bytes)));
            break;
        case Tag::task: {
            auto task = from_bytes<TaskMessage>(message.bytes);
            const std::lock_guard lock(mutex_);
            tasks_.push_back({jobs_.at(task.job), std::move(task)});
            ++held_;
            break;
        }
        case Tag::close:
            jobs_.erase(from_bytes<std::uint64_t>(message.bytes));
            break;
        case Tag::finish: {
            const std::lock_guard lock(mutex_);
            tasks_.clear();
            finished_ = true;
            break;
        }
        default:
            throw std::logic_error("a worker got a message meant for another role");
    }
}

void Worker::resize(int threads) {
    std::unique_lock lock(mutex_);
    retiring_ = true;
    lock.unlock();
    new_task_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
    retiring_ = false;
    make_room_for(threads + (dealer_ ? 1 : 0));
    while (std::ssize(threads_) < threads) threads_.emplace_back([this] { compute(); });
}

bool Worker::computing() {
    const std::lock_guard lock(mutex_);
    return busy_ > 0;
}

void Worker::compute() {
    const StopScope scope(stop_);
    while (true) {
        std::unique_lock lock(mutex_);
        new_task_.wait(lock, [this] { return retiring_ || !tasks_.empty(); });
        if (retiring_) return;
        const Task task = std::move(tasks_.front());
        tasks_.pop_front();
        ++busy_;
        lock.unlock();
        TaskOutcome outcome = task.function->attempt(task.message.task);
        const auto [failure, error] = describe(outcome.failure);
        if (failure != Failure::none) outcome.result.assign(error.begin(), error.end());
        lock.lock();
        --busy_;
        results_.push_back({task.message.ticket, outcome.seconds, failure, std::move(outcome.result)});
        lock.unlock();
        new_result_.notify_one();
    }
}

}  // namespace esr::mpi
