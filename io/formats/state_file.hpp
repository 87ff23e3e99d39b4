#pragma once

// IQ-TREE's `.state` layout.

#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "engine/reconstruct/marginal.hpp"

namespace esr {

/// The comments, each as a `#` line, then the names of the fields.
void write_state_header(std::ostream& out, const std::vector<std::string>& comments);

/// One line for each column, from 1. Where `wanted` is given, only for the columns that it marks.
void write_state_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                      std::span<const std::uint8_t> wanted = {});

}  // namespace esr
