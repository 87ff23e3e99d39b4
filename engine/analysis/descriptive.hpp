#pragma once

// Statistics that know no biology. NaN stands for "undefined".

#include <limits>
#include <span>
#include <vector>

#include "models/vectors.hpp"

namespace esr::inline analysis {

inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

inline double ratio_or_undefined(double numerator, double denominator) {
    return denominator > 0 ? numerator / denominator : kUndefined;
}

double mean_of(std::span<const double> values);
/// The sum of the squared deviations from the mean.
double sum_of_squares(std::span<const double> values);
double median_of(std::vector<double> values);
double skewness_of(std::span<const double> values);

/// Counts in equal bins from 0 to `top`; the last bin includes it.
std::vector<double> histogram(std::span<const double> values, int bins, double top);

struct Estimate {
    double mean = kUndefined;
    double low = kUndefined;
    double high = kUndefined;
};

/// The mean of the values that are defined, with Student's 95% interval where there are two or more.
Estimate estimate_mean(std::span<const double> values);

struct Line {
    double slope = kUndefined;
    double intercept = kUndefined;
    double slope_error = kUndefined;
};

/// Least squares of y on x, over the points where both are defined. It needs three.
Line least_squares(std::span<const double> x, std::span<const double> y);

/// The distribution of the number of successes in independent trials of unequal chances.
struct PoissonBinomial {
    double mean = 0;
    double variance = 0;
    int first = 0;                    ///< Counts that are less probable than 1e-30 are left off both ends.
    std::vector<double> probability;  ///< Of `first`, `first + 1` and so on.

    [[nodiscard]] double below(int count) const;
    [[nodiscard]] double at_least(int count) const;
};

PoissonBinomial poisson_binomial(std::span<const double> chances);

}  // namespace esr::inline analysis
