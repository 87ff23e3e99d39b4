#include "engine/search/fast_bootstrap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "engine/search/explore.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/support.hpp"
#include "io/formats/model/model_string.hpp"
#include "tests/support/searches.hpp"

namespace esr {
namespace {

using test::related_sequences;

constexpr std::uint64_t kSeed = 5;

Fit quickly_fitted(const Alignment& alignment, const std::string& model) {
    const Partition partition = parse_model(model);
    return fit_roughly(inline_executor(),
                       {alignment, quick_tree(inline_executor(), alignment, partition), partition});
}

CandidatePool pool_of(const Alignment& alignment, const std::string& model) {
    return collect_candidates(inline_executor(), alignment, quickly_fitted(alignment, model), kSeed);
}

std::vector<ScoredTree> replicates_of(const Alignment& alignment, const CandidatePool& pool, int count) {
    TaskRecord<ScoredTree> record(count);
    choose_replicate_trees(inline_executor(), alignment, pool, kSeed, record);
    return vector_of(task_range(0, count), [&](std::size_t task) { return record[task]; });
}

Splits supports_of(const Alignment& alignment, int count) {
    return split_frequencies(
        vector_of(replicates_of(alignment, pool_of(alignment, "LG+G4"), count), &ScoredTree::tree));
}

/// Every column of a replicate under every component, by the main kernel.
SitePatterns replicate_data(const Alignment& alignment, const Partition& partition, int replicate) {
    return exact_patterns(resample_columns(alignment, partition, kSeed, replicate), partition);
}

/// The regions in which some other trees differ from the base.
std::vector<Rearrangement> random_changes(Random& random, const BaseTree& base, const Alignment& alignment,
                                          std::size_t count) {
    std::vector<Rearrangement> changes;
    const SitePatterns data = exact_patterns(alignment, parse_model("LG"));
    while (changes.size() < count) {
        IncrementalLikelihood moved(data, base.topology());
        const Topology& topology = moved.topology();
        for (int moves = 1 + draw_index(random, 4); moves > 0; --moves) {
            const int end = draw_index(random, topology.ends());
            if (topology.is_inner_branch(end)) moved.interchange(end, draw_index(random, 2) == 0);
        }
        const std::optional<Rearrangement> change = base.difference(topology);
        EXPECT_EQ(change.has_value(), differing_regions(to_tree(topology), base.tree()).size() == 1);
        if (!change) continue;
        EXPECT_EQ(split_lengths(to_tree(base.with(*change))), split_lengths(to_tree(topology)));
        changes.push_back(*change);
    }
    std::ranges::stable_sort(changes, {}, &Rearrangement::top);
    return changes;
}

TEST(FastBootstrap, TheBestCombinationIsThatOfAllSubsets) {
    Random random = random_stream(1);
    for (int trial = 0; trial < 40; ++trial) {
        const Alignment alignment = related_sequences(random, 4 + trial / 2, 5, 0.3);
        const BaseTree base(to_tree(parsimony_start(alignment, random)));
        const std::vector<Rearrangement> changes = random_changes(random, base, alignment, 9);
        const auto gains = vector_of(changes, [&](const auto&) { return 3 * draw_uniform(random) - 1; });
        std::vector<double> best_with(changes.size(), -INFINITY);
        double best = 0;
        for (unsigned subset = 0; subset < 1U << changes.size(); ++subset) {
            const auto members =
                indices_where(changes.size(), [&](auto k) { return (subset >> k & 1U) != 0; });
            std::set<int> nodes;
            double sum = 0;
            for (const std::size_t k : members) {
                sum += gains[k];
                for (const int node : changes[k].region) sum -= nodes.insert(node).second ? 0 : INFINITY;
            }
            best = std::max(best, sum);
            for (const std::size_t k : members) best_with[k] = std::max(best_with[k], sum);
        }
        const Combination found = best_combination(base.tree(), changes, gains);
        EXPECT_NEAR(found.gain, best, 1e-12);
        EXPECT_NEAR(sum_of(vector_of(found.chosen, [&](int k) { return gains[k]; })), best, 1e-12);
        for (std::size_t k = 0; k < changes.size(); ++k)
            EXPECT_NEAR(found.shortfalls[k], best - best_with[k], 1e-12);

        // Making them together is making them one after another, by their splits.
        Topology expected = base.topology();
        for (const int k : found.chosen)
            expected =
                with_region(expected, differing_regions(to_tree(base.with(changes[k])), base.tree()).at(0));
        const Topology together = base.with(vector_of(found.chosen, [&](int k) { return changes[k]; }));
        EXPECT_EQ(robinson_foulds(to_tree(together), to_tree(expected)), 0);
    }
}

TEST(FastBootstrap, GainsAreThoseOfWholeTreesOnResampledAlignments) {
    Random random = random_stream(2);
    const Alignment alignment = related_sequences(random, 8, 40, 0.35);
    for (const auto& [model, tolerance] : {std::pair("LG+I+G4", 0.003), {"LG+C20+G4{0.7}", 0.1}}) {
        const CandidatePool pool = pool_of(alignment, model);
        const BaseTree base(pool.base);
        const std::vector<int> pattern_of = exact_patterns(alignment, pool.partition).pattern_of;
        ASSERT_GT(pool.changes.size(), 10);
        double bias = 0;
        for (int k = 0; k < std::ssize(pool.changes); ++k) {
            double gain = 0;
            for (const int column : drawn_columns(alignment.columns(), pool.partition, kSeed, k))
                gain += pool.gains[k][pattern_of[column]];
            const SitePatterns data = replicate_data(alignment, pool.partition, k);
            const double exact = exact_log_likelihood(data, to_tree(base.with(pool.changes[k]))) -
                                 exact_log_likelihood(data, pool.base);
            EXPECT_NEAR(gain, exact, tolerance) << model;
            bias += (gain - exact) / static_cast<double>(pool.changes.size());
        }
        EXPECT_NEAR(bias, 0, 0.005) << model;
    }
}

TEST(FastBootstrap, PatternsInPartsHaveTheirExactLikelihoods) {
    Random random = random_stream(7);
    const Alignment alignment = related_sequences(random, 7, 30, 0.4);
    const Topology topology = parsimony_start(alignment, random);
    const SitePatterns data = exact_patterns(alignment, parse_model("LG+G4{0.5}"));
    const std::vector<double> expected = exact_pattern_log_likelihoods(data, to_tree(topology));
    for (const double bytes : {1.0, 2e5}) {
        const std::vector<SitePatterns> parts = in_parts(data, bytes);
        EXPECT_GT(parts.size(), 2);
        std::size_t pattern = 0;
        for (const SitePatterns& part : parts)
            for (const double value : IncrementalLikelihood(part, topology).pattern_log_likelihoods(3))
                EXPECT_NEAR(value, expected.at(pattern++), 1e-9);
        EXPECT_EQ(pattern, expected.size());
    }
}

TEST(FastBootstrap, CombinedGainsNearlyAddUp) {
    Random random = random_stream(3);
    const Alignment alignment = related_sequences(random, 24, 60, 0.25);
    const CandidatePool pool = pool_of(alignment, "LG+G4");
    const std::vector<ScoredTree> replicates = replicates_of(alignment, pool, 100);
    double error = 0, gain = 0;
    int combined = 0;
    for (int k = 0; k < 100; ++k) {
        const SitePatterns data = replicate_data(alignment, pool.partition, k);
        const double exact = exact_log_likelihood(data, replicates[k].tree);
        error += std::abs(replicates[k].log_likelihood - exact);
        gain += exact - exact_log_likelihood(data, pool.base);
        combined += differing_regions(replicates[k].tree, pool.base).size() > 1 ? 1 : 0;
    }
    EXPECT_GT(combined, 50);
    EXPECT_LT(error, 0.1 * gain);
}

TEST(FastBootstrap, SupportsAreThoseOfAChoiceAmongAllTopologies) {
    constexpr int kReplicates = 300;
    for (const int family : {1, 2, 3}) {
        Random random = random_stream(4, family);
        const Alignment alignment = related_sequences(random, 6, 60, 0.45);
        const CandidatePool pool = pool_of(alignment, "LG");
        const SitePatterns data = exact_patterns(alignment, pool.partition);
        std::vector<ScoredTree> best(kReplicates, {-INFINITY});
        const auto drawn = vector_of(counting(kReplicates), [&](int k) {
            return drawn_columns(alignment.columns(), pool.partition, kSeed, k);
        });
        for (const Topology& topology : test::all_topologies(6)) {
            Climber climber(data, topology);
            climber.smooth(1e-4);
            const Tree tree = to_tree(climber.topology());
            const std::vector<double> logs = exact_pattern_log_likelihoods(data, tree);
            for (int k = 0; k < kReplicates; ++k) {
                const double value =
                    sum_of(vector_of(drawn[k], [&](int j) { return logs[data.pattern_of[j]]; }));
                if (value > best[k].log_likelihood) best[k] = {value, with_random_resolutions(tree, random)};
            }
        }
        Splits found =
            split_frequencies(vector_of(replicates_of(alignment, pool, kReplicates), &ScoredTree::tree));
        const Splits expected = split_frequencies(vector_of(best, &ScoredTree::tree));
        EXPECT_GT(expected.size(), 6 + 5);
        for (const auto& [split, share] : expected) EXPECT_NEAR(found[split], share, 0.07) << family;
    }
}

TEST(FastBootstrap, TiesGiveNoSupport) {
    Random random = random_stream(5);
    const Alignment family = related_sequences(random, 9, 80, 0.3);
    const auto bit = [](int sequence) { return std::uint64_t{1} << sequence; };

    Alignment copies = family;
    for (const int row : {6, 7}) copies.rows[row] = copies.rows[8];
    Splits found = supports_of(copies, 600);
    EXPECT_GT(found[{bit(6) | bit(7) | bit(8)}], 0.99);
    for (const std::uint64_t pair : {bit(6) | bit(7), bit(6) | bit(8), bit(7) | bit(8)})
        EXPECT_NEAR(found[{pair}], 1.0 / 3, 0.07);

    // Here the branches have lengths, but the likelihood is level.
    Alignment blank = family;
    blank.rows[8].assign(80, '-');
    found = supports_of(blank, 600);
    for (int row = 1; row < 8; ++row) EXPECT_LT(found[{bit(row) | bit(8)}], 0.4);

    std::ranges::fill(copies.rows, family.rows[0]);
    for (const auto& [split, share] : supports_of(copies, 600))
        EXPECT_TRUE(share == 1 ? std::popcount(split[0]) % 7 == 1 : share < 0.2) << split[0] << ": " << share;
}

TEST(FastBootstrap, ResumesFromAnyRoundToTheSameBits) {
    Random random = random_stream(6);
    const Alignment alignment = related_sequences(random, 12, 40, 0.3);
    const Fit fitted = quickly_fitted(alignment, "LG+G4");
    std::vector<Bytes> states;
    const CandidatePool whole =
        collect_candidates(inline_executor(), alignment, fitted, kSeed,
                           {{}, [&](const Bytes& state, int) { states.push_back(state); }});
    ASSERT_GT(states.size(), 3);
    for (std::size_t round = 0; round < states.size(); ++round) {
        std::vector<Bytes> later;
        const CandidatePool resumed =
            collect_candidates(inline_executor(), alignment, fitted, kSeed,
                               {states[round], [&](const Bytes& state, int) { later.push_back(state); }});
        EXPECT_EQ(resumed.gains, whole.gains);
        EXPECT_TRUE(std::ranges::equal(later, std::span(states).subspan(round)));
    }
}

}  // namespace
}  // namespace esr
