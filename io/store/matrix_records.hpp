#pragma once

// The results of the tasks of esr matrix as rows of a store.

#include "engine/studies/matrix_scores.hpp"
#include "io/store/task_records.hpp"

namespace esr::inline store {

/// For trees of up to so many nodes.
RowFormat<FamilyFit> family_fit_format(const RateModels& models, int most_nodes);
RowFormat<Point> matrix_pass_format();
RowFormat<MatrixScore> matrix_score_format();

}  // namespace esr::inline store
