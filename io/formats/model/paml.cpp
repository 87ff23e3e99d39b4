#include "io/formats/model/paml.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "io/formats/model/model_values.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats::inline model {
namespace {

constexpr std::size_t kValues = kStatePairs + kStates;

struct Run {
    std::vector<double> values;
    std::string_view end;  ///< The word that ended the run; empty at the end of the text.
};

/// The first run of numbers, up to one more than a matrix needs. Lines of words above it are a title.
Run first_numbers(std::string_view text) {
    Run run;
    while (!text.empty()) {
        std::string_view line = take_line(text);
        for (std::string_view word; !(word = take_field(line, ",; \t")).empty();) {
            const std::optional<double> value = to_number(word);
            const bool is_comment = word.starts_with('#') || word.starts_with('[') || word.starts_with("//");
            if (!value && (run.values.empty() || (is_comment && run.values.size() < kValues))) break;
            if (value) run.values.push_back(*value);
            if (!value || run.values.size() > kValues) {
                run.end = word;
                return run;
            }
        }
    }
    run.end = text;
    return run;
}

}  // namespace

SubstitutionClass parse_paml(const Source& source, std::string_view text) {
    const Run run = first_numbers(text);
    const std::string layout = "a PAML matrix is the 190 values of the lower triangle, then 20 frequencies";
    if (run.values.size() < kValues) {
        source.fail_at(run.end, "found {} numbers before {}, but {}", run.values.size(),
                       run.end.empty() ? "the end (is the file cut off?)" : quote(run.end), layout);
    }
    const std::span<const double> values(run.values);
    const std::span<const double> frequencies = values.subspan(kStatePairs, kStates);
    if (values.size() > kValues) {
        // Some of PAML's own files go on with other tables. A square matrix must not pass for one of those.
        const std::string_view before = text.substr(0, run.end.data() - text.data());
        const bool new_line = trim(before.substr(before.rfind('\n') + 1)).empty();
        const double sum = sum_of(frequencies);
        if (!new_line || std::abs(sum - 1) > 0.01) source.fail_at(run.end, "too many numbers: " + layout);
    }
    return {to_exchangeabilities(source, text, values.first(kStatePairs)),
            to_frequencies(source, text, frequencies)};
}

std::string format_paml(const SubstitutionClass& matrix) {
    std::string text;
    for (int a = 1; a < kStates; ++a) {
        const auto row = std::span(matrix.exchangeabilities).subspan(pair_index(a, 0), a);
        text += fmt::format("{:.12g}\n", fmt::join(row, " "));
    }
    return text + fmt::format("\n{:.12g}\n", fmt::join(matrix.frequencies, " "));
}

}  // namespace esr::inline formats::inline model
