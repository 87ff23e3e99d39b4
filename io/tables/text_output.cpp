#include "io/tables/text_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/formats/tree/newick.hpp"
#include "io/tables/part_tables.hpp"
#include "io/tables/summary_tables.hpp"
#include "io/tables/verdict_text.hpp"

namespace esr::inline tables {
namespace {

/// Totals over different residues cannot be compared, so they never share a table.
std::string format_by_residues(const Table& table) {
    const auto field = std::ranges::find(table.fields, kResidueSet, &Field::name);
    if (field == table.fields.end()) return format_table(table);
    const auto& sets = std::get<Numbers>(field->values);
    std::string text;
    for (const double set : std::set(sets.begin(), sets.end())) {
        if (!text.empty()) text += "Over other residues, so not comparable with the above\n";
        text += format_table(table.where([&](std::size_t row) { return sets[row] == set; }));
    }
    return text;
}

/// For a table that is only printed, whose fields need no names beside their headings.
Label headed(const std::string& heading, int decimals = 4) { return {heading, heading, "", decimals}; }

/// One model under one scheme.
struct Result {
    const RunModel& model;
    const SchemeSummary& scheme;

    [[nodiscard]] std::string name() const {
        return printable(model.label) + ", " + scheme_name(scheme.scheme);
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
    Table rows;
    for (int row = 0; row < alignment.sequences(); ++row) {
        if (done[row] == 0) continue;
        rows.row().put(headed("sequence"), alignment.names[row]);
        for (const Statistic& statistic : result.scheme.statistics) {
            if (!statistic.by_sequence.empty())
                rows.put(statistic_label(statistic.name), statistic.by_sequence[row]);
        }
    }
    return fmt::format("By sequence: {}{}\n{}\n", result.name(), result.scheme.partial ? " (partial)" : "",
                       format_table(rows));
}

std::string fits_text(const Run& run) {
    Table rows;
    for (const RunModel& model : run.models) {
        if (model.posterior) continue;
        rows.row().put(headed("model"), model.label);
        std::string state = "unfinished";
        if (model.fit) {
            rows.put(headed("lnL", 3), model.fit->log_likelihood);
            rows.put(headed("parameters", 0), model.fit->free_parameters);
            rows.put(headed("AIC", 3), aic(*model.fit));
            rows.put(headed("BIC", 3), bic(*model.fit, run.alignment.columns()));
            state = model.fit->convergence.converged ? "converged" : "NOT CONVERGED";
        }
        rows.put(headed("fit"), state);
    }
    return "Fits to all the data\n" + format_table(rows);
}

std::string totals_text(const std::vector<Result>& results, const Summary& summary) {
    const double cells =
        static_cast<double>(summary.run.alignment.sequences()) * summary.run.alignment.columns();
    Table rows;
    std::string notes;
    for (const Result& result : results) {
        const SchemeSummary& scheme = result.scheme;
        rows.row().put({kResidueSet}, scheme.residue_set);
        rows.put(headed("model"), result.model.label);
        rows.put(headed("scheme"), scheme_name(scheme.scheme) + (scheme.partial ? " (partial)" : ""));
        for (const Statistic& statistic : scheme.statistics)
            rows.put(statistic_label(statistic.name), statistic.total);

        const auto note = [&](const std::string& text) {
            notes += "  " + result.name() + ": " + text + "\n";
        };
        const double done = scheme.total("cells_done"), uninformed = scheme.total("uninformed_tips");
        if (scheme.partial) {
            note(fmt::format("partial, {:.0f} of {:.0f} cells done ({:.1f}%).", done, cells,
                             std::min(100 * done / cells, 99.9)));
        }
        if (scheme.damaged > 0) {
            note(fmt::format("{} damaged cells are left out; repeat the run to compute them again.",
                             scheme.damaged));
        }
        if (uninformed > 0) {
            note(
                fmt::format("{:.0f} of the tips had no residue in the training data, and took the length {}.",
                            uninformed, kUninformedTipLength));
        }
    }
    return fmt::format("\nTotals{}{}\n{}{}", summary.scored.is_mixed() ? " over the amino acids" : "",
                       summary.partial ? " (partial: only the cells that are done)" : "",
                       format_by_residues(rows), notes);
}

std::string sections_text(const Sections& sections) {
    std::string text;
    for (const Section& section : sections) {
        if (section.title.empty()) continue;
        text += fmt::format("\n{}\n", section.title);
        for (const std::string& sentence : section.text) text += "  " + printable(sentence) + "\n";
        text += format_by_residues(section.table);
    }
    return text;
}

template <class... Values>
std::string line(const char* heading, fmt::format_string<Values...> format, Values&&... values) {
    return fmt::format("{:<21}{}\n", heading, fmt::format(format, std::forward<Values>(values)...));
}

std::string parameters_text(const Model& model) {
    const SiteRates& rates = model.site_rates;
    std::string text;
    if (rates.kind == RateKind::gamma_mean || rates.kind == RateKind::gamma_median) {
        text += line("Gamma shape alpha", "{:.5f} ({} categories)", rates.alpha, rates.categories);
    } else if (rates.kind == RateKind::free_rate) {
        text += line("Rates", "{:.5f}", fmt::join(rates.rates, " "));
        text += line("Weights of rates", "{:.5f}", fmt::join(rates.weights, " "));
    }
    if (rates.invariable > 0 || rates.estimate_invariable)
        text += line("Invariable fraction", "{:.5f}", rates.invariable);
    if (model.classes.size() > 1 && !model.classes_tied_to_rates) {
        Numbers weights;
        for (const SubstitutionClass& process : model.classes) weights.push_back(process.weight);
        text += line("Weights of classes", "{:.5f}", fmt::join(weights, " "));
    }
    const SubstitutionClass& first = model.classes.front();
    if (model.classes.size() == 1 || model.frequency_mode != FrequencyMode::fixed) {
        text += line("Frequencies", "{}", frequency_mode_name(model.frequency_mode));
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
    const double length = total_length(fitted.tree);
    std::string text = line("Model", "{}", fitted.partition.name);
    text += line("Alignment", "{} sequences by {} columns", alignment.sequences(), alignment.columns());
    text += line("Log-likelihood", "{:.5f}", fitted.log_likelihood);
    text += line("Free parameters", "{}", fitted.free_parameters);
    text += line("AIC", "{:.3f}", aic(fitted));
    text += line("BIC", "{:.3f}", bic(fitted, alignment.columns()));
    text += line("Converged", "{}, after {} iterations; estimated gain left {:.1e}",
                 convergence.converged ? "yes" : "NO", convergence.iterations, convergence.remaining_gain);
    const Partition& partition = fitted.partition;
    if (partition.has_parts())
        text += line("Lengths of parts", "{}", linkage_name(partition.linkage)) +
                format_table(fitted_parts_table(fitted, alignment));
    for (const Block& block : partition.blocks) {
        if (partition.has_parts()) text += line("Part", "{}", block.name);
        text += parameters_text(partition.models[block.model]);
    }
    text += line("Tree length", "{:.5f}", length);
    text += line("Tree", "{}", format_newick(fitted.tree));
    return printable(text);
}

std::string summary_text(const Summary& summary, const Verdict& verdict, bool by_sequence) {
    const Run& run = summary.run;
    const std::vector<Result> results = results_of(summary);
    std::string text = summary.partial ? unfinished_sentence(summary) + "\n\n" : "";
    std::map<Scheme, std::string> of_fits;
    std::string of_posteriors;
    for (const Result& result : results) {
        if (by_sequence && result.scheme.total("cells_done") > 0)
            text += by_sequence_text(result, run.alignment);
        const Scheme scheme = result.scheme.scheme;
        const bool is_fit = !result.model.posterior;
        const std::string held = fmt::format("  {}: {}\n", is_fit ? scheme_name(scheme) : result.name(),
                                             not_held_out(scheme, run, result.model));
        is_fit ? of_fits[scheme] = held : of_posteriors += held;
    }
    text +=
        fmt::format("Alignment: {} sequences by {} columns, {}. Sequences with an identical twin: {}{}.\n\n",
                    run.alignment.sequences(), run.alignment.columns(),
                    run.alignment.is_mixed() ? "protein and 3di" : alphabet_name(run.alignment.alphabet),
                    summary.sequences_with_twin,
                    summary.sequences_with_twin > 0 ? "; a twin makes prediction trivial" : "");
    text += fits_text(run) + totals_text(results, summary) + "\nWhat each scheme holds out\n";
    for (const auto& [scheme, held] : of_fits) text += held;
    return text + of_posteriors + sections_text(run_sections(summary, verdict));
}

std::string findings_text(const Findings& findings) { return sections_text(findings.sections).substr(1); }

std::string tables_text(const Sections& sections) {
    std::string text;
    for (const Section& section : sections) {
        text += format_table(section.table);
        for (const std::string& sentence : section.text) text += sentence + '\n';
        text += '\n';
    }
    return text;
}

}  // namespace esr::inline tables
