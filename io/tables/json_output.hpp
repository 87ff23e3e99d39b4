#pragma once

// Numbers read back to the same bits, and an undefined one is null.

#include <string>

#include "engine/analysis/predictors.hpp"
#include "engine/analysis/verdict.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

std::string fit_json(const Fit& fitted, const Alignment& alignment, const Sections& sections = {});
std::string sections_json(const Sections& sections);
std::string summary_json(const Summary& summary, const Verdict& verdict, bool by_sequence);
/// As the `verdict` and the `models` of a summary, with only the labels and the statistics of those.
std::string comparison_json(const Run& run, const PredictorComparison& comparison);

std::string findings_json(const Findings& findings);

}  // namespace esr::inline tables
