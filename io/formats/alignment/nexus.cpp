#include "io/formats/alignment/nexus.hpp"

#include <algorithm>

#include "io/formats/alignment/parsers.hpp"
#include "models/alphabet.hpp"

namespace esr::inline formats::inline alignment {
namespace {

bool holds_matrix(const std::string& block) { return block == "DATA" || block == "CHARACTERS"; }

bool is_unfinished_line(std::string_view rest) {
    const std::size_t end = rest.find_first_of(";\n");
    return end == std::string_view::npos || (rest[end] == '\n' && trim(rest.substr(end)).empty());
}

/// What DIMENSIONS and FORMAT say.
struct Layout {
    std::size_t sequences = 0;  ///< 0 where not declared.
    std::size_t columns = 0;
    bool interleaved = false;
    char gap = '-';
    char missing = '?';
    char match = 0;
    DataType data_type = DataType::unstated;
};

void read_settings(Scanner& scanner, Layout& layout) {
    const Source& source = scanner.source;
    while (scanner.peek() != 0) {
        const std::string_view at = scanner.rest;
        const std::string key = upper(scanner.word("="));
        const std::string value = scanner.accept('=') ? scanner.word("") : "";
        const bool on = !equals_any_case(value, "no") && !equals_any_case(value, "false");
        if (key == "NTAX" || key == "NCHAR") {
            const std::optional<int> count = to_count(value);
            if (!count) source.fail_at(at, "{} is not a count", quote(value));
            (key == "NTAX" ? layout.sequences : layout.columns) = *count;
            check_dimensions(source, at, layout.sequences, layout.columns);
        } else if (key == "GAP" || key == "MISSING" || key == "MATCHCHAR") {
            if (value.size() != 1) source.fail_at(at, key + " needs one character");
            (key == "GAP" ? layout.gap : key == "MISSING" ? layout.missing : layout.match) = upper(value[0]);
        } else if (key == "DATATYPE") {
            layout.data_type = data_type_named(upper(value));
        } else if (key.starts_with("INTERLEAVE")) {
            layout.interleaved = on;
        } else if ((key == "TRANSPOSE" && on) || key == "NOLABELS" || (key == "LABELS" && !on)) {
            source.fail_at(at, "a transposed or unlabelled matrix is not read: save the alignment as FASTA");
        }
    }
}

/// The letter for a set such as {IL}: B, Z or J where one stands for it, or else unknown.
char take_state_set(Scanner& scanner) {
    const std::size_t end = scanner.rest.find_first_of(")}\n");
    if (end == std::string_view::npos || scanner.rest[end] == '\n') {
        scanner.fail("this set of states is not closed on its line");
    }
    StateSet states = 0;
    for (const char c : scanner.rest.substr(0, end)) states |= is_letter(c) ? state_set(upper(c)) : 0;
    scanner.rest.remove_prefix(end + 1);
    for (char letter = 'A'; letter <= 'Z'; ++letter) {
        if (states != kAnyState && state_set(letter) == states) return letter;
    }
    return 'X';
}

/// Appends the rest of the line, or stops at the first blank that finds the row `full` columns long.
void take_residues(Scanner& scanner, const Layout& layout, Record& record, std::size_t full) {
    std::string_view& rest = scanner.rest;
    while (!rest.empty() && rest.front() != '\n') {
        const char c = upper(rest.front());
        if (c == '[') {
            scanner.skip_comment();
        } else if (is_blank(c)) {
            if (record.residues.size() >= full) return;
            rest.remove_prefix(1);
        } else if (c == '{' || c == '(') {
            record.residues += take_state_set(scanner);
        } else {
            const bool is_missing = c == layout.missing && c != 'X';
            const char meant = c == layout.match ? kMatch : c == layout.gap ? '-' : is_missing ? '?' : c;
            if (c != layout.match && !is_residue(meant) && !record.is_annotation)
                scanner.fail(not_a_residue(rest, record));
            record.residues += meant;
            rest.remove_prefix(1);
        }
        check_dimensions(scanner.source, rest, 0, record.residues.size());
    }
}

[[noreturn]] void fail_length(const Source& source, const Record& record, std::size_t length,
                              const Layout& layout) {
    source.fail_at(record.at,
                   "{} has {} columns, but NCHAR is {}: the sequences are not aligned, or "
                   "NCHAR or INTERLEAVE is wrong",
                   quote(record.name), length, layout.columns);
}

Records read_interleaved(Scanner& scanner, const Layout& layout) {
    Blocks blocks(scanner.source);
    while (scanner.peek() != 0) {
        const std::string_view at = scanner.rest;
        take_residues(scanner, layout, blocks.line(scanner.word(""), at), std::string::npos);
    }
    return blocks.finish();
}

Records read_sequential(Scanner& scanner, const Layout& layout) {
    const Source& source = scanner.source;
    Records records;
    while (scanner.peek() != 0) {
        const std::string_view at = scanner.rest;
        Record& record = add_record(source, records, scanner.word(""), at);
        take_residues(scanner, layout, record, layout.columns);
        while (record.residues.size() < layout.columns && scanner.peek() != 0) {
            // A short row must not be made up from the next row's name, so a further line has to fit whole.
            const std::size_t before = record.residues.size();
            std::string_view line = scanner.rest;
            line = take_line(line);
            const std::string_view word = take_word(line);
            const bool is_name = !trim(line).empty() && std::ranges::any_of(word, [&](char c) {
                return (is_digit(c) || c == '_' || c == '\'') && c != layout.gap && c != layout.missing;
            }) && !contains(word, "[");
            if (!is_name) take_residues(scanner, layout, record, std::string::npos);
            if (is_name || record.residues.size() > layout.columns) {
                fail_length(source, record, before > 0 ? before : record.residues.size(), layout);
            }
        }
        if (record.residues.size() != layout.columns)
            fail_length(source, record, record.residues.size(), layout);
    }
    return records;
}

Records read_matrix(Scanner& scanner, const Layout& layout) {
    const Source& source = scanner.source;
    const std::string_view at = scanner.rest;
    Records records = layout.interleaved || layout.columns == 0 ? read_interleaved(scanner, layout)
                                                                : read_sequential(scanner, layout);
    if (records.empty()) source.fail_at(at, "the matrix is empty");
    if (layout.sequences != 0 && records.size() != layout.sequences) {
        source.fail_at(at,
                       "NTAX is {}, but the matrix has {} names: sequences are missing or extra, "
                       "or a name is repeated",
                       layout.sequences, records.size());
    }
    const std::string& first = records.front().residues;
    const std::size_t columns = layout.columns != 0 ? layout.columns : first.size();
    for (const Record& record : records) {
        if (record.residues.size() != columns) {
            fail_length(source, record, record.residues.size(), {.columns = columns});
        }
    }
    copy_first_row(source, records, kMatch);
    return records;
}

}  // namespace

bool for_each_nexus_command(const Source& source, const std::function<void(NexusCommand&)>& visit) {
    Scanner scanner{source, source.text};
    scanner.word(";");  // #NEXUS
    std::string block;
    bool has_tree = false;
    while (scanner.peek() != 0) {
        if (block == "TREES" && has_tree && is_unfinished_line(scanner.rest)) return false;
        Scanner arguments{source, scanner.statement()};
        const std::string name = upper(arguments.word("=*"));
        if (name == "BEGIN") block = upper(arguments.word(""));
        if (name == "END" || name == "ENDBLOCK") block.clear();
        has_tree = block == "TREES" && (has_tree || name == "TREE" || name == "UTREE");
        NexusCommand command{block, name, arguments};
        visit(command);
    }
    if (has_tree) return false;
    if (holds_matrix(block) || block == "TAXA" || block == "TREES" || block == "MODELS") {
        source.fail_at(scanner.rest, "no 'END;' closes the {} block: is the file cut off?", block);
    }
    return true;
}

Matrix parse_nexus_matrix(const Source& source) {
    Layout layout;
    Records records;
    for_each_nexus_command(source, [&](NexusCommand& command) {
        if (!holds_matrix(command.block) && command.block != "TAXA") return;
        if (command.name == "DIMENSIONS" || command.name == "FORMAT")
            read_settings(command.arguments, layout);
        if (command.name != "MATRIX") return;
        if (!records.empty()) {
            source.fail_at(command.arguments.rest, "a second matrix: a file may hold only one alignment");
        }
        records = read_matrix(command.arguments, layout);
    });
    return {std::move(records), layout.data_type};
}

}  // namespace esr::inline formats::inline alignment
