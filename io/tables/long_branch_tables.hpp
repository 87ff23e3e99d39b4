#pragma once

#include "engine/studies/long_branch_summary.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

Findings findings_of(const LongBranchResults& results);

}  // namespace esr::inline tables
