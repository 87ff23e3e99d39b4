#include "io/formats/tips.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "io/formats/names.hpp"

namespace esr {
namespace {

int add_node(Tree& tree, const std::string& label, double length, int sequence = kNone) {
    tree.parent.push_back(kNone);
    tree.length.push_back(length);
    tree.label.push_back(label);
    tree.sequence.push_back(sequence);
    return tree.root();
}

/// Gaps and unknown residues say the same.
std::string information(std::string row) {
    for (char& c : row) c = state_set(c) == kAnyState ? '-' : c;
    return row;
}

}  // namespace

std::vector<int> find_tips(const Tree& tree) {
    std::vector<int> tips;
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) tips.push_back(node);
    }
    return tips;
}

std::vector<std::string> labels_of(const Tree& tree, const std::vector<int>& nodes) {
    std::vector<std::string> labels;
    labels.reserve(nodes.size());
    for (const int node : nodes) labels.push_back(tree.label[node]);
    return labels;
}

Tree prune(const Tree& tree) {
    const std::vector<std::vector<int>> below = children(tree);
    Tree pruned;
    std::vector<int> image(tree.size(), kNone);
    for (int node = 0; node < tree.size(); ++node) {
        std::vector<int> kept;
        for (const int child : below[node]) {
            if (image[child] != kNone) kept.push_back(image[child]);
        }
        if (kept.empty() && tree.sequence[node] == kNone) continue;
        if (kept.size() == 1 && below[node].size() > 1) {
            image[node] = kept.front();
            pruned.length[kept.front()] += tree.length[node];
            continue;
        }
        image[node] = add_node(pruned, tree.label[node], tree.length[node], tree.sequence[node]);
        for (const int child : kept) pruned.parent[child] = image[node];
    }
    pruned.length.back() = tree.length.back();
    return pruned;
}

Tree restore_twins(const Tree& tree, AlignmentFile& file) {
    const Alignment& alignment = file.alignment;
    const std::vector<int> tips = find_tips(tree);
    const NameMatch match = match_names(alignment.names, labels_of(tree, tips));
    std::unordered_map<std::string, int> placed;
    for (int row = 0; row < alignment.sequences(); ++row) {
        if (match.tip[row] != kNone)
            placed.try_emplace(information(alignment.rows[row]), tips[match.tip[row]]);
    }
    std::vector<std::vector<std::string>> twins(tree.size());
    int count = 0;
    for (int row = 0; row < alignment.sequences(); ++row) {
        const auto twin = placed.find(information(alignment.rows[row]));
        if (match.tip[row] != kNone || twin == placed.end()) continue;
        const std::string_view name = alignment.names[row];
        twins[twin->second].emplace_back(file.names_are_headers ? first_word(name) : name);
        ++count;
    }
    if (count == 0) return tree;
    file.notes.push_back(fmt::format(
        "the report's tree leaves out {} copies of other sequences; each is put beside its twin", count));

    Tree restored;
    std::vector<int> image;
    for (int node = 0; node < tree.size(); ++node) {
        const int first = restored.size();
        if (!twins[node].empty()) add_node(restored, tree.label[node], 0);
        for (const std::string& name : twins[node]) add_node(restored, name, 0);
        image.push_back(add_node(restored, twins[node].empty() ? tree.label[node] : "", tree.length[node]));
        for (int copy = first; copy < image.back(); ++copy) restored.parent[copy] = image.back();
    }
    for (int node = 0; node < tree.root(); ++node) restored.parent[image[node]] = image[tree.parent[node]];
    return restored;
}

}  // namespace esr
