#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/tree.hpp"
#include "engine/likelihood/columns.hpp"

namespace esr::inline likelihood {

/// The work at one node. Its patterns take consecutive slots in the likelihood's buffers.
struct Step {
    int patterns = 0;
    int slot = 0;
    int adjoint_slot = 0;
    int degree = 0;        ///< 0 at a tip.
    int first_child = 0;   ///< Into `Schedule::children`.
    int first_source = 0;  ///< Into `Schedule::sources`.
};

/// Some columns on a tree, as flat arrays with one step for each node. A pattern is what a column shows in
/// a node's subtree.
struct Schedule {
    /// A subtree of gaps sends a message of ones whatever the parameters, so it needs no pattern.
    static constexpr int kBlank = -1;

    std::vector<Step> steps;
    std::vector<int> children;
    /// For each pattern of a tip, its state set; of any other node, the pattern of each child.
    std::vector<int> sources;
    std::vector<int> root_patterns;            ///< Of each column.
    std::vector<ColumnComponents> components;  ///< Of each column.
    int slots = 0;
    int adjoint_slots = 0;

    /// Where every column lists its components, a component passes over only the columns that list it, which
    /// are a part. Otherwise there are no parts.
    std::vector<Schedule> parts;
    std::vector<int> part_of;  ///< By a component's index; `kNone` for one that no column lists.

    /// Many rough columns have these in place of parts: consecutive columns whose messages fit in the cache.
    std::vector<Schedule> runs;
};

/// The schedule's runs, or itself. A sum over the columns is fastest if it takes these in turn.
inline std::span<const Schedule> runs_of(const Schedule& schedule) {
    return schedule.runs.empty() ? std::span(&schedule, 1) : schedule.runs;
}

/// A bit beside `kAnyState` that keeps a tip from being blank, so that its residue can be predicted.
inline constexpr StateSet kHidden = kAnyState | (StateSet{1} << kStates);

/// Hidden cells with different numbers, under 1,024, share no pattern between their tip and the root.
constexpr StateSet hidden_apart(int number) {
    return kHidden | (static_cast<StateSet>(number) << (kStates + 1));
}

/// Computes each distinct pattern once: for likelihoods and gradients.
Schedule shared_schedule(const Tree& tree, std::span<const Column> columns);

/// Gives column j pattern j at every node, gaps included: for the distributions of all nodes.
Schedule separate_schedule(const Tree& tree, std::span<const Column> columns);

/// The pairs of branches whose second derivatives are wanted, and the way to them.
///
/// The derivative of a message by a branch's length, its tangent, is carried up the tree. It meets each
/// branch above it on the way, and any other branch's tangent at their common ancestor.
struct PairPlan {
    struct Tangent {
        int branch;  ///< The node below it.
        int source;  ///< The same branch's tangent at a child; `kNone` where it starts.
        int slot;    ///< Where it is kept until its parent is done. Others use the same slot later.
    };
    std::vector<Tangent> tangents;              ///< By node, each node's own first.
    std::vector<int> first_tangent;             ///< By node, and one more.
    std::vector<std::pair<int, int>> meetings;  ///< Of tangents from two children, by parent.
    std::vector<int> first_meeting;             ///< By node, and one more.
    /// The two nodes of each pair: first one pair for each tangent, then one for each meeting.
    std::vector<std::pair<int, int>> pairs;
    int slots = 0;
};

/// How far apart the things that lie between two branches set them. Both are by node.
struct Separations {
    std::vector<double> branches, junctions;
};

/// Plans every pair whose separations sum to at most `reach`. Gives up as soon as it has more than `most`.
std::optional<PairPlan> plan_pairs(const Tree& tree, const Separations& separations, double reach,
                                   std::size_t most = SIZE_MAX);

}  // namespace esr::inline likelihood
