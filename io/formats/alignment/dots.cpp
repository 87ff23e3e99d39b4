#include "io/formats/alignment/parsers.hpp"

#include <algorithm>

#include "models/alphabet.hpp"

namespace esr::inline formats::inline alignment {
namespace {

/// How rows with dots compare with a reference row.
struct Tally {
    std::size_t dots = 0;
    std::size_t dot_runs = 0;
    std::size_t spelt = 0;  ///< Letters below a residue of the reference.
    std::size_t same = 0;   ///< Those among them that equal it.

    void add(const std::string& row, const std::string& reference) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            const char above = upper(reference[column]);
            if (row[column] == '.') {
                ++dots;
                dot_runs += column == 0 || row[column - 1] != '.' ? 1 : 0;
            } else if (is_letter(row[column]) && single_state(state_set(above)) >= 0) {
                ++spelt;
                same += upper(row[column]) == above ? 1 : 0;
            }
        }
    }

    /// Substitutions come singly, while the residues between gaps come in stretches.
    [[nodiscard]] bool has_stretches() const { return spelt >= 5 * dot_runs; }

    /// Even unrelated proteins agree at 6% of their residues, so under 4% the agreements were left out.
    [[nodiscard]] bool says_copies() const {
        constexpr std::size_t kEnoughDots = 10;
        return dots >= kEnoughDots && (same == 0 || (25 * same <= spelt && !has_stretches()));
    }

    [[nodiscard]] bool says_gaps() const {
        if (has_stretches()) return 50 * same > spelt;
        return 12 * same >= spelt && (same >= dots || 3 * dots <= spelt);
    }
};

std::ptrdiff_t count_dots(const Record& record) { return std::ranges::count(record.residues, '.'); }

}  // namespace

Dots infer_dots(const Source& source, const Records& records) {
    constexpr std::size_t kEnoughRuns = 5;
    const Record& reference = *std::ranges::min_element(records, {}, count_dots);
    Tally all;
    const Record* dotted = nullptr;   // The first row with dots.
    const Record* copying = nullptr;  // One that by itself reads as copies.
    std::size_t dotted_rows = 0;
    for (const Record& record : records) {
        if (&record == &reference || count_dots(record) == 0) continue;
        ++dotted_rows;
        Tally own;
        own.add(record.residues, reference.residues);
        all.add(record.residues, reference.residues);
        if (dotted == nullptr) dotted = &record;
        if (own.says_copies() && own.dot_runs >= kEnoughRuns && !own.has_stretches()) copying = &record;
    }
    if (dotted == nullptr) return Dots::gaps;
    if (count_dots(records.front()) > 0) {
        if (!all.says_copies() || all.has_stretches() || copying == nullptr) return Dots::gaps;
        source.fail_at(copying->at,
                       "the dots in {} seem to stand for the residues of {}, but that needs it first "
                       "in the file and without dots. If they are gaps, give --dots gaps",
                       quote(copying->name), quote(reference.name));
    }
    // Among rows in full, one of nothing but dots is as likely to be empty as to be a copy.
    const bool most_are_dotted = 2 * dotted_rows + 1 >= records.size();
    if (all.says_copies() && (most_are_dotted || copying != nullptr)) return Dots::first_sequence;
    if (all.says_gaps() && copying == nullptr) return Dots::gaps;
    const Record& example = copying != nullptr ? *copying : *dotted;
    source.fail_at(example.at,
                   "the dots in {} may be gaps, or stand for the first sequence's residues as in PAML "
                   "and MEGA: say which, with --dots gaps or --dots first",
                   quote(example.name));
}

void copy_first_row(const Source& source, Records& records, char mark) {
    const std::string& first = records.front().residues;
    if (contains(first, {&mark, 1}))
        source.fail_at(records.front().at, "the first sequence holds the match character");
    for (Record& record : records) {
        for (std::size_t column = 0; column < std::min(first.size(), record.residues.size()); ++column) {
            if (record.residues[column] == mark) record.residues[column] = first[column];
        }
    }
}

}  // namespace esr::inline formats::inline alignment
