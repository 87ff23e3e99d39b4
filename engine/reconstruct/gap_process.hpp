#pragma once

#include <array>
#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"

namespace esr::inline reconstruct {

/// One column under one class of the gap model, as `PairPosterior` takes it. State 1 is a residue.
struct GapProcess {
    using Vector = std::array<double, 2>;

    const Occupancies& tips;
    const Tree& tree;
    int column;
    Vector prior;
    /// By node, for each state of its parent: the weights of keeping that state, and of changing it.
    std::vector<Vector> keep, change;

    /// `redrawn` is one class of `redraw_chances`.
    GapProcess(const Occupancies& all_tips, const Tree& on_tree, int in_column, const GapModel& model,
               const std::vector<double>& redrawn)
        : tips(all_tips), tree(on_tree), column(in_column), prior(model.root_frequencies()) {
        for (const double chance : redrawn) {
            change.push_back({chance * model.residue_frequency, chance * (1 - model.residue_frequency)});
            keep.push_back({1 - change.back()[0], 1 - change.back()[1]});
        }
    }

    [[nodiscard]] Vector root() const { return prior; }
    [[nodiscard]] Vector tip(int node) const {
        const Occupancy seen = tips[tree.sequence[node]][column];
        return {seen == Occupancy::residue ? 0.0 : 1.0, seen == Occupancy::gap ? 0.0 : 1.0};
    }
    [[nodiscard]] Vector up(int node, const Vector& x) const {
        const auto [gain, loss] = change[node];
        return {keep[node][0] * x[0] + gain * x[1], loss * x[0] + keep[node][1] * x[1]};
    }
    [[nodiscard]] Vector down(int node, const Vector& x) const {
        const auto [gain, loss] = change[node];
        return {keep[node][0] * x[0] + loss * x[1], gain * x[0] + keep[node][1] * x[1]};
    }
};

}  // namespace esr::inline reconstruct
