#pragma once

#include <string>
#include <vector>

namespace esr::inline core {

inline constexpr int kNone = -1;

/// The bounds on a fitted branch, in substitutions per site.
inline constexpr double kMinLength = 1e-6;
inline constexpr double kMaxLength = 10;

/// The length given to a tip that has no residue left in the training data.
inline constexpr double kUninformedTipLength = 0.1;

/// Nodes in postorder, as they end in Newick: every subtree is a run of indices that ends with its top
/// node, siblings keep the input's order, and the root is last. Any number of children is allowed.
/// An unrooted tree is one whose root has three or more.
struct Tree {
    std::vector<int> parent;         ///< `kNone` at the root.
    std::vector<double> length;      ///< Of the branch above each node; NaN where the input gave none.
    std::vector<std::string> label;  ///< Empty where there is none.
    std::vector<int> sequence;       ///< A tip's row in the alignment; `kNone` inside, and before matching.
    /// Of the branch above each node, as text such as `87.5/100`. It has no elements while the supports are
    /// still among the labels: see `separate_supports`.
    std::vector<std::string> support;

    [[nodiscard]] int size() const { return static_cast<int>(parent.size()); }
    [[nodiscard]] int root() const { return size() - 1; }
    /// In postorder a node's last child comes just before it.
    [[nodiscard]] bool is_tip(int node) const { return node == 0 || parent[node - 1] != node; }
};

std::vector<std::vector<int>> children(const Tree& tree);

/// As Newick has it: the label and the support, with a slash between them.
std::string full_label(const Tree& tree, int node);

double total_length(const Tree& tree);

/// The tip of each row of the alignment.
std::vector<int> tips_by_sequence(const Tree& tree);

/// The nodes from a tip up to the root.
std::vector<int> path_to_root(const Tree& tree, int tip);

}  // namespace esr::inline core
