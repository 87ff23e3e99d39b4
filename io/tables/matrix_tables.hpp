#pragma once

// An estimated matrix and its test, as tables and sentences.

#include <ostream>

#include "engine/studies/matrix_scores.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

/// The name of the estimate among the matrices.
inline constexpr const char* kNewMatrix = "new";

Findings findings_of(const MatrixResults& results);

/// The gist of the settings, which also heads the store.
std::string describe_matrix_study(const MatrixStudy& study);

/// A line for each family, in their order.
void write_family_trees(std::ostream& out, const MatrixResults& results);
void write_family_table(std::ostream& out, const MatrixResults& results);

}  // namespace esr::inline tables
