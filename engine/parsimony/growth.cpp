#include "engine/parsimony/growth.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <queue>

#include "engine/tasks/stop.hpp"
#include "models/vectors.hpp"

namespace esr::inline parsimony {
namespace {

// On simulated families of 2,000 sequences, walks five times as long or steps of 1.3 in place of 2 find no
// more true splits.

/// The places of one walk. Its slack is half the columns, in weighted changes, and at least this.
constexpr int kPlaces = 200, kLeastSlack = 100;
/// Passes of moves at one size end when one saves under this share of what the first did.
constexpr double kLeastShare = 0.005;

/// Branches that are scored together, one byte each; and as many columns as a byte can count.
constexpr int kLanes = 64, kColumnsInByte = 255;
using Misses = std::array<std::uint8_t, kLanes>;
using Words = std::array<std::uint64_t, kLanes / sizeof(std::uint64_t)>;
using Totals = std::array<int, kLanes>;

/// Adds each sequence's changes in some columns on each of some branches, whose sets are given. A table of
/// the misses by column and state makes that one vector sum for each residue.
void add_changes(std::span<const Sets> branches, std::span<const std::vector<std::uint8_t>> states, int first,
                 int count, std::span<Totals> totals) {
    std::vector<std::array<Misses, kStates + 1>> table(count);
    for (int j = 0; j < count; ++j) {
        std::array<StateSet, kLanes> sets{};
        for (std::size_t lane = 0; lane < branches.size(); ++lane) sets[lane] = branches[lane][first + j];
        for (int state = 0; state < kStates; ++state)
            for (int lane = 0; lane < kLanes; ++lane) table[j][state][lane] = (~sets[lane] >> state) & 1U;
    }
    for (std::size_t k = 0; k < states.size(); ++k) {
        // Eight bytes in a word, among which nothing carries. The compiler keeps words in vector registers,
        // and bytes it does not.
        Words sum{};
        for (int j = 0; j < count; ++j) {
            const auto misses = std::bit_cast<Words>(table[j][states[k][first + j]]);
            for (std::size_t word = 0; word < sum.size(); ++word) sum[word] += misses[word];
        }
        const auto bytes = std::bit_cast<Misses>(sum);
        for (int lane = 0; lane < kLanes; ++lane) totals[k][lane] += bytes[lane];
    }
}

/// Finds a place for a pruned subtree, cheapest first.
class Walk {
public:
    Walk(const FacingSets& tree, std::span<const int> weights, int places, int slack)
        : tree_(tree), weights_(weights), slack_(slack), outward_(places) {}

    /// The branch, and what it saves beside the gap.
    std::pair<int, int> best_place(const Sets& subtree, int gap) {
        const Topology& topology = tree_.topology();
        const int other = topology.across[gap];
        const int own = added_changes(tree_.behind(gap), tree_.behind(other), subtree, weights_);
        Place best{own, 0, gap};
        std::priority_queue<Place, std::vector<Place>, std::greater<>> open;
        outward_[0] = tree_.behind(other);
        outward_[1] = tree_.behind(gap);
        if (!topology.is_tip(gap)) open.push({own, 0, gap});
        if (!topology.is_tip(other)) open.push({own, 1, other});
        for (int used = 2; used + 2 <= std::ssize(outward_) && !open.empty() && best.cost > 0;) {
            const Place from = open.top();
            open.pop();
            const std::array beyond{topology.across[topology.next(from.end)],
                                    topology.across[topology.previous(from.end)]};
            for (int k = 0; k < 2; ++k, ++used) {
                join_sets(outward_[from.slot], tree_.behind(beyond[1 - k]), outward_[used]);
                const Place place{added_changes(outward_[used], tree_.behind(beyond[k]), subtree, weights_),
                                  used, beyond[k]};
                if (place.cost < best.cost) best = place;
                if (place.cost < own + slack_ && !topology.is_tip(place.end)) open.push(place);
            }
        }
        return {best.end, own - best.cost};
    }

private:
    struct Place {
        int cost;
        int slot;  ///< Of the sets on the gap's side. Of two places that cost the same, the nearer is first.
        int end;   ///< The one further from the gap.

        bool operator>(const Place& other) const {
            return std::pair(cost, slot) > std::pair(other.cost, other.slot);
        }
    };

    const FacingSets& tree_;
    std::span<const int> weights_;
    int slack_;
    std::vector<Sets> outward_;
};

/// By column.
std::vector<int> count_changes(FacingSets& tree) {
    const Topology& topology = tree.topology();
    std::vector<int> changes(tree.behind(0).size());
    const auto add = [&](int a, int b) {
        const Sets &one = tree.behind(a), &other = tree.behind(b);
        for (std::size_t j = 0; j < changes.size(); ++j) changes[j] += (one[j] & other[j]) == 0 ? 1 : 0;
    };
    tree.face(0);
    add(0, topology.across[0]);
    for (const int end : branches_in_order(topology)) {
        if (!topology.is_tip(end))
            add(topology.across[topology.next(end)], topology.across[topology.previous(end)]);
    }
    return changes;
}

/// A change tells the more, the rarer changes are in its column: its cost in log-likelihood falls with the
/// logarithm of their rate. These weights leave up to a quarter fewer wrong splits than equal ones.
std::vector<int> column_weights(FacingSets& tree, std::span<const int> sequences) {
    const std::vector<int> changes = count_changes(tree);
    std::vector<int> residues(changes.size());
    for (const int sequence : sequences) {
        const Sets& own = tree.behind(sequence);
        for (std::size_t j = 0; j < own.size(); ++j) residues[j] += own[j] != kAnyState ? 1 : 0;
    }
    return vector_of(counting(changes.size()), [&](int j) {
        return std::max(1,
                        static_cast<int>(std::lround(2 * std::log((residues[j] + 1.0) / (changes[j] + 1)))));
    });
}

Topology with_lengths(FacingSets& tree) {
    Topology topology = tree.topology();
    for (const int end : branches_in_order(topology)) {
        tree.face(end);
        const Sets &one = tree.behind(end), &other = tree.behind(topology.across[end]);
        // Half a change keeps a fit from starting at a length of 0, from which it leaves only slowly.
        double changes = 0.5, shared = 1;
        for (std::size_t j = 0; j < one.size(); ++j) {
            changes += (one[j] & other[j]) == 0 ? 1 : 0;
            shared += one[j] != kAnyState && other[j] != kAnyState ? 1 : 0;
        }
        topology.join(end, topology.across[end],
                      std::clamp(-std::log1p(-changes / shared), kMinLength, kMaxLength));
    }
    return topology;
}

}  // namespace

std::vector<int> cheapest_branches(FacingSets& tree, const Alignment& alignment,
                                   std::span<const int> sequences, Random& random) {
    const int columns = alignment.columns();
    const auto states = vector_of(sequences, [&](int row) {
        return vector_of(counting(columns), [&](int j) {
            const int state = alignment.state(row, j);
            return static_cast<std::uint8_t>(state < 0 ? kStates : state);
        });
    });
    const std::vector<int> order = branches_in_order(tree.topology());
    std::vector<int> best(sequences.size()), ties(best.size());
    std::vector<int> fewest(best.size(), std::numeric_limits<int>::max());
    std::vector<Sets> sets(kLanes);
    std::vector<Totals> totals;
    for (int first = 0; first < std::ssize(order); first += kLanes) {
        throw_if_stopped();
        const int lanes = std::min(kLanes, static_cast<int>(order.size()) - first);
        for (int lane = 0; lane < lanes; ++lane) {
            const int end = order[first + lane];
            tree.face(end);
            join_sets(tree.behind(end), tree.behind(tree.topology().across[end]), sets[lane]);
        }
        totals.assign(best.size(), {});
        for (int j = 0; j < columns; j += kColumnsInByte)
            add_changes(std::span(sets).first(lanes), states, j, std::min(kColumnsInByte, columns - j),
                        totals);
        for (std::size_t k = 0; k < best.size(); ++k) {
            const auto changes = std::span(totals[k]).first(lanes);
            int least = changes[0];
            for (const int one : changes) least = std::min(least, one);
            if (least > fewest[k]) continue;
            const auto tied = static_cast<int>(std::ranges::count(changes, least));
            ties[k] = (least < fewest[k] ? 0 : ties[k]) + tied;
            fewest[k] = least;
            int skip = draw_index(random, ties[k]);
            for (int lane = 0; lane < lanes && skip < tied; ++lane)
                if (changes[lane] == least && skip-- == 0) best[k] = order[first + lane];
        }
    }
    return best;
}

std::int64_t regraft_subtrees(FacingSets& tree, std::span<const int> weights, int places, int slack) {
    const Topology& topology = tree.topology();
    Walk walk(tree, weights, places, slack);
    std::int64_t saved = 0;
    for (const int lower : branches_in_order(topology)) {
        throw_if_stopped();
        for (const int end : {lower, topology.across[lower]}) {
            if (topology.is_tip(end)) continue;
            const int gap = tree.prune(end);
            const auto [target, gain] = walk.best_place(tree.behind(topology.across[end]), gap);
            tree.graft(end, target);
            saved += gain;
        }
    }
    return saved;
}

Topology grown_tree(const Alignment& alignment, Random& random, const std::function<void(int)>& report) {
    const int count = alignment.sequences();
    std::vector<int> order = counting(count);
    for (int k = count - 1; k > 1; --k) std::swap(order[k], order[1 + draw_index(random, k)]);
    FacingSets tree(alignment, order[0], order[1]);
    std::vector<int> sizes;
    for (int size = count; size > 2; size = (size + 1) / 2) sizes.push_back(size);
    const int slack = std::max(kLeastSlack, alignment.columns() / 2);
    int size = 2;
    for (auto next = sizes.rbegin(); next != sizes.rend(); size = *next++) {
        const auto added = std::span(order).subspan(size, *next - size);
        const std::vector<int> targets = cheapest_branches(tree, alignment, added, random);
        for (std::size_t k = 0; k < added.size(); ++k) tree.add(added[k], targets[k]);
        const std::vector<int> weights = column_weights(tree, std::span(order).first(*next));
        const auto pass = [&] {
            if (report) report(*next);
            return regraft_subtrees(tree, weights, kPlaces, slack);
        };
        const std::int64_t first = pass();
        for (std::int64_t saved = first;
             static_cast<double>(saved) > kLeastShare * static_cast<double>(first);)
            saved = pass();
    }
    return with_lengths(tree);
}

}  // namespace esr::inline parsimony
