#include "io/formats/family.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "engine/core/error.hpp"
#include "io/formats/alignment/annotation.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/names.hpp"
#include "io/formats/tree/tips.hpp"
#include "io/formats/tree/tree_file.hpp"

namespace esr::inline formats {
namespace {

/// Where the tree knows a sequence by the first word of its header, the rest was a description.
void drop_descriptions(std::vector<std::string>& names, const NameMatch& match) {
    std::unordered_map<std::string, int> uses;
    for (const std::string& name : names) ++uses[std::string(first_word(name))];
    for (std::size_t i = 0; i < names.size(); ++i) {
        const std::string word(first_word(names[i]));
        if (match.by_first_word[i] && uses[word] == 1) names[i] = word;
    }
}

void note_respelling(const std::vector<std::string>& headers, const std::vector<std::string>& names,
                     const std::vector<std::string>& tips, const NameMatch& match,
                     std::vector<std::string>& notes) {
    std::vector<int> shortened;
    std::vector<int> respelt;
    for (int i = 0; i < names.size(); ++i) {
        if (match.tip[i] == kNone) continue;
        if (names[i] != headers[i]) shortened.push_back(i);
        if (names[i] != tips[match.tip[i]]) respelt.push_back(i);
    }
    if (!shortened.empty()) {
        notes.push_back(
            fmt::format("{} names match the tree up to their first blank, such as {}; the rest of "
                        "each header is taken as a description",
                        shortened.size(), quote(names[shortened.front()])));
    }
    if (!respelt.empty()) {
        const int i = respelt.front();
        notes.push_back(
            fmt::format("{} names are spelt differently in the tree, such as {} for {}; each has "
                        "one match, and results use the alignment's spelling",
                        respelt.size(), quote(tips[match.tip[i]]), quote(names[i])));
    }
}

void note_oddities(Family& family) {
    const Alignment& alignment = family.alignment;
    std::vector<bool> column_filled(alignment.columns());
    int empty_rows = 0;
    for (const std::string& row : alignment.rows) {
        bool filled = false;
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (row[column] != '-') column_filled[column] = filled = true;
        }
        empty_rows += filled ? 0 : 1;
    }
    const auto note_count = [&](std::ptrdiff_t count, std::string_view what) {
        if (count > 0) family.notes.push_back(fmt::format("{}: {}", what, count));
    };
    note_count(empty_rows, "sequences of gaps only, which keep their places");
    note_count(std::count(column_filled.begin(), column_filled.end(), false),
               "columns of gaps only, which keep their places");
    note_count(std::ranges::count_if(family.tree.length, [](double length) { return length < 0; }),
               "negative branch lengths, which count as zero");
}

/// A consensus would make every residue easy to predict. It stays only if the user's tree has a place for it.
void drop_consensus(AlignmentFile& file, const Tree& tree, const FamilyOptions& options) {
    Alignment& alignment = file.alignment;
    const std::optional<int> row = find_consensus(alignment);
    if (!row || options.reading.annotation == AnnotationRows::keep) return;
    const std::string name = quote(first_word(alignment.names[*row]));
    if (options.reading.annotation == AnnotationRows::by_name &&
        match_names(alignment.names, labels_of(tree, find_tips(tree))).tip[*row] != kNone) {
        file.notes.push_back(fmt::format(
            "{} counts as a sequence, since the tree has it; --annotation-rows drop leaves it out", name));
        return;
    }
    file.notes.push_back(
        fmt::format("{}: leaving out {} as the consensus of the other rows; --annotation-rows keep keeps it",
                    options.alignment_path, name));
    file.annotation.push_back(std::move(alignment.names[*row]));
    alignment.names.erase(alignment.names.begin() + *row);
    alignment.rows.erase(alignment.rows.begin() + *row);
}

/// A program that took the annotation for sequences has put it in the tree.
Tree without_annotation(Tree tree, const AlignmentFile& file) {
    if (file.annotation.empty()) return tree;
    const std::vector<int> tips = find_tips(tree);
    std::vector<std::string> rows = file.annotation;
    rows.insert(rows.end(), file.alignment.names.begin(), file.alignment.names.end());
    const NameMatch match = match_names(rows, labels_of(tree, tips));
    for (const int tip : tips) tree.sequence[tip] = 0;
    std::size_t kept = tips.size();
    for (std::size_t row = 0; row < file.annotation.size(); ++row) {
        if (match.tip[row] == kNone) continue;
        tree.sequence[tips[match.tip[row]]] = kNone;
        --kept;
    }
    if (kept > 0 && kept < tips.size()) tree = prune(tree);
    std::ranges::fill(tree.sequence, kNone);
    return tree;
}

}  // namespace

Family join_family(AlignmentFile file, Tree tree, const FamilyOptions& options) {
    name_numbered_tips(tree, file);
    drop_consensus(file, tree, options);
    tree = without_annotation(std::move(tree), file);
    const std::vector<int> tip_nodes = find_tips(tree);
    const std::vector<std::string> tips = labels_of(tree, tip_nodes);
    const std::vector<std::string>& headers = file.alignment.names;
    const NameMatch match = match_names(headers, tips);
    const std::string files = options.tree_path.empty()
                                  ? options.alignment_path + " and its tree"
                                  : fmt::format("{} and {}", options.alignment_path, options.tree_path);
    if (!match.ambiguity.empty()) throw InputError(fmt::format("{}: {}", files, match.ambiguity));
    const std::string unmatched = describe_unmatched(headers, tips, match);
    const std::ptrdiff_t common = match.pairs();
    if (!unmatched.empty() && (!options.common_names || common < 2)) {
        throw InputError(fmt::format("{}: the names do not match{}\n{}", files, unmatched,
                                     common < 2 ? "Fewer than 2 names are common to both."
                                                : "--common-names keeps only those that both have."));
    }

    Family family{.notes = std::move(file.notes)};
    std::vector<std::string> names = headers;
    if (file.names_are_headers) drop_descriptions(names, match);
    note_respelling(headers, names, tips, match, family.notes);
    family.alignment.alphabet = options.alphabet;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (match.tip[i] == kNone) continue;
        const int node = tip_nodes[match.tip[i]];
        tree.sequence[node] = family.alignment.sequences();
        tree.label[node] = names[i];
        family.alignment.names.push_back(std::move(names[i]));
        family.alignment.rows.push_back(std::move(file.alignment.rows[i]));
    }
    check_usable({{}, options.alignment_path}, family.alignment);
    family.tree = unmatched.empty() ? std::move(tree) : prune(tree);
    if (!unmatched.empty()) {
        family.notes.push_back(
            fmt::format("keeping the {} names that both files have; left out are{}", common, unmatched));
    }
    note_oddities(family);
    return family;
}

Family read_family(const FamilyOptions& given, const std::function<void(AlignmentFile&)>& extend) {
    const bool has_file = !extend || !given.alignment_path.empty();
    FamilyOptions options = given;
    if (!has_file) options.alignment_path = "the parts' files";
    const std::string text = has_file ? read_text(options.alignment_path) : "";
    const Source source{text, options.alignment_path};
    AlignmentFile file = has_file ? parse_alignment(source, options.reading) : AlignmentFile();
    if (extend) extend(file);
    if (options.tree_path.empty()) {
        std::optional<Tree> tree;
        if (has_file && options.own_tree != OwnTree::ignored)
            tree = parse_tree(source, options.tree_number, file.notes);
        if (tree) {
            if (options.own_tree == OwnTree::optional)
                file.notes.push_back(options.alignment_path + ": using its tree, as there is no -t");
            return join_family(std::move(file), std::move(*tree), options);
        }
        if (options.own_tree == OwnTree::required) source.fail("holds no tree: give one with -t");
        drop_consensus(file, {}, options);
        Family family{std::move(file.alignment), {}, std::move(file.notes)};
        family.alignment.alphabet = options.alphabet;
        check_usable(source, family.alignment);
        note_oddities(family);
        return family;
    }
    const std::string tree_text = read_text(options.tree_path);
    Tree tree = require_tree({tree_text, options.tree_path}, options.tree_number, file.notes);
    const bool from_report = detect_format(tree_text) == Format::iqtree_report;
    if (from_report) tree = restore_twins(tree, file);
    Family family = join_family(std::move(file), std::move(tree), options);
    family.tree_from_report = from_report;
    return family;
}

}  // namespace esr::inline formats
