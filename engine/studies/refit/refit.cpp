#include "engine/studies/refit/refit.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "engine/studies/refit/surrogate.hpp"

namespace esr {
namespace {

double knob(const char* name, double value) { return getenv(name) ? atof(getenv(name)) : value; }

constexpr double kLogTolerance = 0.01;
constexpr double kProbabilityTolerance = 0.002;
/// A fold is done when its error estimate is under this share of the tolerance.
const double kMargin = knob("MARGIN", 0.3);
const double kThreshold = knob("THR", 0.15);
const double kGain = knob("GAIN", 1e-3);
constexpr int kMostFastSteps = 40;

double probability_of(const StateVector& distribution, StateSet states) {
    double sum = 0;
    for (int a = 0; a < kStates; ++a) sum += ((states >> a) & 1U) != 0 ? distribution[a] : 0;
    return std::max(sum, 1e-300);
}

/// The largest difference between two forecasts, in units of the tolerance.
double distance(const Forecast& a, const Forecast& b, const std::vector<StateSet>& truth) {
    double largest = std::abs(a.column_log_likelihood - b.column_log_likelihood) / kLogTolerance / 3;
    for (std::size_t cell = 0; cell < truth.size(); ++cell) {
        const double ratio =
            probability_of(a.cells[cell], truth[cell]) / probability_of(b.cells[cell], truth[cell]);
        largest = std::max(largest, std::abs(std::log(ratio)) / kLogTolerance);
        for (int k = 0; k < kStates; ++k) {
            largest =
                std::max(largest, std::abs(a.cells[cell][k] - b.cells[cell][k]) / kProbabilityTolerance);
        }
    }
    return largest;
}

Forecast forecast_at(const Baseline& baseline, const Fold& fold, const Vector& x) {
    const Setting setting = baseline.space.at(x);
    return fold.forecast(setting.mixture, setting.lengths);
}

/// The full fit's optimum, but for frequencies that were counted anew.
Vector starting_point(const Baseline& baseline, const Bounds& bounds) {
    Vector x = baseline.optimum.x;
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::clamp(x[i], bounds.lower[i], bounds.upper[i]);
    return x;
}

/// Steps until the next one would hardly change the forecast, and then takes that one unchecked.
/// `prepare` sees each point that is about to be tried, with the forecast's distance from the full fit's,
/// and says whether it changed the objective.
Refit iterate(const Baseline& baseline, const Fold& fold, const Bounds& bounds, Search search,
              const Objective& objective, const std::function<bool(const Vector&, double)>& prepare,
              Forecast ahead) {
    Proposal proposal = propose(search, bounds, baseline.metric);
    Vector target = advance(search.point.x, proposal.step, 1, bounds);
    const auto effect = [&] {
        return fold.before.cells.empty() ? 0 : distance(ahead, fold.before, fold.truth);
    };
    while (search.iterations < kMostFastSteps) {
        if (prepare(target, effect()) && search.point.x != baseline.optimum.x) {
            objective(search.point);
            proposal = propose(search, bounds, baseline.metric);
            target = advance(search.point.x, proposal.step, 1, bounds);
            continue;
        }
        if (!take_step(search, proposal, objective, bounds) && proposal.gain > 1e-8) break;
        const bool reached = search.point.x == target && !ahead.cells.empty();
        proposal = propose(search, bounds, baseline.metric);
        target = advance(search.point.x, proposal.step, 1, bounds);
        if (proposal.gain > kGain) {
            if (fold.before.cells.empty())
                ahead = {};
            else
                ahead = forecast_at(baseline, fold, target);
            continue;
        }
        const Forecast here = reached ? std::move(ahead) : forecast_at(baseline, fold, search.point.x);
        ahead = forecast_at(baseline, fold, target);
        const double estimate = distance(here, ahead, fold.truth);
        if (estimate <= kMargin) {
            if (!prepare(target, fold.before.cells.empty() ? 0 : effect()))
                return {std::move(ahead), search.iterations + 1, estimate * kLogTolerance};
            objective(search.point);
            proposal = propose(search, bounds, baseline.metric);
            target = advance(search.point.x, proposal.step, 1, bounds);
            ahead = forecast_at(baseline, fold, target);
        }
    }
    Refit exact = refit_exact(baseline, fold);
    exact.steps += search.iterations;
    return exact;
}

}  // namespace

Refit refit_fast(const Baseline& baseline, const Fold& fold) {
    const Bounds bounds = training_bounds(baseline, fold.holdout);
    Search search{{starting_point(baseline, bounds), 0, fold.gradient}};
    if (fold.gradient.empty()) {
        const Objective objective = training_objective(baseline, fold.holdout);
        objective(search.point);
        return iterate(baseline, fold, bounds, search, objective, [](const Vector&, double) { return false; },
                       {});
    }
    const Vector& optimum = baseline.optimum.x;
    if (search.point.x != optimum) {
        add_scaled(search.point.gradient, -1,
                   multiply(baseline.curvature.information, difference(search.point.x, optimum)));
    }
    const Proposal newton = propose(search, bounds, baseline.metric);
    const Vector target = advance(search.point.x, newton.step, 1, bounds);
    Forecast ahead = forecast_at(baseline, fold, target);
    const double size = relative_size(baseline, difference(target, optimum));
    const double effect = distance(ahead, fold.before, fold.truth);
    static const double kA = knob("KA", 1), kB = knob("KB", 0.02), kC = knob("KC", 0.2);
    const double estimate = (kA * size + kB) * effect;
    if (getenv("TRACE"))
        std::printf("T %d %d %g %g %g\n", fold.holdout.sequence, fold.holdout.column, size, effect,
                    newton.gain);
    if (estimate <= kMargin && size < kC) return {std::move(ahead), 1, estimate * kLogTolerance};

    Surrogate surrogate(baseline, fold.holdout);
    return iterate(
        baseline, fold, bounds, search, [&](Point& point) { surrogate.evaluate(point); },
        [&](const Vector& x, double change) {
            return surrogate.widen(x, kThreshold / std::sqrt(std::max(1.0, change / 50)));
        },
        std::move(ahead));
}

Refit refit_exact(const Baseline& baseline, const Fold& fold) {
    const Bounds bounds = training_bounds(baseline, fold.holdout);
    const Objective objective = training_objective(baseline, fold.holdout);
    Search search{{starting_point(baseline, bounds)}};
    objective(search.point);
    if (!maximise(search, objective, bounds, baseline.metric, {.gain = 1e-11, .iterations = 300}).converged) {
        return refit_afresh(baseline, fold);
    }
    const Vector target = advance(search.point.x, propose(search, bounds, baseline.metric).step, 1, bounds);
    Forecast forecast = forecast_at(baseline, fold, search.point.x);
    const double estimate = distance(forecast, forecast_at(baseline, fold, target), fold.truth);
    return {std::move(forecast), search.iterations, estimate * kLogTolerance};
}

Refit refit_afresh(const Baseline& baseline, const Fold& fold) {
    const Fit fitted = fit(inline_executor(), training_problem(baseline, fold.holdout));
    // A change of ln p by d costs about d^2 / 2 of the likelihood when one residue decides it, and else more.
    return {fold.forecast(expand(fitted.model), fitted.tree.length), fitted.convergence.iterations,
            std::sqrt(2 * std::abs(fitted.convergence.remaining_gain)), fitted.convergence.converged};
}

}  // namespace esr
