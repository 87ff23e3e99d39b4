#include "engine/fit/tiles.hpp"

#include <algorithm>
#include <tuple>

#include "engine/fit/tuning.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

int commonest_state(const Column& column) {
    std::array<int, kStates> counts{};
    for (const StateSet states : column) {
        if (single_state(states) != kNone) ++counts[single_state(states)];
    }
    return static_cast<int>(std::ranges::max_element(counts) - counts.begin());
}

}  // namespace

double column_bytes(const Tree& tree, const Partition& partition, const ComponentLists& lists) {
    const auto all = static_cast<double>(components(partition).size());
    double count = lists.empty() ? all : 0;
    for (const ColumnComponents& list : lists)
        count += (list.terms.empty() ? all : static_cast<double>(list.terms.size())) /
                 static_cast<double>(lists.size());
    return 3.0 * sizeof(kernel::Row) * tree.size() * count;
}

int tile_width(const Problem& problem, Tiling tiling, const ComponentLists& lists) {
    // Shared patterns leave a fifth or so of this in use.
    constexpr double kMostBytes = 1e9;
    return static_cast<int>(std::clamp(kMostBytes / column_bytes(problem.tree, problem.partition, lists), 1.0,
                                       1.0 * static_cast<int>(tiling)));
}

std::vector<int> tile_blocks(const Problem& problem, Tiling tiling, const ComponentLists& lists) {
    // Such a block takes a millisecond or two, and in two tiles a fifth longer.
    constexpr double kSmallBlockBytes = 5e7;
    const double bytes = column_bytes(problem.tree, problem.partition, lists) /
                         (lists.empty() ? static_cast<double>(problem.partition.blocks.size()) : 1);
    std::vector<int> widths(problem.partition.blocks.size());
    for (int j = 0; j < problem.alignment.columns(); ++j) ++widths[problem.partition.block_of(j)];
    std::vector<int> blocks;
    for (int block = 0; block < std::ssize(widths); ++block) {
        const bool is_small =
            widths[block] <= static_cast<int>(Tiling::wide) && widths[block] * bytes < kSmallBlockBytes;
        const int count = is_small ? 1 : (widths[block] - 1) / tile_width(problem, tiling, lists) + 1;
        // An even number divides between two cores.
        blocks.insert(blocks.end(), std::min(count == 1 ? 1 : count + count % 2, widths[block]), block);
    }
    return blocks;
}

std::vector<Tile> make_tiles(const Problem& problem, Tiling tiling, const ComponentLists& lists) {
    std::vector<Column> columns = columns_of(problem.alignment, problem.partition, lists);
    // A large tree's tiles are narrow, and only columns that list the same component share its patterns.
    const bool by_list = problem.tree.size() > kLargeTree;
    const std::vector<std::pair<int, int>> kinds = vector_of(columns, [&](const Column& column) {
        const auto& terms = column.components.terms;
        return std::pair(by_list && !terms.empty() ? terms[terms.size() / 2].component : 0,
                         commonest_state(column));
    });
    const std::vector<int> blocks = tile_blocks(problem, tiling, lists);
    std::vector<Tile> tiles;
    for (int block = 0; block < std::ssize(problem.partition.blocks); ++block) {
        std::vector<int> order;
        for (int j = 0; j < std::ssize(columns); ++j)
            if (problem.partition.block_of(j) == block) order.push_back(j);
        std::ranges::stable_sort(order, [&](int a, int b) {
            return std::tie(kinds[a], columns[a]) < std::tie(kinds[b], columns[b]);
        });
        const auto count = std::ranges::count(blocks, block);
        const auto edge = [&](long k) { return order.begin() + k * std::ssize(order) / count; };
        for (int t = 0; t < count; ++t) {
            Tile& tile = tiles.emplace_back(Tile{{edge(t), edge(t + 1)}});
            const auto members = vector_of(tile.columns, [&](int j) { return std::move(columns[j]); });
            tile.schedule = shared_schedule(problem.tree, members);
        }
        std::stable_sort(tiles.end() - count, tiles.end(),
                         [](const Tile& a, const Tile& b) { return a.schedule.slots > b.schedule.slots; });
    }
    return tiles;
}

void add_columns(const ParameterSpace& space, const Setting& setting, const Schedule& schedule,
                 Point& point) {
    Likelihood& likelihood = thread_likelihood();
    Gradient sums = space.zero_gradient();
    for (const Schedule& run : runs_of(schedule)) {
        point.value += likelihood.evaluate(run, setting.mixture, setting.lengths);
        likelihood.differentiate(sums);
    }
    add_scaled(point.gradient, 1, space.chain(sums, setting));
}

void evaluate_tiles(const ParameterSpace& space, const std::vector<Tile>& tiles, Point& point) {
    const Setting setting = space.at(point.x);
    point.value = 0;
    point.gradient.assign(point.x.size(), 0);
    for (const Tile& tile : tiles) add_columns(space, setting, tile.schedule, point);
    space.add_penalty(point);
}

}  // namespace esr::inline fit
