#pragma once

#include <string>
#include <string_view>

namespace esr {

/// Users' text as one field of a tab-separated file. Text that a spreadsheet would run as a formula gets a
/// leading apostrophe, and text with a tab, a line end or a double quote is quoted as in RFC 4180.
std::string tsv_field(std::string_view text);

}  // namespace esr
