#pragma once

#include "engine/analysis/verdict.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

struct StatisticLabel : Label {
    std::string units;
};

/// How a `Statistic` of this name is shown.
StatisticLabel statistic_label(const std::string& name);

/// The tables beside one scheme's statistics.
Sections scheme_sections(const SchemeSummary& scheme, const Alignment& alignment);

/// Those about the whole run. The verdict is the last.
Sections run_sections(const Summary& summary, const Verdict& verdict);

}  // namespace esr::inline tables
