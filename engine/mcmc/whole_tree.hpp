#pragma once

// A chain's likelihood and its gradient, for moves that change every message at once.

#include "engine/likelihood/schedule.hpp"
#include "engine/mcmc/chain.hpp"

namespace esr::inline mcmc {

/// On the topology and the lengths that the chain has when this is made. The chain must outlive it.
class WholeTree {
public:
    explicit WholeTree(const Chain& chain);

    /// With each set of lengths times its scale. A `gradient` receives the derivatives by the values, and
    /// then by the logarithms of the scales.
    double log_likelihood(std::span<const double> values, std::span<const double> scales,
                          std::vector<double>* gradient = nullptr) const;

private:
    /// A few patterns, which bounds the memory.
    struct Tile {
        std::size_t set;
        std::span<const double> counts;
        Schedule schedule;
    };

    const Chain& chain_;
    std::vector<std::vector<double>> lengths_;  ///< [set][node]
    std::vector<Tile> tiles_;
};

}  // namespace esr::inline mcmc
