#include "engine/parsimony/fitch.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/core/stop.hpp"

namespace esr {
namespace {

int draw_state(Random& random, StateSet states) {
    if (!std::has_single_bit(states)) {
        for (int skip = draw_index(random, std::popcount(states)); skip > 0; --skip) states &= states - 1;
    }
    return std::countr_zero(states);
}

}  // namespace

ColumnParsimony fitch_column(const Alignment& alignment, const Tree& tree, int column, Random& random) {
    ColumnParsimony result{.possible = std::vector<StateSet>(tree.size()),
                           .state = std::vector<int>(tree.size())};
    // The states that give a subtree its least cost, and those that cost one change more.
    std::vector<StateSet> best(tree.size());
    std::vector<StateSet> second(tree.size());
    std::vector<int> waiting;
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) {
            best[node] = alignment.states(tree.sequence[node], column);
        } else {
            std::array<int, kStates> votes{};
            int voters = 0;
            for (; !waiting.empty() && tree.parent[waiting.back()] == node; waiting.pop_back(), ++voters) {
                for (int state = 0; state < kStates; ++state)
                    votes[state] += best[waiting.back()] >> state & 1;
            }
            const int most = std::ranges::max(votes);
            for (int state = 0; state < kStates; ++state) {
                best[node] |= StateSet{votes[state] == most} << state;
                second[node] |= StateSet{votes[state] == most - 1} << state;
            }
            result.changes += voters - most;
        }
        waiting.push_back(node);
    }

    result.possible.back() = best.back();
    result.state.back() = draw_state(random, best.back());
    for (int node = tree.root() - 1; node >= 0; --node) {
        const StateSet above = result.possible[tree.parent[node]];
        result.possible[node] = (above & ~best[node]) == 0 ? above : best[node] | (above & second[node]);
        const int inherited = result.state[tree.parent[node]];
        result.state[node] = (best[node] >> inherited & 1) != 0 ? inherited : draw_state(random, best[node]);
    }
    return result;
}

Parsimony fitch_reconstruction(const Alignment& alignment, const Tree& tree, std::uint64_t seed) {
    Parsimony result{.sequences = std::vector(tree.size(), std::string(alignment.columns(), '-'))};
    for (int column = 0; column < alignment.columns(); ++column) {
        throw_if_stopped();
        Random random = random_stream(seed, column);
        const ColumnParsimony history = fitch_column(alignment, tree, column, random);
        result.changes += history.changes;
        for (int node = 0; node < tree.size(); ++node) {
            result.sequences[node][column] = kLetters[history.state[node]];
        }
    }
    return result;
}

}  // namespace esr
