#include "io/formats/alignment/concatenation.hpp"

#include <algorithm>
#include <unordered_map>

#include "engine/core/alphabets.hpp"
#include "engine/core/error.hpp"
#include "engine/core/tree.hpp"
#include "io/formats/limits.hpp"
#include "io/formats/names.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats::inline alignment {
namespace {

/// By row of `more`: its row in `whole`, or `kNone`. Either may lack a sequence, so names that are merely
/// alike are no match. But each gene's header may describe one accession in words of its own.
std::vector<int> same_sequences(const AlignmentFile& whole, const AlignmentFile& more) {
    const auto keys = [](const AlignmentFile& file) {
        std::unordered_map<std::string_view, int> uses;
        for (const std::string& name : file.alignment.names) ++uses[first_word(name)];
        return vector_of(file.alignment.names, [&](std::string_view name) {
            const std::string_view word = first_word(name);
            const bool is_identifier = uses[word] == 1 && !std::ranges::all_of(word, is_letter);
            return file.names_are_headers && is_identifier ? word : name;
        });
    };
    std::unordered_map<std::string_view, int> rows;
    const std::vector<std::string_view> known = keys(whole), added = keys(more);
    for (int row = 0; row < std::ssize(known); ++row)
        rows[known[row]] = rows[whole.alignment.names[row]] = row;
    return vector_of(counting(added.size()), [&](int row) {
        const auto exact = rows.find(more.alignment.names[row]);
        const auto found = exact != rows.end() ? exact : rows.find(added[row]);
        return found != rows.end() ? found->second : kNone;
    });
}

/// `rows` is by row of `more`.
void append_rows(AlignmentFile& whole, const AlignmentFile& more, const std::vector<int>& rows,
                 const std::string& path) {
    Alignment& alignment = whole.alignment;
    const std::size_t before = alignment.columns(), after = before + more.alignment.columns();
    const std::size_t sequences = alignment.rows.size() + std::ranges::count(rows, kNone);
    if (after > kMaxColumns || sequences > kMaxSequences || after * sequences > kMaxFileBytes) {
        throw InputError(
            fmt::format("{}: with it the parts have {} sequences by {} columns, which is over the limit",
                        path, sequences, after));
    }
    for (std::size_t k = 0; k < rows.size(); ++k) {
        if (rows[k] == kNone) {
            alignment.names.push_back(more.alignment.names[k]);
            alignment.rows.emplace_back(before, '?');
        }
        std::string& row = rows[k] == kNone ? alignment.rows.back() : alignment.rows[rows[k]];
        if (row.size() > before)
            throw InputError(fmt::format("{}: {} and another name mean one sequence", path,
                                         quote(more.alignment.names[k])));
        row += more.alignment.rows[k];
    }
    for (std::string& row : alignment.rows) row.resize(after, '?');
    whole.names_are_headers = whole.names_are_headers || more.names_are_headers;
    whole.notes.insert(whole.notes.end(), more.notes.begin(), more.notes.end());
}

/// The states on the columns of the residues.
std::string threaded(const std::string& residues, std::string states, const std::string& name,
                     const std::string& path) {
    std::erase(states, '-');
    const auto count = std::ssize(residues) - std::ranges::count(residues, '-');
    if (count != std::ssize(states)) {
        throw InputError(
            fmt::format("{}: its columns are not those of the amino acids, and {} has {} states for {} "
                        "residues. Give both in one "
                        "alignment's columns, or the states of just those residues",
                        path, quote(name), states.size(), count));
    }
    std::string row = residues;
    std::size_t next = 0;
    for (char& letter : row)
        if (letter != '-') letter = states[next++];
    return row;
}

}  // namespace

void append_columns(AlignmentFile& whole, const AlignmentFile& more, const std::string& path) {
    const std::vector<int> rows = same_sequences(whole, more);
    if (whole.alignment.sequences() > 0 && std::ranges::count(rows, kNone) == std::ssize(rows)) {
        throw InputError(
            fmt::format("{}: none of its names, such as {}, is in the parts before it, which have {}", path,
                        quote(more.alignment.names.front()), quote(whole.alignment.names.front())));
    }
    append_rows(whole, more, rows, path);
}

void append_3di(AlignmentFile& whole, const AlignmentFile& states, const std::string& path) {
    const std::vector<std::string>& names = states.alignment.names;
    const std::vector<int> rows = same_sequences(whole, states);
    if (const auto stray = std::ranges::find(rows, kNone); stray != rows.end()) {
        const std::string& name = names[stray - rows.begin()];
        throw InputError(fmt::format(
            "{}: the amino acids lack {} of its sequences, such as {}; the nearest name is {}", path,
            std::ranges::count(rows, kNone), quote(name), quote(nearest(name, whole.alignment.names))));
    }
    const int columns = whole.alignment.columns();
    if (const int lacking = whole.alignment.sequences() - states.alignment.sequences(); lacking > 0)
        whole.notes.push_back(fmt::format("{}: sequences without 3Di states: {}", path, lacking));

    // Where every residue has its state, the order of the states says more surely than the gaps which is
    // whose.
    const auto letters = [](const std::string& row) {
        return std::ssize(row) - std::ranges::count(row, '-');
    };
    const bool is_complete = std::ranges::all_of(counting(rows.size()), [&](int k) {
        return letters(states.alignment.rows[k]) == letters(whole.alignment.rows[rows[k]]);
    });
    if (!is_complete) {
        AlignmentFile joined = whole;
        append_rows(joined, states, rows, path);
        if (have_same_positions(joined.alignment, counting(columns),
                                counting(states.alignment.columns(), columns))) {
            whole = std::move(joined);
            return;
        }
    }
    AlignmentFile moved = states;
    for (std::size_t k = 0; k < rows.size(); ++k)
        moved.alignment.rows[k] =
            threaded(whole.alignment.rows[rows[k]], states.alignment.rows[k], names[k], path);
    if (moved.alignment.rows != states.alignment.rows)
        whole.notes.push_back(
            path +
            ": it is aligned otherwise than the amino acids, so each state is put in its residue's column");
    append_rows(whole, moved, rows, path);
}

}  // namespace esr::inline formats::inline alignment
