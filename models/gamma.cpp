#include "models/categories.hpp"

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numeric>

#include "models/vectors.hpp"

namespace esr::inline models {
namespace {

// Long double would make each fold's rates cost more than its likelihood.
using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

/// The derivative of the regularised incomplete gamma function P(a, x) by a, term by term from its series.
double shape_derivative(double a, double x) {
    if (x <= 0) return 0;
    const double log_x = std::log(x);
    double term = boost::math::gamma_p_derivative(a + 1, x, Policy());
    double digamma = boost::math::digamma(a + 1, Policy());
    double sum = 0;
    double mass = 0;
    for (int n = 1; term > 1e-17 * mass; ++n) {
        sum += term * (log_x - digamma);
        mass += term;
        term *= x / (a + n);
        digamma += 1 / (a + n);
    }
    return sum;
}

/// A fit asks for the rates and then for their derivatives, and most folds start from one alpha, so each
/// function's last answer is kept.
template <std::vector<double> (*Compute)(const SiteRates&)>
const std::vector<double>& remembered(const SiteRates& rates) {
    thread_local SiteRates last;
    thread_local std::vector<double> answer;
    if (last.kind != rates.kind || last.alpha != rates.alpha || last.categories != rates.categories) {
        answer = Compute(rates);
        last = rates;
    }
    return answer;
}

/// The boundaries between categories, or their medians, for a gamma of unit scale.
std::vector<double> quantiles(const SiteRates& rates) {
    std::vector<double> points;
    const bool median = rates.kind == RateKind::gamma_median;
    for (int k = median ? 0 : 1; k < rates.categories; ++k) {
        const double level = (k + (median ? 0.5 : 0)) / rates.categories;
        points.push_back(boost::math::gamma_p_inv(rates.alpha, level, Policy()));
    }
    return points;
}

/// From the share of the mean that lies below each boundary to the categories' means.
std::vector<double> category_means(std::vector<double> below, double whole) {
    below.push_back(whole);
    std::adjacent_difference(below.begin(), below.end(), below.begin());
    for (double& mean : below) mean *= static_cast<double>(below.size());
    return below;
}

std::vector<double> category_rates(const SiteRates& rates) {
    std::vector<double> values = remembered<quantiles>(rates);
    if (rates.kind == RateKind::gamma_median) {
        const double mean = sum_of(values) / rates.categories;
        for (double& value : values) value /= mean;
        return values;
    }
    for (double& value : values) value = boost::math::gamma_p(rates.alpha + 1, value, Policy());
    return category_means(std::move(values), 1);
}

std::vector<double> rate_derivatives(const SiteRates& rates) {
    const double a = rates.alpha;
    const std::vector<double>& points = remembered<quantiles>(rates);
    std::vector<double> slopes;
    if (rates.kind == RateKind::gamma_mean) {
        for (const double x : points)
            slopes.push_back(shape_derivative(a + 1, x) - x / a * shape_derivative(a, x));
        return category_means(std::move(slopes), 0);
    }
    for (const double x : points) {
        slopes.push_back(x > 0 ? -shape_derivative(a, x) / boost::math::gamma_p_derivative(a, x, Policy())
                               : 0);
    }
    const double sum = sum_of(points);
    const double sum_slope = sum_of(slopes);
    for (int k = 0; k < rates.categories; ++k) {
        slopes[k] = rates.categories * (slopes[k] - points[k] * sum_slope / sum) / sum;
    }
    return slopes;
}

}  // namespace

std::vector<double> gamma_rates(const SiteRates& rates) { return remembered<category_rates>(rates); }

std::vector<double> gamma_rate_derivatives(const SiteRates& rates) {
    return remembered<rate_derivatives>(rates);
}

}  // namespace esr::inline models
