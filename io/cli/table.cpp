#include "io/cli/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace esr {
namespace {

/// In characters of UTF-8.
std::size_t width(const std::string& text) {
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::vector<std::string> entries(const Field& field) {
    std::vector<std::string> texts{field.heading};
    if (const auto* numbers = std::get_if<std::vector<double>>(&field.values)) {
        for (const double value : *numbers)
            texts.push_back(std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, field.decimals));
    } else {
        for (const std::string& value : std::get<std::vector<std::string>>(field.values))
            texts.push_back(printable(value));
    }
    return texts;
}

}  // namespace

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, '?');
    return text;
}

std::string format_table(const std::vector<Field>& fields) {
    std::vector<std::string> lines;
    for (const Field& field : fields) {
        if (field.heading.empty()) continue;
        const std::vector<std::string> texts = entries(field);
        const std::size_t widest = width(std::ranges::max(texts, {}, width));
        const bool numbers = std::holds_alternative<std::vector<double>>(field.values);
        lines.resize(texts.size());
        for (std::size_t row = 0; row < texts.size(); ++row) {
            const std::string padding(widest - width(texts[row]), ' ');
            lines[row] += "  " + (numbers ? padding + texts[row] : texts[row] + padding);
        }
    }
    std::string table;
    for (const std::string& line : lines) table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    return table;
}

}  // namespace esr
