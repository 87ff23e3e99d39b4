#include "engine/simulate/evolve.hpp"

#include "engine/core/parts.hpp"
#include "engine/tasks/stop.hpp"
#include "models/transition_rows.hpp"
#include "models/vectors.hpp"

namespace esr::inline simulate {

History evolve(const Tree& tree, const Mixture& mixture, int columns, Random& random) {
    const std::vector<double> weights = vector_of(mixture.components, &Component::weight);
    std::vector<std::vector<int>> members(weights.size());
    for (int column = 0; column < columns; ++column)
        members[draw_weighted(random, weights)].push_back(column);

    // The strings hold states until the end.
    History history(tree.size(), std::string(columns, '\0'));
    for (std::size_t index = 0; index < members.size(); ++index) {
        if (members[index].empty()) continue;
        const Component& component = mixture.components[index];
        const Eigensystem& system = *mixture.systems[component.system];
        for (const int column : members[index])
            history.back()[column] = static_cast<char>(draw_weighted(random, system.frequencies));
        for (int node = tree.root() - 1; node >= 0; --node) {
            throw_if_stopped();
            const std::string& parent = history[tree.parent[node]];
            const double distance = component.rate * tree.length[node];
            if (distance == 0) {
                for (const int column : members[index]) history[node][column] = parent[column];
                continue;
            }
            StateSet sources = 0;
            for (const int column : members[index]) sources |= StateSet{1} << parent[column];
            const StateMatrix change = transition_rows(system, distance, sources);
            for (const int column : members[index]) {
                const auto row = std::span(change).subspan(parent[column] * kStates, kStates);
                history[node][column] = static_cast<char>(draw_weighted(random, row));
            }
        }
    }
    for (std::string& sequence : history) {
        for (char& letter : sequence) letter = kLetters[letter];
    }
    return history;
}

History evolve(const Tree& tree, const Partition& partition, int columns, Random& random) {
    History history(tree.size(), std::string(columns, '-'));
    for (int b = 0; b < std::ssize(partition.blocks); ++b) {
        const Block& block = partition.blocks[b];
        const std::vector<int> own = block_columns(partition, b, columns);
        const History part = evolve(block_tree(tree, block), expand(partition.models[block.model]),
                                    static_cast<int>(own.size()), random);
        for (int node = 0; node < tree.size(); ++node) scatter_columns(part[node], own, history[node]);
    }
    return history;
}

History evolve(const Tree& tree, Model model, const std::vector<StateVector>& profiles, Random& random) {
    History history(tree.size());
    for (const StateVector& profile : profiles) {
        model.classes.front().frequencies = profile;
        const History column = evolve(tree, expand(model), 1, random);
        for (int node = 0; node < tree.size(); ++node) history[node] += column[node];
    }
    return history;
}

std::vector<StateVector> column_profiles(const Alignment& alignment, const StateVector& background) {
    return vector_of(counting(alignment.columns()), [&](int column) {
        StateVector counts = background;
        for (int row = 0; row < alignment.sequences(); ++row) {
            if (const int state = alignment.state(row, column); state >= 0) ++counts[state];
        }
        return normalised(counts);
    });
}

History with_gaps(History history, const History& pattern) {
    for (std::size_t node = 0; node < pattern.size(); ++node) {
        for (std::size_t column = 0; column < pattern[node].size(); ++column) {
            if (state_set(pattern[node][column]) == kAnyState) history[node][column] = pattern[node][column];
        }
    }
    return history;
}

Alignment tip_alignment(const Tree& tree, const History& history) {
    Alignment alignment;
    for (const int tip : tips_by_sequence(tree)) {
        alignment.names.push_back(tree.label[tip]);
        alignment.rows.push_back(history[tip]);
    }
    return alignment;
}

}  // namespace esr::inline simulate
