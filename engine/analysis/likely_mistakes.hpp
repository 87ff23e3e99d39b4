#pragma once

#include <cmath>

#include "engine/reconstruct/ancestors.hpp"
#include "engine/reconstruct/profile_chain.hpp"

namespace esr::inline analysis {

/// How many of a sequence's residues are wrong, and a 90% interval.
struct LikelyMistakes {
    double mean = 0;
    int low = 0, high = 0;

    [[nodiscard]] bool is_known() const { return !std::isnan(mean); }
};

/// Judges sequences of one node under the model in which each column has its own profile. Tips, and sites
/// below which no tip has a residue, keep the ancestors' own probabilities. With an empty posterior,
/// nothing is known.
class MistakeJudge {
public:
    MistakeJudge(const Ancestors& ancestors, const ProfilePosterior& posterior, int node);

    [[nodiscard]] LikelyMistakes operator()(const ScoredSequence& sequence) const;

private:
    std::vector<std::array<Call, kStates + 1>> calls_;  ///< By column.
    std::vector<double> allowance_;  ///< By column: the mistakes that the model itself misses.
};

/// Whether a model expects clearly fewer mistakes than are likely.
bool is_overconfident(const ScoredSequence& sequence, const LikelyMistakes& likely);

}  // namespace esr::inline analysis
