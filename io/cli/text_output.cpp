#include "io/cli/text_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "io/cli/table.hpp"
#include "io/formats/newick.hpp"
#include "io/store/analyses.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/verdict.hpp"

namespace esr {
namespace {

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

std::vector<Field> rows_in_set(std::vector<Field> fields, const Numbers& sets, double set) {
    for (Field& field : fields) {
        std::visit(
            [&](auto& values) {
                std::remove_reference_t<decltype(values)> kept;
                for (std::size_t row = 0; row < sets.size(); ++row)
                    if (sets[row] == set) kept.push_back(values[row]);
                values = kept;
            },
            field.values);
    }
    return fields;
}

/// Totals over different residues cannot be compared, so they never share a table.
std::string format_by_residues(const std::vector<Field>& fields, const Numbers& sets) {
    std::string text;
    for (const double set : std::set(sets.begin(), sets.end())) {
        if (!text.empty()) text += "Over other residues, so not comparable with the above\n";
        text += format_table(rows_in_set(fields, sets, set));
    }
    return text;
}

/// Builds a table row by row. Columns appear as they are first used, and rows that lack one get a dash.
class Rows {
public:
    void start_row() { ++rows_; }
    void put(const std::string& heading, const std::string& text) {
        column<Texts>(heading, 0, "-").back() = text;
    }
    void put(const std::string& heading, double value, int decimals) {
        column<Numbers>(heading, decimals, kUnknown).back() = value;
    }

    [[nodiscard]] std::string format() { return format_table(fields()); }

    [[nodiscard]] const std::vector<Field>& fields() {
        for (Field& field : fields_) {
            if (auto* numbers = std::get_if<Numbers>(&field.values)) numbers->resize(rows_, kUnknown);
            if (auto* texts = std::get_if<Texts>(&field.values)) texts->resize(rows_, "-");
        }
        return fields_;
    }

private:
    template <class Values>
    Values& column(const std::string& heading, int decimals, const typename Values::value_type& missing) {
        auto found = std::ranges::find(fields_, heading, &Field::heading);
        if (found == fields_.end()) found = fields_.insert(found, {"", heading, "", Values{}, decimals});
        auto& values = std::get<Values>(found->values);
        values.resize(rows_, missing);
        return values;
    }

    std::vector<Field> fields_;
    std::size_t rows_ = 0;
};

/// One model under one scheme.
struct Result {
    const StoredModel& model;
    const SchemeSummary& scheme;

    [[nodiscard]] std::string name() const {
        return printable(model.label) + ", " + scheme_name(scheme.scheme);
    }
    [[nodiscard]] double total(const std::string& statistic) const {
        return find_statistic(scheme.statistics, statistic).total;
    }
};

std::vector<Result> results_of(const Summary& summary) {
    std::vector<Result> results;
    for (std::size_t index = 0; index < summary.models.size(); ++index) {
        for (const SchemeSummary& scheme : summary.models[index].schemes)
            results.push_back({summary.run.models[index], scheme});
    }
    return results;
}

std::string by_sequence_text(const Result& result, const Alignment& alignment) {
    const Numbers& done = find_statistic(result.scheme.statistics, "cells_done").by_sequence;
    Rows rows;
    for (int row = 0; row < alignment.sequences(); ++row) {
        if (done[row] == 0) continue;
        rows.start_row();
        rows.put("sequence", alignment.names[row]);
        for (const Statistic& statistic : result.scheme.statistics) {
            if (!statistic.by_sequence.empty())
                rows.put(statistic.heading, statistic.by_sequence[row], statistic.decimals);
        }
    }
    return fmt::format("By sequence: {}{}\n{}\n", result.name(), result.scheme.partial ? " (partial)" : "",
                       rows.format());
}

std::string fits_text(const StoredRun& run) {
    Rows rows;
    for (const StoredModel& model : run.models) {
        rows.start_row();
        rows.put("model", model.label);
        if (model.fit) {
            rows.put("lnL", model.fit->log_likelihood, 3);
            rows.put("parameters", model.fit->free_parameters, 0);
            rows.put("AIC", aic(*model.fit), 3);
            rows.put("BIC", bic(*model.fit, run.alignment.columns()), 3);
        }
        rows.put("fit", !model.fit ? "unfinished"
                                   : (model.fit->convergence.converged ? "converged" : "NOT CONVERGED"));
    }
    return "Fits to all the data\n" + rows.format();
}

std::string totals_text(const std::vector<Result>& results, const Summary& summary) {
    const double cells =
        static_cast<double>(summary.run.alignment.sequences()) * summary.run.alignment.columns();
    Rows rows;
    Numbers sets;
    std::string notes;
    for (const Result& result : results) {
        sets.push_back(result.scheme.residue_set);
        rows.start_row();
        rows.put("model", result.model.label);
        rows.put("scheme", scheme_name(result.scheme.scheme) + (result.scheme.partial ? " (partial)" : ""));
        for (const Statistic& statistic : result.scheme.statistics)
            rows.put(statistic.heading, statistic.total, statistic.decimals);

        if (result.scheme.partial) {
            notes += fmt::format("  {}: partial, {:.0f} of {:.0f} cells done ({:.1f}%).\n", result.name(),
                                 result.total("cells_done"), cells,
                                 std::min(100 * result.total("cells_done") / cells, 99.9));
        }
        if (result.scheme.damaged > 0) {
            notes +=
                fmt::format("  {}: {} damaged cells are left out; repeat the run to compute them again.\n",
                            result.name(), result.scheme.damaged);
        }
        if (result.total("uninformed_tips") > 0) {
            notes += fmt::format(
                "  {}: {:.0f} of the tips had no residue in the training data, and took the length {}.\n",
                result.name(), result.total("uninformed_tips"), kUninformedTipLength);
        }
    }
    return fmt::format("\nTotals{}\n{}{}", summary.partial ? " (partial: only the cells that are done)" : "",
                       format_by_residues(rows.fields(), sets), notes);
}

std::string sections_text(const std::vector<Section>& sections, const std::string& subject) {
    std::string text;
    for (const Section& section : sections) {
        if (section.title.empty()) continue;
        text += fmt::format("\n{}{}\n", section.title, subject);
        for (const std::string& sentence : section.text) text += "  " + printable(sentence) + "\n";
        const auto sets = std::ranges::find(section.fields, kResidueSet, &Field::name);
        text += sets == section.fields.end()
                    ? format_table(section.fields)
                    : format_by_residues(section.fields, std::get<Numbers>(sets->values));
    }
    return text;
}

std::string line(const std::string& heading, const std::string& value) {
    return fmt::format("{:<21}{}\n", heading, value);
}

std::string parameters_text(const Model& model) {
    const SiteRates& rates = model.site_rates;
    std::string text;
    if (rates.kind == RateKind::gamma_mean || rates.kind == RateKind::gamma_median) {
        text +=
            line("Gamma shape alpha", fmt::format("{:.5f} ({} categories)", rates.alpha, rates.categories));
    } else if (rates.kind == RateKind::free_rate) {
        text += line("Rates", fmt::format("{:.5f}", fmt::join(rates.rates, " ")));
        text += line("Weights of rates", fmt::format("{:.5f}", fmt::join(rates.weights, " ")));
    }
    if (rates.invariable > 0 || rates.estimate_invariable)
        text += line("Invariable fraction", fmt::format("{:.5f}", rates.invariable));
    if (model.classes.size() > 1 && !model.classes_tied_to_rates) {
        Numbers weights;
        for (const SubstitutionClass& process : model.classes) weights.push_back(process.weight);
        text += line("Weights of classes", fmt::format("{:.5f}", fmt::join(weights, " ")));
    }
    const SubstitutionClass& first = model.classes.front();
    if (model.classes.size() == 1 || model.frequency_mode != FrequencyMode::fixed) {
        text += line("Frequencies", frequency_mode_name(model.frequency_mode));
        for (int state = 0; state < kStates; ++state) {
            text += fmt::format("  {} {:.5f}{}", kLetters[state], first.frequencies[state],
                                state % 10 == 9 ? "\n" : "");
        }
    }
    if (model.estimate_exchangeabilities) {
        text += "Exchangeabilities\n";
        for (int state = 1; state < kStates; ++state) {
            const auto row = std::span(first.exchangeabilities).subspan(pair_index(state, 0), state);
            text += fmt::format("  {} {:.5f}\n", kLetters[state], fmt::join(row, " "));
        }
    }
    return text;
}

}  // namespace

std::string fit_text(const Fit& fitted, const Alignment& alignment) {
    const Convergence& convergence = fitted.convergence;
    const double length = std::accumulate(fitted.tree.length.begin(), fitted.tree.length.end() - 1, 0.0);
    return printable(line("Model", fitted.model.name) +
                     line("Alignment", fmt::format("{} sequences by {} columns", alignment.sequences(),
                                                   alignment.columns())) +
                     line("Log-likelihood", fmt::format("{:.5f}", fitted.log_likelihood)) +
                     line("Free parameters", fmt::to_string(fitted.free_parameters)) +
                     line("AIC", fmt::format("{:.3f}", aic(fitted))) +
                     line("BIC", fmt::format("{:.3f}", bic(fitted, alignment.columns()))) +
                     line("Converged", fmt::format("{}, after {} iterations; estimated gain left {:.1e}",
                                                   convergence.converged ? "yes" : "NO",
                                                   convergence.iterations, convergence.remaining_gain)) +
                     parameters_text(fitted.model) + line("Tree length", fmt::format("{:.5f}", length)) +
                     line("Tree", format_newick(fitted.tree)));
}

std::string summary_text(const Summary& summary, bool by_sequence) {
    const StoredRun& run = summary.run;
    const std::vector<Result> results = results_of(summary);
    std::string text = summary.partial ? unfinished_sentence(summary) + "\n\n" : "";
    std::set<Scheme> schemes;
    for (const Result& result : results) {
        if (by_sequence && result.total("cells_done") > 0) text += by_sequence_text(result, run.alignment);
        schemes.insert(result.scheme.scheme);
    }
    text +=
        fmt::format("Alignment: {} sequences by {} columns, {}. Sequences with an identical twin: {}{}.\n\n",
                    run.alignment.sequences(), run.alignment.columns(), alphabet_name(run.alignment.alphabet),
                    summary.sequences_with_twin,
                    summary.sequences_with_twin > 0 ? "; a twin makes prediction trivial" : "");
    text += fits_text(run) + totals_text(results, summary) + "\nWhat each scheme holds out\n";
    for (const Scheme scheme : schemes)
        text += fmt::format("  {}: {}\n", scheme_name(scheme), not_held_out(scheme, run));
    for (const Result& result : results) text += sections_text(result.scheme.sections, ": " + result.name());
    return text + sections_text(summary.sections, "");
}

std::string findings_text(const Findings& findings) { return sections_text(findings.sections, "").substr(1); }

}  // namespace esr
