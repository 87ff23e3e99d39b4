#pragma once

// IQ-TREE's `.state` layout.

#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "engine/reconstruct/marginal.hpp"
#include "engine/reconstruct/other_letters.hpp"

namespace esr::inline formats {

/// Eight `#` lines, since parsers of IQ-TREE's files skip them by count, then the names of the fields. The
/// comments fill the first three. IQ-TREE has a ninth line where there are parts.
void write_state_header(std::ostream& out, const std::vector<std::string>& comments, bool has_parts = false);

/// One line for each column, from 1. Where `wanted` is given, only for the columns that it marks. The state
/// is one of `others` where that is more probable than not.
void write_state_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                      std::span<const std::uint8_t> wanted = {}, std::span<const OtherLetter> others = {});

/// The same for every column, part by part. With several, each line has its part, and its site counts from 1
/// there.
void write_part_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                     const Partition& partition, std::span<const OtherLetter> others);

}  // namespace esr::inline formats
