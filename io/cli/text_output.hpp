#pragma once

#include <string>

#include "io/store/findings.hpp"
#include "io/store/summary.hpp"

namespace esr {

std::string fit_text(const Fit& fitted, const Alignment& alignment);

/// The tables by sequence come first, so that the totals are what a terminal shows at the end.
std::string summary_text(const Summary& summary, bool by_sequence);

std::string findings_text(const Findings& findings);

}  // namespace esr
