#pragma once

#include <utility>
#include <vector>

#include "engine/fit/space.hpp"

namespace esr::inline fit {

/// The parameters that each stand for some number of substitutions: the edges' lengths, and then any free
/// exchangeabilities of the first model. One that stands for less than a substitution is "closed".
class CountSpace {
public:
    /// `edges` are the lengths that the data identify. Each is one or more of the space's branches.
    CountSpace(const ParameterSpace& space, const Branches& edges, const Vector& x);

    [[nodiscard]] int size() const { return static_cast<int>(values_.size()); }
    [[nodiscard]] const Branches& edges() const { return edges_; }
    [[nodiscard]] bool is_edge(int i) const { return i < edges_.count(); }
    /// The space's parameter, or the longest of an edge's branches.
    [[nodiscard]] int parameter(int i) const { return parameters_[i]; }
    /// At x.
    [[nodiscard]] const Vector& values() const { return values_; }
    [[nodiscard]] const Setting& setting() const { return setting_; }
    /// Substitutions for each unit of a parameter.
    [[nodiscard]] double exposure(int i) const { return exposures_[i]; }
    /// The value that stands for one substitution, within reason.
    [[nodiscard]] double unit(int i) const;
    /// The values, each raised to its unit.
    [[nodiscard]] Vector opened() const;
    [[nodiscard]] double lower(int i) const { return is_edge(i) ? kMinLength : 0; }
    [[nodiscard]] double upper(int i) const { return is_edge(i) ? kMaxLength : 1; }

    [[nodiscard]] Setting at(const Vector& values) const;
    /// Of what `likelihood` last evaluated under `setting`. Without `pairs`, by the edges alone, and then the
    /// tree may have been rooted anew: `branch_of` gives for each of its nodes the branch's node in the old
    /// tree.
    [[nodiscard]] Vector gradient(Likelihood& likelihood, const Setting& setting, bool pairs,
                                  const Scope& scope = {}, std::span<const int> branch_of = {}) const;
    /// The space's parameters that differ from x, with their new values, in order.
    [[nodiscard]] std::vector<std::pair<int, double>> changes(const Vector& values) const;

private:
    [[nodiscard]] bool changes_pairs(const Vector& values) const;

    const ParameterSpace& space_;
    const Branches& edges_;
    Setting setting_;
    Vector values_;
    Vector exposures_;
    std::vector<int> parameters_;
};

}  // namespace esr::inline fit
