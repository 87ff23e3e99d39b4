#pragma once

// Pareto-smoothed importance sampling: Vehtari, Simpson, Gelman, Yao and Gabry (2024), JMLR 25(72).
//
// The largest importance ratios decide an estimate, and are the noisiest. So a generalised Pareto law is
// fitted to them, and its quantiles take their places. Its shape k says how heavy their tail is: the ratios
// have a variance only if k < 1/2, and a mean only if k < 1.

#include <span>
#include <vector>

namespace esr::inline numeric {

struct SmoothedWeights {
    std::vector<double> weights;  ///< They sum to 1.
    /// The shape k. It is -infinity where the largest ratios are all but equal, and so have no tail, and
    /// +infinity where too few of them differ for a fit. In both cases the weights are the plain ratios.
    double shape = 0;
};

/// `efficiency` is the samples' effective number over their number. The logarithms must be finite.
SmoothedWeights pareto_smooth(std::span<const double> log_ratios, double efficiency = 1);

/// From this shape on, so many samples give no reliable estimate.
double shape_limit(std::size_t samples);

}  // namespace esr::inline numeric
