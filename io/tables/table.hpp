#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace esr::inline tables {

struct Label {
    std::string name;     ///< The key in JSON and in the store.
    std::string heading;  ///< In the printed table; empty leaves it out of that.
    std::string description;
    int decimals = 4;  ///< When printed. 0 marks a count.
};

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

/// One column of a table.
struct Field : Label {
    std::variant<Numbers, Texts> values;
};

/// Is built a row at a time. Fields appear as they are first used, and a row that lacks one has NaN or a
/// dash.
struct Table {
    std::vector<Field> fields;
    std::size_t rows = 0;

    Table& row();
    Table& put(const Label& label, double value);
    Table& put(const Label& label, std::string value);
    /// The same, for a field without a description.
    Table& number(const std::string& name, const std::string& heading, double value, int decimals = 4) {
        return put({name, heading, "", decimals}, value);
    }
    Table& text(const std::string& name, const std::string& heading, std::string value) {
        return put({name, heading}, std::move(value));
    }
    /// The mean of replicates, and as NAME_margin half the width of its 95% interval.
    Table& estimate(const std::string& name, const std::string& heading, std::span<const double> values,
                    int decimals = 4);
    /// The same, but the interval is never printed.
    Table& mean(const std::string& name, const std::string& heading, std::span<const double> values,
                int decimals = 4);

    [[nodiscard]] Table where(const std::function<bool(std::size_t row)>& keep) const;
};

/// A row for each item, which `describe(table, item)` fills. With no items it still has its fields.
template <class Item, class Describe>
Table table_of(const std::vector<Item>& items, Describe describe) {
    Table table;
    for (const Item& item : items) describe(table.row(), item);
    if (items.empty()) describe(table.row(), Item());
    return table.where([&](std::size_t row) { return row < items.size(); });
}

/// Sentences, a table, or both. It is printed under its title, and appears in the JSON, the store and the
/// report under its name, with no code of its own in any.
struct Section {
    std::string name;
    std::string title;  ///< Empty leaves it out of the printed summary.
    Texts text;
    Table table;
};
using Sections = std::vector<Section>;

/// A section of this name has one row, whose fields go to the top level of the JSON.
inline constexpr const char* kFiguresSection = "figures";
/// A section with this field is printed as one table for each of its values.
inline constexpr const char* kResidueSet = "residue_set";

/// What a study against a known truth found.
struct Findings {
    std::string study;  ///< The subcommand.
    Sections sections;
};

/// Text to the left and numbers to the right, under their headings. A field without a heading is left out,
/// and NaN is a dash.
std::string format_table(const Table& table);

/// With control characters replaced, so that users' text cannot drive a terminal.
std::string printable(std::string text);

}  // namespace esr::inline tables
