#include "engine/reconstruct/robustness.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/core/parts.hpp"
#include "engine/core/topology.hpp"
#include "engine/fit/representatives.hpp"
#include "engine/reconstruct/counterparts.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

/// On other trees a column leaves out the components that have this share on the fitted one.
constexpr double kUnlikelyShare = 1e-3;

/// The state that a node's most probable sequence has in each column, and `kNone` where it is not the
/// residues' distribution that decides: at gaps, other letters and a first methionine.
std::vector<int> decided_states(const NodeView& view) {
    const std::string best = most_probable(view).aligned;
    return vector_of(counting(view.columns()), [&](int column) {
        const int state = most_probable_state(view.residues[column]);
        return best[column] == kLetters[state] ? state : kNone;
    });
}

/// By Needleman and Wunsch: the fewest changes that turn one protein into another, where a residue that is
/// inserted or deleted counts one and a half times. Their columns are places in the first.
std::vector<SiteChange> edits(const std::string& from, const std::string& to) {
    constexpr int kSubstitution = 2, kIndel = 3;
    const std::size_t width = to.size() + 1;
    std::vector<std::uint16_t> costs((from.size() + 1) * width);
    const auto diagonal = [&](std::size_t i, std::size_t k) {
        return costs[(i - 1) * width + k - 1] + (from[i - 1] == to[k - 1] ? 0 : kSubstitution);
    };
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t k = 0; k < width; ++k) {
            costs[i * width + k] = i == 0 || k == 0
                                       ? kIndel * (i + k)
                                       : std::min({diagonal(i, k), costs[(i - 1) * width + k] + kIndel,
                                                   costs[i * width + k - 1] + kIndel});
        }
    }
    std::vector<SiteChange> changes;
    for (std::size_t i = from.size(), k = to.size(); i + k > 0;) {
        const int cost = costs[i * width + k], place = static_cast<int>(i) - 1;
        if (i > 0 && k > 0 && cost == diagonal(i, k)) {
            if (from[--i] != to[--k]) changes.push_back({place, {to[k]}});
        } else if (i > 0 && cost == costs[(i - 1) * width + k] + kIndel) {
            changes.push_back({static_cast<int>(--i), "-"});
        } else {
            if (changes.empty() || !changes.back().inserted || changes.back().column != place)
                changes.push_back({place, "", true});
            changes.back().residues.insert(0, 1, to[--k]);
        }
    }
    std::ranges::reverse(changes);
    return changes;
}

/// The distributions of the counterparts, in another tree, of some nodes of the rooted `reference`.
std::vector<Reconstruction> reconstruct_at(const Fit& other, const Alignment& alignment,
                                           const Tree& reference, const std::vector<int>& nodes,
                                           const ComponentLists& lists) {
    const Tree tree = rooted_like(reference, other.tree);
    const std::vector<Reconstruction> all = marginal_reconstructions(
        inline_executor(), alignment, tree, carried_over(other.partition, other.tree, tree), lists);
    const std::vector<int> places = counterparts(reference, tree);
    return vector_of(nodes, [&](int node) { return all[places[node]]; });
}

/// The same after a fit of its lengths. The problem has the reference.
std::vector<Reconstruction> reconstruct_on(const Tree& topology, const Problem& held,
                                           const std::vector<int>& nodes, const ComponentLists& lists) {
    return reconstruct_at(fit_quickly(inline_executor(), {held.alignment, topology, held.partition}),
                          held.alignment, held.tree, nodes, lists);
}

const TaskKind kOtherTrees("ancestors on other trees", reconstruct_on);
const TaskKind kSampledTrees("ancestors on sampled trees", reconstruct_at);

/// Each topology once, unrooted and binary, with the number of its trees.
std::vector<std::pair<Tree, int>> distinct_topologies(const std::vector<Tree>& trees,
                                                      const std::vector<int>& wanted) {
    std::vector<std::pair<Tree, int>> distinct;
    std::map<Key, std::size_t> places;
    for (const int index : wanted) {
        const Topology topology = to_topology(trees[index]);
        const auto [place, is_new] = places.emplace(topology_key(topology), distinct.size());
        if (is_new) distinct.emplace_back(to_tree(topology), 0);
        ++distinct[place->second].second;
    }
    return distinct;
}

/// Over the trees, for one site.
struct Tally {
    StateVector probabilities{};
    std::array<int, kStates> best{};

    void add(const Distribution& distribution, int trees) {
        // Multiples of a power of two add up exactly, and so in any order.
        for (int a = 0; a < kStates; ++a)
            probabilities[a] += trees * std::round(distribution[a] * 0x1p30) * 0x1p-30;
        best[most_probable_state(distribution)] += trees;
    }
};

void add_tallies(NodeRobustness& node, const NodeView& view, const std::vector<Tally>& tallies, int variation,
                 double trees) {
    const std::vector<int> states = decided_states(view);
    for (int column = 0; column < view.columns(); ++column) {
        const Tally& tally = tallies[column];
        node.averaged.push_back(to_distribution(normalised(tally.probabilities)));
        for (int a = 0; a < kStates && states[column] != kNone; ++a) {
            if (a == states[column] || tally.best[a] == 0) continue;
            const bool doubtful = (trees - tally.best[states[column]]) / trees >= kLeastTreeShare;
            node.changes.push_back(
                {column, {kLetters[a]}, false, variation, tally.best[a] / trees, doubtful});
        }
    }
}

int add_variation(Robustness& robustness, Variation::Kind kind, std::string name) {
    robustness.variations.push_back({kind, std::move(name)});
    return static_cast<int>(robustness.variations.size()) - 1;
}

/// Counts the clades in all the trees, and takes the nodes' distributions on those that are `wanted`.
class TreeAverage {
public:
    TreeAverage(Robustness& robustness, const Ancestors& ancestors, const std::vector<Tree>& trees, int most,
                const std::function<void()>& tree_done)
        : wanted(evenly_spaced(static_cast<int>(trees.size()), most)),
          robustness_(robustness),
          ancestors_(ancestors),
          tree_done_(tree_done),
          tallies_(robustness.nodes.size()) {
        robustness.trees = static_cast<int>(trees.size());
        robustness.trees_reconstructed = static_cast<int>(wanted.size());
        std::vector<int> counts(ancestors.tree.size());
        for (const Tree& tree : trees) {
            throw_if_stopped();
            const std::vector<char> shared = shared_clades(ancestors.tree, rooted_like(ancestors.tree, tree));
            std::ranges::transform(counts, shared, counts.begin(), std::plus());
        }
        for (NodeRobustness& node : robustness.nodes)
            node.clade_frequency = counts[node.node] / static_cast<double>(trees.size());
    }

    void add(const std::vector<Reconstruction>& nodes, int copies) {
        for (std::size_t k = 0; k < nodes.size(); ++k) {
            tallies_[k].resize(nodes[k].size());
            for (std::size_t column = 0; column < nodes[k].size(); ++column)
                tallies_[k][column].add(nodes[k][column], copies);
        }
        for (int copy = 0; tree_done_ && copy < copies; ++copy) tree_done_();
    }

    void finish() {
        const int variation = add_variation(robustness_, Variation::Kind::trees, "trees");
        for (std::size_t k = 0; k < tallies_.size(); ++k) {
            NodeRobustness& node = robustness_.nodes[k];
            add_tallies(node, ancestors_.view(node.node), tallies_[k], variation,
                        robustness_.trees_reconstructed);
        }
    }

    const std::vector<int> wanted;

private:
    Robustness& robustness_;
    const Ancestors& ancestors_;
    const std::function<void()>& tree_done_;
    std::vector<std::vector<Tally>> tallies_;  ///< [node][column]
};

}  // namespace

void compare_model(Robustness& robustness, const Ancestors& ancestors, const Ancestors& other,
                   std::string name) {
    const int variation = add_variation(robustness, Variation::Kind::model, std::move(name));
    const std::vector<int> places = counterparts(ancestors.tree, other.tree);
    for (NodeRobustness& node : robustness.nodes) {
        const std::string own = most_probable(ancestors.view(node.node)).aligned;
        const std::string theirs = most_probable(other.view(places[node.node])).aligned;
        for (int column = 0, last = kNone; column < std::ssize(own); ++column) {
            const bool inserted = own[column] == '-';
            if (!inserted) last = column;
            if (own[column] == theirs[column]) continue;
            const SiteChange* before = node.changes.empty() ? nullptr : &node.changes.back();
            if (!inserted || before == nullptr || !before->inserted || before->column != last ||
                before->variation != variation)
                node.changes.push_back({last, "", inserted, variation});
            node.changes.back().residues += theirs[column];
        }
    }
}

void compare_alignment(Robustness& robustness, const Ancestors& ancestors, const Ancestors& other,
                       std::string name) {
    const int variation = add_variation(robustness, Variation::Kind::alignment, std::move(name));
    const std::vector<int> places = counterparts(ancestors.tree, other.tree);
    for (NodeRobustness& node : robustness.nodes) {
        throw_if_stopped();
        const ScoredSequence own = most_probable(ancestors.view(node.node));
        std::vector<int> columns =
            indices_where<int>(own.aligned.size(), [&](int column) { return own.aligned[column] != '-'; });
        // An added methionine may have no column.
        columns.insert(columns.begin(), own.length - columns.size(), kNone);
        for (SiteChange change :
             edits(own.protein(), most_probable(other.view(places[node.node])).protein())) {
            change.column = change.column == kNone ? kNone : columns[change.column];
            change.variation = variation;
            if (change.inserted || change.column != kNone) node.changes.push_back(std::move(change));
        }
    }
}

void compare_trees(Executor& executor, Robustness& robustness, const Ancestors& ancestors,
                   const Problem& held, const std::vector<Tree>& trees, int most,
                   const std::function<void()>& tree_done) {
    TreeAverage average(robustness, ancestors, trees, most, tree_done);
    const std::vector<std::pair<Tree, int>> distinct = distinct_topologies(trees, average.wanted);
    kOtherTrees
        .open(executor, held, vector_of(robustness.nodes, &NodeRobustness::node),
              as_rough(likely_components(executor, held, kUnlikelyShare)))
        .run(
            distinct.size(), [&](std::size_t task) { return distinct[task].first; },
            [&](std::size_t task, const std::vector<Reconstruction>& nodes) {
                average.add(nodes, distinct[task].second);
            });
    average.finish();
}

void compare_samples(Executor& executor, Robustness& robustness, const Ancestors& ancestors,
                     const Alignment& alignment, const std::vector<Tree>& trees,
                     const std::function<Partition(int)>& partition_of, int most,
                     const std::function<void()>& tree_done) {
    TreeAverage average(robustness, ancestors, trees, most, tree_done);
    kSampledTrees
        .open(executor, alignment, ancestors.tree, vector_of(robustness.nodes, &NodeRobustness::node), {})
        .run(
            average.wanted.size(),
            [&](std::size_t task) {
                return Fit{trees[average.wanted[task]], partition_of(average.wanted[task])};
            },
            [&](std::size_t /*task*/, const std::vector<Reconstruction>& nodes) { average.add(nodes, 1); });
    average.finish();
}

std::vector<std::vector<Dissent>> dissent_of(const Robustness& robustness, int nodes) {
    std::vector<std::vector<Dissent>> result(nodes);
    for (const NodeRobustness& node : robustness.nodes) {
        std::map<int, StateVector> votes;
        for (const SiteChange& change : node.changes) {
            if (!change.doubtful || change.inserted) continue;
            StateVector& site = votes[change.column];
            if (const std::size_t state = kLetters.find(change.residues[0]); state != std::string_view::npos)
                site[state] += change.share;
        }
        for (const auto& [column, site] : votes) {
            const auto best = std::ranges::max_element(site);
            result[node.node].push_back({column, *best > 0 ? kLetters[best - site.begin()] : '-'});
        }
    }
    return result;
}

Sensitivity sensitivity(const Robustness& robustness, const NodeRobustness& node, const Ancestors& ancestors,
                        double threshold) {
    std::array<std::set<int>, 3> by_kind;
    std::set<int> sites, insertions;
    for (const SiteChange& change : node.changes) {
        if (!change.doubtful) continue;
        (change.inserted ? insertions : sites).insert(change.column);
        if (!change.inserted)
            by_kind.at(static_cast<std::size_t>(robustness.variations[change.variation].kind))
                .insert(change.column);
    }
    NodeView alone = ancestors.view(node.node);
    alone.dissent = {};
    Sensitivity result{{}, static_cast<int>(sites.size()), 0, static_cast<int>(insertions.size())};
    std::ranges::transform(by_kind, result.by_kind.begin(),
                           [](const std::set<int>& some) { return static_cast<int>(some.size()); });
    for (const int column : sites)
        if (!residue_in_doubt(alone, column, threshold) && !presence_in_doubt(alone, column, threshold))
            ++result.newly_doubtful;
    return result;
}

std::vector<int> evenly_spaced(int size, int count) {
    if (size <= count) return counting(size);
    return vector_of(counting<std::int64_t>(count), [&](std::int64_t k) {
        return static_cast<int>(k * (size - 1) / std::max(count - 1, 1));
    });
}

}  // namespace esr::inline reconstruct
