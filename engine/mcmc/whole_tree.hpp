#pragma once

// A chain's likelihood summed over the components, and its gradient, for moves that change every message.

#include "engine/likelihood/schedule.hpp"
#include "engine/mcmc/chain.hpp"

namespace esr::inline mcmc {

struct Evaluation {
    /// One pattern under one component.
    struct Term {
        int component;
        double share;  ///< Of the pattern's heated likelihood.
        double log_likelihood;
    };
    double log_likelihood = 0;
    /// With each component's likelihood to the chain's power, before the components are summed.
    double heated = 0;
    /// Of `heated`, by the values, and then by the logarithms of the scales.
    std::vector<double> gradient;
    std::vector<Term> terms;              ///< By set of lengths and pattern.
    std::vector<std::size_t> first_term;  ///< In the same order, and one more.
};

/// On the topology and the lengths that the chain has when this is made. The chain must outlive it.
class WholeTree {
public:
    /// Under a mixture of many classes, `given_classes` keeps each column in the class that it has drawn. Its
    /// rates are still summed over, at a small part of the whole mixture's cost.
    WholeTree(const Chain& chain, bool given_classes);

    /// Whether all components count.
    [[nodiscard]] bool is_whole() const { return by_class_.empty(); }

    /// With each set of lengths times its scale; without scales, as they are.
    [[nodiscard]] Evaluation at(std::span<const double> values, std::span<const double> scales = {},
                                bool with_gradient = false) const;

private:
    /// A few patterns, which bounds the memory.
    struct Tile {
        std::size_t set;
        std::span<const double> counts;
        Schedule schedule;
    };

    const Chain& chain_;
    std::vector<SitePatterns> by_class_;
    std::vector<std::vector<double>> lengths_;  ///< [set][node]
    std::vector<Tile> tiles_;
};

/// The drawn columns, each with all its components again; under many classes, with those of its own class.
SitePatterns with_classes(SitePatterns drawn, const Partition& partition);

/// Gibbs sampling of each column's component. `whole` must be of all components, at the chain's position.
void draw_components(Chain& chain, const Evaluation& whole);
void draw_components(Chain& chain);

}  // namespace esr::inline mcmc
