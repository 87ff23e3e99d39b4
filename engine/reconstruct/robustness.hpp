#pragma once

#include <cmath>

#include "engine/fit/fit.hpp"
#include "engine/reconstruct/ancestors.hpp"

namespace esr::inline reconstruct {

/// Another way to reconstruct the ancestors. All the other trees together are one.
struct Variation {
    enum class Kind : std::uint8_t { model, trees, alignment };
    Kind kind = Kind::model;
    std::string name;
};

/// A difference from an ancestor's most probable sequence.
struct SiteChange {
    int column = 0;        ///< For an insertion, that of the residue before it, or `kNone` at the start.
    std::string residues;  ///< In place of the site's, or inserted; `-` where the site is lacking.
    bool inserted = false;
    int variation = 0;
    double share = 1;      ///< Of the trees.
    bool doubtful = true;  ///< Whether it makes the site doubtful. Too few trees do not.
};

struct NodeRobustness {
    int node = 0;
    double clade_frequency = NAN;
    std::vector<SiteChange> changes;  ///< By variation, and then by column.
    Reconstruction averaged;          ///< Over the trees, if there are any.
};

struct Robustness {
    std::vector<Variation> variations;
    std::vector<NodeRobustness> nodes;
    int trees = 0;                ///< That the clades are counted in.
    int trees_reconstructed = 0;  ///< Those of them that the ancestors are reconstructed on.
    std::string sampled_under;    ///< The model, where the trees come with their own lengths and values.
};

/// A site is doubtful if its most probable residue is another on this share of the trees.
inline constexpr double kLeastTreeShare = 0.05;

/// Adds what differs under another model, on the same alignment.
void compare_model(Robustness& robustness, const Ancestors& ancestors, const Ancestors& other,
                   std::string name);

/// The same for another alignment. Its columns are others, so the two proteins are aligned with each other.
void compare_alignment(Robustness& robustness, const Ancestors& ancestors, const Ancestors& other,
                       std::string name);

/// Counts the clades in all the trees, and reconstructs on at most `most`, evenly spaced. Each gets the
/// ancestors' root and lengths that are fitted anew, under a model whose values are held.
void compare_trees(Executor& executor, Robustness& robustness, const Ancestors& ancestors,
                   const Problem& held, const std::vector<Tree>& trees, int most,
                   const std::function<void()>& tree_done = {});

/// The same for samples of a posterior. Each keeps its lengths, and `partition_of` gives its models by its
/// place. The distributions' mean is then the posterior of the ancestor, with the tree and the values summed
/// out.
void compare_samples(Executor& executor, Robustness& robustness, const Ancestors& ancestors,
                     const Alignment& alignment, const std::vector<Tree>& trees,
                     const std::function<Partition(int)>& partition_of, int most,
                     const std::function<void()>& tree_done = {});

/// By node: at each site that a change makes doubtful, the residue that most variations put there.
std::vector<std::vector<Dissent>> dissent_of(const Robustness& robustness, int nodes);

/// How many of a node's sites the variations make doubtful.
struct Sensitivity {
    std::array<int, 3> by_kind{};  ///< By `Variation::Kind`.
    int sites = 0;
    int newly_doubtful = 0;  ///< Those that the node's own probabilities leave in no doubt.
    int insertions = 0;      ///< Places where some variation has more residues.
};

Sensitivity sensitivity(const Robustness& robustness, const NodeRobustness& node, const Ancestors& ancestors,
                        double threshold);

/// `count` places among `size`, from the first to the last; all of them if there are no more.
std::vector<int> evenly_spaced(int size, int count);

}  // namespace esr::inline reconstruct
