#include "engine/numeric/pareto_smoothing.hpp"

#include <algorithm>
#include <cmath>

#include "models/vectors.hpp"

namespace esr::inline numeric {
namespace {

constexpr std::size_t kShortestTail = 5;
/// The shape does not depend on the scale, so it would find a tail even in rounding errors. Ratios that
/// differ by less than this share are taken as equal.
constexpr double kFlatTail = 1e-4;

/// P(X > x) = (1 + shape x / scale)^(-1 / shape).
struct Pareto {
    double shape = 0, scale = 0;

    [[nodiscard]] double quantile(double p) const {
        const double exponential = -std::log1p(-p);
        return scale * (shape == 0 ? exponential : std::expm1(shape * exponential) / shape);
    }
};

/// Zhang and Stephens (2009), Technometrics 51:316. Given theta = -shape / scale, the likeliest shape is the
/// mean of ln(1 - theta x). Theta itself is averaged over a grid of its prior's quantiles, weighted by that
/// profile likelihood. The values ascend. The shape is NaN if a quarter of them are 0.
Pareto fit_pareto(std::span<const double> values) {
    const auto count = static_cast<double>(values.size());
    const double quartile = values[static_cast<std::size_t>(std::lround(count / 4)) - 1];
    if (quartile <= 0) return {NAN, NAN};
    const auto shape_at = [&](double theta) {
        double sum = 0;
        for (const double x : values) sum += std::log1p(-theta * x);
        return sum / count;
    };
    const int points = 30 + static_cast<int>(std::sqrt(count));
    const std::vector<double> grid = vector_of(counting(points), [&](int point) {
        return 1 / values.back() + (1 - std::sqrt(points / (point + 0.5))) / (3 * quartile);
    });
    const std::vector<double> profile = vector_of(grid, [&](double theta) {
        const double shape = shape_at(theta);
        return count * (std::log(-theta / shape) - shape - 1);
    });
    const double highest = std::ranges::max(profile);
    const std::vector<double> shares =
        normalised(vector_of(profile, [&](double own) { return std::exp(own - highest); }), NAN);
    const double theta = std::inner_product(grid.begin(), grid.end(), shares.begin(), 0.0);
    const double shape = shape_at(theta);
    // Vehtari et al. steady a short tail's shape with a prior that is worth ten values, at 1/2.
    return {(count * shape + 10 * 0.5) / (count + 10), -shape / theta};
}

/// The largest of the ratios is 1. Returns the shape.
double smooth_tail(std::vector<double>& ratios, std::size_t length) {
    std::vector<std::size_t> order = counting<std::size_t>(ratios.size());
    const auto value = [&](std::size_t sample) { return std::pair(ratios[sample], sample); };
    const auto last_kept = order.end() - static_cast<std::ptrdiff_t>(length) - 1;
    std::ranges::nth_element(order, last_kept, {}, value);
    const std::span tail(last_kept + 1, order.end());
    std::ranges::sort(tail, {}, value);
    const double cutoff = ratios[*last_kept];
    if (1 - cutoff < kFlatTail) return -HUGE_VAL;
    if (length < kShortestTail || ratios[tail.front()] == 1) return HUGE_VAL;
    const Pareto law = fit_pareto(vector_of(tail, [&](std::size_t one) { return ratios[one] - cutoff; }));
    if (!std::isfinite(law.shape)) return HUGE_VAL;
    for (std::size_t rank = 0; rank < length; ++rank)
        ratios[tail[rank]] = std::min(1.0, cutoff + law.quantile((rank + 0.5) / length));
    return law.shape;
}

}  // namespace

SmoothedWeights pareto_smooth(std::span<const double> log_ratios, double efficiency) {
    const double highest = std::ranges::max(log_ratios);
    std::vector<double> ratios = vector_of(log_ratios, [&](double own) { return std::exp(own - highest); });
    const auto count = static_cast<double>(ratios.size());
    const double length = std::ceil(std::min(count / 5, 3 * std::sqrt(count / efficiency)));
    const double shape = length < count ? smooth_tail(ratios, static_cast<std::size_t>(length)) : HUGE_VAL;
    return {normalised(std::move(ratios)), shape};
}

double shape_limit(std::size_t samples) { return std::min(1 - 1 / std::log10(samples), 0.7); }

}  // namespace esr::inline numeric
