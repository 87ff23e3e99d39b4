#pragma once

#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "engine/core/topology.hpp"
#include "engine/search/abayes.hpp"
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
    return fit_model(inline_executor(),
                     {alignment, search_tree(inline_executor(), alignment, model, {}).tree, model});
}

/// Keeps a search's tables as a store would.
struct KeptRecords {
    using Row = std::pair<std::string, std::size_t>;
    std::map<Row, ScoredTree> rows;
    std::set<Row> saved;  ///< Since the last loss.

    OpenRecord<ScoredTree> opener() {
        return [this](const std::string& name, std::size_t tasks) {
            TaskRecord<ScoredTree> record(tasks);
            for (const auto& [row, result] : rows)
                if (row.first == name) record.results.at(row.second) = result;
            record.save = [this, name](std::size_t task, const ScoredTree& result) {
                rows[{name, task}] = result;
                saved.emplace(name, task);
            };
            return record;
        };
    }

    std::set<Row> lose_every(int step) {
        std::set<Row> lost;
        int count = 0;
        for (const auto& entry : rows)
            if (++count % step == 0) lost.insert(entry.first);
        for (const Row& row : lost) rows.erase(row);
        saved.clear();
        return lost;
    }
};

/// Of the one inner branch of four sequences.
inline double inner_support(const Alignment& alignment, const Fit& fitted) {
    std::vector<double> values = abayes_support(inline_executor(), alignment, fitted);
    std::erase_if(values, [](double value) { return std::isnan(value); });
    return values.at(0);
}

}  // namespace esr::test
