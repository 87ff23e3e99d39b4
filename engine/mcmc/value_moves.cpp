// Moves of the models' values.
//
// Hamiltonian Monte Carlo (Neal 2011) needs coordinates without constraints. They are ln alpha, the logit of
// the invariable share, and the logarithm of a factor on each set of lengths. Shares with a flat prior are g
// / sum g for independent exponential g, and their coordinates are ln g. The sum does not touch the
// likelihood, and is drawn anew for each move.

#include <algorithm>
#include <cmath>

#include "engine/mcmc/moves.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/sampler.hpp"
#include "engine/mcmc/tuning.hpp"
#include "engine/mcmc/whole_tree.hpp"
#include "engine/numeric/variates.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

using Kind = ValueGroup::Kind;
using Vector = std::vector<double>;

/// No prior has a noticeable mass beyond this, and the eigensystems stay accurate within it.
constexpr double kFarthest = 20;

/// A point of a Hamiltonian path. A matrix has a coordinate that never moves.
struct PathPoint {
    Vector x;
    Vector values, scales;
    Evaluation likelihood;
    double log_density = 0;
    Vector gradient;  ///< Of the log density.
};

class Coordinates {
public:
    Coordinates(Chain& chain, const WholeTree& whole) : chain_(chain), whole_(whole) {
        for (const ValueGroup& group : chain.parameters.groups()) add_group(group, chain.random);
        for (const IncrementalLikelihood& tree : chain.trees) {
            const auto [shortest, longest] = std::ranges::minmax(tree.topology().length);
            add(0, std::log(kShortestSampled / shortest),
                std::log(longest_allowed(chain.posterior.length_prior) / longest));
        }
    }

    [[nodiscard]] const Vector& start() const { return start_; }

    [[nodiscard]] PathPoint at(Vector x) const {
        PathPoint point{std::move(x), chain_.values};
        const std::vector<ValueGroup>& groups = chain_.parameters.groups();
        for (const ValueGroup& group : groups) set_values(group, point);
        point.scales = vector_of(std::span(point.x).subspan(point.values.size()),
                                 [](double log_scale) { return std::exp(log_scale); });
        point.likelihood = whole_.at(point.values, point.scales, true);
        point.log_density = point.likelihood.heated;
        point.gradient = point.likelihood.gradient;
        for (const ValueGroup& group : groups) add_prior(group, point);
        const LengthPrior& prior = chain_.posterior.length_prior;
        const int branches = chain_.topology().ends() / 2;
        for (std::size_t s = 0, i = point.values.size(); s < point.scales.size(); ++s, ++i) {
            const double total = point.scales[s] * tree_length(chain_.trees[s].topology());
            point.log_density += log_length_kernel(prior, branches, total) + branches * point.x[i];
            point.gradient[i] += length_prior_slope(prior, branches, total) + branches;
        }
        return point;
    }

    /// Moves one coordinate, which bounces off its bounds. Returns whether it now goes the other way.
    bool advance(std::size_t i, double distance, double& x) const {
        const double width = upper_[i] - lower_[i];
        if (!(width > 0)) return false;
        const double widths = (x + distance - lower_[i]) / width, crossings = std::floor(widths);
        const bool turned = std::fmod(crossings, 2) != 0;
        x = crossings == 0 ? x + distance
                           : lower_[i] + width * (turned ? 1 - widths + crossings : widths - crossings);
        return turned;
    }

private:
    void add(double x, double lower, double upper) {
        start_.push_back(x);
        lower_.push_back(std::min(lower, x));
        upper_.push_back(std::max(upper, x));
    }

    void add_group(const ValueGroup& group, Random& random) {
        const double value = chain_.values[group.first];
        if (group.kind == Kind::matrix) return add(0, 0, 0);
        if (group.kind == Kind::invariable) return add(std::log(value / (1 - value)), -kFarthest, kFarthest);
        if (group.kind == Kind::alpha) {
            // The categories' medians vanish long before their means do.
            const bool medians =
                chain_.partition.models[group.model].site_rates.kind == RateKind::gamma_median;
            return add(std::log(value), std::log(medians ? kLeastMedianAlpha : kLeastAlpha),
                       std::log(kLargestAlpha));
        }
        const Vector shares = normalised(vector_of(counting(group.size()), [&](int k) {
            return group.weights[k] * chain_.values[group.first + k];
        }));
        const double sum = draw_gamma(random, group.size(), 1);
        for (const double share : shares) add(std::log(sum * share), -kFarthest, kFarthest);
    }

    static void set_values(const ValueGroup& group, PathPoint& point) {
        if (group.kind == Kind::matrix) return;
        const std::span values = std::span(point.values).subspan(group.first, group.size());
        for (int k = 0; k < group.size(); ++k) values[k] = std::exp(point.x[group.first + k]);
        if (group.kind == Kind::alpha) return;
        const double sum = sum_of(values) + (group.kind == Kind::invariable ? 1 : 0);
        for (int k = 0; k < group.size(); ++k) values[k] /= sum * group.weights[k];
    }

    /// Also turns the derivatives by the values into those by the coordinates.
    static void add_prior(const ValueGroup& group, PathPoint& point) {
        if (group.kind == Kind::matrix) return;
        const std::span values = std::span(point.values).subspan(group.first, group.size());
        const std::span slopes = std::span(point.gradient).subspan(group.first, group.size());
        if (group.kind == Kind::invariable) {
            const double p = values[0];
            point.log_density += std::log(p * (1 - p));
            slopes[0] = slopes[0] * p * (1 - p) + 1 - 2 * p;
            return;
        }
        const double mean =
            group.has_fixed_sum() ? std::inner_product(values.begin(), values.end(), slopes.begin(), 0.0) : 0;
        for (int k = 0; k < group.size(); ++k) {
            const double x = point.x[group.first + k];
            point.log_density += x - std::exp(x);
            slopes[k] = values[k] * (slopes[k] - group.weights[k] * mean) + 1 - std::exp(x);
        }
    }

    const Chain& chain_;
    const WholeTree& whole_;
    Vector start_, lower_, upper_;
};

double kinetic_energy(const Vector& speeds) {
    return std::inner_product(speeds.begin(), speeds.end(), speeds.begin(), 0.0) / 2;
}

/// The mean squared gradient is a coordinate's precision given the others. Early gradients are those of a
/// chain that is still climbing, so they are forgotten.
void tune(StepSizes& sizes, const Vector& gradient, double acceptance, int generation) {
    const double weight = 1.0 / std::max(10, generation - 2 * kTuningGenerations / 5);
    for (std::size_t i = 0; i < gradient.size(); ++i) {
        double& precision = sizes.precisions[i];
        precision = std::max(
            1.0, precision + weight * (std::min(25 * precision, gradient[i] * gradient[i]) - precision));
    }
    sizes.step =
        std::clamp(sizes.step * std::exp(5 * weight * (acceptance - kWantedAcceptance)), 0.01, kPathLength);
}

}  // namespace

StepSizes first_step_sizes(const Position& position) {
    return {.precisions = Vector(position.values.size() + position.trees.size(), 1)};
}

bool move_values(Chain& chain, StepSizes& sizes, int generation) {
    const WholeTree whole(chain, true);
    const Coordinates coordinates(chain, whole);
    const PathPoint start = coordinates.at(coordinates.start());
    // A fixed step could come round to where it began.
    const double step = sizes.step * (0.7 + 0.4 * draw_uniform(chain.random));
    const int leaps = std::min(static_cast<int>(std::ceil(kPathLength / sizes.step)), kMostLeaps);
    const Vector steps =
        vector_of(sizes.precisions, [&](double precision) { return step / std::sqrt(precision); });
    Vector speeds = vector_of(steps, [&](double /*step*/) { return draw_normal(chain.random); });
    const double before = start.log_density - kinetic_energy(speeds);

    PathPoint point = start;
    const auto is_finite = [&] { return std::isfinite(point.log_density + sum_of(point.gradient)); };
    for (int leap = 0; leap < leaps && is_finite(); ++leap) {
        for (std::size_t i = 0; i < speeds.size(); ++i) {
            speeds[i] += steps[i] * point.gradient[i] / 2;
            if (coordinates.advance(i, steps[i] * speeds[i], point.x[i])) speeds[i] = -speeds[i];
        }
        point = coordinates.at(point.x);
        for (std::size_t i = 0; i < speeds.size(); ++i) speeds[i] += steps[i] * point.gradient[i] / 2;
    }
    const double log_ratio = is_finite() ? point.log_density - kinetic_energy(speeds) - before : -INFINITY;
    const bool accepted = chain.accepts(log_ratio);
    if (generation < kTuningGenerations)
        tune(sizes, (accepted ? point : start).gradient, std::exp(std::min(log_ratio, 0.0)), generation);
    if (accepted) {
        Position position{chain.position().trees, point.values};
        for (std::size_t s = 0; s < point.scales.size(); ++s)
            for (double& length : position.trees[s].length) length *= point.scales[s];
        chain.restart(position);
    }
    if (whole.is_whole()) {
        draw_components(chain, (accepted ? point : start).likelihood);
    } else {
        draw_components(chain);
    }
    return chain.tallies.count(Move::values, accepted);
}

void move_matrices(Chain& chain) {
    const int count = static_cast<int>(chain.posterior.matrices.size());
    if (count < 2) return;
    const WholeTree whole(chain, true);
    double heated = whole.at(chain.values).heated;
    for (const ValueGroup& group : chain.parameters.groups()) {
        if (group.kind != Kind::matrix) continue;
        Position position = chain.position();
        // The present one may be drawn, or two matrices that fit alike would strictly alternate.
        const int drawn = draw_index(chain.random, count);
        if (std::exchange(position.values[group.first], drawn) == drawn) continue;
        const double after = whole.at(position.values).heated;
        if (!chain.tallies.count(Move::matrix, chain.accepts(after - heated))) continue;
        chain.restart(position);
        heated = after;
    }
    draw_components(chain);
}

}  // namespace esr::inline mcmc
