#include "engine/search/unlinked.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "engine/search/splits.hpp"
#include "engine/tasks/stop.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// Of the moves from one branch that suit one part, the best so many are put to the others.
constexpr std::size_t kMovesTried = 4;

/// `other` with the lengths that `own` has for the same splits. A new branch starts short.
Topology with_lengths_of(const Topology& own, Topology other) {
    std::unordered_map<Key, double> lengths;
    const std::vector<Key> own_keys = split_keys(own), keys = split_keys(other);
    for (int end = 0; end < own.ends(); ++end) lengths[own_keys[end]] = own.length[end];
    const double short_length = 0.2 * sum_of(own.length) / own.ends();
    for (int end = 0; end < other.ends(); ++end) {
        const auto known = lengths.find(keys[end]);
        other.length[end] = known != lengths.end() ? known->second : std::max(short_length, kMinLength);
    }
    return other;
}

/// One climber for each part, all on one topology.
class UnlinkedClimber {
public:
    explicit UnlinkedClimber(const PartPatterns& parts) {
        for (std::size_t k = 0; k < parts.data.size(); ++k)
            climbers_.emplace_back(parts.data[k], parts.topologies[k]).smooth(0.01);
    }

    [[nodiscard]] const Topology& topology() const { return climbers_.front().topology(); }

    /// A move that raises the sum must raise some part, so each part proposes those that it gains by. False
    /// if none was taken.
    bool sweep() {
        bool moved = false;
        for (const int branch : branches_in_order(topology())) {
            throw_if_stopped();
            for (Climber& proposer : climbers_) {
                std::vector<Candidate> moves = proposer.rivals(branch, 0);
                std::ranges::stable_sort(moves, std::greater(), &Candidate::log_likelihood);
                moves.resize(std::min(moves.size(), kMovesTried));
                if (std::ranges::any_of(moves, [&](const Candidate& move) { return take(proposer, move); }))
                    moved = true;
            }
        }
        return moved;
    }

private:
    bool take(const Climber& proposer, const Candidate& move) {
        if (!tried_.insert(topology_key(move.topology)).second) return false;
        const std::vector<Candidate> before = vector_of(climbers_, &Climber::state);
        double gain = 0;
        for (std::size_t k = 0; k < climbers_.size(); ++k) {
            Climber& climber = climbers_[k];
            climber.visit(
                &climber == &proposer ? move.topology : with_lengths_of(before[k].topology, move.topology),
                2);
            climber.smooth_awake(kLeastGain);
            gain += climber.log_likelihood() - before[k].log_likelihood;
        }
        const bool gains = gain > 10 * kLeastGain;
        for (std::size_t k = 0; k < climbers_.size(); ++k)
            climbers_[k].restore(gains ? climbers_[k].state() : before[k]);
        return gains;
    }

    std::deque<Climber> climbers_;
    std::unordered_set<Key> tried_;
};

}  // namespace

Partition searchable(const Partition& partition, const Alignment& alignment) {
    return partition.is_unlinked() ? with_linkage(partition, Linkage::scaled, alignment) : partition;
}

PartPatterns part_patterns(const Alignment& alignment, const Fit& fitted, Fidelity fidelity) {
    PartPatterns parts;
    const auto add = [&](const Alignment& columns, const Tree& tree, const Partition& partition) {
        parts.topologies.push_back(to_topology(tree));
        parts.data.push_back(likely_patterns(columns, partition, to_tree(parts.topologies.back()), fidelity));
    };
    if (!fitted.partition.is_unlinked()) add(alignment, fitted.tree, fitted.partition);
    for (int block = 0; fitted.partition.is_unlinked() && block < std::ssize(fitted.partition.blocks);
         ++block) {
        const Part part = part_of(alignment, fitted.tree, fitted.partition, block);
        add(part.alignment, part.tree, part.partition);
    }
    return parts;
}

Fit climb_unlinked(const Problem& problem) {
    Fit best = fit_roughly(inline_executor(), problem);
    for (;;) {
        const PartPatterns parts = part_patterns(problem.alignment, best, kFine);
        UnlinkedClimber climber(parts);
        bool moved = false;
        while (climber.sweep()) moved = true;
        if (!moved) return best;
        Fit fitted =
            fit_roughly(inline_executor(), {problem.alignment, to_tree(climber.topology()), best.partition});
        if (fitted.log_likelihood < best.log_likelihood + kLeastFitGain) return best;
        best = std::move(fitted);
    }
}

}  // namespace esr::inline search
