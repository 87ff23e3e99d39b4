#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <optional>
#include <utility>

namespace esr::mpi {

/// The share of a core that this process's threads get while they have tasks. It tells a slow rank from one
/// whose tasks are long: the share of the second is near 1.
class CpuShare {
public:
    /// Call it often, with the threads that have work from now on.
    void sample(int busy_threads) {
        const auto now = std::chrono::steady_clock::now();
        const double seconds = std::chrono::duration<double>(now - std::exchange(sampled_, now)).count();
        thread_seconds_ += busy_threads_ * seconds;
        if (std::exchange(busy_threads_, busy_threads) > 0) busy_seconds_ += seconds;
        if (busy_seconds_ < kWindow) return;
        const std::clock_t cpu = std::clock();
        latest_ = std::min(1.0, double(cpu - std::exchange(cpu_, cpu)) / CLOCKS_PER_SEC / thread_seconds_);
        busy_seconds_ = thread_seconds_ = 0;
    }

    /// Gives each measurement once.
    std::optional<double> take() { return std::exchange(latest_, std::nullopt); }

private:
    /// Seconds of work in one measurement: many of the scheduler's slices, and of a cgroup's periods.
    static constexpr double kWindow = 1.5;

    std::chrono::steady_clock::time_point sampled_ = std::chrono::steady_clock::now();
    std::clock_t cpu_ = std::clock();
    int busy_threads_ = 0;
    double busy_seconds_ = 0, thread_seconds_ = 0;
    std::optional<double> latest_;
};

}  // namespace esr::mpi
