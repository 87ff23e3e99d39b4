#include "engine/studies/long_branch_summary.hpp"

#include <algorithm>
#include <cmath>

namespace esr::inline studies {
namespace {

Trust trust_in(int successes, int trials) {
    const Estimate share = estimate_share(successes, trials);
    return share.low > kTrustedShare ? Trust::yes : share.high < kTrustedShare ? Trust::no : Trust::unknown;
}

}  // namespace

std::vector<TreeScore> LongBranchResults::scores_of(std::size_t cell, std::size_t method) const {
    return vector_of(scores[cell], [&](const ReplicateScores& replicate) { return replicate[method]; });
}

TreeTally tally(std::span<const TreeScore> scores) {
    const auto count = [&](const auto& test) {
        return static_cast<int>(std::ranges::count_if(scores, test));
    };
    return {static_cast<int>(scores.size()),
            count([](const TreeScore& score) { return score.robinson_foulds == 0; }),
            count(&TreeScore::in_place),
            count(&TreeScore::attracted),
            count([](const TreeScore& score) { return score.false_support >= kStrongSupport; }),
            count([](const TreeScore& score) { return score.asdsf > kUnsettledAsdsf; })};
}

Estimate estimate_share(int count, int trials) {
    constexpr double kZ = 1.959964;
    const double share = static_cast<double>(count) / trials, prior = kZ * kZ / trials;
    const double centre = share + prior / 2, margin = std::sqrt(prior * (share * (1 - share) + prior / 4));
    return {share, std::max(0.0, (centre - margin) / (1 + prior)),
            std::min(1.0, (centre + margin) / (1 + prior))};
}

LongBranchVerdict judge_long_branches(const LongBranchResults& results) {
    const std::vector<LongBranchCell>& cells = results.study.cells;
    const auto remoteness = [&](std::size_t cell) {
        return std::pair(cells[cell].parted, std::abs(std::log(cells[cell].ratio)));
    };
    const auto counts = [&](std::size_t cell) { return tally(results.scores_of(cell, 0)); };
    LongBranchVerdict verdict{std::ranges::min(counting<std::size_t>(cells.size()), {}, remoteness)};
    const TreeTally given = counts(verdict.cell);
    verdict.placing = trust_in(given.in_place, given.trees);
    const std::vector<std::size_t> parted = indices_where(cells.size(), [&](std::size_t cell) {
        return cells[cell].parted && cells[cell].ratio == cells[verdict.cell].ratio;
    });
    if (parted.empty()) return verdict;
    const std::size_t worst =
        std::ranges::max(parted, {}, [&](std::size_t cell) { return counts(cell).attracted; });
    verdict.parted_cell = worst;
    verdict.joining = trust_in(given.trees - counts(worst).attracted, given.trees);
    return verdict;
}

}  // namespace esr::inline studies
