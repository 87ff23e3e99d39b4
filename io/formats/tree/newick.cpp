#include "io/formats/tree/newick.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "engine/core/node_names.hpp"

namespace esr::inline formats::inline tree {
namespace {

constexpr std::string_view kPunctuation = "(),:;[]";
constexpr double kNoLength = std::numeric_limits<double>::quiet_NaN();

/// The size of Mesquite's `<color = 5, selected = on>` at the start of `text`, or 0.
std::size_t annotation_size(std::string_view text) {
    if (!text.starts_with('<')) return 0;
    const std::size_t equals = text.find_first_of("=<>(),:;[", 1);
    if (equals == std::string_view::npos || text[equals] != '=') return 0;
    const std::size_t end = text.find_first_of("<>;", equals);
    return end != std::string_view::npos && text[end] == '>' ? end + 1 : 0;
}

void skip_annotation(Scanner& scanner) {
    while (scanner.peek() == '<' && annotation_size(scanner.rest) > 0)
        scanner.rest.remove_prefix(annotation_size(scanner.rest));
}

/// An unquoted label or a number. Some programs wrap lines in the middle of either, and people leave blanks
/// inside labels.
std::string take_bare(Scanner& scanner) {
    std::string_view run = scanner.rest.substr(0, scanner.rest.find_first_of(kPunctuation));
    if (const std::size_t angle = run.find('<');
        angle != std::string_view::npos && annotation_size(scanner.rest.substr(angle)) > 0) {
        run = run.substr(0, angle);
    }
    scanner.rest.remove_prefix(run.size());
    std::string text;
    while (!run.empty()) text += trim(take_line(run));
    return text;
}

void check_label(const Scanner& scanner, std::string_view at, const std::string& label) {
    if (label.size() > kMaxNameBytes) {
        scanner.source.fail_at(at, "a label is longer than the limit of {} bytes", kMaxNameBytes);
    }
    if (!is_utf8(label)) {
        scanner.source.fail_at(at, "the label {} is not UTF-8: save the file as UTF-8", quote(label));
    }
}

std::string take_label(Scanner& scanner) {
    const char first = scanner.peek();
    const std::string_view at = scanner.rest;
    std::string label = first == '\'' || first == '"' ? scanner.quoted() : take_bare(scanner);
    check_label(scanner, at, label);
    return label;
}

double take_length(Scanner& scanner) {
    const std::string_view at = scanner.rest;
    std::string word = take_bare(scanner);
    // PAML marks a branch as #1, a clade as $1 and an age as @0.5.
    if (const std::size_t mark = word.find_first_of("#$@"); mark != std::string::npos && mark > 0)
        word = std::string(trim(std::string_view(word).substr(0, mark)));
    // R writes a missing length as NaN or NA.
    if (word.empty() || equals_any_case(word, "NaN") || word == "NA") return kNoLength;
    const std::optional<double> length = to_number(word);
    if (!length) scanner.source.fail_at(at, "{} is not a branch length", quote(word));
    return *length;
}

/// What the comments on one internal node say of it.
struct Attributes {
    int node = kNone;
    std::string name;
    std::string label;  ///< FigTree keeps the label of the Newick that it read under this key.
    std::string support;
};

/// The next `key=value` of a comment. A value in quotes or braces may hold separators.
std::pair<std::string_view, std::string_view> take_attribute(std::string_view& rest, char separator) {
    std::size_t end = 0;
    int depth = 0;
    for (bool quoted = false; end < rest.size() && (rest[end] != separator || quoted || depth > 0); ++end) {
        if (rest[end] == '"') quoted = !quoted;
        if (!quoted) depth += (rest[end] == '{' ? 1 : 0) - (rest[end] == '}' ? 1 : 0);
    }
    const std::string_view pair = rest.substr(0, end);
    rest.remove_prefix(std::min(end + 1, rest.size()));
    const std::size_t equals = std::min(pair.find('='), pair.size());
    std::string_view value = trim(pair.substr(std::min(equals + 1, pair.size())));
    if (value.size() > 1 && value.front() == '"') value = value.substr(1, value.size() - 2);
    return {trim(pair.substr(0, equals)), value};
}

/// RAxML writes `[91]`. FigTree, MrBayes and BEAST write `[&key=value,...]`, and NHX `[&&NHX:key=value:...]`.
void read_comment(std::string_view text, Attributes& found) {
    constexpr std::string_view kNhx = "&&NHX:";
    constexpr std::array kSupportKeys{"prob", "posterior", "support", "bootstrap", "bs", "B"};
    if (is_support(trim(text))) found.support = trim(text);
    if (!text.starts_with('&')) return;
    const bool is_nhx = text.starts_with(kNhx);
    for (text.remove_prefix(is_nhx ? kNhx.size() : 1); !text.empty();) {
        const auto [key, value] = take_attribute(text, is_nhx ? ':' : ',');
        if (key == "!name") found.name = value;
        if (key == "label") found.label = value;
        if (std::ranges::count(kSupportKeys, key) == 0 || !is_support(value)) continue;
        const std::optional<double> number = to_number(value);
        found.support = number ? fmt::format("{:.4g}", *number) : std::string(value);
    }
}

void take_comments(Scanner& scanner, Attributes& found) {
    for (std::string_view& rest = scanner.rest;;) {
        while (!rest.empty() && is_blank(rest.front())) rest.remove_prefix(1);
        if (!rest.starts_with('[')) return;
        const std::string_view at = rest;
        scanner.skip_comment();
        if (found.node == kNone) continue;
        read_comment(at.substr(1, at.size() - rest.size() - 2), found);
        for (const std::string* text : {&found.name, &found.label, &found.support})
            check_label(scanner, at, *text);
    }
}

/// `attributes` is null for a tip, whose name must stay that of its sequence.
void take_node(Scanner& scanner, Tree& tree, std::vector<Attributes>* attributes = nullptr) {
    if (tree.size() == kMaxTreeNodes) {
        scanner.source.fail_at(scanner.rest, "the tree has more than the limit of {} nodes", kMaxTreeNodes);
    }
    Attributes found{attributes != nullptr ? tree.size() : kNone};
    tree.parent.push_back(kNone);
    tree.sequence.push_back(kNone);
    take_comments(scanner, found);
    tree.label.push_back(take_label(scanner));
    take_comments(scanner, found);
    skip_annotation(scanner);
    const bool has_colon = scanner.accept(':');
    take_comments(scanner, found);
    tree.length.push_back(has_colon ? take_length(scanner) : kNoLength);
    take_comments(scanner, found);
    skip_annotation(scanner);
    if (attributes != nullptr && !(found.name + found.label + found.support).empty())
        attributes->push_back(std::move(found));
}

Tree with_attributes(Tree tree, const std::vector<Attributes>& attributes) {
    if (attributes.empty()) return tree;
    for (const Attributes& one : attributes) {
        if (tree.label[one.node].empty()) tree.label[one.node] = one.label;
    }
    tree = separate_supports(std::move(tree));
    for (const Attributes& one : attributes) {
        if (!one.name.empty()) tree.label[one.node] = one.name;
        if (tree.support[one.node].empty() && one.node != tree.root()) tree.support[one.node] = one.support;
    }
    return tree;
}

[[noreturn]] void fail_unexpected(Scanner& scanner, std::size_t open) {
    const char found = scanner.peek();
    if (found == 0 || found == ';') {
        scanner.source.fail_at(scanner.rest, "the tree ends with {} '(' not closed: is the file cut off?",
                               open);
    }
    scanner.source.fail_at(scanner.rest, "expected {} in the tree, but found {}",
                           open > 0 ? "',' or ')'" : "';'", quote(scanner.rest.substr(0, 20)));
}

void append_node(std::string& text, const Tree& tree, int node, std::span<const std::string> comments) {
    text += newick_label(full_label(tree, node));
    if (!comments.empty()) text += comments[node];
    if (!std::isnan(tree.length[node])) text += fmt::format(":{}", tree.length[node]);
}

}  // namespace

std::string newick_label(const std::string& label) {
    const auto is_special = [](char c) { return is_blank(c) || contains("(),:;[]'\"{}=\\", {&c, 1}); };
    if (std::ranges::none_of(label, is_special)) return label;
    std::string text = "'";
    for (const char c : label) text.append(c == '\'' ? 2 : 1, c);
    return text + '\'';
}

Tree take_newick(Scanner& scanner) {
    if (scanner.peek() != '(') scanner.fail("expected a Newick tree, which starts with '('");
    Tree tree;
    std::vector<Attributes> attributes;
    std::vector<int> waiting;       // Finished nodes whose parent has not ended yet.
    std::vector<std::size_t> open;  // For each '(': where its children start in `waiting`.
    for (;;) {
        while (scanner.accept('(')) {
            if (open.size() == kMaxTreeDepth) {
                scanner.source.fail_at(scanner.rest, "the tree is nested deeper than the limit of {}",
                                       kMaxTreeDepth);
            }
            open.push_back(waiting.size());
        }
        take_node(scanner, tree);
        waiting.push_back(tree.root());
        while (!open.empty() && scanner.accept(')')) {
            take_node(scanner, tree, &attributes);
            for (; waiting.size() > open.back(); waiting.pop_back())
                tree.parent[waiting.back()] = tree.root();
            waiting.push_back(tree.root());
            open.pop_back();
        }
        if (open.empty()) break;
        if (!scanner.accept(',')) fail_unexpected(scanner, open.size());
    }
    if (!scanner.accept(';') && scanner.peek() != 0) fail_unexpected(scanner, 0);
    return with_attributes(std::move(tree), attributes);
}

Tree parse_newick(std::string_view text, const std::string& source) {
    const Source named{text, source};
    Scanner scanner{named, text};
    Tree tree = take_newick(scanner);
    if (scanner.peek() != 0) scanner.fail("text follows the end of the tree");
    return tree;
}

std::string format_newick(const Tree& tree, std::span<const std::string> comments) {
    // Each inner node opens just before the first tip of its subtree.
    std::vector<int> first_tip(tree.size(), kNone);
    std::vector<int> opened(tree.size(), 0);
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) {
            first_tip[node] = node;
        } else {
            ++opened[first_tip[node]];
        }
        const int parent = tree.parent[node];
        if (parent != kNone && first_tip[parent] == kNone) first_tip[parent] = first_tip[node];
    }
    std::string text;
    for (int node = 0; node < tree.size(); ++node) {
        if (!tree.is_tip(node)) {
            text += ')';
        } else if (node > 0) {
            text += ',';
        }
        text.append(opened[node], '(');
        append_node(text, tree, node, comments);
    }
    return text + ';';
}

}  // namespace esr::inline formats::inline tree
