#pragma once

#include <string>
#include <vector>

#include "io/store/summary.hpp"

namespace esr {

/// Text to the left and numbers to the right, under their headings. A field without a heading is left out,
/// and NaN is a dash.
std::string format_table(const std::vector<Field>& fields);

/// With control characters replaced, so that users' text cannot drive a terminal.
std::string printable(std::string text);

}  // namespace esr
