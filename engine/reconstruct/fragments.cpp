#include "engine/reconstruct/fragments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "engine/core/rooting.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

/// Aligners often put a fragment's first or last few residues far from the rest.
constexpr int kStrayResidues = 5;

// Weighted parsimony decides whether a tip's terminal gap stands for a residue. One tip cut short costs 1.

/// An insertion or deletion. So up to six close relatives may all be fragments, and seven share a real end.
constexpr double kIndelCost = 6.5;
/// Where this share of the longer sequences start with methionine, the rest have been cut.
constexpr double kMostlyWhole = 0.75;
/// A tip cut short where its lack of a methionine shows that already.
constexpr double kCostWithoutStart = 0.25;
/// Such a tip is a fragment as soon as it lacks more than the methionine.
constexpr int kLeastMissingWithoutStart = 2;

// The odds that a group of fragments has really lost its end. They are a judgement, and no fit: they keep
// every such group within the default threshold of doubt.

constexpr double kOddsOfLoss = 0.28;
/// For each further sequence that could be whole, and ends about where the longest does.
constexpr double kOddsPerWitness = 1.6;
/// About there is within so many residues, and a tenth of what is missing.
constexpr int kRaggedResidues = 3;
/// Short deletions are far commoner than long ones, so two witnesses count for more under this length.
constexpr double kLongDeletion = 30;
constexpr double kMostOddsOfLoss = 3.5;

bool begins_with_methionine(const std::string& row) {
    const std::size_t first = row.find_first_not_of("-?");
    return first != std::string::npos && row[first] == 'M';
}

/// How many columns lie between an end of the alignment and the row's next residue after so many.
int reach(const std::vector<Occupancy>& row, Terminus end, int residues) {
    const auto width = static_cast<int>(row.size());
    int columns = 0;
    for (; columns < width; ++columns) {
        if (row[end == Terminus::amino ? columns : width - 1 - columns] == Occupancy::residue &&
            residues-- == 0)
            break;
    }
    return columns;
}

/// The columns, from first to past the last, in which a gap counts as part of an end.
std::pair<int, int> terminal_columns(const std::vector<Occupancy>& row, Terminus end) {
    const auto width = static_cast<int>(row.size());
    const int columns = reach(row, end, kStrayResidues);
    return end == Terminus::amino ? std::pair{0, columns} : std::pair{width - columns, width};
}

/// By row: how many sequences end within a few residues of where it does, itself among them.
std::vector<int> ends_alike(const Occupancies& tips, Terminus end) {
    const std::vector<int> near =
        vector_of(tips, [&](const auto& row) { return reach(row, end, kStrayResidues); });
    const std::vector<int> far =
        vector_of(tips, [&](const auto& row) { return reach(row, end, 2 * kStrayResidues - 1); });
    std::vector<int> starts = near, stops = far;
    std::ranges::sort(starts);
    std::ranges::sort(stops);
    return vector_of(counting(tips.size()), [&](int row) {
        return static_cast<int>((std::ranges::upper_bound(starts, far[row]) - starts.begin()) -
                                (std::ranges::lower_bound(stops, near[row]) - stops.begin()));
    });
}

/// Of a gap and of a residue.
using Costs = std::array<double, 2>;

/// Sankoff's algorithm in both directions: by node, the least cost of the whole tree with each state there.
std::vector<Costs> least_costs(const Tree& tree, std::vector<Costs> costs, double change) {
    const auto across = [&](const Costs& side) {
        return Costs{std::min(side[0], side[1] + change), std::min(side[1], side[0] + change)};
    };
    for (int node = 0; node < tree.root(); ++node) {
        for (int state = 0; state < 2; ++state) costs[tree.parent[node]][state] += across(costs[node])[state];
    }
    for (int node = tree.root() - 1; node >= 0; --node) {
        const Costs own = across(costs[node]);
        const Costs& whole = costs[tree.parent[node]];
        const Costs rest = across({whole[0] - own[0], whole[1] - own[1]});
        costs[node] = {costs[node][0] + rest[0], costs[node][1] + rest[1]};
    }
    return costs;
}

/// Both ends of every row, with what each lacks.
std::vector<Fragment> measure_ends(const Alignment& alignment, const Occupancies& tips, const Tree& tree,
                                   const FragmentChoice& choice, bool has_start) {
    constexpr double kRuledOut = std::numeric_limits<double>::infinity();

    const std::array alike{ends_alike(tips, Terminus::amino), ends_alike(tips, Terminus::carboxy)};
    std::vector<Fragment> ends;
    std::vector<std::pair<int, int>> spans;
    for (int row = 0; row < alignment.sequences(); ++row) {
        if (std::ranges::count(choice.complete, row) > 0) continue;
        for (const Terminus end : {Terminus::amino, Terminus::carboxy}) {
            ends.push_back(
                {row, end, 0, std::ranges::count(choice.fragments, row) > 0,
                 has_start && end == Terminus::amino && !begins_with_methionine(alignment.rows[row])});
            spans.push_back(terminal_columns(tips[row], end));
        }
    }
    const std::vector<int> nodes = tips_by_sequence(tree);
    for (int column = 0; column < alignment.columns(); ++column) {
        std::vector<Costs> costs(tree.size());
        double holders = 0;
        for (int row = 0; row < alignment.sequences(); ++row) {
            if (tips[row][column] == Occupancy::gap) costs[nodes[row]] = {0, kRuledOut};
            if (tips[row][column] != Occupancy::residue) continue;
            costs[nodes[row]] = {kRuledOut, 0};
            ++holders;
        }
        std::vector<Fragment*> open;
        for (std::size_t index = 0; index < ends.size(); ++index) {
            Fragment& end = ends[index];
            if (tips[end.row][column] != Occupancy::gap) continue;
            if (column < spans[index].first || column >= spans[index].second) continue;
            // Fragments break off anywhere, so an end that many share is real. Otherwise a few scattered
            // sequences with a wrongly predicted tail would make fragments of those between them.
            const int sharing = alike.at(static_cast<std::size_t>(end.end))[end.row];
            if (sharing > std::max(kIndelCost, holders) && !end.declared && !end.lacks_start) continue;
            costs[nodes[end.row]] = {0, end.declared ? 0 : end.lacks_start ? kCostWithoutStart : 1};
            open.push_back(&end);
        }
        if (open.empty()) continue;
        // A few long sequences must not make fragments of more than as many others.
        costs = least_costs(tree, std::move(costs), std::min(kIndelCost, holders + 0.5));
        for (Fragment* end : open)
            end->missing += costs[nodes[end->row]][1] < costs[nodes[end->row]][0] ? 1 : 0;
    }
    return ends;
}

double chance_of_fragments(const std::vector<const Fragment*>& group) {
    const int least = std::ranges::min(group, {}, &Fragment::missing)->missing;
    const auto witnesses = std::ranges::count_if(group, [&](const Fragment* one) {
        return !one->lacks_start && one->missing <= least + least / 10 + kRaggedResidues;
    });
    if (witnesses < 2) return 1 / (1 + kOddsOfLoss);
    const double odds = kOddsOfLoss * std::pow(kOddsPerWitness, witnesses - 1) *
                        std::max(1.0, std::pow(kLongDeletion / least, 2));
    return 1 / (1 + std::min(odds, kMostOddsOfLoss));
}

/// The tips with a known state span a part of the tree. By node outside that part, the top node of the group
/// that hangs from it there; `kNone` within it.
std::vector<int> unobserved_groups(const Occupancies& tips, const Tree& tree, int column) {
    std::vector<int> known(tree.size());
    std::vector<int> directions(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) known[node] = tips[tree.sequence[node]][column] != Occupancy::unknown ? 1 : 0;
        known[tree.parent[node]] += known[node];
        directions[tree.parent[node]] += known[node] > 0 ? 1 : 0;
    }
    std::vector<int> group(tree.size(), kNone);
    for (int node = tree.root(); node >= 0; --node) {
        const int upwards = known[node] < known.back() ? 1 : 0;
        if (tree.is_tip(node) ? known[node] > 0 : directions[node] + upwards > 1) continue;
        group[node] =
            node != tree.root() && group[tree.parent[node]] != kNone ? group[tree.parent[node]] : node;
    }
    return group;
}

}  // namespace

double methionine_share(const Alignment& alignment, std::span<const Fragment> fragments) {
    std::vector<bool> is_cut(alignment.sequences());
    for (const Fragment& fragment : fragments) {
        if (fragment.end == Terminus::amino) is_cut[fragment.row] = true;
    }
    double whole = 0, starting = 0;
    for (int row = 0; row < alignment.sequences(); ++row) {
        if (is_cut[row]) continue;
        ++whole;
        starting += begins_with_methionine(alignment.rows[row]) ? 1 : 0;
    }
    return alignment.alphabet == Alphabet::protein ? starting / std::max(1.0, whole) : 0;
}

std::vector<Fragment> find_fragments(const Alignment& alignment, const Occupancies& tips, const Tree& tree,
                                     const FragmentChoice& choice) {
    const auto search = [&](bool has_start) {
        std::vector<Fragment> ends = measure_ends(alignment, tips, tree, choice, has_start);
        std::erase_if(ends, [](const Fragment& end) {
            return end.missing < (end.declared      ? 1
                                  : end.lacks_start ? kLeastMissingWithoutStart
                                                    : kLeastMissing);
        });
        return ends;
    };
    // Only those that look whole can show how the family's proteins start.
    const std::vector<Fragment> by_length = search(false);
    return methionine_share(alignment, by_length) >= kMostlyWhole ? search(true) : by_length;
}

Occupancies without_missing_ends(Occupancies tips, std::span<const Fragment> fragments) {
    for (const Fragment& fragment : fragments) {
        std::vector<Occupancy>& row = tips[fragment.row];
        const auto [first, last] = terminal_columns(row, fragment.end);
        std::replace(row.begin() + first, row.begin() + last, Occupancy::gap, Occupancy::unknown);
    }
    return tips;
}

void doubt_shared_ends(std::vector<std::vector<float>>& probability, const Alignment& alignment,
                       const Occupancies& tips, const Tree& tree, std::span<const Fragment> fragments) {
    const std::vector<int> nodes = tips_by_sequence(tree);
    std::vector<std::vector<const Fragment*>> lacking(alignment.columns());
    for (const Fragment& fragment : fragments) {
        const auto [first, last] = terminal_columns(tips[fragment.row], fragment.end);
        for (int column = first; column < last && !fragment.declared; ++column) {
            if (alignment.rows[fragment.row][column] == '-') lacking[column].push_back(&fragment);
        }
    }
    for (int column = 0; column < alignment.columns(); ++column) {
        if (lacking[column].size() < 2) continue;
        const std::vector<int> group = unobserved_groups(tips, tree, column);
        std::map<int, std::vector<const Fragment*>> members;
        for (const Fragment* fragment : lacking[column])
            members[group[nodes[fragment->row]]].push_back(fragment);
        std::vector<double> chance(tree.size(), 1);
        for (const auto& [top, some] : members) {
            if (some.size() > 1) chance[top] = chance_of_fragments(some);
        }
        for (int node = 0; node < tree.size(); ++node) {
            if (group[node] == kNone) continue;
            // A root on the group's own stem is as likely before a loss as after it.
            const auto is_observed_child = [&](int other) {
                return tree.parent[other] == node && group[other] == kNone;
            };
            const bool on_stem = node == tree.root() && is_rooted(tree) &&
                                 std::ranges::any_of(counting(node), is_observed_child);
            probability[node][column] *=
                static_cast<float>(on_stem ? (1 + chance[node]) / 2 : chance[group[node]]);
        }
    }
}

}  // namespace esr::inline reconstruct
