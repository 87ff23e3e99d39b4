#include "engine/fit/surface.hpp"

#include <algorithm>
#include <cmath>

#include "engine/fit/representatives.hpp"
#include "engine/fit/tuning.hpp"

namespace esr::inline fit {

bool Surface::is_costly(const Vector& x) const { return approximate && is_long_tree(space, x); }

double separation(const ParameterSpace& space, const Vector& a, const Vector& b) {
    double sum = 0;
    for (int i = 0; i < space.size(); ++i)
        sum += std::pow(a[i] - b[i], 2) * space.rough_curvature(i, (a[i] + b[i]) / 2);
    return sum / 2;
}

Objective tilted(const Surface& surface, const Point& exact) {
    const Objective& cheap = surface.approximate(exact.x).objective;
    Point anchor{exact.x};
    cheap(anchor);
    return [cheap, x = exact.x, offset = exact.value - anchor.value,
            tilt = difference(exact.gradient, anchor.gradient)](Point& point) {
        cheap(point);
        point.value += offset + dot(tilt, difference(point.x, x));
        add_scaled(point.gradient, 1, tilt);
    };
}

double approach(const Surface& surface, Search& search, const Metric& metric, double least_gain) {
    const Objective& cheap = surface.approximate(search.point.x).objective;
    cheap(search.point);
    const double before = search.point.value;
    if (std::isfinite(before)) maximise(search, cheap, surface.bounds, metric, {least_gain, 100});
    return search.point.value - before;
}

Outcome climb(const Surface& surface, Search& search, const Bounds& bounds, const Metric& metric,
              const Limits& limits, const std::function<void(const Search&, double gain)>& after_step) {
    for (int round = 0; surface.approximate && round < kMostApproximateSteps; ++round) {
        const double first_gain = std::abs(propose(search, bounds, metric).gain);
        if (!search.moves.empty() && first_gain < limits.gain / 3) return {true, first_gain};
        // The approximation's own error leaves about a hundredth of the gain anyway.
        Search ahead{search.point, search.moves, search.changes};
        maximise(ahead, tilted(surface, search.point), bounds, metric,
                 {std::max(first_gain / 100, limits.gain / 3), 100});
        Proposal proposal{difference(ahead.point.x, search.point.x)};
        proposal.gain = dot(proposal.step, search.point.gradient) / 2;
        if (std::abs(proposal.gain) < limits.gain) return {true, proposal.gain};
        if (search.iterations >= limits.iterations ||
            (limits.is_pointless && limits.is_pointless(search.point)))
            return {false, proposal.gain};

        if (!take_step(search, proposal, surface.objective, bounds)) break;
        // What the many short steps have learnt of the curvature is worth more than the one long step.
        search.moves = std::move(ahead.moves);
        search.changes = std::move(ahead.changes);
        if (after_step) after_step(search, proposal.gain);
    }

    return maximise(search, surface.objective, bounds, metric, limits, after_step);
}

Outcome informed_climb(const Surface& surface, Search& search, Information& information, const Limits& limits,
                       const std::function<void(const Search&, double gain)>& after_step) {
    const auto is_due = [&](const Point& point) {
        return surface.measure && should_measure(surface.space, surface.bounds, information, point);
    };
    Limits stage = limits;
    stage.is_pointless = [&](const Point& point) {
        return is_due(point) || (limits.is_pointless && limits.is_pointless(point));
    };
    for (;;) {
        if (is_due(search.point)) {
            information = surface.measure(search.point.x);
            // What the steps have learnt comes from further away, and corrects another metric.
            search = {
                .point = search.point, .iterations = search.iterations, .evaluations = search.evaluations};
        }
        const Metric metric = informed_metric(surface.tree, surface.space, surface.bounds, information);
        const Outcome outcome = climb(surface, search, surface.bounds, metric, stage, after_step);
        if (outcome.converged || !is_due(search.point)) return outcome;
    }
}

}  // namespace esr::inline fit
