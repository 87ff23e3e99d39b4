#include "workflows/node_options.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/formats/alignment/sequence_names.hpp"
#include "io/formats/names.hpp"
#include "io/formats/text.hpp"
#include "workflows/output/rule.hpp"
#include "workflows/rooted_tree.hpp"

namespace esr::workflows {
namespace {

/// So many typed names, or fewer, bracket an outgroup. A longer list is taken to be the whole of it.
constexpr std::size_t kMostBrackets = 4;

/// Finds sequences by what a user may call them.
class SequenceFinder {
public:
    explicit SequenceFinder(const Alignment& alignment) : alignment_(alignment), names_(alignment) {}

    /// In the alignment's spelling, or in any that a tree's tip may have.
    [[nodiscard]] std::optional<int> find(const std::string& name) const {
        if (const std::optional<int> row = names_.find(name)) return row;
        const NameMatch match = match_names(alignment_.names, {name});
        if (match.pairs() == 0 || !match.ambiguity.empty()) return std::nullopt;
        const auto row = static_cast<int>(std::ranges::find(match.tip, 0) - match.tip.begin());
        // A loose match passes over punctuation, and so could take a list or a pattern for one name.
        const auto is_lost = [&](char mark) {
            return contains(name, {&mark, 1}) && !contains(alignment_.names[row], {&mark, 1});
        };
        return std::ranges::any_of(std::string_view(",*?"), is_lost) ? std::nullopt : std::optional(row);
    }

    /// A name may itself hold a comma.
    [[nodiscard]] std::vector<std::string> items(const std::string& value) const {
        return find(value) ? std::vector{value} : split_lists({value});
    }

    void add(const std::string& item, bool may_be_file = true) {
        if (const std::optional<int> row = find(item)) {
            if (!names_.find(item)) respelt.emplace_back(item, *row);
            rows.insert(*row);
            return;
        }
        only_names = false;
        if (may_be_file && is_file(item)) return add_file(item);
        if (item.find_first_of("*?[") == std::string::npos) throw InputError(names_.complaint(item));
        bool fits = false;
        for (int row = 0; row < alignment_.sequences(); ++row) {
            if (!matches(item, alignment_.names[row])) continue;
            rows.insert(row);
            fits = true;
        }
        if (!fits) throw InputError("no sequence's name fits the pattern " + quote(item));
    }

    std::set<int> rows;
    bool only_names = true;
    std::vector<std::pair<std::string, int>> respelt;

private:
    /// Newick has `_` for a blank.
    static bool matches(const std::string& pattern, std::string name) {
        if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
        std::ranges::replace(name, ' ', '_');
        return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    }

    /// Names on lines of their own or with commas between them, or else the headers of a FASTA file.
    void add_file(const std::string& path) {
        const std::string text = read_text(path);
        const Source source{text, path};
        const bool is_fasta = trim(text).starts_with('>');
        if (trim(text).empty()) source.fail("the file names no sequence");
        for (std::string_view rest = text; !rest.empty();) {
            const std::string_view line = trim(take_line(rest));
            if (line.empty() || (is_fasta ? line.front() != '>' : line.front() == '#')) continue;
            try {
                const std::string value(trim(line.substr(is_fasta ? 1 : 0)));
                if (is_fasta) {
                    add(find(value) ? value : std::string(first_word(value)), false);
                } else {
                    for (const std::string& item : items(value)) add(item, false);
                }
            } catch (const InputError& error) {
                source.fail_at(line, std::string(error.what()));
            }
        }
    }

    const Alignment& alignment_;
    SequenceNames names_;
};

SequenceFinder find_all(const Alignment& alignment, const std::vector<std::string>& values) {
    SequenceFinder finder(alignment);
    for (const std::string& value : values) {
        for (const std::string& item : finder.items(value)) finder.add(item);
    }
    if (finder.rows.empty() && !values.empty()) throw InputError("the list of sequences is empty");
    return finder;
}

/// A loose match must not pass unseen.
std::vector<int> noted_rows(const Context& context, const Alignment& alignment,
                            const SequenceFinder& finder) {
    for (const auto& [name, row] : finder.respelt)
        context.note(fmt::format("taking {} for the sequence {}", quote(name), quote(alignment.names[row])));
    return {finder.rows.begin(), finder.rows.end()};
}

/// The name, which may be empty, and the list of tips. A sequence's name may hold `=` too.
std::pair<std::string, std::string> split_clade(const Alignment& alignment, const std::string& clade) {
    const std::size_t equals = clade.find('=');
    if (equals == std::string::npos || clade.find(',') < equals ||
        SequenceNames(alignment).find(trim(std::string_view(clade).substr(0, clade.find(',')))))
        return {"", clade};
    const std::string name(trim(std::string_view(clade).substr(0, equals)));
    const auto refuse = [&](const char* cause) {
        throw InputError(fmt::format("--mrca: {} cannot name an ancestor: {}", quote(name), cause));
    };
    if (name.empty()) refuse("it is empty");
    if (name.size() > kMaxNameBytes || !is_utf8(name) || std::ranges::any_of(name, is_control))
        refuse("it is too long, or is not printable UTF-8");
    if (is_support(name) || contains(name, "/"))
        refuse("a number, or what follows a slash, would be read as a support");
    if (is_made_up_name(name)) refuse("esr gives such names itself");
    if (SequenceNames(alignment).find(name)) refuse("a sequence has that name");
    return {name, clade.substr(equals + 1)};
}

SequenceFinder find_clade(const Alignment& alignment, const std::string& tips) {
    SequenceFinder finder = find_all(alignment, {tips});
    if (finder.rows.size() < 2)
        throw InputError("--mrca needs two sequences or more, with commas between them");
    return finder;
}

}  // namespace

RootChoice NodeOptions::choice(const Context& context, const Alignment& alignment, RootChoice stored) const {
    const std::array asked{!outgroup.empty(), midpoint, mad, keep_root};
    constexpr std::array kRootings{Rooting::outgroup, Rooting::midpoint, Rooting::mad, Rooting::top};
    if (std::ranges::count(asked, true) > 1)
        throw InputError(
            "a tree has one root: of two among --outgroup, --midpoint, --mad and --keep-root, give either, "
            "not both");
    if (const auto which = std::ranges::find(asked, true) - asked.begin(); which < std::ssize(asked)) {
        const SequenceFinder finder = find_all(alignment, outgroup);
        const RootChoice given{kRootings.at(which), noted_rows(context, alignment, finder),
                               !outgroup.empty() && finder.only_names && finder.rows.size() <= kMostBrackets,
                               stored.clades};
        if (!stored.clades.empty() && given != stored) {
            context.note(
                fmt::format("warning: this root is not the store's, so a stored name such as {} may now be "
                            "another node: each is the common ancestor of its tips",
                            quote(stored.clades.front().name)));
        }
        stored = given;
    }
    std::set<std::string> seen;
    for (const std::string& clade : clades) {
        const auto [name, tips] = split_clade(alignment, clade);
        const std::vector<int> rows = noted_rows(context, alignment, find_clade(alignment, tips));
        if (name.empty()) continue;
        if (!seen.insert(name).second)
            throw InputError(fmt::format("--mrca gives the name {} twice", quote(name)));
        const auto same = std::ranges::find(stored.clades, name, &NamedClade::name);
        (same != stored.clades.end() ? *same : stored.clades.emplace_back()) = {name, rows};
    }
    return stored;
}

void NodeOptions::require_names(const Alignment& alignment) const {
    for (const std::string& clade : clades) {
        if (split_clade(alignment, clade).first.empty())
            throw InputError("--mrca names an ancestor here: write it as --mrca NAME=TIP,TIP");
    }
}

void NodeOptions::check(const RootChoice& root, const Tree& tree) const {
    const bool has_clades = !clades.empty() || !root.clades.empty();
    if (has_clades && root.rooting == Rooting::given && (tree.size() == 0 || !is_rooted(tree))) {
        throw InputError(fmt::format(
            "--mrca needs a root, but {}. Root it with --outgroup NAME,..., --midpoint or --mad{}",
            tree.size() == 0
                ? "a search finds an unrooted tree"
                : "the tree is unrooted: its top node has three children or more, and is only where "
                  "the Newick text starts",
            tree.size() == 0 ? "" : ", or give --keep-root if that node is the root"));
    }
    if (tree.size() > 0) std::ignore = outline(tree, root);
}

std::vector<int> NodeOptions::chosen(const Alignment& alignment, const Tree& tree,
                                     const RootChoice& root) const {
    std::vector<int> nodes;
    const auto add = [&](int node) {
        if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
    };
    for (const std::string& value : names) {
        // A name may itself hold a comma.
        const bool whole = node_named(alignment, tree, root, value) != kNone;
        for (const std::string& name : whole ? std::vector{value} : split_lists({value}))
            add(require_node(alignment, tree, root, name, "--node"));
    }
    if (nodes.empty() && !names.empty()) throw InputError("--node names no node");
    for (const std::string& clade : clades) {
        const std::set<int> rows = find_clade(alignment, split_clade(alignment, clade).second).rows;
        add(ancestor_of_rows(tree, {rows.begin(), rows.end()}));
    }
    return nodes;
}

std::vector<int> find_sequences(const Context& context, const Alignment& alignment,
                                const std::vector<std::string>& values) {
    return noted_rows(context, alignment, find_all(alignment, values));
}

int node_named(const Alignment& alignment, const Tree& tree, const RootChoice& root,
               const std::string& name) {
    if (const auto clade = std::ranges::find(root.clades, name, &NamedClade::name);
        clade != root.clades.end())
        return ancestor_of_rows(tree, clade->rows);
    if (const int node = find_node(tree, name); node != kNone) return node;
    const std::optional<int> row = SequenceFinder(alignment).find(name);
    return row ? tips_by_sequence(tree)[*row] : kNone;
}

int require_node(const Alignment& alignment, const Tree& tree, const RootChoice& root,
                 const std::string& name, const char* option) {
    if (const int node = node_named(alignment, tree, root, name); node != kNone) return node;
    throw InputError(fmt::format("{}: the tree has no node {}; the nearest name is {}", option, quote(name),
                                 quote(nearest(name, tree.label))));
}

}  // namespace esr::workflows
