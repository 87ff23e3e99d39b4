#include "engine/mcmc/convergence.hpp"

#include <algorithm>
#include <bit>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

constexpr std::size_t kFewestDraws = 12;
constexpr double kCredibleShare = 0.95;

double average(std::span<const double> values) { return sum_of(values) / static_cast<double>(values.size()); }

double variance(std::span<const double> values) {
    const double mean = average(values);
    double sum = 0;
    for (const double value : values) sum += (value - mean) * (value - mean);
    return sum / std::max(1.0, static_cast<double>(values.size()) - 1);
}

bool can_be_judged(const Draws& draws) {
    const std::vector<double> all = pooled(draws);
    return !all.empty() && draws.front().size() >= kFewestDraws &&
           std::ranges::all_of(all, [](double value) { return std::isfinite(value); }) &&
           std::ranges::min(all) < std::ranges::max(all);
}

/// The middle draw of an odd number is left out.
Draws halves(const Draws& draws) {
    Draws split;
    for (const std::vector<double>& run : draws) {
        const auto half = std::ssize(run) / 2;
        split.emplace_back(run.begin(), run.begin() + half);
        split.emplace_back(run.end() - half, run.end());
    }
    return split;
}

/// The normal quantile of (rank - 3/8) / (count + 1/4). Equal draws share their mean rank.
Draws normal_scores(Draws draws) {
    std::vector<std::pair<double, double*>> order;
    for (std::vector<double>& run : draws)
        for (double& value : run) order.emplace_back(value, &value);
    std::ranges::sort(order);
    using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
    for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
        while (end < order.size() && order[end].first == order[first].first) ++end;
        const double rank = static_cast<double>(first + 1 + end) / 2;
        const double share = (rank - 0.375) / (static_cast<double>(order.size()) + 0.25);
        const double score = -std::numbers::sqrt2 * boost::math::erfc_inv(2 * share, InDoubles());
        for (std::size_t k = first; k < end; ++k) *order[k].second = score;
    }
    return draws;
}

/// The mean variance within a chain, and the estimate of the posterior's that adds the variance between them.
struct Variances {
    double within = 0, total = 0;
};

Variances variances(const Draws& chains) {
    const auto length = static_cast<double>(chains.front().size());
    const double within = average(vector_of(chains, variance));
    return {within, within * (length - 1) / length + variance(vector_of(chains, average))};
}

/// By lag, with the chains' length as divisor, and averaged over them. A run that mixes badly needs every
/// lag, so they come from the Fourier transform.
std::vector<double> autocovariances(const Draws& chains) {
    const std::size_t length = chains.front().size(), padded = std::bit_ceil(2 * length);
    Eigen::FFT<double> fourier;
    std::vector<std::complex<double>> spectrum, power(padded);
    for (std::vector<double> chain : chains) {
        const double mean = average(chain);
        for (double& value : chain) value -= mean;
        chain.resize(padded);
        fourier.fwd(spectrum, chain);
        for (std::size_t k = 0; k < padded; ++k)
            power[k] += std::norm(spectrum[k]) / static_cast<double>(length * chains.size());
    }
    std::vector<double> by_lag;
    fourier.inv(by_lag, power);
    by_lag.resize(length);
    return by_lag;
}

/// Geyer's initial monotone sequence: correlations are summed in pairs, while those stay positive, and no
/// pair may exceed the one before.
double size_of_chains(const Draws& chains) {
    const Variances spread = variances(chains);
    const std::vector<double> by_lag = autocovariances(chains);
    const auto correlation = [&](std::size_t lag) {
        return lag == 0 ? 1 : 1 - (spread.within - by_lag[lag]) / spread.total;
    };
    double time = -1, bound = INFINITY;
    std::size_t lag = 0;
    for (; lag + 5 < by_lag.size() && correlation(lag) + correlation(lag + 1) > 0; lag += 2) {
        bound = std::min(bound, correlation(lag) + correlation(lag + 1));
        time += 2 * bound;
    }
    time += std::max(0.0, correlation(lag));
    const auto count = static_cast<double>(chains.size() * by_lag.size());
    return count / std::max(time, 1 / std::log10(count));
}

double split_r_hat(const Draws& draws) {
    const Variances spread = variances(normal_scores(halves(draws)));
    return std::sqrt(spread.total / spread.within);
}

}  // namespace

double effective_size(const Draws& draws) {
    return can_be_judged(draws) ? size_of_chains(halves(draws)) : NAN;
}

double bulk_effective_size(const Draws& draws) {
    return can_be_judged(draws) ? size_of_chains(normal_scores(halves(draws))) : NAN;
}

double r_hat(const Draws& draws) {
    if (!can_be_judged(draws)) return NAN;
    const double median = marginal_of(pooled(draws)).median;
    Draws distances = draws;
    for (std::vector<double>& run : distances)
        for (double& value : run) value = std::abs(value - median);
    return std::fmax(split_r_hat(draws), split_r_hat(distances));
}

Marginal marginal_of(std::vector<double> draws) {
    std::ranges::sort(draws);
    const std::size_t count = draws.size();
    const std::size_t span = std::min<std::size_t>(count - 1, std::lrint(kCredibleShare * count));
    std::size_t low = 0;
    for (std::size_t k = 1; k + span < count; ++k)
        if (draws[k + span] - draws[k] < draws[low + span] - draws[low]) low = k;
    return {average(draws), std::sqrt(variance(draws)), (draws[(count - 1) / 2] + draws[count / 2]) / 2,
            draws[low], draws[low + span]};
}

std::vector<double> pooled(const Draws& draws) {
    std::vector<double> all;
    for (const std::vector<double>& run : draws) all.insert(all.end(), run.begin(), run.end());
    return all;
}

}  // namespace esr::inline mcmc
