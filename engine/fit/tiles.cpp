#include "engine/fit/tiles.hpp"

#include <algorithm>
#include <numeric>

#include "models/categories.hpp"

namespace esr {
namespace {

int commonest_state(const Column& column) {
    std::array<int, kStates> counts{};
    for (const StateSet states : column) {
        if (single_state(states) != kNone) ++counts[single_state(states)];
    }
    return static_cast<int>(std::ranges::max_element(counts) - counts.begin());
}

}  // namespace

double column_bytes(const Tree& tree, const Model& model) {
    return 3.0 * sizeof(kernel::Row) * tree.size() * static_cast<double>(component_sources(model).size());
}

int tile_width(const Problem& problem, Tiling tiling) {
    // Shared patterns leave a fifth or so of this in use.
    constexpr double kMostBytes = 1e9;
    return static_cast<int>(std::clamp(kMostBytes / column_bytes(problem.tree, problem.model), 1.0,
                                       1.0 * static_cast<int>(tiling)));
}

int tile_count(const Problem& problem, Tiling tiling) {
    const int columns = problem.alignment.columns();
    const int count = (columns - 1) / tile_width(problem, tiling) + 1;
    // An even number divides between two cores.
    return count == 1 ? 1 : std::min(count + count % 2, columns);
}

std::vector<Tile> make_tiles(const Problem& problem, Tiling tiling) {
    const int width = problem.alignment.columns();
    std::vector<Column> columns;
    std::vector<int> commonest;
    for (int j = 0; j < width; ++j) {
        columns.push_back(column_states(problem.alignment, j));
        commonest.push_back(commonest_state(columns.back()));
    }
    const int count = tile_count(problem, tiling);
    std::vector<int> order(width);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) {
        return std::tie(commonest[a], columns[a]) < std::tie(commonest[b], columns[b]);
    });

    std::vector<Tile> tiles(count);
    for (int t = 0; t < count; ++t) {
        const auto edge = [&](long k) { return order.begin() + k * width / count; };
        tiles[t].columns.assign(edge(t), edge(t + 1));
        std::vector<Column> members;
        for (const int j : tiles[t].columns) members.push_back(std::move(columns[j]));
        tiles[t].schedule = shared_schedule(problem.tree, members);
    }
    std::ranges::stable_sort(tiles, std::greater(), [](const Tile& tile) { return tile.schedule.slots; });
    return tiles;
}

void add_columns(const ParameterSpace& space, const Setting& setting, const Schedule& schedule,
                 Point& point) {
    Likelihood& likelihood = thread_likelihood();
    point.value += likelihood.evaluate(schedule, setting.mixture, setting.lengths);
    add_scaled(point.gradient, 1, space.gradient(likelihood, setting));
}

void evaluate_tiles(const ParameterSpace& space, const std::vector<Tile>& tiles, Point& point) {
    const Setting setting = space.at(point.x);
    point.value = 0;
    point.gradient.assign(point.x.size(), 0);
    for (const Tile& tile : tiles) add_columns(space, setting, tile.schedule, point);
    space.add_penalty(point);
}

}  // namespace esr
