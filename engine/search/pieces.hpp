#pragma once

// A large tree in pieces that can be improved apart. In a piece, whatever lies beyond a cut branch is one
// tip, which holds that subtree's partial likelihoods. So the piece has the whole tree's likelihood, at a
// cost that does not grow with the tree.

#include <span>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/core/topology.hpp"
#include "engine/likelihood/site_patterns.hpp"
#include "engine/tasks/executor.hpp"

namespace esr::inline search {

/// Some connected inner nodes of a tree, with their branches.
struct Piece {
    Topology topology;
    int subtrees = 0;       ///< The first tips, which stand for subtrees.
    std::vector<int> ends;  ///< By end of the piece, the whole tree's.
};

/// `nodes` has one end of each inner node.
Piece piece_of(const Topology& whole, std::span<const int> nodes);

/// Pieces of at most `most_tips` tips, at least 8, that have each inner node once. Most have over a quarter
/// of that. The cuts are random, and favour long branches. By end, `avoided` may mark branches to leave whole
/// where that is possible.
std::vector<Piece> cut_into_pieces(const Topology& whole, int most_tips, Random& random,
                                   const std::vector<char>& avoided = {});

/// The tree with each piece arranged anew. A cut branch takes the length that has changed more.
Topology with_pieces(const Topology& whole, std::span<const Piece> pieces,
                     std::span<const Topology> arranged);

/// What a task needs to compute a piece's likelihood. Columns that cannot tell its arrangements apart are
/// left out.
struct PieceData {
    Alignment alignment;  ///< By tip. A subtree has its likeliest residues, for parsimony.
    ComponentLists lists;
    int subtrees = 0;
    std::vector<std::vector<SubtreePartial>> partials;
};

SitePatterns piece_patterns(const PieceData& data, const Mixture& mixture);

/// One pass over a whole tree, dealt by columns. It chooses each column's components, and keeps the partial
/// likelihoods at the cuts of some pieces. It refers to the alignment and the pieces.
class PiecePass {
public:
    PiecePass(Executor& executor, const Alignment& alignment, const Partition& partition,
              const Topology& whole, std::span<const Piece> pieces, Fidelity fidelity);

    /// To single precision.
    [[nodiscard]] double log_likelihood() const { return log_likelihood_; }
    [[nodiscard]] PieceData data(std::size_t piece) const;

private:
    const Alignment& alignment_;
    std::span<const Piece> pieces_;
    std::vector<int> first_cut_;  ///< By piece, the place of its first subtree among those of all pieces.
    ComponentLists lists_;
    std::vector<std::vector<SubtreePartial>> partials_;  ///< [column][subtree * terms + term]
    double log_likelihood_ = 0;
};

/// At most what a thread takes for that pass.
double piece_pass_bytes(const Alignment& alignment, const Partition& partition);

}  // namespace esr::inline search
