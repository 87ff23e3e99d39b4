#pragma once

// A reversible matrix as the optimiser's vector, and the likelihood of many families in it.
//
// The rate from a to b is s(a, b) sqrt(pi(b) / pi(a)), with s symmetric. The variables are the 190 values of
// s, and then the frequencies. Were every substitution seen, the information about s would be diagonal, and
// apart from that about pi, so a diagonal metric is nearly right. The scale of s is free, and stretches every
// tree: that is most of what the lengths would do in answer to a new matrix.

#include "engine/numeric/optimiser.hpp"
#include "engine/studies/family_fit.hpp"
#include "models/coordinates.hpp"

namespace esr::inline studies {

/// Substitutions per unit length, before a matrix is scaled to 1.
double mean_rate(const SubstitutionClass& matrix);

/// With the exchangeabilities that give a mean rate of 1.
SubstitutionClass with_unit_rate(SubstitutionClass matrix);

/// Pearson's, between the exchangeabilities. NaN where those of either are all equal.
double matrix_correlation(const SubstitutionClass& a, const SubstitutionClass& b);

/// A log-likelihood, with its derivatives by the values of the matrix and by the logarithm of a factor on
/// every length.
struct MatrixGradient {
    double log_likelihood = 0;
    Exchangeabilities exchangeabilities{};
    StateVector frequencies{};
    double stretch = 0;

    MatrixGradient& operator+=(const MatrixGradient& other);
};

/// One family's, with its lengths times `stretch`.
MatrixGradient family_gradient(const Alignment& alignment, const FamilyFit& fitted,
                               const SubstitutionClass& matrix, double stretch);

class MatrixSpace {
public:
    static constexpr int kSize = kStatePairs + kStates;

    explicit MatrixSpace(DataSize data);

    [[nodiscard]] const Bounds& bounds() const { return bounds_; }
    /// The nearest point within the bounds, at a mean rate of about 1.
    [[nodiscard]] Vector read(const SubstitutionClass& matrix) const;
    /// Its `mean_rate` is the scale of x.
    [[nodiscard]] SubstitutionClass at(const Vector& x) const;
    /// Sets the value and the gradient, given the sum over the families at a stretch that is in proportion to
    /// that scale.
    void chain(const MatrixGradient& sum, Point& point) const;
    /// It refers to this object.
    [[nodiscard]] Metric metric() const;
    /// How many exchangeabilities rest on their floor.
    [[nodiscard]] int floored(const Vector& x) const;

private:
    [[nodiscard]] StateVector frequencies(const Vector& x) const;

    DataSize data_;
    Model model_;  ///< Only its frequencies are free.
    ModelCoordinates frequencies_;
    Bounds bounds_;
};

}  // namespace esr::inline studies
