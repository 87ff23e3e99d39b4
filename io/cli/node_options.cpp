#include "io/cli/node_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/sequence_names.hpp"
#include "io/formats/text.hpp"

namespace esr {
namespace {

std::vector<int> named_tips(const Alignment& alignment, const Tree& tree,
                            const std::vector<std::string>& values) {
    const std::vector<int> tips = tips_by_sequence(tree);
    std::vector<int> nodes = select_sequences(alignment, values);
    for (int& node : nodes) node = tips[node];
    return nodes;
}

int named_node(const Alignment& alignment, const Tree& tree, const std::string& name) {
    if (const int node = find_node(tree, name); node != kNone) return node;
    if (const std::optional<int> row = SequenceNames(alignment).find(name))
        return tips_by_sequence(tree)[*row];
    return kNone;
}

}  // namespace

void NodeOptions::declare(Options& options, const std::string& node_help) {
    options.push_back(
        {"--outgroup", &outgroup, "NAME,...", "Root halfway along the branch to these sequences"});
    options.push_back({"--midpoint", &midpoint, "", "Root halfway between the two most distant sequences"});
    options.push_back({"--node", &names, "NAME,...", node_help});
    options.push_back({"--mrca", &clades, "NAME,...",
                       "The same for the common ancestor of these sequences; may be repeated"});
}

void NodeOptions::check(const Alignment& alignment, Tree tree) const {
    if (midpoint && !outgroup.empty()) throw InputError("give either --outgroup or --midpoint, not both");
    std::ranges::fill(tree.length, 1);
    std::ignore = chosen(alignment, rooted(alignment, tree));
}

Tree NodeOptions::rooted(const Alignment& alignment, const Tree& tree) const {
    if (midpoint) return name_nodes(root_at_midpoint(tree));
    return name_nodes(outgroup.empty() ? tree
                                       : root_by_outgroup(tree, named_tips(alignment, tree, outgroup)));
}

std::vector<int> NodeOptions::chosen(const Alignment& alignment, const Tree& tree) const {
    std::vector<int> nodes;
    const auto add = [&](int node) {
        if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
    };
    for (const std::string& value : names) {
        // A name may itself hold a comma.
        for (const std::string& name :
             named_node(alignment, tree, value) != kNone ? std::vector{value} : split_lists({value})) {
            const int node = named_node(alignment, tree, name);
            if (node == kNone) {
                throw InputError(fmt::format("--node: the tree has no node {}; the nearest name is {}",
                                             quote(name), quote(nearest(name, tree.label))));
            }
            add(node);
        }
    }
    if (nodes.empty() && !names.empty()) throw InputError("--node names no node");
    for (const std::string& clade : clades) {
        const std::vector<int> tips = named_tips(alignment, tree, {clade});
        if (tips.size() < 2) throw InputError("--mrca needs two sequences or more, with commas between them");
        add(common_ancestor(tree, tips));
    }
    return nodes;
}

std::string NodeOptions::describe_root(const Tree& tree, bool fixed_branches) const {
    const std::string& root = tree.label.back();
    if (midpoint)
        return fmt::format("The root, {}, is halfway between the two most distant sequences.", root);
    if (!outgroup.empty())
        return fmt::format("The root, {}, is halfway along the branch to the outgroup.", root);
    if (std::ranges::count(tree.parent, tree.root()) > 2) {
        return fmt::format(
            "The tree's top node, {}, has three children or more. If the tree is unrooted, that node is not "
            "the "
            "family's ancestor: root it with --outgroup or --midpoint.",
            root);
    }
    return fmt::format(
        "The root, {}, is the input's. {}", root,
        fixed_branches
            ? "Its branches keep their lengths."
            : "The data cannot place it along its edge, so the fitted edge is split in the input's "
              "proportions, or equally if it gave none.");
}

}  // namespace esr
