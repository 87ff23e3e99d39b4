#include "io/formats/format.hpp"

#include "io/formats/text.hpp"

namespace esr {
namespace {

bool starts_like_newick(std::string_view text) { return text.starts_with('(') || text.starts_with('['); }

bool starts_like_fasta(std::string_view text) {
    std::string_view line = trim(take_filled_line(text));
    while (line.starts_with(';') || line.starts_with('#')) line = trim(take_filled_line(text));
    return line.starts_with('>');
}

}  // namespace

std::string_view skip_tree_counts(std::string_view text) {
    std::string_view rest = text;
    std::string_view line = take_filled_line(rest);
    return to_count(take_word(line)) && starts_like_newick(trim(rest)) ? rest : text;
}

Format detect_format(std::string_view text) {
    text = trim(text);
    std::string_view line = text.substr(0, std::min<std::size_t>(text.find('\n'), 200));
    if (starts_any_case(line, "#NEXUS")) return Format::nexus;
    if (line.starts_with('#') && starts_any_case(trim(line.substr(1)), "STOCKHOLM")) return Format::stockholm;
    if (starts_like_fasta(text)) return Format::fasta;
    if (starts_like_newick(trim(skip_tree_counts(text)))) return Format::newick;
    if (line.starts_with("IQ-TREE") || contains(text, "\nSUBSTITUTION PROCESS")) return Format::iqtree_report;
    // MUSCLE, ProbCons and Kalign write Clustal's layout under their own names.
    if (starts_any_case(line, "CLUSTAL") || contains(upper(line), "MULTIPLE SEQUENCE ALIGNMENT")) {
        return Format::clustal;
    }
    if (to_count(take_word(line)) && to_count(take_word(line))) return Format::phylip;
    return Format::unknown;
}

}  // namespace esr
