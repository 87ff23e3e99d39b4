#include "io/formats/alignment/parsers.hpp"

#include "io/formats/scanner.hpp"

namespace esr::inline formats::inline alignment {
namespace {

/// What `!Format` says.
struct MegaFormat {
    DataType data_type = DataType::unstated;
    std::optional<int> sequences;
    std::optional<int> columns;
    char identical = '.';
    char gap = '-';
    char missing = '?';
};

void read_format(Scanner settings, MegaFormat& format) {
    while (settings.peek() != 0) {
        const std::string_view at = settings.rest;
        const std::string key = upper(settings.word("="));
        const std::string value = settings.accept('=') ? upper(settings.word("")) : "";
        if (key == "DATATYPE") {
            if (value == "DISTANCE")
                settings.source.fail_at(at, "this MEGA file holds distances, not sequences");
            format.data_type = data_type_named(value);
        }
        if (key == "NSEQS" || key == "NTAXA") format.sequences = to_count(value);
        if (key == "NSITES") format.columns = to_count(value);
        if (value.size() != 1) continue;
        if (key == "IDENTICAL" || key == "MATCHCHAR") format.identical = value[0];
        if (key == "INDEL") format.gap = value[0];
        if (key == "MISSING") format.missing = value[0];
    }
}

/// A title or a description is free text, in which quotes and brackets mean nothing.
void take_command(Scanner& scanner, MegaFormat& format) {
    const std::size_t end = scanner.rest.find(';');
    if (end == std::string_view::npos) scanner.fail("no ';' ends this command: is the file cut off?");
    std::string_view command = scanner.rest.substr(1, end - 1);
    if (equals_any_case(take_word(command), "Format")) read_format({scanner.source, command}, format);
    scanner.rest.remove_prefix(end + 1);
}

/// `#Human_{Mammal}` puts Human in a group.
std::string take_name(Scanner& scanner) {
    std::string_view name = take_word(scanner.rest).substr(1);
    if (const std::size_t brace = name.rfind('{'); brace != std::string_view::npos && name.ends_with('}')) {
        name = name.substr(0, brace);
        if (name.ends_with('_')) name.remove_suffix(1);
    }
    return std::string(name);
}

void take_residue(Scanner& scanner, const MegaFormat& format, Record& record) {
    const char c = upper(scanner.rest.front());
    if (c == format.gap || c == format.identical || (c == format.missing && c != 'X')) {
        record.residues += c == format.gap ? '-' : c == format.identical ? kMatch : '?';
        check_dimensions(scanner.source, scanner.rest, 0, record.residues.size());
    } else {
        if (!is_residue(c)) scanner.fail(not_a_residue(scanner.rest, record));
        append_residues(scanner.source, scanner.rest.substr(0, 1), record);
    }
    scanner.rest.remove_prefix(1);
}

void check_counts(const Source& source, const MegaFormat& format, const Records& records) {
    if (format.sequences && *format.sequences != records.size()) {
        source.fail("NSeqs is {}, but there are {} sequences: is the file cut off?", *format.sequences,
                    records.size());
    }
    for (const Record& record : records) {
        if (!format.columns || *format.columns == record.residues.size()) continue;
        source.fail_at(record.at,
                       "{} has {} columns, but NSites is {}: the sequences are not aligned, "
                       "or the file is cut off",
                       quote(record.name), record.residues.size(), *format.columns);
    }
}

}  // namespace

Matrix parse_mega(const Source& source) {
    Scanner scanner{source, source.text};
    take_word(scanner.rest);  // #MEGA
    MegaFormat format;
    Blocks blocks(source);
    Record* record = nullptr;
    while (const char next = scanner.peek()) {
        const std::string_view at = scanner.rest;
        if (next == '!') {
            take_command(scanner, format);
        } else if (next == '#') {
            record = &blocks.line(take_name(scanner), at);
        } else if (record == nullptr) {
            take_line(scanner.rest);  // The first versions have a TITLE line and remarks here.
        } else if (next == '"') {
            scanner.quoted();  // And they quote their comments.
        } else {
            take_residue(scanner, format, *record);
        }
    }
    Records records = blocks.finish();
    check_counts(source, format, records);
    if (!records.empty()) copy_first_row(source, records, kMatch);
    return {std::move(records), format.data_type};
}

}  // namespace esr::inline formats::inline alignment
