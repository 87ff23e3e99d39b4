#pragma once

#include "engine/mcmc/run_summary.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

Findings findings_of(const McmcResults& results);

/// What is sampled and how, in a phrase, so that two commands can be told apart.
std::string settings_words(const Posterior& posterior, const ChainSettings& settings);

/// Whether the runs agree, in one sentence.
std::string convergence_sentence(const McmcResults& results);

}  // namespace esr::inline tables
