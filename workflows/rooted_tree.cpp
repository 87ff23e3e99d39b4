#include "workflows/rooted_tree.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "engine/core/ancestor_deviation.hpp"
#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/formats/text.hpp"

namespace esr::workflows {
namespace {

using Note = std::function<void(std::string_view)>;

constexpr std::size_t kMostNamed = 5;

void say_nothing(std::string_view /*line*/) {}

std::vector<int> tips_of_rows(const Tree& tree, std::vector<int> rows) {
    const std::vector<int> tips = tips_by_sequence(tree);
    for (int& row : rows) row = tips[row];
    return rows;
}

Tree root_on_outgroup(const Note& note, const Tree& tree, const RootChoice& root) {
    const std::vector<int> named = tips_of_rows(tree, root.outgroup);
    const std::vector<int> tips = root.brackets ? bracketed_tips(tree, named) : named;
    std::vector<std::string> added;
    for (const int tip : tips) {
        if (std::ranges::count(named, tip) == 0 && added.size() < kMostNamed)
            added.push_back(quote(tree.label[tip]));
    }
    if (!added.empty()) {
        note(fmt::format(
            "the outgroup is the group of {} sequences that its {} names bracket; it also holds {}{}",
            tips.size(), named.size(), fmt::join(added, ", "),
            tips.size() > named.size() + added.size() ? " and more" : ""));
    }
    return root_by_outgroup(tree, tips);
}

Tree place_root(const Note& note, const Tree& tree, const RootChoice& root) {
    if (root.rooting == Rooting::outgroup) return name_nodes(root_on_outgroup(note, tree, root));
    if (root.rooting == Rooting::midpoint) return name_nodes(root_at_midpoint(tree));
    if (root.rooting != Rooting::mad) return name_nodes(tree);
    const MadRoot best = minimal_ancestor_deviation(tree);
    note(fmt::format(
        "the root's ancestor deviation is {:.3f}, and its ambiguity index {:.3f}; near 1, another "
        "branch is almost as good",
        best.deviation, best.ambiguity));
    return name_nodes(root_above(tree, best.node, best.distance));
}

Tree name_clades(const Note& note, Tree tree, const RootChoice& root) {
    std::map<int, std::string> given;
    for (const NamedClade& clade : root.clades) {
        const auto [entry, is_first] = given.emplace(ancestor_of_rows(tree, clade.rows), clade.name);
        if (!is_first)
            note(fmt::format("{} is the same node as {}, and goes by that name", quote(clade.name),
                             quote(entry->second)));
        for (int node = 0; node < tree.size(); ++node) {
            if (node == entry->first || tree.label[node] != clade.name) continue;
            note(fmt::format("another node was called {}, and has lost that name to --mrca",
                             quote(clade.name)));
            tree.label[node].clear();
        }
    }
    for (const auto& [node, name] : given) tree.label[node] = name;
    if (std::ranges::none_of(tree.label, [](const std::string& label) { return label.empty(); })) return tree;
    // A name of its own clade's, since a number could be one that a named node had.
    const Tree hashed = share_names(tree, {});
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.label[node].empty()) tree.label[node] = hashed.label[node];
    }
    return tree;
}

}  // namespace

std::optional<FirstModel> first_model(const Run& run, std::size_t model) {
    if (model == 0) return std::nullopt;
    const std::optional<Fit>& fitted = run.models.front().fit;
    return FirstModel{fitted ? fitted->tree : Tree(), !run.searched};
}

Tree rooted_tree(const Context& context, Tree tree, const RootChoice& root,
                 const std::optional<FirstModel>& first) {
    if ((root.rooting == Rooting::given || root.rooting == Rooting::top) && center_root(tree)) {
        context.note(
            "one of the root's two branches has no length, which would make the root a copy of that child: "
            "the root is put halfway along their edge");
    }
    tree = place_root(context.note, tree, root);
    if (first && first->may_differ(root)) {
        Tree names;
        try {
            if (first->tree.size() > 0) names = place_root(say_nothing, first->tree, root);
        } catch (const InputError&) {
            // The first model's tree cannot have this root, and so has no names to share.
        }
        tree = share_names(std::move(tree), names);
    }
    return name_clades(context.note, std::move(tree), root);
}

Tree rooted_true_tree(const Context& context, const Tree& tree, const RootChoice& root) {
    return name_clades(context.note, place_root(context.note, tree, root), root);
}

Tree outline(Tree tree, const RootChoice& root) {
    std::ranges::fill(tree.length, 1);
    RootChoice quick = root;
    if (quick.rooting == Rooting::mad) quick.rooting = Rooting::midpoint;
    return name_clades(say_nothing, place_root(say_nothing, tree, quick), root);
}

int ancestor_of_rows(const Tree& tree, std::vector<int> rows) {
    return common_ancestor(tree, tips_of_rows(tree, std::move(rows)));
}

}  // namespace esr::workflows
