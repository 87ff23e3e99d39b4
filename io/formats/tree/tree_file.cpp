#include "io/formats/tree/tree_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "io/formats/alignment/format.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/formats/alignment/parsers.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/formats/tree/tips.hpp"

namespace esr::inline formats::inline tree {
namespace {

/// Apart from inner labels: MrBayes writes its consensus twice, with and without supports.
bool same_tree(const Tree& a, const Tree& b) {
    if (a.parent != b.parent) return false;
    for (int node = 0; node < a.size(); ++node) {
        if (a.is_tip(node) && a.label[node] != b.label[node]) return false;
        const bool both_missing = std::isnan(a.length[node]) && std::isnan(b.length[node]);
        if (a.length[node] != b.length[node] && !both_missing) return false;
    }
    return true;
}

/// Sees the trees of a file go by, and keeps only the wanted one.
struct Choice {
    std::optional<int> number;
    int count = 0;
    bool all_same = true;
    Tree kept;
    std::function<void(Tree)> visit;  ///< If given, it gets them all instead.

    void offer(Tree tree) {
        ++count;
        if (visit) {
            visit(std::move(tree));
        } else if (count == number.value_or(1)) {
            kept = std::move(tree);
        } else if (all_same) {
            all_same = same_tree(kept, tree);
        }
    }
};

/// Skips PAML's `// remark` and `/* remark */`, which its own examples also spell `/ * remark */`.
bool skip_remark(Scanner& scanner) {
    if (scanner.peek() != '/') return false;
    std::string_view& rest = scanner.rest;
    if (rest.starts_with("//")) {
        if (starts_any_case(trim(take_line(rest).substr(2)), "end of file")) rest.remove_prefix(rest.size());
        return true;
    }
    if (!rest.starts_with("/*") && !rest.starts_with("/ *")) return false;
    const std::size_t end = rest.find("*/");
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 2);
    return true;
}

/// PAML reads as many trees as the first line says, so its users keep notes and spare trees below them.
void offer_newick(const Source& source, Choice& choice, std::vector<std::string>& notes) {
    const TreeHeader header = read_tree_header(source.text);
    Scanner scanner{source, header.rest};
    bool after_remark = false;
    while (scanner.peek() != 0) {
        if (scanner.accept(';')) continue;
        if (skip_remark(scanner)) {
            after_remark = true;
            continue;
        }
        const bool has_all =
            header.trees && choice.count >= std::max(*header.trees, choice.number.value_or(1));
        if (has_all || (after_remark && choice.count > 0 && scanner.peek() != '(')) {
            notes.push_back(fmt::format("{}: the text from {} on follows {}, and is not read", source.name,
                                        source.line_of(scanner.rest),
                                        has_all ? "the trees that the first line counts" : "the trees"));
            return;
        }
        choice.offer(take_newick(scanner));
        after_remark = false;
    }
}

/// Each of PAML's reconstructions gives its tree twice: with lengths, and then with numbered nodes.
void offer_rst(const Source& source, Choice& choice) {
    for (std::string_view rest = source.text; contains(rest, kRstTreeHeading);) {
        const std::string_view before = rest.substr(0, rest.find(kRstTreeHeading));
        Scanner scanner{source, rest.substr(before.size() + kRstTreeHeading.size())};
        Tree tree = take_newick(scanner);
        rest = scanner.rest;
        if (const std::size_t start = before.rfind("Ancestral reconstruction by");
            start != std::string_view::npos) {
            Scanner fitted{source, before.substr(start)};
            take_line(fitted.rest);
            if (fitted.peek() == '(') {
                Tree with_lengths = take_newick(fitted);
                if (with_lengths.parent == tree.parent) tree.length = std::move(with_lengths.length);
            }
        }
        choice.offer(std::move(tree));
    }
}

using Translation = std::unordered_map<std::string, std::string>;

Translation read_translation(Scanner& scanner) {
    Translation names;
    while (scanner.peek() != 0) {
        const std::string_view at = scanner.rest;
        const std::string key = scanner.word(",");
        const std::string name = scanner.word(",");
        if (name.empty() || (!scanner.accept(',') && scanner.peek() != 0)) {
            scanner.source.fail_at(at, "each entry of TRANSLATE needs a key, one name and a comma");
        }
        if (!names.emplace(key, name).second)
            scanner.source.fail_at(at, "TRANSLATE repeats the key " + quote(key));
        check_dimensions(scanner.source, at, names.size(), 0);
    }
    return names;
}

/// Without TRANSLATE, a number that is nobody's name stands for that place in the list of taxa.
Translation number_taxa(const std::vector<std::string>& labels) {
    Translation names;
    for (std::size_t i = 0; i < labels.size(); ++i) names.emplace(std::to_string(i + 1), labels[i]);
    for (const std::string& label : labels) names.erase(label);
    return names;
}

std::vector<std::string> read_taxon_labels(Scanner& scanner) {
    std::vector<std::string> labels;
    while (scanner.peek() != 0) {
        labels.push_back(scanner.word(""));
        check_dimensions(scanner.source, scanner.rest, labels.size(), 0);
    }
    return labels;
}

/// A DATA block lists its taxa by the rows of its matrix.
std::vector<std::string> matrix_labels(const Source& source) {
    std::vector<std::string> labels;
    for (Record& record : parse_nexus_matrix(source).records) labels.push_back(std::move(record.name));
    return labels;
}

bool has_numbered_tip(const Tree& tree) {
    return std::ranges::any_of(find_tips(tree),
                               [&](int tip) { return to_count(tree.label[tip]).has_value(); });
}

void offer_nexus(const Source& source, Choice& choice, std::vector<std::string>& notes) {
    std::optional<Translation> taxon_numbers;
    Translation translation;
    const bool whole = for_each_nexus_command(source, [&](NexusCommand& command) {
        Scanner& scanner = command.arguments;
        if (command.name == "TAXLABELS") taxon_numbers = number_taxa(read_taxon_labels(scanner));
        if (command.block != "TREES") return;
        if (command.name == "BEGIN") translation.clear();
        if (command.name == "TRANSLATE") translation = read_translation(scanner);
        if (command.name != "TREE" && command.name != "UTREE") return;
        while (!scanner.accept('=')) {
            if (scanner.peek() == 0) scanner.fail("expected '=' after the tree's name");
            scanner.word("=");
        }
        Tree tree = take_newick(scanner);
        if (translation.empty() && !taxon_numbers && has_numbered_tip(tree))
            taxon_numbers = number_taxa(matrix_labels(source));
        const Translation& names = translation.empty() && taxon_numbers ? *taxon_numbers : translation;
        for (const int tip : find_tips(tree)) {
            const auto name = names.find(tree.label[tip]);
            if (name == names.end()) continue;
            if (name->second.size() > kMaxNameBytes) {
                source.fail("a name is longer than the limit of {} bytes", kMaxNameBytes);
            }
            tree.label[tip] = name->second;
        }
        choice.offer(std::move(tree));
    });
    if (whole) return;
    notes.push_back(
        fmt::format("{}: no 'END;' closes its TREES block, as while a chain runs; it has {} whole trees",
                    source.name, choice.count));
}

/// The tree that the report's likelihood belongs to. A consensus may follow under another heading.
void offer_report(const Source& source, Choice& choice) {
    constexpr std::string_view kHeading = "\nTree in newick format:";
    const std::size_t heading = source.text.find(kHeading);
    if (heading == std::string_view::npos) source.fail("this IQ-TREE report holds no tree: is it cut off?");
    Scanner scanner{source, source.text.substr(heading + kHeading.size())};
    choice.offer(take_newick(scanner));
}

void offer_all(const Source& source, Choice& choice, std::vector<std::string>& notes) {
    const Format format = detect_format(source.text);
    if (trim(source.text).empty()) source.fail("the file is empty");
    if (format == Format::unknown) {
        const std::string_view text = trim(source.text);
        source.fail_at(text,
                       "not a tree in Newick or NEXUS format: it starts with " + quote(text.substr(0, 40)));
    }
    if (format == Format::newick) offer_newick(source, choice, notes);
    if (format == Format::nexus) offer_nexus(source, choice, notes);
    if (format == Format::paml_rst) offer_rst(source, choice);
    if (format == Format::iqtree_report) offer_report(source, choice);
    if (format == Format::stockholm) {
        const std::string text = stockholm_trees(source);
        offer_newick({text, source.name}, choice, notes);
    }
}

void check_tips(const Source& source, const Tree& tree) {
    std::unordered_set<std::string_view> seen;
    std::string_view previous;
    for (const int tip : find_tips(tree)) {
        const std::string& label = tree.label[tip];
        if (label.empty()) {
            source.fail(previous.empty() ? "the first tip has no name"
                                         : fmt::format("the tip after {} has no name", quote(previous)));
        }
        if (!seen.insert(label).second) source.fail("the tip name {} is repeated", quote(label));
        previous = label;
    }
}

}  // namespace

std::optional<Tree> parse_tree(const Source& source, std::optional<int> number,
                               std::vector<std::string>& notes) {
    Choice choice{number};
    offer_all(source, choice, notes);

    if (choice.count == 0) return std::nullopt;
    if (number && (*number < 1 || *number > choice.count)) {
        source.fail("has no tree {}: --tree-number goes from 1 to {}", *number, choice.count);
    }
    if (!number && !choice.all_same) {
        source.fail("holds {} trees: pick one with --tree-number", choice.count);
    }
    if (!number && choice.count > 1) {
        notes.push_back(fmt::format("{}: its {} trees have the same topology and lengths; using the first",
                                    source.name, choice.count));
    }
    check_tips(source, choice.kept);
    return std::move(choice.kept);
}

Tree require_tree(const Source& source, std::optional<int> number, std::vector<std::string>& notes) {
    if (std::optional<Tree> tree = parse_tree(source, number, notes)) return std::move(*tree);
    source.fail(detect_format(source.text) == Format::newick
                    ? "holds no tree"
                    : "holds no tree, and looks like an alignment: are -s and -t swapped?");
}

int for_each_tree(const Source& source, const std::function<void(Tree)>& visit,
                  std::vector<std::string>& notes) {
    Choice choice{.visit = [&](Tree tree) {
        check_tips(source, tree);
        visit(std::move(tree));
    }};
    offer_all(source, choice, notes);
    return choice.count;
}

Tree read_bare_tree(const Source& source, std::optional<int> number,
                    const std::function<void(std::string_view)>& note) {
    std::vector<std::string> notes;
    Tree tree = require_tree(source, number, notes);
    std::ranges::for_each(notes, note);
    if (tree.size() < 2) source.fail("the tree has no branch");
    // Supports from comments mean nothing in a tree that is taken as true.
    std::ranges::fill(tree.support, "");
    int tips = 0;
    int negative = 0;
    for (int node = 0; node < tree.root(); ++node) {
        const std::string& name = tree.label[node];
        if (std::isnan(tree.length[node])) {
            source.fail("every branch needs a length, but there is none above " +
                        (name.empty() ? "an unnamed node" : quote(name)));
        }
        negative += tree.length[node] < 0 ? 1 : 0;
        tree.length[node] = std::max(0.0, tree.length[node]);
        if (!tree.is_tip(node)) continue;
        if (!is_utf8(name) || std::ranges::any_of(name, is_control))
            source.fail("the name " + quote(name) + " is not printable UTF-8");
        tree.sequence[node] = tips++;
    }
    if (negative > 0) note(fmt::format("negative branch lengths, which count as zero: {}", negative));
    return tree;
}

}  // namespace esr::inline formats::inline tree
