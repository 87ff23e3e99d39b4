#pragma once

#include <map>
#include <set>

#include "io/formats/scanner.hpp"

namespace esr::inline formats::inline alignment {

/// Reads `1-20 70-.`, `3-90\3`, `ALL` and the names of CHARSETs into one set of columns.
class ColumnLists {
public:
    /// 0 `columns` stands for any number, where there is no alignment. `advice` ends the messages.
    explicit ColumnLists(std::size_t columns, std::string advice = "")
        : columns_(columns), advice_(std::move(advice)) {}

    /// The arguments of a CHARSET.
    void define(Scanner charset);
    /// `[(options)] = list`, as it follows a set's name.
    void add_definition(Scanner scanner, int depth = 0);
    void add_list(Scanner scanner, int depth = 0);

    /// The columns that were added, from 0 and in order. The next set starts empty.
    std::vector<int> take();

private:
    [[nodiscard]] std::size_t last_column(const Source& source, std::string_view at) const;
    std::size_t take_column(Scanner& scanner) const;
    void add_range(Scanner& scanner);
    void add_vector(Scanner scanner);
    void mark(const Source& source, std::string_view at, std::size_t first, std::size_t last,
              std::size_t step);

    std::size_t columns_;
    std::string advice_;
    std::vector<bool> marks_;  ///< Up to the last that is set.
    std::size_t marked_ = 0;
    std::map<std::string, std::string_view> charsets_;
    std::set<std::string> added_;
};

}  // namespace esr::inline formats::inline alignment
