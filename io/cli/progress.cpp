#include "io/cli/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>

namespace esr {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedraw = 250ms;
constexpr auto kFirstLogLine = 10s;
constexpr auto kLongestSilence = 5min;

/// Replaces the cursor's line. Open MPI 5 passes on only whole lines, so this goes up one and ends that.
void redraw(const std::string& line) { std::fputs(("\r\033[K" + line + "\033[A\n").c_str(), stderr); }

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool on_terminal() {
    if (isatty(STDERR_FILENO) != 0) return true;
    // mpirun gives its ranks a pipe, and copies that to its own standard error.
    std::error_code unknown;
    if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr ||
        !std::filesystem::is_fifo("/proc/self/fd/2", unknown))
        return false;
    const std::string device =
        std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unknown);
    return device.starts_with("/dev/pts/") || device.starts_with("/dev/tty");
}

std::string format_duration(double seconds) {
    if (seconds < 99.5) return fmt::format("{:.0f} s", seconds);
    const long minutes = std::lround(seconds / 60);
    if (minutes < 100) return fmt::format("{} min", minutes);
    return fmt::format("{} h {:02} min", minutes / 60, minutes % 60);
}

Progress::Progress(std::string what, std::size_t total, std::size_t done, std::string unit,
                   std::optional<double> work)
    : what_(std::move(what)),
      unit_(std::move(unit)),
      total_(total),
      done_(done),
      time_left_(work.value_or(static_cast<double>(total - done))),
      start_(Clock::now()),
      terminal_(on_terminal()) {
    next_ = terminal_ ? start_ + kRedraw : start_ + kFirstLogLine;
}

Progress::~Progress() {
    if (drawn_) redraw("");
}

void Progress::advance(std::size_t count, std::optional<double> work) {
    const std::lock_guard lock(mutex_);
    done_ = std::min(done_ + count, total_);
    unreported_ += work.value_or(static_cast<double>(count));
    if (count == 0) return;
    time_left_.add(std::chrono::duration<double>(Clock::now() - start_).count(),
                   std::exchange(unreported_, 0));
    if (total_ == 0 || !due()) return;
    std::string text = fmt::format("{} of {} {} ({}%)", done_, total_, unit_, 100 * done_ / total_);
    if (const std::optional<double> left = time_left_.estimate(); left && done_ < total_)
        text += fmt::format(", {} left", format_duration(std::max(1.0, *left)));
    show(text);
}

void Progress::status(const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (due()) show(text);
}

bool Progress::due() {
    const Clock::time_point now = Clock::now();
    if (now < next_) return false;
    // A log's lines come ever more rarely, so that a run of days leaves a short one.
    next_ = now + (terminal_ ? kRedraw : std::min<Clock::duration>(now - start_, kLongestSilence));
    return true;
}

void Progress::show(const std::string& text) {
    if (!terminal_) {
        std::fputs(fmt::format("{}: {}\n", what_, text).c_str(), stderr);
        return;
    }
    // A line that wraps cannot be redrawn. The heading gives way to the figures.
    const std::size_t width = terminal_width() - 1;
    const std::string heading = what_.substr(0, width - std::min(width, text.size() + 2));
    redraw(fmt::format("{}: {}", heading, text).substr(0, width));
    drawn_ = true;
}

}  // namespace esr
