#include "io/formats/family.hpp"

#include <map>

#include "io/formats/newick.hpp"
#include "io/formats/text.hpp"

namespace esr {

Family read_family(const FamilyOptions& options) {
    const std::string text = read_text(options.alignment_path);
    const Source source{text, options.alignment_path};
    Family family;
    Alignment& alignment = family.alignment;
    alignment.alphabet = options.alphabet;
    std::map<std::string, int> rows;
    for (std::string_view rest = text; !rest.empty();) {
        std::string_view line = trim(take_line(rest));
        if (line.starts_with('>')) {
            line.remove_prefix(1);
            alignment.names.emplace_back(take_word(line));
            if (!rows.emplace(alignment.names.back(), alignment.sequences()).second) {
                source.fail(line, "repeated name " + quote(alignment.names.back()));
            }
            alignment.rows.emplace_back();
        } else if (!line.empty()) {
            if (alignment.rows.empty()) source.fail(line, "not FASTA");
            alignment.rows.back() += upper(line);
        }
    }
    for (const std::string& row : alignment.rows) {
        if (row.size() != alignment.columns()) source.fail("the sequences are not aligned");
    }
    Tree& tree = family.tree = parse_newick(read_text(options.tree_path), options.tree_path);
    for (int node = 0; node < tree.size(); ++node) {
        if (!tree.is_tip(node)) continue;
        const auto row = rows.extract(tree.label[node]);
        if (!row) source.fail("no sequence for the tip " + quote(tree.label[node]));
        tree.sequence[node] = row.mapped();
    }
    if (!rows.empty()) source.fail("the tree has no tip " + quote(rows.begin()->first));
    return family;
}

}  // namespace esr
