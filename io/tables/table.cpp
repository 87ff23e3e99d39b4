#include "io/tables/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/analysis/descriptive.hpp"

namespace esr::inline tables {
namespace {

/// In characters of UTF-8.
std::size_t width(const std::string& text) {
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

Texts entries(const Field& field) {
    Texts texts{field.heading};
    if (const auto* numbers = std::get_if<Numbers>(&field.values)) {
        for (const double value : *numbers)
            texts.push_back(std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, field.decimals));
    } else {
        for (const std::string& value : std::get<Texts>(field.values)) texts.push_back(printable(value));
    }
    return texts;
}

void pad(Numbers& values, std::size_t rows) { values.resize(rows, kUndefined); }
void pad(Texts& values, std::size_t rows) { values.resize(rows, "-"); }

template <class Values>
Table& put_last(Table& table, const Label& label, typename Values::value_type value) {
    auto found = std::ranges::find(table.fields, label.name, &Field::name);
    if (found == table.fields.end()) found = table.fields.insert(found, {label, Values()});
    auto& values = std::get<Values>(found->values);
    pad(values, table.rows);
    values.at(table.rows - 1) = std::move(value);
    return table;
}

}  // namespace

Table& Table::row() {
    ++rows;
    for (Field& field : fields) std::visit([&](auto& values) { pad(values, rows); }, field.values);
    return *this;
}

Table& Table::put(const Label& label, double value) { return put_last<Numbers>(*this, label, value); }

Table& Table::put(const Label& label, std::string value) {
    return put_last<Texts>(*this, label, std::move(value));
}

Table& Table::estimate(const std::string& name, const std::string& heading, std::span<const double> values,
                       int decimals) {
    const Estimate found = estimate_mean(values);
    number(name, heading, found.mean, decimals);
    return number(name + "_margin", heading.empty() ? "" : "±", found.high - found.mean, decimals);
}

Table& Table::mean(const std::string& name, const std::string& heading, std::span<const double> values,
                   int decimals) {
    estimate(name, "", values, decimals);
    std::ranges::find(fields, name, &Field::name)->heading = heading;
    return *this;
}

Table Table::where(const std::function<bool(std::size_t row)>& keep) const {
    Table kept = *this;
    const auto filter = [&](auto& values) {
        std::size_t row = 0;
        for (auto& value : std::exchange(values, {}))
            if (keep(row++)) values.push_back(std::move(value));
        kept.rows = values.size();
    };
    for (Field& field : kept.fields) std::visit(filter, field.values);
    return kept;
}

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, '?');
    return text;
}

std::string format_table(const Table& table) {
    Texts lines;
    for (const Field& field : table.fields) {
        if (field.heading.empty()) continue;
        const Texts texts = entries(field);
        const std::size_t widest = width(std::ranges::max(texts, {}, width));
        const bool numbers = std::holds_alternative<Numbers>(field.values);
        lines.resize(texts.size());
        for (std::size_t row = 0; row < texts.size(); ++row) {
            const std::string padding(widest - width(texts[row]), ' ');
            lines[row] += "  " + (numbers ? padding + texts[row] : texts[row] + padding);
        }
    }
    std::string text;
    for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    return text;
}

}  // namespace esr::inline tables
