#include "engine/fit/large_trees.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "engine/fit/neighbourhoods.hpp"
#include "engine/fit/peaks.hpp"
#include "engine/fit/rate_peaks.hpp"
#include "engine/fit/representatives.hpp"
#include "engine/fit/tiles.hpp"
#include "engine/fit/tuning.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

/// The components' shares of each of some columns: [column * components + component].
Vector component_shares(const Tree& tree, std::span<const Column> columns, const Mixture& mixture) {
    const Schedule schedule = shared_schedule(tree, columns);
    thread_likelihood().evaluate(schedule, mixture, tree.length);
    return thread_likelihood().posteriors();
}

/// A task is the first and the end of a run of columns. In its lists, the factors are the shares.
Task<std::pair<int, int>, ComponentLists> prepare_shares(const Problem& fitted, const ComponentLists& lists) {
    return [tree = fitted.tree, columns = columns_of(fitted.alignment, fitted.partition, lists),
            mixture = expand(fitted.partition)](const std::pair<int, int>& run) {
        const std::span some = std::span(columns).subspan(run.first, run.second - run.first);
        const Vector shares = component_shares(tree, some, mixture);
        return vector_of(counting(some.size()), [&](int j) {
            ColumnComponents list{some[j].components.block};
            for (const Component& component : mixture.components) {
                const double share = shares[j * mixture.components.size() + component.index];
                if (share > kRegionalShare) list.terms.push_back({component.index, share});
            }
            return list;
        });
    };
}

const TaskKind kShares("shares of components", prepare_shares);

ComponentLists whole_shares(Executor& executor, const Problem& fitted, const ComponentLists& lists) {
    const int columns = fitted.alignment.columns(), width = tile_width(fitted, Tiling::narrow, lists);
    ComponentLists shares(columns);
    const auto first = [&](std::size_t task) { return std::min(static_cast<int>(task) * width, columns); };
    kShares.open(executor, fitted, lists)
        .run((columns - 1) / width + 1,
             [&](std::size_t task) { return std::pair(first(task), first(task + 1)); },
             [&](std::size_t task, ComponentLists part) {
                 std::ranges::move(part, shares.begin() + first(task));
             });
    return shares;
}

/// A region's own rows and tree, with every value of the models held.
Problem region_problem(const Alignment& whole, Tree tree, Partition partition) {
    Alignment alignment{.alphabet = whole.alphabet, .is_3di = whole.is_3di};
    for (int& sequence : tree.sequence) {
        if (sequence == kNone) continue;
        alignment.names.push_back(whole.names[sequence]);
        alignment.rows.push_back(whole.rows[sequence]);
        sequence = alignment.sequences() - 1;
    }
    std::ranges::for_each(partition.models, hold_values);
    for (Block& block : partition.blocks) block.estimate_speed = false;
    return {std::move(alignment), std::move(tree), std::move(partition)};
}

/// Turns shares into the factors that give the components those shares on a region's tree.
ComponentLists factors_for(const Problem& region, const Mixture& mixture, ComponentLists lists) {
    const std::vector<Column> columns = columns_of(region.alignment, region.partition, lists);
    const std::size_t width = tile_width(region, Tiling::narrow, lists);
    for (std::size_t first = 0; first < columns.size(); first += width) {
        const std::span some = std::span(columns).subspan(first, std::min(width, columns.size() - first));
        const Vector own = component_shares(region.tree, some, mixture);
        for (std::size_t j = 0; j < some.size(); ++j) {
            for (auto& [component, factor] : lists[first + j].terms)
                factor *= factor / std::max(own[j * mixture.components.size() + component], 1e-30);
        }
    }
    return lists;
}

/// A region, and by its nodes the whole likelihood's derivatives by their lengths.
using RegionTask = std::pair<Neighbourhood, Vector>;

/// In the results, a change is that of a node of the whole tree, and is added to its length.
std::vector<Alternative> search_region(const RegionTask& task, const Alignment& alignment,
                                       const Partition& partition, const ComponentLists& shares,
                                       const double& window) {
    const auto& [region, by_length] = task;
    const Problem problem = region_problem(alignment, region.tree, partition);
    const ParameterSpace space(problem);
    const Branches& branches = space.branches();
    std::vector<int> own;
    for (int node = 0; node < region.tree.root(); ++node)
        if (region.is_own[node] != 0 && branches.parameter[node] != kNone)
            own.push_back(branches.parameter[node]);
    if (own.empty()) return {};
    std::ranges::sort(own);

    Point top{space.read(region.tree.length, problem.partition)};
    const ComponentLists lists = factors_for(problem, space.at(top.x).mixture, shares);
    const std::vector<Tile> tiles = make_tiles(problem, Tiling::narrow, lists);
    evaluate_tiles(space, tiles, top);
    const Vector slope = difference(space.by_branch(by_length), top.gradient);
    add_scaled(top.gradient, 1, slope);
    const Objective objective = [&](Point& point) {
        evaluate_tiles(space, tiles, point);
        point.value += dot(slope, difference(point.x, top.x));
        add_scaled(point.gradient, 1, slope);
    };
    const Surface surface{problem.tree, space, columns_of(problem.alignment, problem.partition, lists),
                          objective, space.bounds()};
    std::vector<Alternative> found = visited_explanations(surface, top, own, window);
    for (Alternative& other : found) {
        const Vector moves = node_lengths(branches, difference(changed(top.x, other), top.x));
        other.changes.clear();
        for (int node = 0; node < region.tree.root(); ++node) {
            if (region.origin[node] != kNone && branches.parameter[node] != kNone && moves[node] != 0)
                other.changes.emplace_back(region.origin[node], moves[node]);
        }
    }
    return found;
}

const TaskKind kRegions("peaks in regions", search_region);

/// A tip that is to stand for a subtree counts as further off by the share of its columns that are gaps.
NearestTips nearest_whole_tips(const Problem& fitted) {
    const Alignment& alignment = fitted.alignment;
    Vector gaps(fitted.tree.size());
    for (const int tip : tips_by_sequence(fitted.tree)) {
        for (int j = 0; j < alignment.columns(); ++j)
            if (alignment.states(fitted.tree.sequence[tip], j) == kAnyState)
                gaps[tip] += 1.0 / alignment.columns();
    }
    return nearest_tips(fitted.tree, fitted.tree.length, gaps);
}

/// From moves of nodes to values of parameters.
Alternative by_parameter(const Branches& branches, const Vector& x, Alternative other) {
    std::map<int, double> moves;
    for (const auto& [node, move] : std::exchange(other.changes, {}))
        if (branches.parameter[node] != kNone) moves[branches.parameter[node]] += move;
    for (const auto& [b, move] : moves) {
        const double length = std::min(x[b] + move, kMaxLength);
        other.changes.emplace_back(b, length < 1.01 * kMinLength ? kMinLength : length);
    }
    return other;
}

}  // namespace

Problem problem_at(Problem problem, const Setting& setting) {
    problem.tree.length = setting.lengths;
    problem.partition = setting.partition;
    return problem;
}

bool has_sharp_rates(const Problem& problem, const ParameterSpace& space) {
    const auto has_plain_gamma = [](const Model& model) {
        return model.site_rates.categories >= 4 && !has_rate_peaks(model) &&
               !model.site_rates.estimate_invariable && !model.estimate_class_weights &&
               !model.estimate_exchangeabilities;
    };
    return problem.tree.size() > kLargeTree && is_long_tree(space, space.start()) &&
           !has_many_profiles(problem.partition) &&
           std::ranges::all_of(problem.partition.models, has_plain_gamma);
}

ComponentLists nearby_components(Executor& executor, const Problem& problem, const ParameterSpace& space,
                                 const Vector& x, double left_out) {
    const double margin = std::exp(-std::min(kOddsByLength * tree_length(space, x), 500.0));
    return likely_components(executor, problem_at(problem, space.at(x)), left_out * margin);
}

bool has_regions(const Problem& problem) {
    return problem.tree.size() > kLargeTree && !problem.fixed_branches &&
           !problem.partition.models.front().estimate_exchangeabilities;
}

std::vector<Alternative> regional_explanations(Executor& executor, const Problem& problem,
                                               const ParameterSpace& space, const Point& top,
                                               const ComponentLists& lists, double window) {
    const Problem fitted = problem_at(problem, space.at(top.x));
    const Branches& branches = space.branches();
    const std::vector<Neighbourhood> regions =
        neighbourhoods(fitted.tree, nearest_whole_tips(fitted), kRegionNodes, kRegionMargin);
    const auto slope = [&](int node) {
        return node == kNone || branches.parameter[node] == kNone ? 0
                                                                  : top.gradient[branches.parameter[node]];
    };
    std::vector<std::vector<Alternative>> by_region(regions.size());
    kRegions.open(executor, fitted.alignment, fitted.partition, whole_shares(executor, fitted, lists), window)
        .run(
            regions.size(),
            [&](std::size_t k) { return RegionTask(regions[k], vector_of(regions[k].origin, slope)); },
            [&](std::size_t k, std::vector<Alternative> found) { by_region[k] = std::move(found); });
    std::vector<Alternative> all;
    for (std::vector<Alternative>& found : by_region)
        for (Alternative& other : found) all.push_back(by_parameter(branches, top.x, std::move(other)));
    std::erase_if(all, [](const Alternative& other) { return other.changes.empty(); });
    std::ranges::stable_sort(all, {}, &Alternative::depth);
    return all;
}

}  // namespace esr::inline fit
