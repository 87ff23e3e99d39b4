#include "workflows/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace esr::workflows {
namespace {

/// Reports closer than this factor in time are kept as one, so some 70 are held.
constexpr double kSpacing = 1.01;
/// With less done, wait this long before saying anything: the first tasks are seldom typical.
constexpr double kLeastShare = 0.02;
constexpr double kLongestWait = 30;

/// "45 s", "12 min", "3 h 05 min".
std::string format_duration(double seconds) {
    if (seconds < 99.5) return fmt::format("{:.0f} s", seconds);
    const long minutes = std::lround(seconds / 60);
    if (minutes < 100) return fmt::format("{} min", minutes);
    return fmt::format("{} h {:02} min", minutes / 60, minutes % 60);
}

}  // namespace

std::string progress_figures(const ProgressReport& report) {
    std::string text = report.total == 0 ? report.status
                                         : fmt::format("{} of {} {} ({}%)", report.done, report.total,
                                                       report.unit, 100 * report.done / report.total);
    if (report.seconds_left)
        text += fmt::format(", {} left", format_duration(std::max(1.0, *report.seconds_left)));
    return text;
}

void TimeLeft::add(double seconds, double work) {
    last_ = {seconds, last_.done + work};
    if (reports_.size() > 1 && seconds < kSpacing * reports_[reports_.size() - 2].seconds)
        reports_.pop_back();
    reports_.push_back(last_);
    while (reports_.size() > 1 && reports_[1].seconds <= seconds / 2) reports_.pop_front();
}

std::optional<double> TimeLeft::estimate() const {
    if (reports_.empty() || last_.done >= work_) return std::nullopt;
    const Report& first = reports_.front();
    if (first.seconds > last_.seconds / 2 || last_.done <= first.done) return std::nullopt;
    if (last_.done < kLeastShare * work_ && last_.seconds < kLongestWait) return std::nullopt;
    return (work_ - last_.done) * (last_.seconds - first.seconds) / (last_.done - first.done);
}

Progress::Progress(const Context& context, std::string what, std::size_t total, std::size_t done,
                   std::string unit, std::optional<double> work)
    : context_(context),
      report_{std::move(what), done, total, std::move(unit)},
      time_left_(work.value_or(static_cast<double>(total - done))) {}

Progress::~Progress() {
    report_.ended = true;
    context_.progress(report_);
}

void Progress::advance(std::size_t count, std::optional<double> work) {
    const std::lock_guard lock(mutex_);
    unreported_ += work.value_or(static_cast<double>(count));
    if (count == 0 || report_.total == 0) return;
    report_.done = std::min(report_.done + count, report_.total);
    report_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    time_left_.add(report_.seconds, std::exchange(unreported_, 0));
    report_.seconds_left = report_.done < report_.total ? time_left_.estimate() : std::nullopt;
    context_.progress(report_);
}

void Progress::status(const std::string& text) {
    const std::lock_guard lock(mutex_);
    report_.status = text;
    report_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    context_.progress(report_);
}

}  // namespace esr::workflows
