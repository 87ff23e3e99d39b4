#include "io/formats/model/imported_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/formats/alignment/format.hpp"
#include "io/formats/model/model_parts.hpp"
#include "io/formats/model/model_values.hpp"
#include "io/formats/model/paml.hpp"

namespace esr::inline formats::inline model {
namespace {

constexpr const char* kPartitioned =
    "the model is partitioned: give this file to -q, -p or -Q, in a command that has them";

std::string without_lists(std::string_view text) {
    std::string outline;
    int depth = 0;
    for (const char c : text) {
        if (c == '{') ++depth;
        if (depth == 0) outline += c;
        if (c == '}') --depth;
    }
    return outline;
}

/// The section SUBSTITUTION PROCESS of an IQ-TREE report.
struct Report {
    const Source& source;
    std::string_view section;

    /// All that follows the first `key`.
    [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
        const std::size_t position = section.find(key);
        if (position == std::string_view::npos) return std::nullopt;
        return section.substr(position + key.size());
    }

    [[nodiscard]] std::string_view after(std::string_view key) const {
        if (const std::optional<std::string_view> rest = find(key)) return *rest;
        source.fail("the report lacks {}: is it cut off?", quote(key));
    }

    [[nodiscard]] double number_after(std::string_view key) const {
        std::string_view rest = after(key);
        const std::string_view word = take_word(rest);
        if (const std::optional<double> value = to_number(word)) return *value;
        source.fail_at(word, "{} is not a number", quote(word));
    }
};

Report find_section(const Source& source) {
    const std::size_t start = source.text.find("\nSUBSTITUTION PROCESS");
    if (start == std::string_view::npos) {
        source.fail(
            "has no SUBSTITUTION PROCESS section: is it cut off, or the log rather than the .iqtree file?");
    }
    const std::string_view rest = source.text.substr(start);
    const std::size_t end = std::min(rest.find("\nLog-likelihood of"), rest.find("\nTIME STAMP"));
    if (end == std::string_view::npos) source.fail("the report ends before its likelihood: is it cut off?");
    return {source, rest.substr(0, end)};
}

void import_frequencies(const Report& report, Model& model) {
    if (model.frequency_mode == FrequencyMode::fixed && model.classes.size() > 1) {
        // The heading of LG4M+F says only LG4M.
        if (report.find("(empirical counts") || report.find("(estimated with")) {
            report.source.fail(
                "counted or optimised frequencies in every class of a mixture are not supported");
        }
        return;
    }
    if (model.frequency_mode == FrequencyMode::fixed && !report.find("pi(A) =")) return;
    // A mixture lists the class with counted or optimised frequencies first.
    std::vector<double> values;
    for (const char letter : kLetters) values.push_back(report.number_after(fmt::format("pi({}) =", letter)));
    const StateVector printed = to_frequencies(report.source, report.after("pi(A) ="), values);
    // Frequencies that the model string or a matrix gave have more digits than the report's four.
    StateVector& own = model.classes.front().frequencies;
    const auto agree = [](double a, double b) { return std::abs(a - b) < 1.5e-4; };
    if (model.frequency_mode != FrequencyMode::fixed || !std::ranges::equal(own, printed, agree))
        own = printed;
}

void import_exchangeabilities(const Report& report, Model& model) {
    std::string_view block = report.after("in PAML format");
    take_line(block);
    const SubstitutionClass matrix = parse_paml(report.source, block);
    for (SubstitutionClass& process : model.classes) process.exchangeabilities = matrix.exchangeabilities;
    if (model.classes.size() == 1) model.classes.front().frequencies = matrix.frequencies;
}

/// The table of `No Component Rate Weight Parameters`.
std::vector<double> read_class_weights(const Report& report) {
    std::string_view table = report.after("Component");
    take_line(table);
    std::vector<double> weights;
    std::optional<double> common_rate;
    for (;;) {
        const std::string_view row = take_filled_line(table);
        std::string_view fields = row;
        if (!to_count(take_word(fields))) return weights;
        take_word(fields);
        const std::optional<double> rate = to_number(take_word(fields));
        const std::optional<double> weight = to_number(take_word(fields));
        if (!rate || !weight) report.source.fail_at(row, "expected a class's name, rate and weight");
        if (common_rate && rate != common_rate) {
            report.source.fail_at(row, "mixtures whose classes have rates of their own are not supported");
        }
        common_rate = rate;
        weights.push_back(*weight);
    }
}

/// A report does not say whether the weights were estimated. They were not if they are the known ones.
void import_class_weights(const Report& report, bool first_reading, Model& model) {
    std::vector<SubstitutionClass>& classes = model.classes;
    const std::vector<double> printed = read_class_weights(report);
    const std::string_view at = report.after("Component");
    if (printed.size() != classes.size()) {
        report.source.fail_at(at, "the table has {} classes, but the model has {}", printed.size(),
                              classes.size());
    }
    const auto agree = [](double a, double b) { return std::abs(a - b) < 1e-4; };
    if (!model.estimate_class_weights &&
        std::ranges::equal(classes, printed, agree, &SubstitutionClass::weight)) {
        return;
    }
    const std::string mixture = fmt::format("C{}", classes.size());
    std::vector<Profile> published = find_profiles(mixture, kRaisedWeight);
    if (!first_reading && !std::ranges::equal(published, printed, agree, &Profile::weight))
        published = find_profiles(mixture);
    model.estimate_class_weights = !std::ranges::equal(published, printed, agree, &Profile::weight);
    const std::vector<double> weights = to_shares(report.source, at, printed);
    for (std::size_t k = 0; k < classes.size(); ++k) {
        classes[k].weight = model.estimate_class_weights ? weights[k] : published[k].weight;
    }
}

void import_site_rates(const Report& report, SiteRates& rates) {
    const Source& source = report.source;
    constexpr std::string_view kInvariable = "Proportion of invariable sites:";
    constexpr std::string_view kAlpha = "Gamma shape alpha:";
    if (rates.estimate_invariable) {
        set_invariable(source, report.after(kInvariable), report.number_after(kInvariable), rates);
    }
    if (rates.kind == RateKind::gamma_mean) {
        set_alpha(source, report.after(kAlpha), report.number_after(kAlpha), rates);
        if (report.find("computed as MEDIAN")) rates.kind = RateKind::gamma_median;
    }
    if (rates.kind != RateKind::free_rate) return;
    std::string_view rest = report.after("Site proportion and rates:");
    const std::string_view line = take_line(rest);
    std::vector<double> weights;
    std::vector<double> values;
    for (std::string_view pairs = line; !trim(pairs).empty();) {
        const std::string_view word = take_word(pairs);
        const bool in_brackets = word.size() > 2 && word.starts_with('(') && word.ends_with(')');
        const std::vector<double> pair =
            parse_numbers(source, in_brackets ? word.substr(1, word.size() - 2) : word);
        if (pair.size() != 2) source.fail_at(word, "expected (weight,rate)");
        weights.push_back(pair[0]);
        values.push_back(pair[1]);
    }
    set_free_rates(source, line, weights, values, rates);
}

ImportedFit import_report(const Source& source, const ModelContext& context) {
    const Report report = find_section(source);
    if (report.find("Topology-unlinked"))
        source.fail("the model is partitioned with a tree for each part, which is not supported");
    if (report.find("partition model")) source.fail(kPartitioned);
    if (contains(source.text, " nucleotide sites")) source.fail("the report is about DNA, not proteins");
    if (report.find("+SSF")) {
        source.fail("models with a profile for each site (PMSF) are not supported");
    }
    std::string_view rest = report.after(report.find("Mixture model of") ? "Mixture model of substitution:"
                                                                         : "Model of substitution:");
    const std::string_view text = trim(take_line(rest));
    if (text.starts_with("MIX{GTR20")) {
        source.fail_at(
            text,
            "the report's model lacks the exchangeabilities that its classes share. IQ-TREE saves them in "
            "PREFIX.GTRPMIX.nex: give that to --mdef, with a model such as -m GTRPMIX+C10+G4");
    }
    Model model = parse_model_text(source, text, context);
    if (model.classes_tied_to_rates && !contains(text, "*")) {
        const std::vector<double> weights = read_class_weights(report);
        if (!weights.empty() && std::ranges::count(weights, weights.front()) < weights.size()) {
            source.fail_at(
                text, "this mixture's classes are not tied to its rate categories, which is not supported");
        }
    }
    import_frequencies(report, model);
    if (model.estimate_exchangeabilities) import_exchangeabilities(report, model);
    if (model.classes.size() > 1 && !model.classes_tied_to_rates)
        import_class_weights(report, context.first_reading, model);
    import_site_rates(report, model.site_rates);
    return {std::move(model), without_lists(text), contains(source.text, "\nTree in newick format:")};
}

/// MODEL in a line `MODEL, NAME = COLUMNS`; empty if the line is not like that.
std::string_view partition_model(std::string_view line) {
    const std::size_t equals = line.rfind('=');
    if (equals == std::string_view::npos || !is_letter(line.front())) return {};
    const std::string_view columns = trim(line.substr(equals + 1));
    const std::size_t comma = line.rfind(',', equals);
    if (columns.empty() || !is_digit(columns.front()) || comma == std::string_view::npos) return {};
    return line.substr(0, comma);
}

}  // namespace

void free_listed_values(const Source& source, std::string_view text, Model& model) {
    for (const std::string_view piece : split_outside_braces(source, text, "+*", text.size())) {
        const ModelPart part = parse_part(source, piece);
        if (part.lists.empty()) continue;
        if (part.name == "PROTGTR" || part.name == "GTR20") model.estimate_exchangeabilities = true;
        if ((part.name == "FU" || part.name == "FO") && model.classes.size() == 1) {
            model.frequency_mode = FrequencyMode::optimised;
            model.start_from_counts = false;
        }
        if (is_invariable_part(part)) model.site_rates.estimate_invariable = true;
        if (is_shape_part(part)) model.site_rates.estimate_shape = model.site_rates.categories > 1;
    }
}

std::optional<ImportedFit> import_fit(const Source& source, const ModelContext& context, bool hold) {
    if (detect_format(source.text) == Format::iqtree_report) {
        ImportedFit fit = import_report(source, context);
        fit.model.start_from_counts = false;
        if (hold) hold_values(fit.model);
        return fit;
    }
    std::string_view rest = source.text;
    const std::string_view text = partition_model(trim(take_filled_line(rest)));
    if (text.empty()) return std::nullopt;
    if (!trim(rest).empty()) source.fail_at(trim(rest), kPartitioned);
    ImportedFit fit{parse_model_text(source, text, context), without_lists(text)};
    // To RAxML-NG, +F is short for +FC.
    if (!context.first_reading && is_counted(fit.model.frequency_mode))
        fit.model.frequency_mode = FrequencyMode::counted_residues;
    if (hold) {
        if (needs_estimates(fit.model)) source.fail_at(text, "the model lacks values to hold fixed");
    } else {
        free_listed_values(source, text, fit.model);
    }
    return fit;
}

bool needs_estimates(const Model& model) {
    return free_parameter_count(model) > (is_counted(model.frequency_mode) ? kStates - 1 : 0);
}

}  // namespace esr::inline formats::inline model
