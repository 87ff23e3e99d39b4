#pragma once

#include "engine/studies/refit/holdout.hpp"

namespace esr {

/// The training likelihood of a site or column fold, at the cost of a few columns.
///
/// A parameter moves far only when few substitutions support it, and only the columns that hold them then
/// leave the full fit's quadratic. Those columns are computed exactly. The others keep the quadratic, with
/// the next terms that they would have if their likelihoods were linear in the parameters.
class Surrogate {
public:
    Surrogate(const Baseline& baseline, Holdout holdout);

    /// Makes exact every column whose likelihood changes by more than the fraction `threshold` on the way
    /// to x. True if that changed the function, which it never does at the full fit's optimum.
    bool widen(const Vector& x, double threshold);

    /// Relative to the value at the full fit's optimum.
    void evaluate(Point& point);

private:
    [[nodiscard]] std::vector<int> moved_parameters(const Vector& step) const;
    [[nodiscard]] Point columns_at(const Schedule& schedule, const Vector& x) const;
    void rebuild();
    void add_higher_terms(const Vector& step, Point& point) const;

    const Baseline& baseline_;
    Holdout holdout_;
    std::vector<char> exact_;  ///< By column.
    std::vector<int> moved_;   ///< The parameters that the other columns' higher terms take in.
    Schedule whole_;           ///< The exact columns with nothing hidden.
    Schedule training_;
    std::vector<char> components_;  ///< Those that the exact columns need.
    Point whole_at_optimum_;
    double origin_ = 0;
    Objective all_columns_;  ///< Takes over once that is cheaper.
};

}  // namespace esr
