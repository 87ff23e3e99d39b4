#include "io/formats/state_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "io/formats/tsv.hpp"

namespace esr::inline formats {
namespace {

/// R's read.table parts fields at any blank, starts a comment at #, and takes both kinds of quotation mark.
std::string node_field(const std::string& node) {
    const std::string field = tsv_field(node);
    if (!field.starts_with('"'))
        return field.find_first_of(" #'") == std::string::npos ? field : '"' + field + '"';
    // Unless it is told the separator, it does not know a doubled quotation mark.
    const bool can_stand_alone =
        !field.starts_with("\"'") && node.find_first_of("\t\r\n#'") == std::string::npos;
    return can_stand_alone ? '\'' + node + '\'' : field;
}

}  // namespace

void write_state_header(std::ostream& out, const std::vector<std::string>& comments) {
    constexpr std::size_t kFreeLines = 3;
    std::vector<std::string> lines(kFreeLines);
    for (std::size_t i = 0; i < comments.size(); ++i) lines[std::min(i, kFreeLines - 1)] += ' ' + comments[i];
    for (std::string& line : lines) {
        std::ranges::replace_if(
            line, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
        out << '#' << line << '\n';
    }
    out << "# Fields are parted by tabs. In R: read.table(FILE, header=TRUE)\n"
           "#   Node:  the name in the tree\n"
           "#   Site:  the column of the alignment, from 1\n"
           "#   State: the residue with the highest p_X\n"
           "#   p_X:   the posterior probability of residue X\n";
    out << "Node\tSite\tState";
    for (const char letter : kLetters) out << "\tp_" << letter;
    out << '\n';
}

void write_state_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                      std::span<const std::uint8_t> wanted, std::span<const OtherLetter> others) {
    const std::string name = node_field(node);
    for (std::size_t column = 0; column < columns.size(); ++column) {
        if (!wanted.empty() && wanted[column] == 0) continue;
        const Distribution& distribution = columns[column];
        const auto other =
            std::ranges::lower_bound(others, static_cast<int>(column), {}, &OtherLetter::column);
        const bool is_other = other != others.end() && other->column == column && other->probability >= 0.5F;
        const char state = is_other ? other->letter : kLetters[most_probable_state(distribution)];
        out << fmt::format("{}\t{}\t{}\t{:.5f}\n", name, column + 1, state, fmt::join(distribution, "\t"));
    }
}

}  // namespace esr::inline formats
