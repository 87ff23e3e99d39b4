#include <gtest/gtest.h>

#include "mpi/health.hpp"

namespace esr::mpi {
namespace {

using State = Health::State;
using namespace std::chrono_literals;

/// Every rank sends its heartbeats for this long, with a share where that is not negative.
void pass(Health& health, std::chrono::milliseconds time, const std::vector<double>& shares) {
    for (; time > 0ms; time -= Health::kReviewInterval) {
        for (int rank = 0; rank < std::ssize(shares); ++rank)
            health.heard(rank, shares[rank] < 0 ? std::nullopt : std::optional(shares[rank]));
        health.review();
    }
}

TEST(Health, ARankIsSilentUntilItIsHeardAgain) {
    Health health({1, 1, 1});
    pass(health, kPatience - 1s, {-1, -1});
    EXPECT_EQ(health.state(2), State::well);
    pass(health, 1s, {-1, -1});
    EXPECT_EQ(health.state(1), State::well);
    EXPECT_EQ(health.state(2), State::silent);
    health.heard(2);
    EXPECT_EQ(health.state(2), State::well);
}

TEST(Health, NoRankIsSlowWhereAllShareTooFewCores) {
    Health health({1, 1, 1, 1});
    pass(health, 60s, {0.05, 0.03, 0.06, 0.04});
    for (const int rank : {1, 2, 3}) EXPECT_EQ(health.state(rank), State::well);
}

TEST(Health, OnePauseDoesNotMakeARankSlow) {
    Health health({1, 1, 1});
    pass(health, 1s, {1, 1, 1});
    pass(health, Health::kReviewInterval, {1, 1, 0.01});
    EXPECT_EQ(health.state(2), State::well);
}

TEST(Health, ASlowRankRestsEverLonger) {
    Health health({1, 1, 1});
    for (const auto rest : {30s, 60s, 120s}) {
        pass(health, 2 * Health::kReviewInterval, {0.9, 0.3, 0.05});
        pass(health, rest - Health::kReviewInterval, {0.9, 0.3, -1});
        EXPECT_EQ(health.state(1), State::well);
        EXPECT_EQ(health.state(2), State::slow);
        pass(health, 1s, {0.9, 0.3, -1});
        EXPECT_EQ(health.state(2), State::well);
    }
}

TEST(Health, TheLastRankThatCanComputeNeverRests) {
    Health health({0, 0, 1, 1});
    pass(health, kPatience, {-1, -1, -1});
    pass(health, 1s, {-1, -1, 0.01});
    EXPECT_EQ(health.state(3), State::silent);
    EXPECT_EQ(health.state(2), State::well);
}

}  // namespace
}  // namespace esr::mpi
