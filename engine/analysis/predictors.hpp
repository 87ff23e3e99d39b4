#pragma once

// Predictions from outside esr, such as a language model's, beside those of a run.

#include "engine/analysis/summary.hpp"

namespace esr::inline analysis {

struct Predictor {
    std::string name;
    std::vector<Distribution> cells;  ///< [sequence][column]. One that is all NaN is not predicted.
};

/// The run's models that can be compared, and then the predictors: all on the same residues.
struct PredictorComparison {
    std::vector<std::size_t> models;  ///< Places in the run.
    std::vector<std::string> names;
    std::vector<SchemeSummary> summaries;
    Ranking ranking;
};

/// Throws `InputError` for a cell that is no distribution, a name that is taken, or if no residue has a
/// prediction from all.
PredictorComparison compare_predictors(const Summary& summary, const ReadResults& read, Scheme scheme,
                                       std::vector<Predictor> predictors);

}  // namespace esr::inline analysis
