#include "engine/mcmc/run_summary.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "engine/core/random.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"

namespace esr {
namespace {

constexpr int kSamples = 2000;

/// Independent draws of a likelihood, a length, alpha and one of two matrices, which `change` may spoil.
RunSummary summary_of(const std::function<void(int run, int number, Sample&)>& change, int runs = 2,
                      int first = 0) {
    const Posterior posterior{
        {{"a", "b", "c", "d"}, {"A", "A", "C", "C"}}, parse_model("LG+G4"), {}, {}, {"LG", "WAG"}};
    RunHistory history(posterior, runs);
    Random random = random_stream(1, 0);
    std::uniform_real_distribution<double> uniform;
    Tree tree = parse_newick("(a:1,b:1,(c:1,d:1):1);");
    tree.sequence = {0, 1, 2, 3, kNone, kNone};
    for (int run = 0; run < runs; ++run) {
        for (int number = 0; number < kSamples; ++number) {
            tree.length[0] = uniform(random);
            Sample sample{
                -uniform(random), 0, tree, {}, {uniform(random), uniform(random) < 0.25 ? 0.0 : 1.0}};
            change(run, number, sample);
            history.add(run, sample);
        }
    }
    return history.summary(first);
}

void leave(int /*run*/, int /*number*/, Sample& /*sample*/) {}

TEST(StoppingRule, PassesIndependentDrawsOfTwoRunsButNotOfOne) {
    const RunSummary summary = summary_of(leave);
    EXPECT_TRUE(summary.converged);
    EXPECT_EQ(summary.matrices.front().matrix, "WAG");
    EXPECT_NEAR(summary.matrices.front().probability, 0.75, 0.03);
    EXPECT_FALSE(summary_of(leave, 1).converged);
}

TEST(StoppingRule, FailsRunsThatDifferInOneParameterOrMatrixOrSplit) {
    EXPECT_FALSE(summary_of([](int run, int, Sample& sample) { sample.values[0] += 0.2 * run; }).converged);
    EXPECT_FALSE(summary_of([](int run, int, Sample& sample) { sample.values[1] = run; }).converged);
    EXPECT_FALSE(summary_of([](int run, int number, Sample& sample) {
                     if (run == 1 && number % 50 == 0)
                         std::swap(sample.tree.sequence[1], sample.tree.sequence[2]);
                 }).converged);
}

TEST(StoppingRule, FailsRunsThatAgreeOnTooFewEffectiveSamples) {
    const RunSummary summary =
        summary_of([](int, int number, Sample& sample) { sample.values[0] = number % 250; });
    EXPECT_LE(summary.quantities[2].r_hat, kMostRHat);
    EXPECT_FALSE(summary.converged);
}

TEST(StoppingRule, FailsAParameterThatHasNeverMoved) {
    EXPECT_FALSE(summary_of([](int, int, Sample& sample) { sample.values[0] = 1; }).converged);
    EXPECT_TRUE(summary_of([](int, int, Sample& sample) { sample.log_likelihood = 0; }).converged);
}

TEST(StoppingRule, IgnoresTheBurnInAndAMatrixThatIsNotInDoubt) {
    const auto change = [](int run, int number, Sample& sample) {
        if (number < 500) sample.log_likelihood -= 10 + run;
        sample.values[1] = run == 0 && number > 1980 ? 0 : 1;
    };
    EXPECT_FALSE(summary_of(change).converged);
    EXPECT_TRUE(summary_of(change, 2, 500).converged);
}

TEST(BurnIn, AlwaysCoversTheTuning) {
    for (const int every : {1, 2, 3, 100, 1000}) {
        const int first = after_burn_in(1000, 0, {.sample_every = every}).first;
        EXPECT_GT(first * every, kTuningGenerations);
        EXPECT_LE((first - 1) * every, kTuningGenerations);
    }
    EXPECT_EQ(after_burn_in(1003, 25, {}).first, 250);
}

}  // namespace
}  // namespace esr
