#include "engine/numeric/pareto_smoothing.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "engine/core/random.hpp"
#include "models/vectors.hpp"

namespace esr {
namespace {

struct Case {
    std::vector<double> log_ratios;
    double efficiency = 1;
};

/// The ratios follow Pareto's law with this shape.
std::vector<double> pareto_logs(std::size_t count, double shape) {
    Random random = random_stream(count);
    return vector_of(counting(count), [&](int) { return -shape * std::log1p(-draw_uniform(random)); });
}

std::vector<SmoothedWeights> smoothed_by_loo(const std::vector<Case>& cases) {
    const std::string path = testing::TempDir() + "psis" + std::to_string(getpid());
    {
        std::ofstream out(path);
        out.precision(17);
        for (const Case& one : cases) {
            out << one.efficiency;
            for (const double value : one.log_ratios) out << ' ' << value;
            out << '\n';
        }
    }
    const std::string script = R"(path <- commandArgs(TRUE)[1]
        found <- lapply(strsplit(readLines(path), " "), function(words) {
            x <- as.numeric(words)
            p <- suppressWarnings(loo::psis(x[-1], r_eff = x[1]))
            c(p$diagnostics$pareto_k, weights(p, log = FALSE)) })
        writeLines(sprintf("%.17g", unlist(found)), path))";
    std::ofstream(path + ".R") << script;
    EXPECT_EQ(std::system(("Rscript '" + path + ".R' '" + path + "'").c_str()), 0);
    std::ifstream in(path);
    const auto next = [&] {
        std::string word;
        in >> word;
        return std::strtod(word.c_str(), nullptr);
    };
    std::vector<SmoothedWeights> found;
    for (const Case& one : cases) {
        const double shape = next();
        found.push_back({vector_of(one.log_ratios, [&](double) { return next(); }), shape});
    }
    std::filesystem::remove(path);
    std::filesystem::remove(path + ".R");
    return found;
}

TEST(ParetoSmoothing, AgreesWithLoo) {
    std::vector<Case> cases;
    for (const std::size_t count : {20, 25, 100, 333, 2200})
        for (const double shape : {-0.4, 0.05, 0.5, 0.9, 3.0})
            for (const double efficiency : {1.0, 0.3})
                cases.push_back({pareto_logs(count, shape), efficiency});
    // Ties, as from a chain that stays put: a few, so many that no law can be fitted, and the whole tail.
    for (const double step : {0.01, 0.05, 2.0}) {
        cases.push_back(
            {vector_of(pareto_logs(500, 0.6), [&](double x) { return std::floor(x / step) * step; })});
    }
    cases.push_back({vector_of(counting(100), [](int s) { return s < 20 ? 1.0 : 0.0; })});
    cases.push_back({vector_of(pareto_logs(400, 0.5), [](double x) { return x + 900; })});

    const std::vector<SmoothedWeights> expected = smoothed_by_loo(cases);
    int unfitted = 0;
    for (std::size_t index = 0; index < cases.size(); ++index) {
        SCOPED_TRACE(index);
        const auto [weights, shape] = pareto_smooth(cases[index].log_ratios, cases[index].efficiency);
        if (std::isinf(expected[index].shape)) {
            EXPECT_EQ(shape, HUGE_VAL);
            ++unfitted;
        } else {
            EXPECT_NEAR(shape, expected[index].shape, 1e-10);
        }
        for (std::size_t s = 0; s < weights.size(); ++s)
            ASSERT_NEAR(weights[s] / expected[index].weights[s], 1, 1e-10);
    }
    EXPECT_EQ(unfitted, 12);  // Ten with a tail of four, and two with ties.
}

// Here loo gives an infinite shape, or one of the rounding errors, though no estimate could be surer.
TEST(ParetoSmoothing, EqualRatiosHaveNoTail) {
    for (const double noise : {0.0, 1e-7}) {
        const auto [weights, shape] = pareto_smooth(
            vector_of(pareto_logs(200, 1), [&](double x) { return 3 + noise * std::exp(x) / 10; }));
        EXPECT_EQ(shape, -HUGE_VAL);
        for (const double weight : weights) EXPECT_NEAR(weight, 1.0 / 200, 1e-6);
    }
}

TEST(ParetoSmoothing, OneOutlierAmongEqualRatiosIsNotTrusted) {
    std::vector<double> log_ratios(200);
    log_ratios[7] = 5;
    const auto [weights, shape] = pareto_smooth(log_ratios);
    EXPECT_EQ(shape, HUGE_VAL);
    EXPECT_NEAR(weights[7], std::exp(5) / (std::exp(5) + 199), 1e-12);
}

TEST(ParetoSmoothing, FewSamplesLowerTheLimit) {
    EXPECT_DOUBLE_EQ(shape_limit(100), 0.5);
    EXPECT_DOUBLE_EQ(shape_limit(2200), 0.7);
}

}  // namespace
}  // namespace esr
