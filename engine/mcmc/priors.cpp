#include "engine/mcmc/priors.hpp"

#include <algorithm>
#include <cmath>

#include "models/vectors.hpp"

namespace esr::inline mcmc {

using Kind = LengthPrior::Kind;

double tree_length(const Topology& topology) { return sum_of(topology.length) / 2; }

double longest_allowed(const LengthPrior& prior) {
    return prior.kind == Kind::uniform ? std::min(prior.value, kLongestSampled) : kLongestSampled;
}

double log_length_kernel(const LengthPrior& prior, int branches, double total) {
    if (prior.kind == Kind::uniform) return 0;
    return -prior.value * total - (prior.kind == Kind::exponential ? 0 : (branches - 1) * std::log(total));
}

double length_prior_slope(const LengthPrior& prior, int branches, double total) {
    if (prior.kind == Kind::uniform) return 0;
    return -prior.value * total - (prior.kind == Kind::exponential ? 0 : branches - 1);
}

double log_length_prior(const LengthPrior& prior, int branches, double total) {
    if (prior.kind == Kind::uniform) return -branches * std::log(longest_allowed(prior));
    double constant = std::log(prior.value);
    for (int k = 1; k < branches; ++k)
        constant += std::log(prior.kind == Kind::exponential ? prior.value : k);
    return constant + log_length_kernel(prior, branches, total);
}

double log_topologies(int tips) {
    double sum = 0;
    for (int k = 3; k <= 2 * tips - 5; k += 2) sum += std::log(k);
    return sum;
}

}  // namespace esr::inline mcmc
