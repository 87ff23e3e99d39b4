#include <gtest/gtest.h>

#include "engine/mcmc/posterior.hpp"

namespace esr {
namespace {

TEST(Posterior, WithoutDataHasOnlyGaps) {
    EXPECT_EQ(without_data({{{"a"}, {"AC"}}}).alignment.rows.front(), "--");
}

}  // namespace
}  // namespace esr
