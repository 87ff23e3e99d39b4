#include "io/formats/alignment/column_lists.hpp"

#include "io/formats/limits.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats::inline alignment {
namespace {

constexpr int kMaxNesting = 64;
constexpr std::size_t kMostMarks = std::size_t{10} * kMaxColumns;

}  // namespace

void ColumnLists::define(Scanner charset) {
    charset.accept('*');
    const std::string name = upper(charset.word("=("));
    charsets_.insert_or_assign(name, charset.rest);
}

void ColumnLists::add_definition(Scanner scanner, int depth) {
    bool is_vector = false;
    if (scanner.accept('(')) {
        while (scanner.peek() != 0 && !scanner.accept(')')) {
            if (!scanner.accept('=')) is_vector |= equals_any_case(scanner.word("=)"), "VECTOR");
        }
    }
    if (!scanner.accept('=')) scanner.fail("expected '=' after the set's name" + advice_);
    if (is_vector) {
        add_vector(scanner);
    } else {
        add_list(scanner, depth);
    }
}

void ColumnLists::add_list(Scanner scanner, int depth) {
    while (scanner.peek() != 0) {
        if (scanner.accept(',')) continue;
        const std::string_view at = scanner.rest;
        Scanner named = scanner;
        const std::string name = upper(named.word(","));
        if (const auto charset = charsets_.find(name);
            name != "ALL" && charset != charsets_.end() && !to_count(name)) {
            if (depth == kMaxNesting) scanner.source.fail_at(at, "sets refer to each other too deeply");
            if (added_.insert(name).second) add_definition({scanner.source, charset->second}, depth + 1);
        } else if (name == "ALL" || name == "*") {
            mark(scanner.source, at, 1, last_column(scanner.source, at), 1);
        } else {
            add_range(scanner);
            continue;
        }
        scanner.rest = named.rest;
    }
}

std::vector<int> ColumnLists::take() {
    std::vector<int> columns =
        indices_where(static_cast<int>(marks_.size()), [&](int column) -> bool { return marks_[column]; });
    marks_.clear();
    added_.clear();
    return columns;
}

std::size_t ColumnLists::last_column(const Source& source, std::string_view at) const {
    if (columns_ == 0) source.fail_at(at, "there is no alignment to tell the last column: give its number");
    return columns_;
}

std::size_t ColumnLists::take_column(Scanner& scanner) const {
    scanner.peek();
    const std::string_view at = scanner.rest;
    const std::string word = scanner.word("-\\/,");
    const std::size_t column = word == "." ? last_column(scanner.source, at) : to_count(word).value_or(0);
    if (const std::size_t most = columns_ > 0 ? columns_ : kMaxColumns; column < 1 || column > most)
        scanner.source.fail_at(at, "{} is neither a column from 1 to {} nor a CHARSET{}", quote(word), most,
                               advice_);
    return column;
}

void ColumnLists::add_range(Scanner& scanner) {
    const std::string_view at = scanner.rest;
    const std::size_t first = take_column(scanner);
    const std::size_t last = scanner.accept('-') ? take_column(scanner) : first;
    // RAxML-NG also writes the stride with a forward slash.
    const std::size_t step =
        scanner.accept('\\') || scanner.accept('/') ? to_count(scanner.word(",")).value_or(0) : 1;
    if (last < first || step == 0) scanner.source.fail_at(at, "this is not a range of columns{}", advice_);
    mark(scanner.source, at, first, last, step);
}

void ColumnLists::mark(const Source& source, std::string_view at, std::size_t first, std::size_t last,
                       std::size_t step) {
    marked_ += (last - first) / step;
    if (marked_ > kMostMarks)
        source.fail_at(at, "the sets list more than the limit of {} columns", kMostMarks);
    marks_.resize(std::max(marks_.size(), last));
    for (std::size_t column = first; column <= last; column += step) marks_[column - 1] = true;
}

void ColumnLists::add_vector(Scanner scanner) {
    const std::string_view at = scanner.rest;
    marks_.resize(last_column(scanner.source, at));
    std::size_t column = 0;
    for (; column < marks_.size(); ++column) {
        if (scanner.accept('1')) {
            marks_[column] = true;
        } else if (!scanner.accept('0')) {
            break;
        }
    }
    if (column < marks_.size() || scanner.peek() != 0)
        scanner.source.fail_at(at, "expected 0 or 1 for each of {} columns{}", marks_.size(), advice_);
}

}  // namespace esr::inline formats::inline alignment
