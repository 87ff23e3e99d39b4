#include "engine/mcmc/convergence.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace esr {
namespace {

/// Its generator, Park and Miller's, is exact in R's doubles too.
Draws autoregressive(int runs, int length, double keep, double shift) {
    Draws draws(runs);
    std::uint64_t state = 1;
    for (int run = 0; run < runs; ++run) {
        for (double value = 0; std::ssize(draws[run]) < length;) {
            state = state * 16807 % 2147483647;
            value = keep * value + static_cast<double>(state) / 2147483647 - 0.5;
            draws[run].push_back(value + shift * run);
        }
    }
    return draws;
}

Draws changed(Draws draws, double (*change)(double)) {
    for (std::vector<double>& run : draws) std::ranges::transform(run, run.begin(), change);
    return draws;
}

/// From R: ess_basic, ess_bulk and rhat of posterior 1.4.0; the narrowest of diff(sort(x), lag); median and
/// sd.
void expect_as_in_r(const Draws& draws, const std::array<double, 7>& expected) {
    const Marginal all = marginal_of(pooled(draws));
    const std::array found{effective_size(draws),
                           bulk_effective_size(draws),
                           r_hat(draws),
                           all.low,
                           all.high,
                           all.median,
                           all.sd};
    for (std::size_t k = 0; k < found.size(); ++k)
        EXPECT_NEAR(found[k], expected[k], 1e-9 * std::abs(expected[k])) << k;
}

TEST(Convergence, MatchesROfRunsThatAgree) {
    expect_as_in_r(autoregressive(2, 500, 0.8, 0),
                   {101.973371889, 103.807217152, 1.01629339713, -0.843497372165, 0.91218218916,
                    -0.0164731631529, 0.473891299995});
}

TEST(Convergence, MatchesROfRunsApartAndOfOddLength) {
    expect_as_in_r(autoregressive(3, 201, 0.5, 0.4),
                   {6.57725499199, 6.69874618417, 1.40672446803, -0.499992173631, 1.16710390927,
                    0.39597402591, 0.438580681846});
}

TEST(Convergence, MatchesROfOneRunWithAHeavyTail) {
    expect_as_in_r(changed(autoregressive(1, 300, 0.9, 0), [](double x) { return std::exp(4 * x); }),
                   {76.6480266573, 15.490672846, 1.01685716926, 0.00167445968285, 164.189090205,
                    1.13568678018, 340.333093609});
}

TEST(Convergence, MatchesROfAlternatingDraws) {
    expect_as_in_r(autoregressive(2, 100, -0.5, 0),
                   {460.205999133, 460.205999133, 0.995904906645, -0.571198037089, 0.58896507599,
                    -0.00837670068869, 0.320704803974});
}

TEST(Convergence, MatchesROfTiedDraws) {
    expect_as_in_r(changed(autoregressive(4, 150, 0.6, 0), [](double x) { return std::floor(2 * x); }),
                   {186.458735938, 186.13511588, 1.00417278793, -2, 1, -1, 0.756930508841});
}

TEST(Convergence, IsUndefinedForConstantShortOrInfiniteDraws) {
    Draws infinite = autoregressive(2, 50, 0, 0);
    infinite[1][7] = INFINITY;
    for (const Draws& draws :
         {Draws(2, std::vector(50, 1.0)), autoregressive(2, 11, 0, 0), infinite, Draws(2)}) {
        EXPECT_TRUE(std::isnan(effective_size(draws)));
        EXPECT_TRUE(std::isnan(bulk_effective_size(draws)));
        EXPECT_TRUE(std::isnan(r_hat(draws)));
    }
}

TEST(Convergence, RunsStuckAtTwoValuesDoNotAgree) {
    EXPECT_GT(r_hat({std::vector(50, 1.0), std::vector(50, 2.0)}), 10);
}

}  // namespace
}  // namespace esr
