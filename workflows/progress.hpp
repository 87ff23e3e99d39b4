#pragma once

#include <chrono>
#include <deque>
#include <mutex>

#include "workflows/context.hpp"

namespace esr::workflows {

/// Such as "12 of 40 tasks (30%), 2 min left".
std::string progress_figures(const ProgressReport& report);

/// Estimates the time that a piece of work has left, from its pace over the latter half of its time so far.
/// That leaves out the set-up, follows a pace that changes, and spans a whole wave of parallel tasks.
class TimeLeft {
public:
    explicit TimeLeft(double work) : work_(work) {}

    /// So much more work is done, `seconds` after the start.
    void add(double seconds, double work);
    /// In seconds. Empty until a report lies in the first half of the time, and a fair share is done.
    [[nodiscard]] std::optional<double> estimate() const;

private:
    struct Report {
        double seconds = 0;
        double done = 0;
    };

    double work_;
    Report last_;
    std::deque<Report> reports_;  ///< From the last one in the first half of the time.
};

/// Reports one piece of work to a context. Any thread may use it.
class Progress {
public:
    /// `unit` names what is counted, and `done` is what an earlier run finished. Where the items differ in
    /// cost, `work` is that of all that are left, in any unit.
    Progress(const Context& context, std::string what, std::size_t total = 0, std::size_t done = 0,
             std::string unit = "cells", std::optional<double> work = {});
    ~Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    /// Counts finished items.
    void advance(std::size_t count = 1, std::optional<double> work = {});
    /// For work of unknown length.
    void status(const std::string& text);

private:
    const Context& context_;
    ProgressReport report_;
    TimeLeft time_left_;
    double unreported_ = 0;  ///< Work that finished no item. It is set-up, whose pace says little.
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::mutex mutex_;
};

}  // namespace esr::workflows
