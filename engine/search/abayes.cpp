#include "engine/search/abayes.hpp"

#include <cmath>

#include "engine/search/pieces.hpp"
#include "engine/search/unlinked.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// By end: what each of the two interchanges across its branch gains in log-likelihood. Which is the first
/// does not depend on the end.
using Gains = std::vector<std::array<double, 2>>;

Gains interchange_gains(const SitePatterns& data, const Topology& topology) {
    Climber climber(data, topology);
    climber.smooth(0.01);
    Gains gains(topology.ends());
    for (const int end : branches_in_order(topology)) {
        if (!topology.is_inner_branch(end)) continue;
        throw_if_stopped();
        for (const int way : {0, 1})
            gains[end][way] = climber.neighbour(end, way == 1).log_likelihood - climber.log_likelihood();
        gains[topology.across[end]] = gains[end];
    }
    return gains;
}

struct PieceTask {
    PieceData data;
    Topology topology = Topology();
};

Task<PieceTask, Gains> prepare_pieces(const Partition& partition) {
    return [mixture = expand(partition)](const PieceTask& task) {
        return interchange_gains(piece_patterns(task.data, mixture), task.topology);
    };
}

const TaskKind kPieces("supports in pieces of a large tree", prepare_pieces);

/// Each inner branch of the tree is an inner branch of just one: a cut branch gets a piece of its two nodes.
std::vector<Piece> covering_pieces(const Topology& whole, int most_tips) {
    Random random = random_stream(0);
    std::vector<Piece> pieces = cut_into_pieces(whole, most_tips, random);
    std::vector<int> cuts;
    for (const Piece& piece : pieces) {
        for (const int end : std::span(piece.ends).first(piece.subtrees))
            if (end < whole.across[end]) cuts.push_back(end);
    }
    for (const int end : cuts) pieces.push_back(piece_of(whole, std::array{end, whole.across[end]}));
    return pieces;
}

/// The partition's blocks must be linked.
Gains gains_in_pieces(Executor& executor, const Problem& part, int most_tips, const CountTasks& report) {
    const Topology whole = to_topology(part.tree);
    const std::vector<Piece> pieces = covering_pieces(whole, most_tips);
    const PiecePass pass(executor, part.alignment, part.partition, whole, pieces, kFinest);
    Gains gains(whole.ends());
    std::size_t done = 0;
    kPieces.open(executor, part.partition)
        .run(
            pieces.size(),
            [&](std::size_t k) {
                return PieceTask{pass.data(k), pieces[k].topology};
            },
            [&](std::size_t k, const Gains& own) {
                for (int end = 0; end < std::ssize(own); ++end)
                    if (pieces[k].topology.is_inner_branch(end)) gains[pieces[k].ends[end]] = own[end];
                if (report) report(++done, pieces.size());
            });
    return gains;
}

/// Parts with lengths of their own have the same ends, and their gains add up.
std::vector<double> shares_of(const Alignment& alignment, const Fit& fitted,
                              const std::function<Gains(const Problem&)>& gains_of) {
    if (alignment.sequences() < kFewestToSearch) return std::vector<double>(fitted.tree.size(), NAN);
    std::vector<Gains> parts;
    if (fitted.partition.is_unlinked()) {
        for (int block = 0; block < std::ssize(fitted.partition.blocks); ++block) {
            const Part part = part_of(alignment, fitted.tree, fitted.partition, block);
            parts.push_back(gains_of({part.alignment, part.tree, part.partition}));
        }
    } else {
        parts.push_back(gains_of({alignment, fitted.tree, fitted.partition}));
    }
    std::vector<int> ends;
    const Tree binary = to_tree(to_topology(fitted.tree), &ends);
    return vector_of(matching_nodes(fitted.tree, binary), [&](int node) -> double {
        if (node == kNone) return NAN;
        double odds = 0;
        for (const int way : {0, 1})
            odds +=
                std::exp(sum_of(vector_of(parts, [&](const Gains& part) { return part[ends[node]][way]; })));
        return 1 / (1 + odds);
    });
}

}  // namespace

std::vector<double> abayes_in_pieces(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                     int most_tips, const CountTasks& report) {
    return shares_of(alignment, fitted,
                     [&](const Problem& part) { return gains_in_pieces(executor, part, most_tips, report); });
}

std::vector<double> abayes_support(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                   const CountTasks& report) {
    if (is_searched_in_pieces(alignment))
        return abayes_in_pieces(executor, alignment, fitted, kPieceTips, report);
    return shares_of(alignment, fitted, [](const Problem& part) {
        const Topology topology = to_topology(part.tree);
        return interchange_gains(likely_patterns(part.alignment, part.partition, to_tree(topology), kFinest),
                                 topology);
    });
}

}  // namespace esr::inline search
