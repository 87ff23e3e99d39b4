#include "io/cli/stopping.hpp"

#include <fmt/core.h>

#include <chrono>
#include <map>
#include <optional>
#include <sstream>
#include <thread>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"

namespace esr {
namespace {

const std::chrono::steady_clock::time_point kProgramStart = std::chrono::steady_clock::now();

std::optional<double> read_seconds(const std::string& text) {
    std::istringstream in(text);
    double value = 0;
    if (!(in >> value) || value < 0) return {};
    std::string rest;
    if (in.peek() != ':' && in.peek() != '-') {
        static const std::map<std::string, double> kUnits{{"", 1},     {"s", 1},    {"m", 60},
                                                          {"min", 60}, {"h", 3600}, {"d", 86400}};
        std::getline(in >> std::ws, rest);
        if (!kUnits.contains(rest)) return {};
        return value * kUnits.at(rest);
    }
    // 1:30 is refused: it is 90 seconds to Slurm and 90 minutes to most people.
    double hours = value, minutes = 0, seconds = 0;
    if (in.peek() == '-' && in.ignore() >> hours && hours >= 0) hours += 24 * value;
    if (in.get() != ':' || !(in >> minutes) || in.get() != ':' || !(in >> seconds) || in >> rest) return {};
    if (hours < 0 || minutes < 0 || seconds < 0) return {};
    return 3600 * hours + 60 * minutes + seconds;
}

}  // namespace

void stop_after(const std::string& limit) {
    constexpr double kLongest = 1e9;  // More would overflow the clock.
    const std::optional<double> seconds = read_seconds(limit);
    if (!seconds || *seconds <= 0 || *seconds > kLongest)
        throw InputError(fmt::format(
            "--time-limit: '{}' is not a length of time; write it like 90s, 30m, 12h, 2d or 1:30:00", limit));
    std::thread([deadline = kProgramStart + std::chrono::duration<double>(*seconds)] {
        std::this_thread::sleep_until(deadline);
        request_stop();
    }).detach();
}

}  // namespace esr
