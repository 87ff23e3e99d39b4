#include "engine/analysis/likely_mistakes.hpp"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>

namespace esr::inline analysis {
namespace {

// Check a change to these with tests/benchmarks/likely_mistakes.py.

/// Real profiles hide more substitutions than the model's do, and the more the sharper they are. The model's
/// mistakes are raised by this multiple of the sharpness, and at most by this share.
constexpr double kMissedBySharpness = 2, kMostMissed = 0.25;
/// The relative error that all sites share, from the fitted lengths and profiles and from the chain's own
/// noise.
constexpr double kSharedError = 0.08;
/// A true model falls short of the likely mistakes by less than this factor.
constexpr double kOverconfident = 1.3;

}  // namespace

MistakeJudge::MistakeJudge(const Ancestors& ancestors, const ProfilePosterior& posterior, int node) {
    if (posterior.nodes.empty()) return;
    Reconstruction residues = ancestors.residues[node];
    NodeView view = ancestors.view(node);
    view.residues = residues;
    const double missed = std::min(kMissedBySharpness * posterior.sharpness, kMostMissed);
    for (int column = 0; column < view.columns(); ++column) {
        const float best =
            posterior.nodes[node].empty() ? 0 : std::ranges::max(posterior.nodes[node][column]);
        if (best > 0) residues[column] = posterior.nodes[node][column];
        allowance_.push_back(best > 0 ? missed * (1 - best) : 0);
        calls_.push_back(view.calls(column));
    }
}

LikelyMistakes MistakeJudge::operator()(const ScoredSequence& sequence) const {
    if (calls_.empty()) return {NAN};
    double mean = 0, variance = 0, of_best = 0;
    for (std::size_t column = 0; column < calls_.size(); ++column) {
        const char letter = sequence.aligned[column];
        if (letter == '-') continue;
        const auto call = std::ranges::find(calls_[column], letter, &Call::letter);
        const double right = letter == 'X' || call == calls_[column].end() ? 0 : call->probability;
        const double wrong = std::clamp(1 - right + allowance_[column], 0.0, 1.0);
        mean += wrong;
        variance += right * wrong;
        of_best +=
            std::min(wrong, 1.0 - std::ranges::max(calls_[column], {}, &Call::probability).probability +
                                allowance_[column]);
    }
    variance += std::pow(kSharedError * of_best, 2);
    // A gamma distribution with those moments, which is skewed like a count where the mistakes are few.
    const auto quantile = [&](double level) {
        const double value = mean > 0 && variance > 1e-6
                                 ? variance / mean * boost::math::gamma_p_inv(mean * mean / variance, level)
                                 : mean;
        return std::min(static_cast<int>(std::lround(value)), sequence.length);
    };
    return {mean, quantile(0.05), quantile(0.95)};
}

bool is_overconfident(const ScoredSequence& sequence, const LikelyMistakes& likely) {
    return likely.is_known() &&
           sequence.expected_mistakes < std::min<double>(likely.mean / kOverconfident, likely.low);
}

}  // namespace esr::inline analysis
