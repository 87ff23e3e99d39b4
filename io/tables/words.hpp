#pragma once

// Pieces of sentences.

#include "io/tables/table.hpp"

namespace esr::inline tables {

/// "A", "A and B", "A, B and C"; and past ten items, "A, B, ... and 4 more".
std::string listed(const Texts& items);

/// "1 site", "2 sites".
std::string counted(std::size_t count, const char* thing);

}  // namespace esr::inline tables
