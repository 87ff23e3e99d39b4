#pragma once

// Numbers read back to the same bits, and an undefined one is null.

#include <string>

#include "io/store/findings.hpp"
#include "io/store/summary.hpp"

namespace esr {

std::string fit_json(const Fit& fitted, const Alignment& alignment,
                     const std::vector<Section>& sections = {});
std::string sections_json(const std::vector<Section>& sections);
std::string summary_json(const Summary& summary, bool by_sequence);

std::string findings_json(const Findings& findings);

}  // namespace esr
