#pragma once

#include "engine/cv/refit/fold.hpp"

namespace esr::inline cv::inline refit {

/// A site fold's training column under many profiles, as its surrogate likelihood takes it.
///
/// The column is computed on a window of the tree. But a step there changes the components' shares, and with
/// them the slope of every branch outside. So component c also gets the factor exp(u_c), where u_c is its
/// score times the step, over the branches outside. The full fit's curvature holds the same coupling under
/// the whole column's shares, as half the variance of score times step, and that is taken out.
class OwnColumn {
public:
    OwnColumn(const Baseline& baseline, const Fold& fold, bool is_rough);

    [[nodiscard]] bool is_rough() const { return schedule_.components.front().is_rough; }

    /// Adds its value and gradient to a point's. A window must hold all the earlier ones.
    void add(std::span<const int> window, const Setting& setting, Point& point);

private:
    const Baseline& baseline_;
    const ComponentScores& whole_;
    Schedule schedule_;
    Likelihood& likelihood_;
    bool is_fresh_ = true;  ///< Whether that still stands as it was evaluated, at the full fit.
};

/// The gradient of a whole column's log-likelihood under each of some components alone, at the full fit.
std::vector<Vector> component_scores(const Baseline& baseline, int column, const Mixture& mixture);

/// The share of the curvature along a step from the full fit that a fold's whole column takes away, by
/// shifting its weight among components. The sparse curvature lacks most of that between distant branches.
double mixing_share(const Baseline& baseline, const Fold& fold, const Vector& step);

}  // namespace esr::inline cv::inline refit
