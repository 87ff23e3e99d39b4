#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/analysis/mistakes.hpp"
#include "engine/analysis/pruning.hpp"
#include "engine/analysis/ranking.hpp"
#include "engine/analysis/sample_cloud.hpp"
#include "engine/analysis/suspects.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/report/logos.hpp"
#include "tests/support/small_cases.hpp"

namespace esr {
namespace {

/// Sharp predictions, and an alignment drawn from them: calibrated by construction.
struct Calibrated {
    Alignment alignment;
    SchemeResults results;

    Calibrated(Random& random, int sequences, int columns)
        : alignment(test::random_alignment(random, sequences, columns, "A")) {
        const std::size_t cells = static_cast<std::size_t>(sequences) * columns;
        results = {Scheme::site,
                   columns,
                   std::vector<std::uint8_t>(cells, 1),
                   {},
                   std::vector<std::int32_t>(cells),
                   std::vector<float>(cells),
                   std::vector<std::uint8_t>(cells, 1),
                   std::vector<std::uint8_t>(cells)};
        for (std::size_t cell = 0; cell < cells; ++cell) {
            StateVector weights;
            weights.fill(0.02 * draw_uniform(random));
            weights[draw_index(random, kStates)] = 1;
            const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
            for (double& weight : weights) weight /= total;
            results.probabilities.push_back(to_distribution(weights));
            alignment.rows[cell / columns][cell % columns] = kLetters[draw_weighted(random, weights)];
        }
    }
};

TEST(Analyses, PoissonBinomialEqualsEnumeration) {
    const std::vector<double> chances{0.1, 0.9, 0, 0.35, 1, 0.5, 0.02, 1};
    std::vector<double> expected(chances.size() + 1);
    for (unsigned outcome = 0; outcome < 1U << chances.size(); ++outcome) {
        double probability = 1;
        for (std::size_t trial = 0; trial < chances.size(); ++trial)
            probability *= (outcome >> trial & 1) != 0 ? chances[trial] : 1 - chances[trial];
        expected[std::popcount(outcome)] += probability;
    }
    const PoissonBinomial found = poisson_binomial(chances);
    double below = 0;
    for (int count = 0; count < std::ssize(expected); below += expected[count++]) {
        EXPECT_NEAR(found.below(count), below, 1e-14);
        EXPECT_NEAR(found.at_least(count), 1 - below, 1e-14);
    }
}

TEST(Analyses, OnlyAMisalignedStretchIsSuspect) {
    Random random = random_stream(1);
    Calibrated family(random, 100, 300);
    EXPECT_TRUE(find_suspects(family.alignment, family.results).empty());
    std::string& row = family.alignment.rows[17];
    std::rotate(row.begin() + 100, row.begin() + 101, row.begin() + 125);
    const std::vector<Suspect> suspects = find_suspects(family.alignment, family.results);
    ASSERT_EQ(suspects.size(), 1U);
    EXPECT_EQ(suspects[0].sequence, 17);
    EXPECT_NEAR(suspects[0].first_column, 100, 8);
    EXPECT_NEAR(suspects[0].last_column, 124, 8);
}

TEST(Analyses, CopiesWithinAColumnAddNoEvidence) {
    Random random = random_stream(2);
    const auto rank = [](int copies, const std::vector<double>& differences) {
        const int columns = static_cast<int>(differences.size());
        const Alignment alignment{std::vector<std::string>(copies),
                                  std::vector(copies, std::string(columns, 'A'))};
        const std::size_t cells = differences.size() * copies;
        std::vector<CellScores> models(2, {{}, std::vector<std::uint8_t>(cells), std::vector<float>(cells)});
        for (int cell = 0; cell < copies * columns; ++cell) {
            models[0].log_probability.push_back(-5 + differences[cell % columns]);
            models[1].log_probability.push_back(-5);
        }
        return rank_models(alignment, models).models[1];
    };
    std::vector<double> differences(50);
    for (int column = 0; column < 50; ++column) differences[column] = column % 2 == 0 ? 1 : -1.2;
    const RankedModel one = rank(1, differences);
    const RankedModel many = rank(100, differences);
    EXPECT_EQ(many.model, 0);
    EXPECT_NEAR(many.difference / many.standard_error, one.difference / one.standard_error, 1e-9);
    EXPECT_FALSE(many.worse);
    for (double& difference : differences) difference = -draw_uniform(random);
    EXPECT_TRUE(rank(1, differences).worse);
    EXPECT_FALSE(rank(1, std::vector(50, -1e-4)).worse);
    EXPECT_FALSE(rank(1, std::vector(3, -2.0)).worse);
}

TEST(Analyses, SamplesAgreeWithTheirExactExpectations) {
    Random random = random_stream(3);
    const Calibrated family(random, 1, 200);
    const SampleCloud cloud = sample_cloud(family.alignment, family.results, 0, 4000, 1);
    const auto mean = [&](double CloudPoint::*value) {
        double sum = 0;
        for (const CloudPoint& sample : cloud.samples) sum += sample.*value;
        return sum / 4000;
    };
    EXPECT_NEAR(mean(&CloudPoint::mistakes), cloud.expected.mistakes, 0.3);
    EXPECT_NEAR(mean(&CloudPoint::differences), cloud.expected.differences, 0.3);
    EXPECT_NEAR(mean(&CloudPoint::log_probability), cloud.expected.log_probability, 1.2);
    EXPECT_GT(cloud.tempered.front().average_probability, 0.8);
    EXPECT_LT(cloud.tempered.back().average_probability, 0.1);
}

TEST(Analyses, PruningTakesTheShortestRemainingBranch) {
    // With its twin gone, the second tip inherits their long common branch.
    const Alignment alignment{{"a", "b", "c", "d", "e"},
                              {"WWWWAAAAA", "WWWWAAAAA", "AAAACAAAA", "AAAAADDAA", "AAAAAAAAA"}};
    Tree tree = parse_newick("((a,b),c,d,e);");
    tree.sequence = {0, 1, kNone, 2, 3, 4, kNone};
    EXPECT_EQ(pruning_order(alignment, tree), (std::vector{0, 4, 2, 3, 1}));
    EXPECT_EQ(pruning_sizes(124), (std::vector{124, 99, 74, 50, 25, 12}));
    EXPECT_EQ(pruning_sizes(3), std::vector{3});
}

TEST(Logos, LoseDetailBeforeTheyLoseNodes) {
    Reconstruction residues(100);
    for (Distribution& distribution : residues) distribution = {0.5F, 0.3F, 0.13F, 0.07F};
    const std::vector<float> presence(100, 1);
    const std::vector<LogoSource> sources(
        10, {{residues, presence}, std::string(100, 'A'), std::string(100, 'R')});
    EXPECT_EQ(encode_logos(sources, 1'000'000).encoded[9].substr(0, 15), "A50r30n13d07?>R");
    EXPECT_EQ(encode_logos(sources, 9000).encoded[9].substr(0, 10), "A50r30?>RA");
    const Logos cut = encode_logos(sources, 2000);
    // A doubtful site keeps its second residue.
    EXPECT_EQ(cut.encoded[1].size(), 900U);
    EXPECT_TRUE(cut.encoded[2].empty());
}

}  // namespace
}  // namespace esr
