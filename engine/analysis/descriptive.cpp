#include "engine/analysis/descriptive.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace esr::inline analysis {

double mean_of(std::span<const double> values) { return ratio_or_undefined(sum_of(values), values.size()); }

double sum_of_squares(std::span<const double> values) {
    const double mean = mean_of(values);
    double squares = 0;
    for (const double value : values) squares += (value - mean) * (value - mean);
    return squares;
}

double median_of(std::vector<double> values) {
    if (values.empty()) return kUndefined;
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

double skewness_of(std::span<const double> values) {
    const double mean = mean_of(values);
    const double squares = sum_of_squares(values);
    double cubes = 0;
    for (const double value : values) cubes += (value - mean) * (value - mean) * (value - mean);
    const auto count = static_cast<double>(values.size());
    return squares > 1e-20 ? cubes / count / std::pow(squares / count, 1.5) : kUndefined;
}

std::vector<double> histogram(std::span<const double> values, int bins, double top) {
    std::vector<double> counts(bins);
    for (const double value : values) ++counts[std::clamp(static_cast<int>(value / top * bins), 0, bins - 1)];
    return counts;
}

Line least_squares(std::span<const double> x, std::span<const double> y) {
    std::vector<double> xs;
    std::vector<double> ys;
    for (std::size_t point = 0; point < x.size(); ++point) {
        if (std::isnan(x[point]) || std::isnan(y[point])) continue;
        xs.push_back(x[point]);
        ys.push_back(y[point]);
    }
    const double mean_x = mean_of(xs);
    const double mean_y = mean_of(ys);
    const double xx = sum_of_squares(xs);
    const double yy = sum_of_squares(ys);
    double xy = 0;
    for (std::size_t point = 0; point < xs.size(); ++point) xy += (xs[point] - mean_x) * (ys[point] - mean_y);
    // Points that differ by no more than float32's rounding give no slope.
    const auto count = static_cast<double>(xs.size());
    if (count < 3 || xx <= 1e-12 * count * mean_x * mean_x) return {};
    const double slope = xy / xx;
    return {slope, mean_y - slope * mean_x, std::sqrt(std::max(0.0, yy - slope * xy) / (count - 2) / xx)};
}

double PoissonBinomial::below(int count) const {
    const auto split = probability.begin() + std::clamp<int>(count - first, 0, std::ssize(probability));
    return std::min(1.0, std::accumulate(probability.begin(), split, 0.0));
}

double PoissonBinomial::at_least(int count) const {
    const auto split = probability.begin() + std::clamp<int>(count - first, 0, std::ssize(probability));
    return std::min(1.0, std::accumulate(split, probability.end(), 0.0));
}

PoissonBinomial poisson_binomial(std::span<const double> chances) {
    constexpr double kNegligible = 1e-30;
    PoissonBinomial result{.probability = {1}};
    std::vector<double>& now = result.probability;
    std::vector<double> next;
    for (const double chance : chances) {
        result.mean += chance;
        result.variance += chance * (1 - chance);
        next.resize(now.size() + 1);
        next.front() = now.front() * (1 - chance);
        next.back() = now.back() * chance;
        for (std::size_t k = 1; k < now.size(); ++k) next[k] = now[k] * (1 - chance) + now[k - 1] * chance;
        while (next.back() < kNegligible) next.pop_back();
        const auto kept = std::ranges::find_if(next, [](double value) { return value >= kNegligible; });
        result.first += static_cast<int>(kept - next.begin());
        now.assign(kept, next.end());
    }
    return result;
}

Estimate estimate_mean(std::span<const double> values) {
    std::vector<double> known;
    std::ranges::copy_if(values, std::back_inserter(known), [](double x) { return !std::isnan(x); });
    if (known.empty()) return {};
    const double mean = mean_of(known);
    if (known.size() == 1) return {mean};
    const double count = known.size();
    const double standard_error = std::sqrt(sum_of_squares(known) / (count - 1) / count);
    const double margin = quantile(boost::math::students_t(count - 1), 0.975) * standard_error;
    return {mean, mean - margin, mean + margin};
}

}  // namespace esr::inline analysis
