#pragma once

#include <cmath>
#include <vector>

#include "engine/core/topology.hpp"
#include "engine/search/support.hpp"
#include "tests/support/small_cases.hpp"

namespace esr::test {

inline std::vector<Topology> all_topologies(int tips) {
    std::vector<Topology> all{Topology(tips)};
    all[0].join(0, 1, 0.1);
    for (int tip = 2, node = tips; tip < tips; ++tip, node += 3) {
        std::vector<Topology> larger;
        for (const Topology& smaller : all) {
            for (const int end : branches_in_order(smaller)) {
                Topology& grown = larger.emplace_back(smaller);
                grown.join(node + 1, smaller.across[end], 0.1);
                grown.join(node + 2, end, 0.1);
                grown.join(node, tip, 0.1);
            }
        }
        all = std::move(larger);
    }
    return all;
}

/// Each sequence is a changed copy of an earlier one. Few letters make the columns disagree.
inline Alignment related_sequences(Random& random, int sequences, int columns, double change) {
    Alignment alignment = random_alignment(random, sequences, columns, "ASTGDEKV");
    for (int row = 1; row < sequences; ++row) {
        const std::string& source = alignment.rows[draw_index(random, row)];
        for (int j = 0; j < columns; ++j)
            if (draw_uniform(random) > change) alignment.rows[row][j] = source[j];
    }
    return alignment;
}

inline Fit best_of_all(const Alignment& alignment, const Partition& model) {
    Fit best{.log_likelihood = -INFINITY};
    for (const Topology& topology : all_topologies(alignment.sequences())) {
        const Fit fitted = fit_model(inline_executor(), {alignment, to_tree(topology), model});
        if (fitted.log_likelihood > best.log_likelihood) best = fitted;
    }
    return best;
}

inline Fit searched(const Alignment& alignment, const Partition& model) {
    TaskRecord<ScoredTree> record(search_tasks({}));
    return fit_model(inline_executor(),
                     {alignment, search_tree(inline_executor(), alignment, model, {}, record), model});
}

/// Of the one inner branch of four sequences.
inline double inner_support(const Alignment& alignment, const Fit& fitted) {
    std::vector<double> values = abayes_support(alignment, fitted);
    std::erase_if(values, [](double value) { return std::isnan(value); });
    return values.at(0);
}

}  // namespace esr::test
