#pragma once

#include <optional>

#include "engine/cv/refit/own_column.hpp"

namespace esr::inline cv::inline refit {

/// The exact columns stay in memory together, up to this many wide tiles of them.
inline constexpr int kMostExactTiles = 4;

/// The training likelihood of a site or column fold, at the cost of a few columns on a few branches.
///
/// A parameter moves far only when few substitutions support it, and only the columns that hold them then
/// leave the full fit's quadratic. What those add to it is computed exactly, on the branches that move. The
/// other columns get the next terms that they would have if their likelihoods were linear in the few
/// parameters that move most.
class Surrogate {
public:
    /// Without `is_precise`, rough columns are computed in single precision.
    Surrogate(const Baseline& baseline, const Fold& fold, bool is_precise);

    /// Makes exact every column whose likelihood changes by more than the fraction `threshold` over a step
    /// from the full fit, and with 0 all of them. True if that changed the function, which it never does at
    /// the full fit's optimum. `informative` is the step without the branches that may only be sliding past a
    /// fragment's junction. Their moves count by their sum in each column, where a slide cancels.
    bool widen(const Vector& step, const Vector& informative, double threshold);

    /// For a fold that `is_represented`. Tilts the function to the gradient of all the columns at a point
    /// that it has evaluated, and mends that point.
    void tilt(Point& point);
    /// Whether that has been done since it was last widened.
    [[nodiscard]] bool is_tilted() const { return is_tilted_; }
    [[nodiscard]] bool has_all_columns() const { return all_columns_ != nullptr; }

    /// From now on, as if it had been made `is_precise`. True if that changed the function.
    bool make_precise();

    /// Relative to the value at the full fit's optimum.
    void evaluate(Point& point) { objective_(point); }

private:
    [[nodiscard]] Vector column_changes(const std::vector<int>& parameters, const Vector& step,
                                        bool squared) const;
    [[nodiscard]] std::vector<char> moved_nodes(const Vector& step, double threshold) const;
    void rebuild();
    void evaluate_raw(Point& point);
    void start_climb();
    void follow_curvature(const Vector& x);
    Point windowed(const Vector& weights, const Setting& setting);
    Point differentiate(const Vector& weights, const Setting& setting);
    void add_higher_terms(const Vector& step, Point& point) const;

    const Baseline& baseline_;
    const Fold& fold_;
    bool is_rough_;
    Objective objective_;
    std::vector<char> exact_;      ///< By column.
    std::vector<char> in_window_;  ///< By node.
    std::vector<int> window_;
    std::vector<int> moved_;  ///< The parameters that the higher terms take in.
    /// The exact columns, then the fold's own as the training data have them; and which of these make up
    /// the whole data and the training data.
    Schedule schedule_;
    Vector whole_;
    Vector training_;
    std::vector<char> components_;  ///< Those that the exact columns need.
    Mixture mixture_;
    Likelihood& likelihood_;
    std::optional<OwnColumn> own_;  ///< Where there is one, `schedule_` lacks that column.
    Point whole_at_optimum_;
    /// The last step from the optimum, and by how much it changes the gradient of the exact columns'
    /// quadratic.
    Vector last_step_, exact_bend_;
    double training_origin_ = 0;  ///< The exact columns' value at the optimum.
    Vector slope_;                ///< The gradient there of all that is not computed exactly.
    bool is_tilted_ = false;
    Objective all_columns_;  ///< Takes over once that is cheaper.
    double origin_ = 0;      ///< Its value at the optimum.
};

}  // namespace esr::inline cv::inline refit
