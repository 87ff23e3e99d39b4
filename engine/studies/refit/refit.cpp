#include "engine/studies/refit/refit.hpp"

#include <algorithm>
#include <cmath>

#include <optional>

#include "engine/studies/refit/surrogate.hpp"

namespace esr {
namespace {

constexpr double kLogTolerance = 0.01;
constexpr double kProbabilityTolerance = 0.002;
/// A fold is done when its error estimate is under this share of the tolerance.
constexpr double kMargin = 0.3;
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

/// 1 for a family of ordinary size, and more for a small one.
double caution(const Baseline& baseline) {
    return std::max(1.0, 1 / family_size(baseline.problem.alignment));
}

/// A fold's search, with the step that it would take next and the forecast there.
class Lookahead {
public:
    Lookahead(const Baseline& baseline, const Fold& fold, const Bounds& bounds, Point start)
        : baseline_(baseline), fold_(fold), bounds_(bounds), search_{std::move(start)} {
        look();
    }

    [[nodiscard]] const Vector& target() const { return target_; }
    [[nodiscard]] int steps() const { return steps_; }

    const Forecast& ahead() {
        if (!ahead_) ahead_ = forecast_at(baseline_, fold_, target_);
        return *ahead_;
    }

    /// The refit, if the forecast after the next step can be trusted unchecked.
    std::optional<Refit> finish() {
        // A search that needs many steps has shown that its curvature is a poor guide to what remains.
        const double care = std::min(caution(baseline_), 10.0) * (steps_ > 6 ? 5 : 1);
        // One cell may chance to sit still during a step, but not all of a row or a column.
        const bool many = fold_.truth.size() > 1;
        if (std::abs(proposal_.gain) * care * care > (many ? 2e-2 : 1e-3)) return std::nullopt;
        if (!here_) here_ = forecast_at(baseline_, fold_, search_.point.x);
        // The steps after the next shrink by this ratio, taken twice as large as the last two showed.
        const double ratio = std::min(2 * std::sqrt(std::abs(proposal_.gain / last_gain_)), 0.9);
        const double estimate =
            distance(*here_, ahead(), fold_.truth) * (many ? 0.1 + ratio : 1) / (1 - ratio);
        // A sequence's search is on the whole likelihood, and need leave no room for a surrogate's error.
        if (estimate * care > (fold_.holdout.column == kNone ? 2 : 1) * kMargin) return std::nullopt;
        return Refit{ahead(), steps_, estimate * kLogTolerance};
    }

    /// From the full fit to the target, but for delicate branches far from a site fold's tip. Those drift
    /// with every fold, just because nothing depends on them.
    [[nodiscard]] Vector telling_step() const {
        Vector step = difference(target_, baseline_.optimum.x);
        const auto is_felt = [&](int b) {
            return std::ranges::any_of(
                fold_.felt, [&](int node) { return baseline_.space.branches().parameter[node] == b; });
        };
        for (const int b : baseline_.delicate) {
            if (!fold_.felt.empty() && !is_felt(b)) step[b] = 0;
        }
        return step;
    }

    /// Whether the fold hides some of the few data that place a fragment, and so needs the exact refit.
    [[nodiscard]] bool is_delicate() const {
        return moves_delicate() &&
               (fold_.holdout.column == kNone || baseline_.spans_weak_branch(fold_.holdout.column));
    }

    [[nodiscard]] bool moves_delicate() const {
        const Vector step = telling_step();
        return std::ranges::any_of(baseline_.delicate,
                                   [&](int b) { return std::abs(step[b]) * baseline_.leverage[b] > 0.005; });
    }

    /// False if no higher point was found, though the gradient promised one.
    bool step(const Objective& objective) {
        ++steps_;
        last_gain_ = std::max(proposal_.gain, 1e-30);
        if (!take_step(search_, proposal_, objective, bounds_)) return std::abs(proposal_.gain) < 1e-8;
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
    int steps_ = 1;
    double last_gain_ = 1;
    std::optional<Forecast> here_;
    std::optional<Forecast> ahead_;
};

/// Every column changes, so there is no cheaper likelihood than the exact one.
std::optional<Refit> refit_sequence(const Baseline& baseline, const Fold& fold, const Bounds& bounds) {
    const Objective objective = training_objective(baseline, fold.holdout, fold.components);
    Point start{starting_point(baseline, bounds)};
    objective(start);
    Lookahead search(baseline, fold, bounds, std::move(start));
    while (search.steps() < kMostFastSteps && !search.is_delicate() && search.step(objective)) {
        if (std::optional<Refit> refit = search.finish()) return refit;
    }
    return std::nullopt;
}

/// The error of Newton's step is of second order: the step's relative size times its effect. To that come
/// the errors of the sparse curvature and of any ridge, and the second-order terms that a glance leaves out.
double newton_estimate(const Baseline& baseline, double size, double effect) {
    return (size + 0.02 + 100 * baseline.solver.ridge_multiple()) * effect + 20 * size * size;
}

/// A column left to the quadratic errs by about its change squared times the effect, so the threshold falls
/// as the root of the effect. docs/method.md says how the constants in this file were checked.
double exact_threshold(const Baseline& baseline, double effect) {
    return 0.07 / std::sqrt(std::max(1.0, effect / 10) * caution(baseline));
}

std::optional<Refit> refit_column(const Baseline& baseline, const Fold& fold, const Bounds& bounds) {
    const Vector& optimum = baseline.optimum.x;
    Point start{starting_point(baseline, bounds), 0, fold.gradient};
    const bool recounted = start.x != optimum;
    if (recounted)
        add_scaled(start.gradient, -1,
                   multiply(baseline.curvature.information, difference(start.x, optimum)));
    Lookahead search(baseline, fold, bounds, std::move(start));
    if (search.is_delicate()) return std::nullopt;
    const Forecast newton = fold.glance ? fold.glance(baseline.space.at(search.target())) : search.ahead();
    const double size = relative_size(baseline, search.telling_step());
    double effect = distance(newton, fold.before, fold.truth);
    const double newton_error = newton_estimate(baseline, size, effect);
    if (newton_error * std::sqrt(caution(baseline)) <= kMargin && !search.moves_delicate())
        return Refit{newton, 1, newton_error * kLogTolerance};

    Surrogate surrogate(baseline, fold);
    const Objective objective = [&](Point& point) { surrogate.evaluate(point); };
    const auto widen = [&] {
        return surrogate.widen(search.telling_step(), exact_threshold(baseline, effect));
    };
    widen();
    if (recounted) search.reevaluate(objective);
    while (search.steps() < kMostFastSteps && !search.is_delicate() && search.step(objective)) {
        effect = distance(search.ahead(), fold.before, fold.truth);
        while (widen()) search.reevaluate(objective);
        if (std::optional<Refit> refit = search.finish()) return refit;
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
