#include "engine/mcmc/moves.hpp"

#include <gtest/gtest.h>

#include <map>

#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/sampler.hpp"
#include "engine/mcmc/whole_tree.hpp"
#include "tests/mcmc/prior_draws.hpp"

namespace esr {
namespace {

using Kind = LengthPrior::Kind;
using Step = std::function<void(Chain&)>;

void draw_lengths(Chain& chain) { sweep_branches(chain, false); }
void interchange(Chain& chain) { sweep_branches(chain, true); }
void regraft_all(Chain& chain) { regraft_some(chain, chain.topology().ends()); }
void draw_values(Chain& chain) {
    StepSizes sizes = first_step_sizes(chain.position());
    std::ranges::fill(sizes.precisions, 8);
    move_values(chain, sizes, kTuningGenerations);
}

/// Functions of a position, between them sensitive to every part of it.
std::vector<double> statistics(const Chain& chain) {
    const Topology& first = chain.topology();
    std::vector<double> values{chain.log_likelihood, 0, 0};
    for (int tip = 0; tip < first.tips; ++tip) {
        const int neighbour = first.across[first.next(first.across[tip])];
        const int other = first.across[first.previous(first.across[tip])];
        values[1] += first.is_tip(neighbour) || first.is_tip(other) ? 1 : 0;
        values[2] += tip == 0 && (neighbour == 1 || other == 1) ? 1 : 0;
    }
    for (const Topology& tree : chain.position().trees) {
        double inner = 0, logs = 0;
        for (int end = 0; end < tree.ends(); ++end) {
            inner += tree.is_inner_branch(end) ? tree.length[end] : 0;
            logs += std::log(tree.length[end]);
        }
        values.insert(values.end(), {std::log(tree_length(tree)), tree_length(tree),
                                     inner / tree_length(tree), logs, std::log(tree.length[0])});
    }
    for (const ValueGroup& group : chain.parameters.groups()) {
        const auto own = std::span(chain.values).subspan(group.first, group.size());
        values.insert(values.end(), {own[0], sum_of(vector_of(own, [](double x) { return std::sqrt(x); }))});
    }
    return values;
}

/// A draw from the prior, with data drawn from it, is a draw from the posterior of those data. A valid move
/// leaves it one, so nothing drifts (Geweke 2004). A move that does nothing would pass, hence the count.
void expect_no_drift(const Posterior& blank, const Step& step, bool with_data, int draws) {
    Random random = random_stream(7);
    std::vector<std::vector<double>> changes;
    int moved = 0;
    for (int draw = 0; draw < draws; ++draw) {
        const Position start = test::draw_from_prior(blank, random);
        const Posterior posterior = with_data ? test::with_data_from(blank, start, random) : blank;
        Chain chain(posterior, patterns_by_lengths(posterior), start, 1, random_stream(8, draw));
        const std::vector<double> before = statistics(chain);
        for (int k = 0; k < 3; ++k) step(chain);
        const std::vector<double> after = statistics(chain);
        changes.resize(before.size());
        for (std::size_t k = 0; k < before.size(); ++k)
            changes[k].push_back(std::abs(after[k] - before[k]) > 1e-9 ? after[k] - before[k] : 0);
        moved += std::ranges::any_of(changes, [](const auto& own) { return own.back() != 0; }) ? 1 : 0;
    }
    EXPECT_GT(moved, draws / 3);
    for (std::size_t k = 0; k < changes.size(); ++k)
        EXPECT_LT(std::abs(test::z_score(changes[k])), 4)
            << "statistic " << k << (with_data ? " with data" : "");
}

void expect_valid(const Posterior& blank, const Step& step, int draws) {
    expect_no_drift(blank, step, false, draws);
    expect_no_drift(blank, step, true, draws);
}

class SlowMove : public testing::TestWithParam<LengthPrior> {
protected:
    const Posterior blank = test::blank_posterior(6, 12, parse_model("LG+G2"), GetParam());
};
INSTANTIATE_TEST_SUITE_P(Priors, SlowMove,
                         testing::Values(LengthPrior{Kind::compound_dirichlet, 0.3},
                                         LengthPrior{Kind::uniform, 0.7}, LengthPrior{Kind::exponential, 4}),
                         [](const auto& prior) { return std::to_string(prior.index); });

TEST_P(SlowMove, LengthsKeepThePriorAndThePosterior) { expect_valid(blank, draw_lengths, 800); }
TEST_P(SlowMove, InterchangesKeepThePriorAndThePosterior) { expect_valid(blank, interchange, 800); }
TEST_P(SlowMove, RegraftsKeepThePriorAndThePosterior) { expect_valid(blank, regraft_all, 800); }
TEST_P(SlowMove, ValuesKeepThePriorAndThePosterior) { expect_valid(blank, draw_values, 800); }

TEST(SlowMoves, RegraftsOfLongBranchesKeepThePriorAndThePosterior) {
    expect_valid(test::blank_posterior(6, 12, parse_model("LG+G2"), {Kind::exponential, 0.8}),
                 regraft_long_branches, 800);
}

/// Eigenvalues that differ much, on long branches, make the rough likelihood poor, so the exact test must
/// work.
TEST(SlowMoves, RegraftsKeepThePosteriorWhereTheRoughLikelihoodErrs) {
    expect_no_drift(test::blank_posterior(5, 100, parse_model("mtMAM"), {Kind::exponential, 0.3}),
                    regraft_all, true, 1000);
}

TEST(SlowMoves, EveryKindOfValueKeepsItsPrior) {
    for (const char* model : {"LG+FO+I+R3", "GTR20+FO", "LG4X", "MIX{LG,WAG}", "LG+C10+F+G2"}) {
        SCOPED_TRACE(model);
        expect_valid(test::blank_posterior(4, 6, parse_model(model), {Kind::exponential, 4}), draw_values,
                     150);
    }
}

TEST(SlowMoves, MatricesKeepThePriorAndThePosterior) {
    expect_valid(
        test::blank_posterior(4, 5, parse_model("LG"), {Kind::exponential, 4}, {"WAG", "JTT", "Dayhoff"}),
        move_matrices, 500);
}

TEST(SlowMoves, PartsKeepThePriorAndThePosterior) {
    for (const Linkage linkage : {Linkage::scaled, Linkage::free}) {
        const Posterior blank = test::blank_posterior(5, 9, test::two_parts("LG+G2", "WAG", linkage, 9),
                                                      {Kind::compound_dirichlet, 0.5});
        for (const Step& step : {Step(interchange), Step(regraft_all), Step(draw_values)})
            expect_valid(blank, step, 400);
    }
}

/// Without data the topologies are equally likely, so a move must reach them all, and equally often.
TEST(SlowMoves, EachMoveOfTheTopologyVisitsAllAlike) {
    const Posterior blank = test::blank_posterior(6, 1, parse_model("LG"));
    for (const Step& step : {Step(interchange), Step(regraft_all)}) {
        Random random = random_stream(3);
        Chain chain(blank, patterns_by_lengths(blank), test::draw_from_prior(blank, random), 1, random);
        constexpr int kTopologies = 105, kEach = 40;
        std::map<Key, double> visits;
        for (int draw = 0; draw < kTopologies * kEach; ++draw) {
            for (int k = 0; k < 5; ++k) step(chain);
            ++visits[topology_key(chain.topology())];
        }
        ASSERT_EQ(visits.size(), kTopologies);
        double chi_square = 0;
        for (const auto& [key, count] : visits) chi_square += (count - kEach) * (count - kEach) / kEach;
        // The quantile at 0.9999 for 104 degrees of freedom.
        EXPECT_LT(chi_square, 166);
    }
}

std::vector<Posterior> awkward_posteriors() {
    std::vector<Posterior> posteriors;
    Random random = random_stream(5);
    for (const Partition& partition :
         {Partition(parse_model("LG+FO+I+G3")), Partition(parse_model("GTR20+F+R2")),
          Partition(parse_model("LG4X")), Partition(parse_model("LG+C10+F+G2")),
          test::two_parts("LG+G2", "WAG+I", Linkage::scaled, 30),
          test::two_parts("LG+G2", "WAG+FO", Linkage::free, 30)}) {
        const Posterior blank = test::blank_posterior(9, 30, partition, {Kind::exponential, 5});
        Posterior& posterior = posteriors.emplace_back(
            test::with_data_from(blank, test::draw_from_prior(blank, random), random));
        for (std::string& row : posterior.alignment.rows)
            for (const char letter : std::string("---BZX")) row[draw_index(random, 30)] = letter;
    }
    for (const int k : {0, 3, 4, 5}) posteriors[k].matrices = {"LG", "WAG", "JTT", "mtMAM"};
    return posteriors;
}

/// Given the components, by the whole-tree kernel, one column and component at a time.
void expect_fresh(Chain& chain) {
    const Mixture mixture = expand(chain.parameters.partition(chain.values));
    double fresh = 0;
    for (std::size_t s = 0; s < chain.drawn.size(); ++s) {
        const Tree tree = to_tree(chain.trees[s].topology());
        for (std::size_t p = 0; p < chain.drawn[s].patterns.size(); ++p) {
            const Column& column = chain.drawn[s].patterns[p];
            Component alone = mixture.components[column.components.terms.front().component];
            alone.weight = 1;
            fresh += exact_log_likelihood({{mixture.systems, {alone}}, {column}, {chain.drawn[s].counts[p]}},
                                          tree);
        }
    }
    EXPECT_NEAR(chain.log_likelihood, fresh, 1e-7);
    EXPECT_NEAR(chain.log_likelihood_at(draw_index(chain.random, chain.topology().ends())), fresh, 1e-7);
}

TEST(Moves, CachedLikelihoodsEqualFreshOnesAfterAcceptedAndRejectedMoves) {
    Tallies all;
    for (const Posterior& posterior : awkward_posteriors()) {
        SCOPED_TRACE(posterior.partition.models[0].name);
        Random random = random_stream(6);
        Chain chain(posterior, patterns_by_lengths(posterior), test::draw_from_prior(posterior, random), 0.9,
                    random);
        chain.tallies = all;
        for (int round = 0; round < 4; ++round) {
            for (const Step& step : {Step(draw_lengths), Step(draw_values), Step(move_matrices),
                                     Step(regraft_long_branches), Step(interchange)}) {
                step(chain);
                expect_fresh(chain);
            }
            for (int k = 0; k < 8; ++k) {
                regraft_some(chain, 1);
                expect_fresh(chain);
            }
            draw_values(chain);
            EXPECT_NEAR(chain.marginal_log_likelihood,
                        test::fresh_log_likelihood(posterior, to_sample(posterior, chain.position(), 0)),
                        1e-7);
        }
        all = chain.tallies;
    }
    for (const Move move : {Move::interchange, Move::regraft, Move::values, Move::matrix}) {
        const Tally tally = all[static_cast<std::size_t>(move)];
        EXPECT_TRUE(tally.changes > 0 && tally.changes < tally.tries)
            << kMoveNames[static_cast<std::size_t>(move)];
    }
}

TEST(Moves, CachedLikelihoodsEqualFreshOnesWhereMessagesAreRescaled) {
    Random random = random_stream(9);
    const Posterior posterior = make_posterior({test::random_alignment(random, 120, 5, std::string(kLetters)),
                                                parse_model("LG+I+G4"),
                                                {},
                                                {Kind::exponential, 10}});
    Chain chain(posterior, patterns_by_lengths(posterior), test::draw_from_prior(posterior, random), 1,
                random);
    interchange(chain);
    expect_fresh(chain);
    regraft_some(chain, 20);
    expect_fresh(chain);
    EXPECT_LT(chain.log_likelihood, -5 * 300);
}

TEST(Moves, GradientsEqualDifferences) {
    for (const Posterior& posterior : awkward_posteriors()) {
        Random random = random_stream(6);
        const Chain chain(posterior, patterns_by_lengths(posterior), test::draw_from_prior(posterior, random),
                          0.7, random);
        const WholeTree whole(chain, true);
        const std::vector<double> gradient = whole.at(chain.values, {}, true).gradient;
        // A shift from one value to the next keeps a fixed sum.
        for (const ValueGroup& group : chain.parameters.groups()) {
            if (group.kind == ValueGroup::Kind::matrix) continue;
            const double to_next = group.has_fixed_sum() ? group.weights[0] / group.weights[1] : 0;
            const auto shifted = [&](double by) {
                std::vector<double> values = chain.values;
                values[group.first] += by;
                if (to_next > 0) values[group.first + 1] -= by * to_next;
                return whole.at(values).heated;
            };
            const double slope = gradient[group.first] - to_next * gradient[group.first + 1];
            EXPECT_NEAR((shifted(1e-7) - shifted(-1e-7)) / 2e-7, slope, 1e-4 * (1 + std::abs(slope)));
        }
        const auto scaled = [&](double by) {
            std::vector<double> scales(chain.trees.size(), 1);
            scales.back() = std::exp(by);
            return whole.at(chain.values, scales).heated;
        };
        EXPECT_NEAR((scaled(1e-6) - scaled(-1e-6)) / 2e-6, gradient.back(), 1e-4);
    }
}

}  // namespace
}  // namespace esr
