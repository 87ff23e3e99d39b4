#include "engine/likelihood/schedule.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "engine/likelihood/kernel.hpp"
#include "engine/likelihood/lane_kernel.hpp"
#include "engine/likelihood/restricted.hpp"
#include "models/vectors.hpp"

namespace esr::inline likelihood {
namespace {

/// Steps with their children, and as yet no patterns.
Schedule link_steps(const Tree& tree, std::span<const Column> columns) {
    Schedule schedule;
    for (const Column& column : columns) schedule.components.push_back(column.components);
    schedule.steps.resize(tree.size());
    for (int node = 0; node < tree.root(); ++node) ++schedule.steps[tree.parent[node]].degree;
    int links = 0;
    for (Step& step : schedule.steps) step.first_child = links += step.degree;
    schedule.children.resize(links);
    for (int node = tree.root() - 1; node >= 0; --node) {
        schedule.children[--schedule.steps[tree.parent[node]].first_child] = node;
    }
    return schedule;
}

void begin_step(Schedule& schedule, Step& step) {
    step.slot = schedule.slots;
    step.first_source = static_cast<int>(schedule.sources.size());
}

/// A node's adjoints are dead once its subtree is done, so they share a stack that stays in cache.
void stack_adjoints(Schedule& schedule) {
    std::vector<int> top(schedule.steps.size(), schedule.steps.back().patterns);
    schedule.adjoint_slots = top.back();
    for (int node = static_cast<int>(top.size()) - 1; node >= 0; --node) {
        const Step& step = schedule.steps[node];
        int used = top[node];
        for (const int child : std::span(schedule.children).subspan(step.first_child, step.degree)) {
            schedule.steps[child].adjoint_slot = used;
            top[child] = used += schedule.steps[child].patterns;
        }
        schedule.adjoint_slots = std::max(schedule.adjoint_slots, used);
    }
}

/// In a wide schedule the nodes that build their matrices come last. They keep no coordinates, so that buffer
/// can end before them.
void place_slots(Schedule& schedule) {
    schedule.slots = 0;
    for (const Step& step : schedule.steps) schedule.slots += step.patterns;
    int used = 0;
    for (const bool last : {false, true}) {
        for (Step& step : schedule.steps)
            if ((kernel::is_wide(schedule) && kernel::has_many_patterns(step)) == last)
                step.slot = std::exchange(used, used + step.patterns);
    }
}

/// Numbers the distinct pairs (group, key) in order of appearance, in place of the groups.
class Refiner {
public:
    /// The table is mostly empty, since each collision costs a mispredicted branch.
    explicit Refiner(unsigned columns)
        : bits_(static_cast<int>(std::bit_width(columns)) + 3),
          places_(std::size_t{1} << bits_, kNone),
          entries_(columns) {}

    void refine(std::span<int> groups, const int* keys) {
        constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
        int count = 0;
        for (std::size_t j = 0; j < groups.size(); ++j) {
            const std::uint64_t pair =
                static_cast<std::uint64_t>(groups[j]) << 32U | static_cast<std::uint32_t>(keys[j]);
            std::size_t place = pair * kGoldenRatio >> (64 - bits_);
            while (places_[place] != kNone && entries_[places_[place]].pair != pair)
                place = (place + 1) & (places_.size() - 1);
            if (places_[place] == kNone) entries_[places_[place] = count++] = {pair, place};
            groups[j] = places_[place];
        }
        for (int k = 0; k < count; ++k) places_[entries_[k].place] = kNone;
    }

private:
    struct Entry {
        std::uint64_t pair;
        std::size_t place;
    };
    int bits_;
    std::vector<int> places_;  ///< A hash table of the entries.
    std::vector<Entry> entries_;
};

/// With only the patterns of some columns. `places` is by the whole's slots, and all `kNone` before and
/// after.
Schedule restricted(const Schedule& whole, const std::vector<int>& columns, std::vector<int>& places) {
    Schedule part{whole.steps, whole.children};
    for (Step& step : part.steps) step.patterns = 0;
    // The whole's numbers for the patterns that are kept: a run for each node.
    std::vector<int> kept;
    std::vector<std::size_t> first_kept(whole.steps.size());
    const auto keep = [&](int node, int pattern) {
        int& place = places[whole.steps[node].slot + pattern];
        if (place == kNone) {
            place = part.steps[node].patterns++;
            kept.push_back(pattern);
        }
        return place;
    };
    const int root = static_cast<int>(whole.steps.size()) - 1;
    for (const int j : columns) part.root_patterns.push_back(keep(root, whole.root_patterns[j]));
    for (int node = root; node >= 0; --node) {
        const Step& from = whole.steps[node];
        Step& step = part.steps[node];
        const int width = std::max(step.degree, 1);
        step.first_source = static_cast<int>(part.sources.size());
        part.sources.resize(part.sources.size() + static_cast<std::size_t>(step.patterns) * width);
        for (int k = 0; k < width && step.patterns > 0; ++k) {
            const int child = step.degree == 0 ? kNone : whole.children[step.first_child + k];
            if (child != kNone) first_kept[child] = kept.size();
            for (int p = 0; p < step.patterns; ++p) {
                const int source = whole.sources[from.first_source + kept[first_kept[node] + p] * width + k];
                part.sources[step.first_source + p * width + k] =
                    child == kNone || source == Schedule::kBlank ? source : keep(child, source);
            }
        }
        for (int p = 0; p < step.patterns; ++p) places[from.slot + kept[first_kept[node] + p]] = kNone;
    }
    place_slots(part);
    stack_adjoints(part);
    return part;
}

void add_parts(Schedule& schedule) {
    std::vector<std::vector<int>> users;
    for (int j = 0; j < std::ssize(schedule.components); ++j) {
        if (schedule.components[j].terms.empty()) return;
        for (const ColumnComponents::Term& term : schedule.components[j].terms) {
            users.resize(std::max<std::size_t>(users.size(), term.component + 1));
            users[term.component].push_back(j);
        }
    }
    std::vector<int> places(schedule.slots, kNone);
    std::map<std::vector<int>, int> known;
    for (const std::vector<int>& columns : users) {
        if (!columns.empty() && known.emplace(columns, schedule.parts.size()).second)
            schedule.parts.push_back(restricted(schedule, columns, places));
        schedule.part_of.push_back(columns.empty() ? kNone : known[columns]);
    }
}

/// Whether bundles would take longer than parts, although they take a quarter of the time for each term.
bool shares_many_patterns(const Schedule& schedule, std::size_t terms) {
    std::size_t slots = 0;
    for (const int part : schedule.part_of) slots += part == kNone ? 0 : schedule.parts[part].slots;
    return 4 * slots < terms * schedule.steps.size();
}

/// A run ends where its last bundle is nearly full.
void add_runs(Schedule& schedule) {
    constexpr std::size_t kFewestTerms = 48, kLanes = kernel::kMostLanes;
    std::vector<int> places(schedule.slots, kNone), columns;
    std::size_t terms = 0;
    for (int j = 0; j < std::ssize(schedule.components); ++j) {
        columns.push_back(j);
        terms += schedule.components[j].terms.size();
        const std::size_t spare = (kLanes - terms % kLanes) % kLanes;
        if (j + 1 < std::ssize(schedule.components) && terms < kFewestTerms + 8 * spare) continue;
        Schedule run = restricted(schedule, columns, places);
        run.components = vector_of(columns, [&](int k) { return schedule.components[k]; });
        schedule.runs.push_back(std::move(run));
        columns.clear();
        terms = 0;
    }
}

/// Gives columns with lists their parts or their runs.
void divide(Schedule& schedule) {
    constexpr std::size_t kFewColumns = 64;
    if (!kernel::fits_lanes(schedule)) return add_parts(schedule);
    if (schedule.components.size() <= kFewColumns || schedule.components.front().terms.empty()) return;
    std::size_t terms = 0;
    for (const ColumnComponents& column : schedule.components) terms += column.terms.size();
    add_parts(schedule);
    if (shares_many_patterns(schedule, terms)) return;
    schedule.parts.clear();
    schedule.part_of.clear();
    add_runs(schedule);
}

}  // namespace

Schedule shared_schedule(const Tree& tree, std::span<const Column> columns) {
    Schedule schedule = link_steps(tree, columns);
    const int width = static_cast<int>(columns.size());
    std::vector<int> pattern(static_cast<std::size_t>(tree.size()) * width);
    std::vector<int> sets(width);
    std::vector<int> groups(width);
    std::vector<int> group_pattern;
    std::vector<const int*> keys;
    Refiner refiner(width);
    for (int node = 0; node < tree.size(); ++node) {
        Step& step = schedule.steps[node];
        step.first_source = static_cast<int>(schedule.sources.size());
        keys.clear();
        for (int k = 0; k < step.degree; ++k)
            keys.push_back(&pattern[schedule.children[step.first_child + k] * width]);
        if (step.degree == 0) {
            for (int j = 0; j < width; ++j) sets[j] = static_cast<int>(columns[j][tree.sequence[node]]);
            keys.push_back(sets.data());
        }
        // A first child's patterns can stand for the groups as they are, if a second child then numbers them.
        const std::size_t skipped = keys.size() > 1 ? 1 : 0;
        for (int j = 0; j < width; ++j) groups[j] = skipped > 0 ? keys[0][j] : 0;
        for (const int* key : std::span(keys).subspan(skipped)) refiner.refine(groups, key);
        const int blank = step.degree == 0 ? static_cast<int>(kAnyState) : Schedule::kBlank;
        group_pattern.clear();
        for (int j = 0; j < width; ++j) {
            if (groups[j] == static_cast<int>(group_pattern.size())) {
                const bool needed = node == tree.root() || std::ranges::any_of(keys, [&](const int* key) {
                                        return key[j] != blank;
                                    });
                group_pattern.push_back(needed ? step.patterns++ : Schedule::kBlank);
                for (std::size_t k = 0; needed && k < keys.size(); ++k)
                    schedule.sources.push_back(keys[k][j]);
            }
            pattern[node * width + j] = group_pattern[groups[j]];
        }
    }
    schedule.root_patterns.assign(pattern.end() - width, pattern.end());
    place_slots(schedule);
    stack_adjoints(schedule);
    if (width > 1) divide(schedule);
    return schedule;
}

Schedule restricted(const Schedule& whole, const std::vector<int>& columns) {
    std::vector<int> places(whole.slots, kNone);
    Schedule part = restricted(whole, columns, places);
    part.components = vector_of(columns, [&](int j) { return whole.components[j]; });
    return part;
}

Schedule separate_schedule(const Tree& tree, std::span<const Column> columns) {
    Schedule schedule = link_steps(tree, columns);
    const int width = static_cast<int>(columns.size());
    for (int node = 0; node < tree.size(); ++node) {
        Step& step = schedule.steps[node];
        begin_step(schedule, step);
        step.patterns = width;
        step.adjoint_slot = step.slot;
        for (int j = 0; j < width; ++j) {
            if (step.degree == 0)
                schedule.sources.push_back(static_cast<int>(columns[j][tree.sequence[node]]));
            schedule.sources.insert(schedule.sources.end(), step.degree, j);
        }
        schedule.slots += width;
    }
    schedule.adjoint_slots = schedule.slots;
    schedule.root_patterns = counting(width);
    return schedule;
}

std::optional<PairPlan> plan_pairs(const Tree& tree, const Separations& separations, double reach,
                                   std::size_t most) {
    PairPlan plan{.first_tangent = {0}, .first_meeting = {0}};
    std::vector<double> distance;  // By tangent. Each node's are in ascending order.
    std::vector<int> vacant;
    const auto add_tangent = [&](int node, int branch, int source, double far) {
        if (vacant.empty()) vacant.push_back(plan.slots++);
        plan.tangents.push_back({branch, source, vacant.back()});
        vacant.pop_back();
        distance.push_back(far);
        plan.pairs.emplace_back(node, branch);
    };
    const std::vector<std::vector<int>> below = children(tree);
    for (int node = 0; node < tree.size(); ++node) {
        const double left = reach - separations.junctions[node];
        std::vector<int> arrived;
        for (const int child : below[node]) {
            const auto from_others = std::ssize(arrived);
            for (int t = plan.first_tangent[child]; t < plan.first_tangent[child + 1]; ++t) {
                if (distance[t] > left) break;
                for (int k = 0; k < from_others && distance[t] + distance[arrived[k]] <= left; ++k)
                    plan.meetings.emplace_back(t, arrived[k]);
                if (plan.tangents.size() + plan.meetings.size() > most) return std::nullopt;
                arrived.push_back(t);
            }
            std::ranges::inplace_merge(arrived, arrived.begin() + from_others, {},
                                       [&](int t) { return distance[t]; });
        }
        if (node != tree.root()) {
            add_tangent(node, node, kNone, 0);
            const double across = separations.junctions[node] + separations.branches[node];
            for (const int t : arrived) add_tangent(node, plan.tangents[t].branch, t, distance[t] + across);
        }
        for (const int child : below[node])
            for (int t = plan.first_tangent[child]; t < plan.first_tangent[child + 1]; ++t)
                vacant.push_back(plan.tangents[t].slot);
        plan.first_tangent.push_back(static_cast<int>(plan.tangents.size()));
        plan.first_meeting.push_back(static_cast<int>(plan.meetings.size()));
    }
    for (const auto& [a, b] : plan.meetings)
        plan.pairs.emplace_back(plan.tangents[a].branch, plan.tangents[b].branch);
    return plan;
}

}  // namespace esr::inline likelihood
