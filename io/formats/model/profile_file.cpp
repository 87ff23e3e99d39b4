#include "io/formats/model/profile_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/formats/alignment/format.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/formats/model/model_values.hpp"

namespace esr::inline formats::inline model {
namespace {

constexpr std::string_view kSeparators = ",; \t\"";

/// The letters of a heading in their order, or nothing if the line is not one.
std::string heading_letters(std::string_view line) {
    std::string letters;
    while (!line.empty() && letters.size() <= kStates) {
        const std::string_view field = take_field(line, kSeparators);
        if (field.size() == 1 && is_letter(field[0])) letters += upper(field[0]);
    }
    return std::ranges::is_permutation(letters, kLetters) ? letters : "";
}

struct Row {
    std::string_view at;
    std::vector<double> values;
};

/// How far the 20 values from `first` on are from summing to 1, at worst.
double misfit(const std::vector<Row>& rows, int first) {
    double worst = 0;
    for (const Row& row : rows) {
        const auto start = row.values.begin() + first;
        worst = std::max(worst, std::abs(std::accumulate(start, start + kStates, 0.0) - 1));
    }
    return worst;
}

std::vector<double> read_weights(const Source& source, const std::vector<Row>& rows, bool weight_first) {
    if (misfit(rows, weight_first ? 1 : 0) > 0.02) {
        source.fail_at(rows[0].at,
                       "the rows have 21 numbers, but neither the first 20 nor the last 20 sum to 1");
    }
    std::vector<double> weights;
    weights.reserve(rows.size());
    for (const Row& row : rows) weights.push_back(weight_first ? row.values.front() : row.values.back());
    if (std::abs(std::accumulate(weights.begin(), weights.end(), 0.0) - 1) > 0.02) {
        source.fail_at(
            rows[0].at,
            "the rows have 21 numbers, but the extra ones do not sum to 1 as weights do; a table of "
            "profiles by site (.sitefreq) is not a mixture");
    }
    return to_shares(source, rows[0].at, weights);
}

}  // namespace

Definitions parse_definitions(const Source& source) {
    constexpr std::size_t kMaxDefinitions = 100'000;
    if (detect_format(source.text) != Format::nexus) source.fail("model definitions must start with #NEXUS");
    Definitions definitions;
    for_each_nexus_command(source, [&](NexusCommand& command) {
        if (command.block != "MODELS" || (command.name != "MODEL" && command.name != "FREQUENCY")) return;
        Scanner& scanner = command.arguments;
        const std::string_view at = scanner.rest;
        if (definitions.size() == kMaxDefinitions) {
            source.fail_at(at, "more than the limit of {} definitions", kMaxDefinitions);
        }
        const std::string name = scanner.word("=");
        if (!scanner.accept('=')) source.fail_at(at, "expected '=' after " + quote(name));
        Definition definition{command.name == "MODEL", "",
                              fmt::format("{}, definition of {}", source.name, quote(name)),
                              static_cast<int>(definitions.size())};
        while (scanner.peek() != 0)
            definition.value += (definition.value.empty() ? "" : " ") + scanner.word("");
        if (!definitions.emplace(upper(name), std::move(definition)).second) {
            source.fail_at(at, quote(name) + " is defined twice");
        }
    });
    if (definitions.empty()) source.fail("holds no 'frequency' or 'model' definition in a MODELS block");
    return definitions;
}

ProfileRows parse_profile_rows(const Source& source, bool mixture) {
    std::string order(kLetters);
    std::vector<Row> rows;
    std::optional<int> declared;
    for (std::string_view rest = source.text; !rest.empty();) {
        const std::string_view line = trim(take_line(rest));
        if (const std::string letters = heading_letters(line); !letters.empty() && rows.empty()) {
            order = letters;
            continue;
        }
        if (line.find_first_not_of(kSeparators) == std::string_view::npos || line.front() == '#') continue;
        if (rows.empty() && !declared && to_count(line)) {  // PhyloBayes counts its profiles first.
            declared = to_count(line);
            continue;
        }
        std::string_view numbers = line;
        if (to_number(take_field(numbers, kSeparators))) numbers = line;
        if (rows.size() == kMaxProfiles) {
            source.fail_at(line, "more than the limit of {} profiles", kMaxProfiles);
        }
        const std::size_t count = rows.emplace_back(Row{line, parse_numbers(source, numbers)}).values.size();
        if ((count != kStates && count != kStates + 1) || count != rows.front().values.size()) {
            source.fail_at(line,
                           "found {} numbers, but every profile needs 20 frequencies, or every "
                           "one a weight too",
                           count);
        }
    }
    if (rows.empty()) source.fail("holds no profiles");
    if (declared && *declared != rows.size()) {
        source.fail("declares {} profiles but holds {}: is it cut off?", *declared, rows.size());
    }

    ProfileRows result{.weighted = rows.front().values.size() > kStates};
    const bool weight_first = result.weighted && misfit(rows, 1) <= misfit(rows, 0);
    // A weight and 19 frequencies must not pass for 20 frequencies.
    const bool has_weights = result.weighted && mixture;
    if (!has_weights && misfit(rows, weight_first ? 1 : 0) > 0.02)
        source.fail("the frequencies of a profile do not sum to 1");
    const std::vector<double> weights = has_weights ? read_weights(source, rows, weight_first)
                                                    : std::vector<double>(rows.size(), 1.0 / rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
        StateVector values{};
        for (int k = 0; k < kStates; ++k) {
            values[kLetters.find(order[k])] = rows[i].values[k + (weight_first ? 1 : 0)];
        }
        result.profiles.push_back({to_frequencies(source, rows[i].at, values), weights[i]});
    }
    return result;
}

}  // namespace esr::inline formats::inline model
