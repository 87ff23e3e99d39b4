#include "engine/core/node_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/core/random.hpp"

namespace esr::inline core {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNumbered = "Node";
constexpr std::string_view kHashed = "Clade_";

std::vector<std::vector<int>> neighbours(const Tree& tree) {
    std::vector<std::vector<int>> result = children(tree);
    for (int node = 0; node < tree.root(); ++node) result[node].push_back(tree.parent[node]);
    return result;
}

/// Preorder from the tip whose name sorts first, taking first the side with the first name.
std::vector<int> canonical_order(const Tree& tree, std::vector<std::vector<int>> away) {
    const auto sorts_first = [&](int one, int other) {
        return one != kNone && (other == kNone || tree.label[one] < tree.label[other]);
    };
    std::vector<int> first_tip(tree.size(), kNone);
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) first_tip[node] = node;
    }
    const int start = std::ranges::min(first_tip, sorts_first);

    std::vector<int> outwards{start};
    for (std::size_t index = 0; index < outwards.size(); ++index) {
        const int node = outwards[index];
        for (const int next : away[node]) {
            std::erase(away[next], node);
            outwards.push_back(next);
        }
    }
    for (auto node = outwards.rbegin(); node != outwards.rend(); ++node) {
        std::ranges::stable_sort(away[*node], sorts_first, [&](int next) { return first_tip[next]; });
        if (!away[*node].empty()) first_tip[*node] = first_tip[away[*node].front()];
    }

    std::vector<int> order;
    for (std::vector<int> stack{start}; !stack.empty();) {
        order.push_back(stack.back());
        stack.pop_back();
        stack.insert(stack.end(), away[order.back()].rbegin(), away[order.back()].rend());
    }
    return order;
}

/// Whether the numeric labels are whole numbers that count the nodes. Supports may all differ too, but then
/// they run far past the size of the tree.
bool labels_number_nodes(const Tree& tree) {
    std::vector<int> number(tree.size(), kNone);
    std::unordered_set<int> seen;
    int inner = 0;
    for (int node = 0; node < tree.size(); ++node) {
        const std::string& label = tree.label[node];
        if (tree.is_tip(node)) continue;
        ++inner;
        if (!is_support(label)) continue;
        const char* end = label.data() + label.size();
        if (std::from_chars(label.data(), end, number[node]).ptr != end || !seen.insert(number[node]).second)
            return false;
    }
    const int labelled = static_cast<int>(seen.size());
    const int highest = labelled + 1 >= inner ? 2 * (tree.size() - inner) + 1 : labelled;
    if (std::ranges::max(number) <= highest) return true;
    // What is left of a larger tree still has a number on every node, and they rise from the top.
    for (int node = 0; node < tree.root(); ++node) {
        if (!tree.is_tip(node) && number[node] <= number[tree.parent[node]]) return false;
    }
    return labelled == inner && inner > 1;
}

/// Where the last `fields` numbers of a label such as `Anc/95.1/96` start, at their slash.
std::size_t support_start(std::string_view label, int fields) {
    std::size_t slash = label.size();
    for (; fields > 0 && slash != std::string_view::npos; --fields) slash = label.substr(0, slash).rfind('/');
    const bool splits = slash > 0 && slash < label.size() && is_support(label.substr(slash + 1));
    return splits ? slash : std::string_view::npos;
}

/// How many numbers follow the names in this tree; 0 if none do. One label cannot tell: `AncCDK4/6` is a
/// name.
int support_fields(const Tree& tree) {
    std::map<int, int> votes;
    int inner = 0;
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) continue;
        ++inner;
        const std::string_view label = tree.label[node];
        const std::size_t slash = label.find('/');
        if (slash == std::string_view::npos || is_support(label) || !is_support(label.substr(slash + 1)))
            continue;
        const auto fields = static_cast<int>(std::ranges::count(label, '/'));
        if (is_made_up_name(label.substr(0, slash))) return fields;
        ++votes[fields];
    }
    for (const auto& [fields, count] : votes) {
        if (count > 1 && 2 * count >= inner) return fields;
    }
    return 0;
}

/// By node, a hash of the sequences below it. Nodes in a chain of only children differ too.
std::vector<std::uint64_t> clade_keys(const Tree& tree) {
    std::vector<std::uint64_t> sum(tree.size());
    std::vector<std::uint64_t> key(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) sum[node] = random_stream(0, tree.sequence[node])();
        key[node] = !tree.is_tip(node) && sum[node] == sum[node - 1] ? key[node - 1] + 1 : sum[node];
        if (node != tree.root()) sum[tree.parent[node]] += sum[node];
    }
    return key;
}

}  // namespace

bool is_support(std::string_view label) {
    // IQ-TREE starts with a slash where the first of its supports was not asked for.
    const std::size_t first = label.find_first_not_of("/.");
    return first != std::string_view::npos && kDigits.find(label[first]) != std::string_view::npos &&
           label.find_first_not_of("0123456789./eE+-%") == std::string_view::npos;
}

bool is_made_up_name(std::string_view name) {
    const auto is = [&](std::string_view prefix, std::string_view rest) {
        return name.starts_with(prefix) && name.size() > prefix.size() &&
               name.find_first_not_of(rest, prefix.size()) == std::string_view::npos;
    };
    return is(kNumbered, kDigits) || is(kHashed, "0123456789abcdef");
}

Tree separate_supports(Tree tree) {
    if (!tree.support.empty()) return tree;
    tree.support.resize(tree.size());
    const bool numbers_are_names = labels_number_nodes(tree);
    const int fields = support_fields(tree);
    for (int node = 0; node < tree.size(); ++node) {
        std::string& label = tree.label[node];
        if (tree.is_tip(node)) continue;
        if (is_support(label)) {
            if (!numbers_are_names) std::swap(label, tree.support[node]);
            continue;
        }
        const bool is_ours = is_made_up_name(std::string_view(label).substr(0, label.find('/')));
        const std::size_t slash =
            support_start(label, is_ours ? static_cast<int>(std::ranges::count(label, '/')) : fields);
        if (slash == std::string::npos) continue;
        tree.support[node] = label.substr(slash + 1);
        label.resize(slash);
    }
    return tree;
}

Tree name_nodes(Tree tree) {
    tree = separate_supports(std::move(tree));
    const std::vector<std::vector<int>> around = neighbours(tree);
    std::vector<int> order = canonical_order(tree, around);
    std::erase_if(order, [&](int node) { return tree.is_tip(node); });
    // Rooting adds and removes nodes of two branches, which must not shift the numbers of the rest.
    std::stable_partition(order.begin(), order.end(), [&](int node) { return around[node].size() > 2; });

    std::unordered_map<std::string, int> uses;
    for (const std::string& label : tree.label) ++uses[label];
    const auto claim = [&](int node, const std::string& name) {
        if (!uses.emplace(name, 1).second) return false;
        tree.label[node] = name;
        return true;
    };
    std::vector<int> displaced;
    int number = 0;
    for (const int node : order) {
        const bool is_root = node == tree.root() && around[node].size() <= 2;
        if (!is_root) ++number;
        const std::string& label = tree.label[node];
        if (!label.empty() && uses[label] == 1) continue;
        // A label that is repeated, such as PAML's #1, names no node. It is kept as a mark on the branch.
        if (tree.support[node].empty()) tree.support[node] = label;
        if (is_root) {
            for (std::string name = "Root"; !claim(node, name);) name += '_';
        } else if (!claim(node, fmt::format("{}{}", kNumbered, number))) {
            displaced.push_back(node);
        }
    }
    number = 0;
    for (const int node : displaced) {
        while (!claim(node, fmt::format("{}{}", kNumbered, ++number))) continue;
    }
    return tree;
}

Tree share_names(Tree tree, const Tree& first) {
    std::unordered_map<std::uint64_t, int> known;
    for (const std::uint64_t key : clade_keys(first)) known.emplace(key, known.size());
    const std::vector<std::uint64_t> keys = clade_keys(tree);
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) continue;
        if (const auto same = known.find(keys[node]); same != known.end()) {
            tree.label[node] = first.label[same->second];
        } else if (node != tree.root() || tree.label[node].empty() || is_made_up_name(tree.label[node])) {
            tree.label[node] = fmt::format("{}{:010x}", kHashed, keys[node] % (std::uint64_t{1} << 40U));
        }
    }
    return tree;
}

int find_node(const Tree& tree, std::string_view name) {
    if (name.empty()) return kNone;
    const auto exact = std::ranges::find(tree.label, name);
    if (exact != tree.label.end()) return static_cast<int>(exact - tree.label.begin());
    const std::string prefix = std::string(name) + '/';
    int found = kNone;
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node) || !(full_label(tree, node) + '/').starts_with(prefix)) continue;
        if (found != kNone) return kNone;
        found = node;
    }
    return found;
}

}  // namespace esr::inline core
