#include "io/formats/alignment/alignment_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/formats/alignment/annotation.hpp"
#include "io/formats/alignment/fasta.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/formats/alignment/parsers.hpp"
#include "io/formats/names.hpp"

namespace esr::inline formats::inline alignment {
namespace {

Matrix parse_matrix(const Source& source, Format format, std::vector<std::string>& notes) {
    switch (format) {
        case Format::fasta:
            return {parse_fasta(source)};
        case Format::phylip:
            return {parse_phylip(source, notes)};
        case Format::clustal:
            return {parse_clustal(source)};
        case Format::stockholm:
            return {parse_stockholm(source)};
        case Format::mega:
            return parse_mega(source);
        case Format::msf:
            return parse_msf(source);
        case Format::nexus:
            if (Matrix matrix = parse_nexus_matrix(source); !matrix.records.empty()) return matrix;
            source.fail("this NEXUS file holds no alignment (no MATRIX): are -s and -t swapped?");
        case Format::paml_rst:
            source.fail("is PAML's rst file, not an alignment: give it to -t");
        case Format::newick:
            source.fail("holds a tree, not an alignment: are -s and -t swapped?");
        case Format::iqtree_report:
            source.fail("is an IQ-TREE report, not an alignment: give it to -m or -t");
        case Format::unknown:
            break;
    }
    std::string_view text = trim(source.text);
    if (text.empty()) source.fail("the file is empty");
    const std::string_view line = take_line(text);
    source.fail_at(line,
                   "not an alignment in FASTA, PHYLIP, NEXUS, Clustal, Stockholm, MEGA or MSF format: it "
                   "starts with {}",
                   quote(line.substr(0, 40)));
}

/// A consensus waits for the tree, which may have it as a tip.
void drop_annotation(const Source& source, Records& records, AnnotationRows choice, AlignmentFile& file) {
    if (choice == AnnotationRows::keep) {
        for (const Record& record : records) {
            const auto odd = std::ranges::find_if_not(record.residues, is_residue);
            if (odd == record.residues.end()) continue;
            source.fail_at(record.at, "{} cannot be kept as a sequence: it holds {}", quote(record.name),
                           quote({&*odd, 1}));
        }
        return;
    }
    const auto is_structure = [](const Record& record) { return looks_like_structure(record.residues); };
    const auto is_plain = [&](const Record& record) {
        return !record.is_annotation && !is_structure(record);
    };
    // Where no row looks otherwise, these are the sequences' own letters.
    const bool has_plain = std::ranges::any_of(records, is_plain);
    for (Record& record : records) {
        if (has_plain && !record.is_annotation && is_structure(record)) {
            if (choice == AnnotationRows::by_name) {
                source.fail_at(record.at,
                               "{} looks like secondary structure, not like a sequence: give "
                               "--annotation-rows drop or --annotation-rows keep",
                               quote(record.name));
            }
            record.is_annotation = true;
        }
        if (record.is_annotation) file.annotation.push_back(record.name);
    }
    if (file.annotation.empty()) return;
    std::erase_if(records, [](const Record& record) { return record.is_annotation; });
    file.notes.push_back(fmt::format("{}: leaving out {} rows that are annotation, such as {}", source.name,
                                     file.annotation.size(), quote(first_word(file.annotation.front()))));
}

void check_names_differ(const Source& source, const Records& records) {
    std::unordered_map<std::string_view, std::string_view> places;
    for (const Record& record : records) {
        const auto [first, is_new] = places.try_emplace(record.name, record.at);
        if (is_new) continue;
        source.fail_at(record.at, "the name {} is repeated: it is also on {}", quote(record.name),
                       source.line_of(first->second));
    }
}

void check_aligned(const Source& source, const Records& records) {
    std::vector<int> lengths;
    for (const Record& record : records) lengths.push_back(static_cast<int>(record.residues.size()));
    const int usual = commonest(lengths);
    const std::size_t odd =
        std::ranges::find_if(lengths, [&](int n) { return n != usual; }) - lengths.begin();
    if (odd == records.size()) return;
    std::string cause = "the sequences are not aligned (ragged rows)";
    if (odd + 1 == records.size() && lengths[odd] < usual) {
        cause += ", or the file is cut off";
    } else if (std::ranges::none_of(
                   records, [](const Record& r) { return std::ranges::any_of(r.residues, is_gap); })) {
        cause += "; they have no gaps, so they look unaligned: align them first";
    }
    const Record& example = records[std::ranges::find(lengths, usual) - lengths.begin()];
    source.fail_at(records[odd].at, "{} has length {} but {} has length {}: {}", quote(records[odd].name),
                   lengths[odd], quote(example.name), usual, cause);
}

void drop_excluded_columns(const Source& source, AlignmentFile& file) {
    const std::vector<bool> excluded = nexus_excluded_columns(source, file.alignment.columns(), file.notes);
    const auto count = std::count(excluded.begin(), excluded.end(), true);
    if (count == 0) return;
    if (count == file.alignment.columns())
        source.fail("its EXSET or ELIMINATE excludes every column; --keep-excluded reads them all");
    for (std::string& row : file.alignment.rows) {
        std::size_t kept = 0;
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (!excluded[column]) row[kept++] = row[column];
        }
        row.resize(kept);
    }
    file.notes.push_back(
        fmt::format("{}: leaving out the {} of {} columns that its EXSET or ELIMINATE excludes. The rest are "
                    "numbered from 1, and ancestors have only those; --keep-excluded reads them all",
                    source.name, count, excluded.size()));
    file.excluded = excluded;
}

}  // namespace

AlignmentFile parse_alignment(const Source& source, const AlignmentOptions& options) {
    const Format format = detect_format(source.text);
    AlignmentFile file{.names_are_headers = format == Format::fasta};
    Matrix matrix = parse_matrix(source, format, file.notes);
    Records& records = matrix.records;
    drop_annotation(source, records, options.annotation, file);
    if (records.empty()) source.fail("holds no sequences: is the file cut off?");
    if (!options.alphabet_declared) check_not_nucleotides(source, matrix, file.notes);
    check_names_differ(source, records);
    if (format == Format::fasta && is_a3m(source, records)) {
        pad_insertions(source, records);
        file.notes.push_back(
            source.name +
            ": read as A3M. Its lower-case insertions get columns of their own, in which they "
            "start at the left and are not aligned with each other");
    }
    check_aligned(source, records);

    const bool dots_are_gaps = format == Format::stockholm || format == Format::msf;
    const Dots dots = options.dots ? *options.dots : dots_are_gaps ? Dots::gaps : infer_dots(source, records);
    if (dots == Dots::first_sequence) {
        copy_first_row(source, records, '.');
        file.notes.push_back(source.name + ": '.' is read as the residue of the first sequence");
    }
    for (Record& record : records) {
        file.alignment.names.push_back(std::move(record.name));
        for (char& c : record.residues) c = is_gap(c) ? '-' : upper(c);
        file.alignment.rows.push_back(std::move(record.residues));
    }
    if (format == Format::nexus && !options.keep_excluded) drop_excluded_columns(source, file);
    return file;
}

void check_usable(const Source& source, const Alignment& alignment) {
    if (alignment.sequences() < 2) source.fail("holds only one sequence; at least 2 are needed");
    const auto has_residue = [](const std::string& row) {
        return std::ranges::any_of(row, [](char c) { return state_set(c) != kAnyState; });
    };
    if (std::ranges::none_of(alignment.rows, has_residue)) source.fail("the sequences hold no residues");
    for (const std::string& name : alignment.names) {
        const auto fail = [&](const std::string& cause) { source.fail("the name " + quote(name) + cause); };
        if (name.size() > kMaxNameBytes)
            fail(fmt::format(" is longer than the limit of {} bytes", kMaxNameBytes));
        if (!is_utf8(name)) fail(" is not UTF-8: save the file as UTF-8");
        if (std::ranges::any_of(name, is_control)) {
            fail(" holds a control character");
        }
    }
}

}  // namespace esr::inline formats::inline alignment
