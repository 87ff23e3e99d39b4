#pragma once

// The store of `esr mcmc`: a posterior, and the samples that its runs drew. docs/store.md gives the layout.

#include <limits>
#include <string>
#include <vector>

#include "engine/mcmc/run_summary.hpp"
#include "io/store/task_records.hpp"

namespace esr::inline store {

struct StoredPosterior {
    Posterior posterior;  ///< As it was sampled: after `--no-data` its alignment has only gaps.
    ChainSettings settings;
    std::vector<std::vector<Sample>> samples;  ///< By run, after the burn-in. All runs have as many.
    bool converged = false;                    ///< Whether the runs met the stopping rule.
    int thinning = 1;                          ///< One in so many of the stored samples is here.
    std::string fingerprint;                   ///< Equal only for the same samples of the same posterior.
};

/// False for any other file, and for none.
bool is_posterior_store(const std::string& path);

/// With at most so many samples a run, evenly spaced. Throws `InputError` unless the command has ended.
StoredPosterior read_posterior(const std::string& path, int most_samples = std::numeric_limits<int>::max());

// What follows is for the writer.

/// The study whose row `sample * runs + run` is a sample, and the one whose row r has the states after round
/// r.
inline constexpr const char* kSamplesStudy = "samples";
inline constexpr const char* kChainsStudy = "chains";

RowFormat<Sample> sample_format(const Posterior& posterior);
RowFormat<std::vector<ChainState>> chains_format(int chains, std::size_t state_width);

/// Adds the alignment, the model, the priors and the settings, unless the store has them.
void write_posterior(StoreWriter& store, const Posterior& posterior, const ChainSettings& settings);

void write_outcome(StoreWriter& store, SampleRange used, bool converged);

}  // namespace esr::inline store
