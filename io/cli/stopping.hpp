#pragma once

#include <string>

namespace esr {

/// Requests a stop once the program has run this long. `limit` is the text of --time-limit: a number with
/// s, m, h or d (seconds without one), or H:MM:SS or D-H:MM:SS as in Slurm. Throws InputError.
void stop_after(const std::string& limit);

inline constexpr const char* kTimeLimitHelp = "Save and stop after this long: 90s, 30m, 12h, 2d or H:MM:SS";

}  // namespace esr
