#include "engine/studies/refit/refit.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include "engine/studies/refit/surrogate.hpp"

namespace esr {
namespace {

double knob(const char* name, double value) { return getenv(name) ? atof(getenv(name)) : value; }

constexpr double kLogTolerance = 0.01;
constexpr double kProbabilityTolerance = 0.002;
/// A fold is done when its error estimate is under this share of the tolerance.
const double kMargin = knob("MARGIN", 0.3);
const double kThreshold = knob("THR", 0.07);
const double kGain = knob("GAIN", 1e-3);
constexpr int kMostFastSteps = 40;

double probability_of(const StateVector& distribution, StateSet states) {
    return std::max(mass(distribution, states), 1e-300);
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

/// A fold's search, with the step that it would take next and the forecast there.
class Lookahead {
public:
    Lookahead(const Baseline& baseline, const Fold& fold, const Bounds& bounds, Point start)
        : baseline_(baseline), fold_(fold), bounds_(bounds), search_{std::move(start)} {
        look();
    }

    [[nodiscard]] const Vector& target() const { return target_; }
    [[nodiscard]] int steps() const { return search_.iterations + 1; }

    const Forecast& ahead() {
        if (!ahead_) ahead_ = forecast_at(baseline_, fold_, target_);
        return *ahead_;
    }

    /// What the next step would change, in units of the tolerance. Infinite while the search is far off.
    double remaining() {
        if (proposal_.gain > kGain) return HUGE_VAL;
        if (!here_) here_ = forecast_at(baseline_, fold_, search_.point.x);
        if (getenv("DBG"))
            std::printf("it %d gain %g dist %g p %g\n", search_.iterations, proposal_.gain,
                        distance(*here_, ahead(), fold_.truth),
                        probability_of(ahead().cells[0], fold_.truth[0]));
        return distance(*here_, ahead(), fold_.truth);
    }

    /// False if no higher point was found, though the gradient promised one.
    bool step(const Objective& objective) {
        if (proposal_.gain < 1e-9 && search_.iterations > 0) return false;
        if (!take_step(search_, proposal_, objective, bounds_)) return proposal_.gain < 1e-8;
        here_ = search_.point.x == target_ ? std::move(ahead_) : std::nullopt;
        look();
        return true;
    }

    /// For an objective that has been made more exact.
    void reevaluate(const Objective& objective) {
        objective(search_.point);
        look();
    }

private:
    void look() {
        proposal_ = propose(search_, bounds_, baseline_.metric);
        target_ = advance(search_.point.x, proposal_.step, 1, bounds_);
        ahead_.reset();
    }

    const Baseline& baseline_;
    const Fold& fold_;
    const Bounds& bounds_;
    Search search_;
    Proposal proposal_;
    Vector target_;
    std::optional<Forecast> here_;
    std::optional<Forecast> ahead_;
};

Refit finish(Lookahead& search, double estimate) {
    return {search.ahead(), search.steps(), estimate * kLogTolerance};
}

/// Every column changes, so there is no cheaper likelihood than the exact one.
std::optional<Refit> refit_sequence(const Baseline& baseline, const Fold& fold, const Bounds& bounds) {
    const Objective objective = training_objective(baseline, fold.holdout);
    Point start{starting_point(baseline, bounds)};
    objective(start);
    Lookahead search(baseline, fold, bounds, std::move(start));
    while (search.steps() < kMostFastSteps && search.step(objective)) {
        const double estimate = search.remaining();
        if (estimate <= kMargin) return finish(search, estimate);
    }
    return std::nullopt;
}

std::optional<Refit> refit_column(const Baseline& baseline, const Fold& fold, const Bounds& bounds) {
    const Vector& optimum = baseline.optimum.x;
    Point start{starting_point(baseline, bounds), 0, fold.gradient};
    const bool recounted = start.x != optimum;
    if (recounted)
        add_scaled(start.gradient, -1,
                   multiply(baseline.curvature.information, difference(start.x, optimum)));
    Lookahead search(baseline, fold, bounds, std::move(start));
    const Forecast newton = fold.glance ? fold.glance(baseline.space.at(search.target())) : search.ahead();
    const double size = relative_size(baseline, difference(search.target(), optimum));
    static const double kA = knob("KA", 1), kB = knob("KB", 0.02), kC = knob("KC", 20), kE = knob("KE", 10);
    double effect = distance(newton, fold.before, fold.truth);
    const double newton_error = (kA * size + kB) * effect + kC * size * size;
    if (getenv("TRACE"))
        std::printf("T %d %d %g %g 0\n", fold.holdout.sequence, fold.holdout.column, size, effect);
    if (newton_error <= kMargin) return Refit{newton, 1, newton_error * kLogTolerance};

    Surrogate surrogate(baseline, fold);
    const Objective objective = [&](Point& point) { surrogate.evaluate(point); };
    const auto widen = [&] {
        return surrogate.widen(search.target(), kThreshold / std::sqrt(std::max(1.0, effect / kE)));
    };
    widen();
    if (recounted) search.reevaluate(objective);
    while (search.steps() < kMostFastSteps && search.step(objective)) {
        effect = distance(search.ahead(), fold.before, fold.truth);
        while (widen()) search.reevaluate(objective);
        const double estimate = search.remaining();
        if (estimate <= kMargin) return finish(search, estimate);
    }
    return std::nullopt;
}

}  // namespace

Refit refit_fast(const Baseline& baseline, const Fold& fold) {
    const Bounds bounds = training_bounds(baseline, fold.holdout);
    std::optional<Refit> refit = fold.holdout.column == kNone ? refit_sequence(baseline, fold, bounds)
                                                              : refit_column(baseline, fold, bounds);
    return refit ? *std::move(refit) : refit_exact(baseline, fold);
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
