#include "io/formats/tree/tips.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "io/formats/names.hpp"

namespace esr::inline formats::inline tree {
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

std::string_view without_mark(std::string_view label) {
    const std::size_t mark = label.find_last_of("#$");
    const bool is_marked = mark != std::string_view::npos && to_count(trim(label.substr(mark + 1)));
    return is_marked ? trim(label.substr(0, mark)) : label;
}

/// Whether a tip's number could also be the one in a name, as where seq2 comes before seq1.
bool numbered_otherwise(const std::vector<std::string>& names) {
    constexpr std::string_view kDigits = "0123456789";
    std::vector<int> numbers;
    for (const std::string& name : names) {
        std::string_view word = first_word(name);
        if (to_count(word)) return true;
        const std::string_view leading = word.substr(0, word.find_first_not_of(kDigits));
        word.remove_prefix(word.find_last_not_of(kDigits) + 1);
        numbers.push_back(to_count(leading.empty() ? word : leading).value_or(0));
    }
    if (std::ranges::is_sorted(numbers)) return false;
    std::ranges::sort(numbers);
    return numbers.front() == 1 && numbers.back() == numbers.size() &&
           std::ranges::adjacent_find(numbers) == numbers.end();
}

/// The names in labels that are `1_NAME` to `N_NAME` in some order; empty if they are not.
std::vector<std::string> without_numbers(std::vector<std::string> labels) {
    std::vector<bool> seen(labels.size() + 1);
    for (std::string& label : labels) {
        const std::size_t end = label.find('_');
        const int number = to_count(std::string_view(label).substr(0, end)).value_or(0);
        if (end == std::string::npos || number < 1 || number > labels.size() || seen[number]) return {};
        seen[number] = true;
        label.erase(0, end + 1);
    }
    return labels;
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

void name_numbered_tips(Tree& tree, AlignmentFile& file) {
    const std::vector<std::string>& names = file.alignment.names;
    const std::vector<int> tips = find_tips(tree);
    std::vector<std::string> labels = labels_of(tree, tips);
    const auto may_be_paml = [](const std::string& label) {
        return !label.empty() && (is_digit(label.front()) || without_mark(label) != label);
    };
    if (std::ranges::none_of(labels, may_be_paml)) return;
    if (match_names(names, labels).pairs() == std::ssize(tips)) return;

    for (std::string& label : labels) label = std::string(without_mark(label));
    const char* reading = "the tree's tips are read without PAML's marks";
    if (std::vector<std::string> bare = without_numbers(labels); !bare.empty()) {
        labels = std::move(bare);
        reading = "the tree's tips are read as PAML's NUMBER_NAME";
    } else if (tips.size() == names.size() && !numbered_otherwise(names)) {
        for (std::string& label : labels) {
            const int number = to_count(label).value_or(0);
            if (number < 1 || number > names.size()) continue;
            label = names[number - 1];
            reading =
                "the numbers at the tree's tips are read as places in the alignment, as PAML reads them";
        }
    }
    if (match_names(names, labels).pairs() < std::ssize(tips)) return;
    file.notes.push_back(fmt::format("{}: {} is {}", reading, quote(tree.label[tips[0]]), quote(labels[0])));
    for (std::size_t i = 0; i < tips.size(); ++i) tree.label[tips[i]] = std::move(labels[i]);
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
        if (!tree.support.empty()) pruned.support.push_back(tree.support[node]);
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

}  // namespace esr::inline formats::inline tree
