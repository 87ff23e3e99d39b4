#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>

#include "io/cli/time_left.hpp"

namespace esr {

/// Shows on standard error how far a piece of work is. A terminal gets one line that is redrawn, and wiped
/// at the end; a log gets an occasional line. Short work prints nothing. Any thread may report.
class Progress {
public:
    /// `what` heads the line, `unit` names what is counted, and `done` is what an earlier run finished.
    /// Where the items differ in cost, `work` is that of all that are left, in any unit.
    explicit Progress(std::string what, std::size_t total = 0, std::size_t done = 0,
                      std::string unit = "cells", std::optional<double> work = {});
    ~Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    /// Counts finished work; the line gives the share done and the time left.
    void advance(std::size_t count = 1, std::optional<double> work = {});
    /// For work of unknown length: the line gives this text.
    void status(const std::string& text);

private:
    using Clock = std::chrono::steady_clock;
    [[nodiscard]] bool due();
    void show(const std::string& text);

    std::string what_, unit_;
    std::size_t total_, done_;
    TimeLeft time_left_;
    double unreported_ = 0;  ///< Work that finished no item. It is set-up, whose pace says little.
    Clock::time_point start_, next_;
    bool terminal_, drawn_ = false;
    std::mutex mutex_;
};

/// Whether standard error ends on a terminal, directly or through mpirun.
bool on_terminal();

/// "45 s", "12 min", "3 h 05 min".
std::string format_duration(double seconds);

}  // namespace esr
