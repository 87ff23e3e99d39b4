#include "engine/mcmc/sampler.hpp"

#include <gtest/gtest.h>

#include <map>

#include "engine/core/error.hpp"
#include "engine/mcmc/convergence.hpp"
#include "tests/mcmc/prior_draws.hpp"

namespace esr {
namespace {

using Kind = LengthPrior::Kind;
using Runs = std::vector<std::vector<Sample>>;

/// Within four Monte Carlo standard errors.
void expect_mean(const Runs& runs, const std::function<double(const Sample&)>& quantity, double expected) {
    const Draws draws = vector_of(runs, [&](const auto& run) { return vector_of(run, quantity); });
    const Marginal marginal = marginal_of(pooled(draws));
    EXPECT_GT(effective_size(draws), 300);
    EXPECT_NEAR(marginal.mean, expected, 4 * marginal.sd / std::sqrt(effective_size(draws)));
}

double length_of(const Sample& sample) { return total_length(sample.tree); }

TEST(SlowSampler, FollowsThePriorWithoutData) {
    const Posterior posterior = test::blank_posterior(5, 3, parse_model("LG+I+G4"));
    const Runs runs = draw_samples(inline_executor(), posterior, {}, 2000);
    expect_mean(runs, length_of, 10);
    expect_mean(
        runs, [](const Sample& sample) { return length_of(sample) < 1; }, 1 - std::exp(-0.1));
    expect_mean(
        runs, [](const Sample& sample) { return sample.tree.length[0]; }, 10.0 / 7);
    expect_mean(
        runs, [](const Sample& sample) { return sample.values[0]; }, 1);
    expect_mean(
        runs, [](const Sample& sample) { return sample.values[0] < 0.02; }, 1 - std::exp(-0.02));
    expect_mean(
        runs, [](const Sample& sample) { return sample.values[1]; }, 0.5);
}

TEST(Sampler, GivesMrBayesLogPrior) {
    const Posterior posterior = test::blank_posterior(58, 1, parse_model("LG+G4"));
    const Sample sample = Sampler(inline_executor(), posterior, {}).start().samples[0][0];
    const double total = length_of(sample);
    EXPECT_NEAR(
        sample.log_prior,
        std::log(0.1) - 0.1 * total + std::lgamma(113) - 112 * std::log(total) - sample.values[0] - 208.5818,
        1e-4);
}

/// Under equal rates a branch keeps a state with probability z = exp(-20 t / 19), and otherwise draws it
/// anew.
double poisson_likelihood(const Alignment& alignment, const Tree& tree, const std::vector<double>& z) {
    double product = 1;
    std::vector<StateVector> below(tree.size());
    for (int j = 0; j < alignment.columns(); ++j) {
        for (int node = 0; node < tree.size(); ++node) {
            below[node].fill(tree.is_tip(node) ? 0 : 1);
            if (tree.is_tip(node)) below[node][alignment.state(tree.sequence[node], j)] = 1;
        }
        for (int node = 0; node < tree.root(); ++node) {
            const double anew = (1 - z[node]) * sum_of(below[node]) / kStates;
            for (int a = 0; a < kStates; ++a) below[tree.parent[node]][a] *= z[node] * below[node][a] + anew;
        }
        product *= sum_of(below.back()) / kStates;
    }
    return product;
}

/// With exponential lengths of rate 40 / 19, z has the density 2 z. Six columns then make the integrand a
/// polynomial of degree 7 in each z, which four Gauss-Legendre points integrate exactly.
double marginal_likelihood(const Alignment& alignment, const Tree& tree) {
    constexpr std::array kPoints{0.0694318442029737, 0.3300094782075719, 0.6699905217924281,
                                 0.9305681557970263};
    constexpr std::array kWeights{0.1739274225687269, 0.3260725774312731, 0.3260725774312731,
                                  0.1739274225687269};
    double sum = 0;
    std::vector<double> z(7);
    for (int code = 0; code < 4 * 4 * 4 * 4 * 4 * 4 * 4; ++code) {
        double weight = 1;
        for (int branch = 0, left = code; branch < 7; ++branch, left /= 4) {
            z[branch] = kPoints[left % 4];
            weight *= kWeights[left % 4] * 2 * z[branch];
        }
        sum += weight * poisson_likelihood(alignment, tree, z);
    }
    return sum;
}

TEST(SlowSampler, TopologiesOfFiveTipsMatchNumericalIntegration) {
    const Alignment alignment{{"a", "b", "c", "d", "e"}, {"AKDLWS", "AKELFT", "GRDLWT", "GKEIYS", "ARELFN"}};
    const Posterior posterior =
        make_posterior({alignment, parse_model("Poisson"), {}, {Kind::exponential, 40.0 / 19}});
    std::map<Key, double> marginals;
    double total = 0;
    for (Random random = random_stream(2); marginals.size() < 15;) {
        const Topology topology = test::uniform_topology(random, 5);
        if (!marginals.contains(topology_key(topology)))
            total += marginals[topology_key(topology)] = marginal_likelihood(alignment, to_tree(topology));
    }
    // Heated so much that a wrong swap would show.
    for (const ChainSettings& settings :
         {ChainSettings{}, ChainSettings{.runs = 1, .chains = 3, .heat = 1}}) {
        const Runs runs = draw_samples(inline_executor(), posterior, settings, 8000 / settings.runs);
        for (const auto& [key, marginal] : marginals) {
            expect_mean(
                runs,
                [wanted = key](const Sample& sample) {
                    return topology_key(to_topology(sample.tree)) == wanted;
                },
                marginal / total);
        }
    }
}

/// The chains are heated component by component, and their swaps must allow for that.
TEST(SlowSampler, HeatedChainsLeaveTheColdOneAlone) {
    const Alignment alignment{{"a", "b", "c", "d"}, {"AKDLWSCGGH", "AKELFTCGGH", "GRDLWTCGGH", "SKEIYNCGGH"}};
    const Posterior posterior =
        make_posterior({alignment, parse_model("LG+I+G2"), {}, {Kind::exponential, 2}});
    const Runs plain = draw_samples(inline_executor(), posterior, {.runs = 1}, 6000);
    const Runs coupled =
        draw_samples(inline_executor(), posterior, {.runs = 1, .chains = 2, .heat = 0.3}, 6000);
    using Quantity = std::function<double(const Sample&)>;
    for (const Quantity& quantity : {Quantity(&Sample::log_likelihood), Quantity(length_of),
                                     Quantity([](const Sample& s) { return s.values[1]; })}) {
        const Draws first{vector_of(plain[0], quantity)}, second{vector_of(coupled[0], quantity)};
        const Marginal expected = marginal_of(first[0]);
        EXPECT_NEAR(marginal_of(second[0]).mean, expected.mean,
                    4 * expected.sd * std::sqrt(1 / effective_size(first) + 1 / effective_size(second)));
    }
}

/// Simulation-based calibration (Talts et al. 2018), of whole runs from their own starts.
TEST(SlowSampler, RanksOfTheTruthAreUniform) {
    constexpr int kFamilies = 160, kBins = 4, kThinning = 8;
    const Posterior blank =
        test::blank_posterior(5, 30, parse_model("LG+I+G2"), {Kind::compound_dirichlet, 0.5});
    const auto quantities = [](const Sample& sample) {
        return std::array{sample.log_likelihood, length_of(sample), sample.tree.length[0], sample.values[0],
                          sample.values[1]};
    };
    std::array<std::array<double, kBins>, 5> counts{};
    Random random = random_stream(4);
    for (int family = 0; family < kFamilies; ++family) {
        const Position position = test::draw_from_prior(blank, random);
        const Posterior posterior = test::with_data_from(blank, position, random);
        Sample truth = to_sample(posterior, position, 0);
        truth.log_likelihood = test::fresh_log_likelihood(posterior, truth);
        const Runs runs = draw_samples(inline_executor(), posterior, {.seed = random(), .runs = 1},
                                       (kBins - 1) * kThinning);
        for (std::size_t q = 0; q < counts.size(); ++q) {
            int rank = 0;
            for (std::size_t s = 0; s < runs[0].size(); s += kThinning)
                rank += quantities(runs[0][s])[q] < quantities(truth)[q] ? 1 : 0;
            ++counts[q][rank];
        }
    }
    constexpr double kExpected = 1.0 * kFamilies / kBins;
    for (const auto& bins : counts) {
        // The quantile at 0.999 for 3 degrees of freedom.
        EXPECT_LT(
            sum_of(vector_of(bins, [](double n) { return (n - kExpected) * (n - kExpected) / kExpected; })),
            16.3)
            << testing::PrintToString(bins);
    }
}

Posterior small_posterior(Linkage linkage) {
    Random random = random_stream(5);
    const Posterior blank =
        test::blank_posterior(6, 15, test::two_parts("LG+R2", "WAG+I", linkage, 15), {Kind::exponential, 5});
    return test::with_data_from(blank, test::draw_from_prior(blank, random), random);
}

TEST(Sampler, SamplesHoldAllThatGivesTheirLikelihood) {
    for (const Linkage linkage : {Linkage::equal, Linkage::scaled, Linkage::free}) {
        const Posterior posterior = small_posterior(linkage);
        const Sampler sampler(inline_executor(), posterior, {.runs = 1, .chains = 2});
        const Round round = sampler.advance(1, sampler.start().states);
        for (const Sample& sample : round.samples[0]) {
            EXPECT_NEAR(sample.log_likelihood, test::fresh_log_likelihood(posterior, sample), 1e-8);
            EXPECT_NEAR(sampler.start_from(sample).samples[0][0].log_likelihood, sample.log_likelihood, 1e-8);
            EXPECT_EQ(sample.values.size(), sampled_values(posterior).size());
            EXPECT_NEAR(mean_speed(partition_of(posterior, sample)), 1, 0.011);
        }
        EXPECT_EQ(round.states[1].size(), sampler.state_width());
    }
}

TEST(Sampler, DependsOnlyOnTheSeed) {
    const Posterior posterior = small_posterior(Linkage::scaled);
    const auto last_states = [&](Executor& executor, std::uint64_t seed) {
        const ChainSettings settings{.seed = seed, .chains = 2};
        // A sampler of its own for each round, as after a restart.
        Round round = Sampler(executor, posterior, settings).start();
        for (const int number : {1, 2})
            round = Sampler(executor, posterior, settings).advance(number, round.states);
        return round.states;
    };
    const std::vector<ChainState> states = last_states(inline_executor(), 1);
    EXPECT_EQ(last_states(*thread_executor(3), 1), states);
    EXPECT_NE(last_states(inline_executor(), 2), states);
    EXPECT_NE(states[0], states[2]);
}

TEST(Sampler, DoesNotStartEveryRunWithTheLongBranchesJoined) {
    const Tree truth{{2, 2, 5, 5, 5, kNone},
                     {2, 0.02, 0.06, 2, 0.02, 0},
                     {"a", "b", "", "c", "d", ""},
                     {0, 1, kNone, 2, 3, kNone}};
    Random random = random_stream(1);
    const Partition model = parse_model("LG");
    const Posterior posterior =
        make_posterior({tip_alignment(truth, evolve(truth, model, 3000, random)), model});
    const Round start = Sampler(inline_executor(), posterior, {}).start();
    EXPECT_NE(topology_key(to_topology(start.samples[0][0].tree)), topology_key(to_topology(truth)));
    EXPECT_EQ(topology_key(to_topology(start.samples[1][0].tree)), topology_key(to_topology(truth)));
}

TEST(Sampler, RefusesDataThatTheModelCannotGive) {
    Model model = parse_model("Poisson+G2");
    for (int other = 1; other < kStates; ++other)
        model.classes[0].exchangeabilities[pair_index(0, other)] = 0;
    const Posterior posterior = make_posterior({{{"a", "b", "c", "d"}, {"AK", "AK", "GK", "GR"}}, model});
    EXPECT_THROW((void)Sampler(*thread_executor(2), posterior, {}).start(), InputError);
}

TEST(Sampler, HoldsAGivenTopology) {
    Posterior posterior = test::blank_posterior(7, 2, parse_model("LG"));
    Random random = random_stream(1);
    const Topology held = test::uniform_topology(random, 7);
    posterior.tree = to_tree(held);
    const Runs runs = draw_samples(inline_executor(), make_posterior(posterior), {}, 5);
    for (const Sample& sample : runs[1])
        EXPECT_EQ(topology_key(to_topology(sample.tree)), topology_key(held));
}

TEST(Posterior, RefusesWhatCannotBeSampled) {
    const Posterior good = test::blank_posterior(5, 2, parse_model("LG"));
    const auto expect_refusal = [&](const std::function<void(Posterior&)>& spoil) {
        Posterior posterior = good;
        spoil(posterior);
        EXPECT_THROW(make_posterior(posterior), InputError);
    };
    expect_refusal([](Posterior& p) { p.tree = star_tree(5); });
    expect_refusal([](Posterior& p) { p.alignment.rows.resize(3); });
    expect_refusal([](Posterior& p) { p.length_prior.value = 0; });
    expect_refusal([](Posterior& p) { p.matrices = {"LG", "nonesuch"}; });
    expect_refusal([](Posterior& p) { p.matrices = {"LG", "Q.3Di.AF"}; });
    expect_refusal([](Posterior& p) { p = {p.alignment, parse_model("LG4X"), {}, {}, {"LG", "WAG"}}; });
}

}  // namespace
}  // namespace esr
