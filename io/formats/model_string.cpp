#include "io/formats/model_string.hpp"

#include <fmt/format.h>

#include <numeric>

#include "io/formats/text.hpp"
#include "models/library.hpp"

namespace esr {

Model parse_model(const std::string& text) {
    const Source source{text, "model " + quote(text)};
    Model model;
    model.name = text;
    SiteRates& rates = model.site_rates;
    for (std::string_view rest = text; !rest.empty() || model.classes.empty();) {
        const std::string name = upper(rest.substr(0, rest.find_first_of("+{")));
        rest.remove_prefix(name.size());
        std::vector<double> values;
        while (!rest.empty() && rest.front() != '+' && rest.front() != '}') {
            rest.remove_prefix(1);
            const std::string_view word = rest.substr(0, rest.find_first_of(",/}"));
            rest.remove_prefix(word.size());
            const auto value = to_number(word);
            if (!value) source.fail(quote(word) + " is not a number");
            values.push_back(*value);
        }
        if (rest.starts_with('}')) rest.remove_prefix(1);
        if (rest.starts_with('+')) rest.remove_prefix(1);
        if (model.classes.empty()) {
            const auto matrix = find_matrix(name == "GTR20" ? "LG" : name);
            if (!matrix) source.fail("unknown matrix; did you mean " + nearest(name, matrix_names()) + "?");
            model.classes = {*matrix};
            model.estimate_exchangeabilities = name == "GTR20" && values.empty();
            if (name == "GTR20") model.frequency_mode = FrequencyMode::counted;
            for (int a = 0, k = 0; a < kStates && values.size() == kStatePairs; ++a) {
                for (int b = a + 1; b < kStates; ++b)
                    model.classes[0].exchangeabilities[pair_index(a, b)] = values[k++];
            }
        } else if (name == "FQ" || (name == "F" && values.size() == kStates)) {
            values.resize(kStates, 1);
            const double sum = std::accumulate(values.begin(), values.end(), 0.0);
            for (int a = 0; a < kStates; ++a) model.classes[0].frequencies[a] = values[a] / sum;
            model.frequency_mode = FrequencyMode::fixed;
        } else if (name == "F" || name == "FO") {
            model.frequency_mode = name == "F" ? FrequencyMode::counted : FrequencyMode::optimised;
        } else if (name == "I") {
            rates.estimate_invariable = values.empty();
            rates.invariable = values.empty() ? 0.1 : values[0];
        } else if (name.starts_with('G')) {
            rates.kind = RateKind::gamma_mean;
            rates.categories = to_count(name.substr(1)).value_or(4);
            rates.estimate_shape = values.empty();
            rates.alpha = values.empty() ? 1 : values[0];
        } else {
            source.fail("unknown part " + quote(name));
        }
    }
    return model;
}

std::string fixed_model_string(const Model& model) {
    const SubstitutionClass& process = model.classes.front();
    std::vector<double> values;
    for (int a = 0; a < kStates; ++a) {
        for (int b = a + 1; b < kStates; ++b) values.push_back(process.exchangeabilities[pair_index(a, b)]);
    }
    std::string text = fmt::format("GTR20{{{}}}", fmt::join(values, ","));
    for (const std::string& name : matrix_names()) {
        if (find_matrix(name)->exchangeabilities == process.exchangeabilities) text = name;
    }
    text += fmt::format("+F{{{}}}", fmt::join(process.frequencies, ","));
    const SiteRates& rates = model.site_rates;
    if (rates.invariable > 0) text += fmt::format("+I{{{}}}", rates.invariable);
    if (rates.kind != RateKind::uniform) text += fmt::format("+G{}{{{}}}", rates.categories, rates.alpha);
    return text;
}

}  // namespace esr
