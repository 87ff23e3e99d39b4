#include "io/formats/alignment_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "io/formats/clustal.hpp"
#include "io/formats/fasta.hpp"
#include "io/formats/format.hpp"
#include "io/formats/nexus.hpp"
#include "io/formats/phylip.hpp"
#include "io/formats/stockholm.hpp"

namespace esr {
namespace {

Records parse_records(const Source& source, Format format, std::vector<std::string>& notes) {
    switch (format) {
        case Format::fasta:
            return parse_fasta(source);
        case Format::phylip:
            return parse_phylip(source, notes);
        case Format::clustal:
            return parse_clustal(source);
        case Format::stockholm:
            return parse_stockholm(source);
        case Format::nexus:
            if (Records records = parse_nexus_matrix(source); !records.empty()) return records;
            source.fail("this NEXUS file holds no alignment (no MATRIX): are -s and -t swapped?");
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
    source.fail(line, fmt::format("not an alignment in FASTA, PHYLIP, NEXUS, Clustal or Stockholm format: it "
                                  "starts with {}",
                                  quote(line.substr(0, 40))));
}

void check_not_nucleotides(const Source& source, const Records& records) {
    std::array<std::size_t, 256> counts{};
    for (const Record& record : records) {
        for (const char c : record.residues) ++counts[static_cast<unsigned char>(upper(c))];
    }
    const auto total = [&](std::string_view letters) {
        double sum = 0;
        for (const unsigned char letter : letters) sum += counts[letter];
        return sum;
    };
    const double bases = total("ACGTUN");
    const double only_protein = total("EFIJLOPQZ");
    const double letters = bases + total("RYKMSWBDHV") + only_protein;
    // Proteins are about 30% ACGTN. The second test catches DNA that is rich in ambiguity codes.
    if (bases > 0.9 * letters || (letters >= 100 && only_protein == 0 && bases > 0.7 * letters)) {
        source.fail(
            fmt::format("this is DNA or RNA ({:.0f}% of the letters are A, C, G, T, U or N), and only "
                        "proteins can be analysed: translate it first",
                        100 * bases / letters));
    }
}

void check_names_differ(const Source& source, const Records& records) {
    std::unordered_map<std::string_view, std::string_view> places;
    for (const Record& record : records) {
        const auto [first, is_new] = places.try_emplace(record.name, record.at);
        if (is_new) continue;
        source.fail(record.at, fmt::format("the name {} is repeated: it is also on {}", quote(record.name),
                                           source.line_of(first->second)));
    }
}

/// A3M, or A2M without its dots: the rows agree once the lower-case insertions are left out.
bool omits_insert_gaps(const Records& records) {
    const auto matches = [](const Record& record) {
        return std::ranges::count_if(record.residues, [](char c) { return c == upper(c) && c != '.'; });
    };
    const auto first = matches(records.front());
    return first > 0 && std::ranges::all_of(records, [&](const Record& r) { return matches(r) == first; });
}

void check_aligned(const Source& source, const Records& records) {
    std::vector<int> lengths;
    for (const Record& record : records) lengths.push_back(static_cast<int>(record.residues.size()));
    const int usual = commonest(lengths);
    const std::size_t odd =
        std::ranges::find_if(lengths, [&](int n) { return n != usual; }) - lengths.begin();
    if (odd == records.size()) return;
    std::string cause = "the sequences are not aligned (ragged rows)";
    if (omits_insert_gaps(records)) {
        cause += "; this looks like A3M, whose insertions need padding: convert it to aligned A2M or FASTA";
    } else if (odd + 1 == records.size() && lengths[odd] < usual) {
        cause += ", or the file is cut off";
    } else if (std::ranges::none_of(
                   records, [](const Record& r) { return std::ranges::any_of(r.residues, is_gap); })) {
        cause += "; they have no gaps, so they look unaligned: align them first";
    }
    const Record& example = records[std::ranges::find(lengths, usual) - lengths.begin()];
    source.fail(records[odd].at,
                fmt::format("{} has length {} but {} has length {}: {}", quote(records[odd].name),
                            lengths[odd], quote(example.name), usual, cause));
}

/// PAML and MEGA write `.` for "as in the first sequence", and do not declare it. The sign is that no other
/// row ever spells out the first row's residue, which aligned homologues with real gaps always do.
bool dots_copy_first_row(const Records& records) {
    constexpr std::size_t kEnoughDots = 10;
    const std::string& first = records.front().residues;
    if (contains(first, ".")) return false;
    std::size_t dots = 0;
    for (std::size_t row = 1; row < records.size(); ++row) {
        for (std::size_t column = 0; column < first.size(); ++column) {
            const char c = upper(records[row].residues[column]);
            if (c == upper(first[column]) && single_state(state_set(c)) >= 0) return false;
            dots += c == '.' ? 1 : 0;
        }
    }
    return dots >= kEnoughDots;
}

}  // namespace

AlignmentFile parse_alignment(const Source& source) {
    AlignmentFile file;
    const Format format = detect_format(source.text);
    Records records = parse_records(source, format, file.notes);
    if (records.empty()) source.fail("holds no sequences: is the file cut off?");
    check_not_nucleotides(source, records);
    check_names_differ(source, records);
    check_aligned(source, records);

    file.names_are_headers = format == Format::fasta;
    const bool dots_copy = format != Format::stockholm && dots_copy_first_row(records);
    if (dots_copy) file.notes.push_back(source.name + ": '.' is read as the residue of the first sequence");
    std::vector<std::string>& rows = file.alignment.rows;
    for (Record& record : records) {
        file.alignment.names.push_back(std::move(record.name));
        std::string& row = rows.emplace_back(std::move(record.residues));
        for (std::size_t column = 0; column < row.size(); ++column) {
            const char c = row[column];
            row[column] = c == '.' && dots_copy ? rows.front()[column] : is_gap(c) ? '-' : upper(c);
        }
    }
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
        if (std::ranges::any_of(name, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
            fail(" holds a control character");
        }
    }
}

}  // namespace esr
