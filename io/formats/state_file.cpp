#include "io/formats/state_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "io/formats/tsv.hpp"
#include "models/vectors.hpp"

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

void write_row(std::ostream& out, const std::string& first_fields, std::size_t site, int column,
               const Distribution& distribution, std::span<const OtherLetter> others) {
    const auto other = std::ranges::lower_bound(others, column, {}, &OtherLetter::column);
    const bool is_other = other != others.end() && other->column == column && other->probability >= 0.5F;
    const char state = is_other ? other->letter : kLetters[most_probable_state(distribution)];
    out << fmt::format("{}\t{}\t{}\t{:.5f}\n", first_fields, site, state, fmt::join(distribution, "\t"));
}

}  // namespace

void write_state_header(std::ostream& out, const std::vector<std::string>& comments, bool has_parts) {
    constexpr std::size_t kFreeLines = 3;
    std::vector<std::string> lines(kFreeLines);
    for (std::size_t i = 0; i < comments.size(); ++i) lines[std::min(i, kFreeLines - 1)] += ' ' + comments[i];
    for (std::string& line : lines) {
        std::ranges::replace_if(
            line, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
        out << '#' << line << '\n';
    }
    out << "# Fields are parted by tabs. In R: read.table(FILE, header=TRUE)\n"
           "#   Node:  the name in the tree\n";
    out << (has_parts ? "#   Part:  the part, from 1\n#   Site:  the column of that part, from 1\n"
                      : "#   Site:  the column of the alignment, from 1\n");
    out << "#   State: the residue with the highest p_X\n"
           "#   p_X:   the posterior probability of residue X\n";
    out << (has_parts ? "Node\tPart\tSite\tState" : "Node\tSite\tState");
    for (const char letter : kLetters) out << "\tp_" << letter;
    out << '\n';
}

void write_state_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                      std::span<const std::uint8_t> wanted, std::span<const OtherLetter> others) {
    const std::string name = node_field(node);
    for (std::size_t column = 0; column < columns.size(); ++column) {
        if (!wanted.empty() && wanted[column] == 0) continue;
        write_row(out, name, column + 1, static_cast<int>(column), columns[column], others);
    }
}

void write_part_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                     const Partition& partition, std::span<const OtherLetter> others) {
    if (!partition.has_parts()) return write_state_rows(out, node, columns, {}, others);
    std::vector<int> order = counting(columns.size());
    std::ranges::stable_sort(order, {}, [&](int column) { return partition.block_of(column); });
    std::vector<std::size_t> sites(partition.blocks.size());
    const std::string name = node_field(node);
    for (const int column : order) {
        const int block = partition.block_of(column);
        write_row(out, fmt::format("{}\t{}", name, block + 1), ++sites[block], column, columns[column],
                  others);
    }
}

}  // namespace esr::inline formats
