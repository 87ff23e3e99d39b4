#include "engine/studies/refit/surrogate.hpp"

#include <algorithm>
#include <cmath>

namespace esr {
extern double g_count[16];
double g_count[16];

Surrogate::Surrogate(const Baseline& baseline, Holdout holdout)
    : baseline_(baseline), holdout_(holdout), exact_(baseline.columns.size()) {}

std::vector<int> Surrogate::moved_parameters(const Vector& step) const {
    std::vector<int> moved;
    for (int i = 0; i < static_cast<int>(step.size()); ++i) {
        if (std::abs(step[i]) * baseline_.leverage[i] > 0.003) moved.push_back(i);
    }
    return moved;
}

bool Surrogate::widen(const Vector& x, double threshold) {
    if (all_columns_) return false;
    const Vector step = difference(x, baseline_.optimum.x);
    Vector change(exact_.size());
    double longest = 0;
    for (const int i : moved_parameters(step)) {
        longest = std::max(longest, std::abs(step[i]));
        const std::span scores = baseline_.scores(i);
        for (std::size_t j = 0; j < change.size(); ++j) change[j] += std::abs(scores[j] * step[i]);
    }
    // The margin spares a rebuild each time that a step goes a little further.
    const auto needed = [&](std::size_t j, double margin) {
        return exact_[j] == 0 &&
               (static_cast<int>(j) == holdout_.column || margin * std::max(change[j], longest) > threshold);
    };
    bool grows = false;
    for (std::size_t j = 0; j < change.size(); ++j)
        grows = grows || needed(j, exact_[holdout_.column] != 0 ? 0.6 : 1);
    if (!grows) return false;
    moved_ = moved_parameters(step);
    for (std::size_t j = 0; j < change.size(); ++j) exact_[j] |= static_cast<char>(needed(j, 1));
    rebuild();
    return true;
}

Point Surrogate::columns_at(const Schedule& schedule, const Vector& x) const {
    Setting setting = baseline_.space.at(x);
    setting.mixture = subset(std::move(setting.mixture), components_);
    Point point{{}, 0, Vector(x.size())};
    add_columns(baseline_.space, setting, schedule, point);
    g_count[1] += schedule.slots * setting.mixture.components.size();
    return point;
}

void Surrogate::rebuild() {
    const Baseline& baseline = baseline_;
    std::vector<Column> whole;
    std::vector<Column> training;
    for (int j = 0; j < static_cast<int>(exact_.size()); ++j) {
        if (exact_[j] == 0) continue;
        whole.push_back(baseline.columns[j]);
        training.push_back(training_column(baseline, holdout_, j));
    }
    const Column hidden = training_column(baseline, holdout_, holdout_.column);
    const Schedule alone =
        shared_schedule(baseline.problem.tree, std::array{hidden, baseline.columns[holdout_.column]});
    Likelihood& likelihood = thread_likelihood();
    likelihood.evaluate(alone, baseline.optimum.mixture, baseline.optimum.lengths);
    origin_ = likelihood.column_log_likelihoods()[0] - likelihood.column_log_likelihoods()[1];
    if (3 * whole.size() > exact_.size() ||
        static_cast<int>(whole.size()) > 2 * tile_width(baseline.problem)) {
        all_columns_ = training_objective(baseline, holdout_);
        return;
    }
    components_.assign(baseline.optimum.mixture.components.size(), 0);
    mark_relevant(likelihood, baseline.optimum.mixture, components_);
    for (int j = 0; j < static_cast<int>(exact_.size()); ++j) {
        for (std::size_t c = 0; exact_[j] != 0 && c < components_.size(); ++c)
            components_[c] |= baseline.curvature.relevant[j * components_.size() + c];
    }
    whole_ = shared_schedule(baseline.problem.tree, whole);
    training_ = shared_schedule(baseline.problem.tree, training);
    whole_at_optimum_ = columns_at(whole_, baseline.optimum.x);
}

void Surrogate::add_higher_terms(const Vector& step, Point& point) const {
    Vector change(exact_.size());
    for (const int i : moved_) {
        const std::span scores = baseline_.scores(i);
        for (std::size_t j = 0; j < change.size(); ++j) change[j] += scores[j] * step[i];
    }
    // The third and fourth terms of ln(1 + u), and in place of u their derivative.
    for (std::size_t j = 0; j < change.size(); ++j) {
        const double u = exact_[j] != 0 ? 0 : change[j];
        point.value += u * u * u * (1.0 / 3 - u / 4);
        change[j] = u * u * (1 - u);
    }
    for (const int i : moved_) {
        const std::span scores = baseline_.scores(i);
        for (std::size_t j = 0; j < change.size(); ++j) point.gradient[i] += scores[j] * change[j];
    }
}

void Surrogate::evaluate(Point& point) {
    const Point& optimum = baseline_.curvature.optimum;
    if (all_columns_) {
        all_columns_(point);
        g_count[0]++;
        point.value -= origin_ + optimum.value;
        return;
    }
    const Vector step = difference(point.x, optimum.x);
    // The gradient at x of the quadratic of the columns that are not exact, as slope + bend.
    const Vector slope = difference(optimum.gradient, whole_at_optimum_.gradient);
    Vector bend(step.size());
    add_scaled(bend, -1, multiply(baseline_.curvature.information, step));
    const double size = relative_size(baseline_, step);
    if (size > 0) {
        const double fraction = 1e-5 / std::max(size, 1e-5);
        Vector near = optimum.x;
        add_scaled(near, fraction, step);
        add_scaled(bend, -1 / fraction,
                   difference(columns_at(whole_, near).gradient, whole_at_optimum_.gradient));
    }
    const Point exact = columns_at(training_, point.x);
    point.value = exact.value - whole_at_optimum_.value - origin_ + dot(slope, step) + dot(bend, step) / 2;
    point.gradient = exact.gradient;
    add_scaled(point.gradient, 1, slope);
    add_scaled(point.gradient, 1, bend);
    add_higher_terms(step, point);
}

}  // namespace esr
