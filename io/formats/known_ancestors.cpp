#include "io/formats/known_ancestors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "io/formats/alignment/fasta.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/formats/names.hpp"

namespace esr::inline formats {
namespace {

/// The one internal node that the user's tree labels with letters and then this number, or `kNone`.
int node_by_number(const Tree& tree, std::string_view number) {
    if (number.empty() || !std::ranges::all_of(number, is_digit)) return kNone;
    int found = kNone;
    for (int node = 0; node < tree.size(); ++node) {
        const std::string& label = tree.label[node];
        if (tree.is_tip(node) || label.size() <= number.size() || !label.ends_with(number)) continue;
        if (!std::all_of(label.begin(), label.end() - number.size(), is_letter)) continue;
        if (found != kNone) return kNone;
        found = node;
    }
    return found;
}

/// The name in a header that esr asr wrote, which may hold blanks; nothing for any other header.
std::optional<std::string_view> name_from_asr(std::string_view header) {
    const std::size_t end = header.rfind(" length=");
    if (end == std::string_view::npos || !contains(header.substr(end), " LnP=")) return std::nullopt;
    return header.substr(0, end);
}

/// Puts the sequences of a file of ancestors on their nodes.
class TruthMatcher {
public:
    TruthMatcher(const Tree& tree, int columns, const std::vector<std::string>& matches)
        : tree_(tree), columns_(columns), given_(separate_supports(tree)), named_(name_nodes(tree)) {
        for (const std::string& match : matches) {
            const std::size_t equals = match.rfind('=');
            if (equals == std::string::npos) throw InputError("--match takes NAME=NODE, not " + quote(match));
            const std::string target = match.substr(equals + 1);
            int node = find_node(named_, target);
            if (node == kNone && equals_any_case(target, "root")) node = named_.root();
            if (node == kNone) {
                throw InputError(fmt::format("--match: the tree has no node {}; the nearest name is {}",
                                             quote(target), quote(nearest(target, named_.label))));
            }
            matches_[match.substr(0, equals)] = node;
        }
    }

    [[nodiscard]] History read(const std::string& path, AlignmentOptions options,
                               const std::function<void(std::string_view)>& note) const {
        const std::string text = read_text(path);
        const Source source{text, path};
        check_has_columns(source);
        options.annotation = AnnotationRows::keep;  // A node may have any name.
        const AlignmentFile file = parse_alignment(source, options);
        std::ranges::for_each(file.notes, note);
        const Alignment& known = file.alignment;
        if (known.columns() != columns_) {
            source.fail("has {} columns and the alignment has {}: align them together", known.columns(),
                        columns_);
        }
        History truth(named_.size());
        int tips = 0;
        bool by_our_numbers = false;
        for (int row = 0; row < known.sequences(); ++row) {
            const int node = find(source, known.names[row]);
            if (named_.is_tip(node)) {
                ++tips;
                continue;
            }
            if (!truth[node].empty()) source.fail("two sequences are for node " + quote(named_.label[node]));
            truth[node] = known.rows[row];
            by_our_numbers |= name_from_asr(known.names[row]) && named_.label[node] != given_.label[node];
        }
        if (tips == known.sequences()) source.fail("holds only tips, and no ancestor");
        if (tips > 0) note(fmt::format("{}: leaving out {} sequences that are tips", path, tips));
        if (by_our_numbers)
            note(path +
                 ": its nodes are named as esr asr names them, which holds only if it had this topology");
        return truth;
    }

private:
    void check_has_columns(const Source& source) const {
        if (detect_format(source.text) != Format::fasta) return;
        for (const Record& record : parse_fasta(source)) {
            if (!name_from_asr(record.name) || record.residues.size() >= columns_) continue;
            source.fail_at(
                record.at,
                "this ancestor lacks some of the alignment's columns: of the files that esr asr writes, give "
                "the one that ends in .aligned.fasta");
        }
    }

    /// In asr's own files, the names that we made up mean what they mean here.
    [[nodiscard]] int find_own(std::string_view name) const {
        if (const auto match = matches_.find(std::string(name)); match != matches_.end())
            return match->second;
        for (int node = 0; node < named_.size(); ++node) {
            if (header_name(named_.label[node]) == name) return node;
        }
        return find_node(named_, name);
    }

    [[nodiscard]] int find(const Source& source, const std::string& header) const {
        if (const std::optional<std::string_view> own = name_from_asr(header)) {
            if (const int node = find_own(trim(*own)); node != kNone) return node;
            source.fail(
                "the tree has no node {}: give -t the .treefile that esr asr wrote beside it, or "
                "say which node it is with --match",
                quote(*own));
        }
        const std::string word(first_word(header));
        // A description may follow a name of several words, so the longest start that fits counts.
        for (std::string_view start = trim(std::string_view(header).substr(0, kMaxNameBytes)); !start.empty();
             start = trim(start.substr(0, start.find_last_of(" \t") + 1))) {
            const std::string name(start);
            if (const auto match = matches_.find(name); match != matches_.end()) return match->second;
            // A name that we made up, such as Node3, means another node in another program's files.
            const int node = find_node(named_, name);
            if (node == kNone) continue;
            if (named_.label[node] == given_.label[node] || named_.label[node] == "Root") return node;
        }
        if (const int node = node_by_number(tree_, word); node != kNone) return node;
        source.fail("the tree has no node labelled {0}: label it, or say which it is, as in --match {1}=root",
                    quote(header), word);
    }

    const Tree& tree_;
    int columns_;
    Tree given_;  ///< Its labels are the names that the user gave.
    Tree named_;
    std::map<std::string, int> matches_;
};

}  // namespace

History read_known_ancestors(const AncestorFile& file, const Tree& tree, int columns,
                             const std::function<void(std::string_view)>& note) {
    return TruthMatcher(tree, columns, file.matches).read(file.path, file.reading, note);
}

}  // namespace esr::inline formats
