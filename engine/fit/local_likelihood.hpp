#pragma once

#include <span>
#include <vector>

#include "engine/fit/count_space.hpp"

namespace esr::inline fit {

/// A log-likelihood as a function of a few of a `CountSpace`'s parameters. The columns that tell most about
/// them are computed exactly. The other columns give each a slope, which makes the gradient exact at the
/// origin, and the curvature of the substitutions that they hold.
///
/// It uses the thread's `Likelihood` from its construction to its last climb.
class LocalLikelihood {
public:
    struct Free {
        int index = 0;
        double gradient = 0;           ///< Of all the data, at the origin.
        double other_information = 0;  ///< Of the columns left out, about the parameter's logarithm.
    };

    /// `weights` says which of the columns are data.
    LocalLikelihood(const Tree& tree, const CountSpace& space, std::vector<Free> free,
                    std::span<const Column> columns, const Vector& weights);

    /// At the space's own values.
    [[nodiscard]] const Point& origin() const { return origin_; }
    /// The free parameters' entries in a vector of all.
    [[nodiscard]] Vector part(const Vector& values) const;
    /// All the space's values, with the free ones at x.
    [[nodiscard]] Vector whole(const Vector& x) const;
    [[nodiscard]] Bounds bounds() const;
    /// Ends a climb early. It is given the gain that the next step promises.
    using Enough = std::function<bool(const Point& point, double gain)>;
    /// The peak uphill of `start`, with a weight on each column.
    [[nodiscard]] Point climb(const Vector& start, const Bounds& bounds, const Vector& weights,
                              const Enough& is_enough = {}) const;
    /// The same from a point that is already evaluated.
    [[nodiscard]] Point climb(Point start, const Bounds& bounds, const Vector& weights,
                              const Enough& is_enough = {}) const;

private:
    [[nodiscard]] Vector own_lengths(const Setting& setting) const;
    void evaluate(Point& point, const Vector& weights) const;
    /// The same, once the likelihood has been computed at the point.
    void differentiate(Point& point, const Setting& setting, const Vector& weights) const;

    const CountSpace& space_;
    std::vector<Free> free_;
    bool pairs_ = false;          ///< Whether an exchangeability is free.
    Schedule schedule_;           ///< On the tree rooted where the free edges meet.
    std::vector<int> branch_of_;  ///< For each node there, the node of its branch in the given tree.
    std::vector<int> window_;     ///< The nodes whose messages change.
    Vector slopes_;
    Point origin_;
};

}  // namespace esr::inline fit
