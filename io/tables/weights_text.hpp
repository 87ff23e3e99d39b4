#pragma once

// What a cross-validation says of its posteriors, whose cells come from importance weights.

#include "engine/analysis/summary.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

/// `weights`, with a row for each posterior.
Section weights_section(const Summary& summary);

/// What a posterior's predictions hold out, and what they do not.
std::string weights_sentences(const SampledModel& sampled);

/// How many cells were flagged, and what was done about them.
std::string flags_sentence(const std::string& label, const FlagTally& flags);

/// What a ranking with posteriors among its models rests on, and whom that favours.
std::string posterior_basis(const Run& run, const std::vector<int>& ranked);

}  // namespace esr::inline tables
