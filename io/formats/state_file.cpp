#include "io/formats/state_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "io/formats/tsv.hpp"

namespace esr {

void write_state_header(std::ostream& out, const std::vector<std::string>& comments) {
    for (std::string comment : comments) {
        std::ranges::replace_if(
            comment, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
        out << "# " << comment << '\n';
    }
    out << "Node\tSite\tState";
    for (const char letter : kLetters) out << "\tp_" << letter;
    out << '\n';
}

void write_state_rows(std::ostream& out, const std::string& node, std::span<const Distribution> columns,
                      std::span<const std::uint8_t> wanted) {
    // Unquoted, such a line would be read as a comment.
    std::string name = tsv_field(node);
    if (name.find('#') != std::string::npos && !name.starts_with('"')) name = '"' + name + '"';
    for (std::size_t column = 0; column < columns.size(); ++column) {
        if (!wanted.empty() && wanted[column] == 0) continue;
        const Distribution& distribution = columns[column];
        const char state = kLetters[std::ranges::max_element(distribution) - distribution.begin()];
        out << fmt::format("{}\t{}\t{}\t{:.5f}\n", name, column + 1, state, fmt::join(distribution, "\t"));
    }
}

}  // namespace esr
