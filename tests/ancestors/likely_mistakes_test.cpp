#include "engine/analysis/likely_mistakes.hpp"

#include <gtest/gtest.h>

#include <set>

#include "engine/core/topology.hpp"
#include "engine/likelihood/likelihood.hpp"
#include "engine/numeric/dense.hpp"
#include "engine/numeric/variates.hpp"
#include "engine/reconstruct/counterparts.hpp"
#include "engine/reconstruct/mapping.hpp"
#include "engine/search/splits.hpp"
#include "io/formats/model/model_string.hpp"
#include "models/vectors.hpp"
#include "tests/support/small_cases.hpp"

namespace esr::test {
namespace {

TEST(Variates, GammasHaveTheirMoments) {
    Random random = random_stream(1);
    for (const double shape : {0.05, 0.8, 7.0}) {
        double sum = 0, squares = 0;
        constexpr int kDraws = 100'000;
        for (int draw = 0; draw < kDraws; ++draw) {
            const double value = draw_gamma(random, shape, 2);
            sum += value / kDraws;
            squares += value * value / kDraws;
        }
        EXPECT_NEAR(sum, shape / 2, 2 * std::sqrt(shape / kDraws));
        EXPECT_NEAR(squares - sum * sum, shape / 4, 0.03 * shape);
    }
}

/// LG's, at one substitution per unit of length.
ColumnProcess process_of(const SubstitutionClass& matrix) {
    ColumnProcess process{{}, matrix.frequencies};
    double flow = 0;
    for (int a = 0; a < kStates; ++a) {
        for (int b = 0; b < kStates; ++b) {
            process.exchangeabilities[a][b] = a == b ? 0 : matrix.exchangeabilities[pair_index(a, b)];
            flow += matrix.frequencies[a] * process.exchangeabilities[a][b] * matrix.frequencies[b];
        }
    }
    for (double& weight : process.weights) weight /= flow;
    return process;
}

TEST(Mapping, HistoriesFollowTheExactPosterior) {
    Random random = random_stream(2);
    const Model model = parse_model("LG");
    const Tree tree = random_tree(random, 7, true);
    const Alignment alignment{{}, {"L", "I", "-", "B", "L", "K", "V"}};
    const Column column = column_states(alignment, 0);
    const Schedule schedule = separate_schedule(tree, std::array{column});
    const Mixture mixture = expand(model);
    Likelihood likelihood;
    likelihood.evaluate(schedule, mixture, tree.length);
    const std::vector<double> scores = likelihood.length_scores().front();
    likelihood.distribute();

    constexpr int kDraws = 20'000;
    const ColumnProcess process = process_of(model.classes.front());
    Mapper mapper(tree);
    std::vector<StateVector> shares(tree.size());
    Vector excess(tree.size());
    for (int draw = 0; draw < kDraws; ++draw) {
        const Mapping& mapping = mapper.draw(column, process, tree.length, random);
        for (int node = 0; node < tree.size(); ++node) {
            if (mapping.states[node] != kNone) shares[node][mapping.states[node]] += 1.0 / kDraws;
            excess[node] -= mapping.pressure[node] * tree.length[node] / kDraws;
        }
        for (const Mapping::Substitution& one : mapping.substitutions) excess[one.node] += 1.0 / kDraws;
    }
    for (const int node : internal_nodes(tree)) {
        for (int a = 0; a < kStates && sum_of(shares[node]) > 0; ++a)
            EXPECT_NEAR(shares[node][a], likelihood.distribution(node, 0)[a], 0.012);
    }
    // By Fisher's identity, the score of a length's logarithm is its substitutions less those to expect.
    for (int node = 0; node < tree.root(); ++node)
        EXPECT_NEAR(excess[node], scores[node] * tree.length[node], 0.025);
}

TEST(LikelyMistakes, SumTheJudgesDoubtsAndFallBackOnTheModelsOwn) {
    const Alignment alignment{{"a", "b", "c"},
                              {std::string(100, 'A'), std::string(100, 'A'), std::string(100, 'A')}};
    const Tree tree{{3, 3, 3, kNone}, {0.1, 0.1, 0.1, 0}, {"a", "b", "c", ""}, {0, 1, 2, kNone}};
    const Ancestors ancestors = reconstruct_ancestors(inline_executor(), alignment, tree, parse_model("LG"));
    const ScoredSequence best = most_probable(ancestors.view(3));
    ProfilePosterior posterior{std::vector(4, Reconstruction(100))};
    EXPECT_NEAR(MistakeJudge(ancestors, posterior, 3)(best).mean, best.expected_mistakes, 1e-6);

    for (Distribution& site : posterior.nodes[3]) site = {0.7F, 0.3F};
    const LikelyMistakes likely = MistakeJudge(ancestors, posterior, 3)(best);
    EXPECT_NEAR(likely.mean, 30, 1e-4);
    // A little wider than the binomial's 23 to 38.
    EXPECT_EQ(std::pair(likely.low, likely.high), std::pair(22, 39));
    EXPECT_TRUE(is_overconfident(best, likely));
    EXPECT_NEAR(
        MistakeJudge(ancestors, posterior, 3)(score_sequence(ancestors.view(3), std::string(100, 'R'))).mean,
        70, 1e-4);
    posterior.sharpness = 0.2;
    EXPECT_NEAR(MistakeJudge(ancestors, posterior, 3)(best).mean, 37.5, 1e-4);
}

std::vector<std::set<int>> clades_of(const Tree& tree) {
    std::vector<std::set<int>> clades(tree.size());
    for (const int tip : tips_by_sequence(tree))
        for (const int node : path_to_root(tree, tip)) clades[node].insert(tree.sequence[tip]);
    return clades;
}

TEST(Counterparts, AreTheSmallestCladesThatHoldTheTips) {
    Random random = random_stream(3);
    for (int trial = 0; trial < 100; ++trial) {
        const Tree reference = random_tree(random, 4 + trial % 5),
                   unrooted = random_tree(random, 4 + trial % 5);
        const Tree other = rooted_like(reference, unrooted);
        EXPECT_EQ(robinson_foulds(other, unrooted), 0);
        const std::vector<std::set<int>> own = clades_of(reference), theirs = clades_of(other);
        const std::vector<int> places = counterparts(reference, other);
        const std::vector<char> shared = shared_clades(reference, other);
        for (int node = 0; node < reference.root(); ++node) {
            const auto smallest = std::ranges::find_if(
                theirs, [&](const std::set<int>& clade) { return std::ranges::includes(clade, own[node]); });
            EXPECT_EQ(places[node], smallest - theirs.begin());
            EXPECT_EQ(shared[node] != 0, *smallest == own[node]);
        }
    }
}

TEST(Counterparts, ATreeThatWasRootedElsewhereGetsItsAncestorsBack) {
    Random random = random_stream(4);
    const Model model = parse_model("LG");
    for (int trial = 0; trial < 30; ++trial) {
        const Tree reference = random_tree(random, 7);
        const Alignment alignment = random_alignment(random, 7, 2, "AST");
        const Tree other = rooted_like(reference, to_tree(to_topology(reference)));
        const std::vector<int> places = counterparts(reference, other);
        const auto own = marginal_reconstructions(inline_executor(), alignment, reference, model);
        const auto theirs = marginal_reconstructions(inline_executor(), alignment, other, model);
        for (const int node : internal_nodes(reference))
            EXPECT_NEAR(own[node][0][0], theirs[places[node]][0][0], 1e-4) << trial;
    }
}

}  // namespace
}  // namespace esr::test
