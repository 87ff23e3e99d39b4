#pragma once

#include "engine/analysis/predictors.hpp"
#include "engine/analysis/verdict.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

/// `calibration`, `choice` and `verdict`: the ranking of the models, and what it means in plain words.
Sections verdict_sections(const Summary& summary, const Verdict& verdict);

/// `verdict` for a comparison with predictors from outside.
Section predictor_section(const Run& run, const PredictorComparison& comparison);

/// The model of `Verdict::choice`, and why.
std::string describe_choice(const Run& run, Choice choice);

/// What a reader must know first about a partial summary.
std::string unfinished_sentence(const Summary& summary);

/// What a model's predictions under a scheme still owe to the hidden data, as a sentence.
std::string not_held_out(Scheme scheme, const Run& run, const RunModel& model);

/// How well the gap model did on the tips, as a sentence.
std::string gap_sentence(const GapValidation& validation);

}  // namespace esr::inline tables
