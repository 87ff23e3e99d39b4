#pragma once

#include <string>

#include "engine/core/alignment.hpp"

namespace esr {

/// Each row on one line. Rows need not be of one length.
std::string format_fasta(const Alignment& alignment);

}  // namespace esr
