#include "io/store/analyses.hpp"

#include <fmt/core.h>

#include "engine/core/error.hpp"
#include "engine/studies/mistakes.hpp"
#include "engine/studies/suspects.hpp"
#include "io/store/ancestor_layout.hpp"
#include "io/store/topology_layout.hpp"
#include "io/store/verdict.hpp"

namespace esr {
namespace {

std::vector<double> steps_from_zero(std::size_t count, double step) {
    std::vector<double> values(count);
    for (std::size_t index = 0; index < count; ++index) values[index] = static_cast<double>(index) * step;
    return values;
}

Section reliability_section(const MistakeAnalysis& analysis) {
    const Reliability& best = analysis.most_probable;
    const Reliability& all = analysis.all_states;
    return {"reliability",
            "",
            {},
            {{"from", "", "Lower edge of the bin of probability",
              steps_from_zero(kReliabilityBins, 1.0 / kReliabilityBins)},
             {"residues", "", "Most probable residues in the bin", best.count, 0},
             {"probability", "", "Their mean probability", best.probability},
             {"fraction_correct", "", "The share of them that are true", best.correct},
             {"states", "", "All residues in the bin, 20 for each cell", all.count, 0},
             {"state_probability", "", "Their mean probability", all.probability},
             {"state_fraction_correct", "", "The share of them that are true", all.correct}}};
}

Section histogram_section(const MistakeAnalysis& analysis) {
    return {"mistake_histograms",
            "",
            {},
            {{"probability_from", "", "Lower edge of the bin of probability",
              steps_from_zero(kHistogramBins, 1.0 / kHistogramBins)},
             {"true_probability", "", "Mistakes by the probability of the true residue",
              analysis.true_probability, 0},
             {"smp_probability", "", "Mistakes by the probability of the chosen residue",
              analysis.smp_probability, 0},
             {"entropy_from", "", "Lower edge of the bin of entropy, in nats",
              steps_from_zero(kHistogramBins, kEntropyTop / kHistogramBins)},
             {"entropy", "", "Mistakes by the entropy of their column", analysis.entropy, 0}}};
}

Section distribution_section(const MistakeAnalysis& analysis) {
    return {
        "mistake_distribution",
        "",
        {},
        {{"mistakes", "", "Mistakes in a most probable sequence",
          steps_from_zero(analysis.observed_sequences.size(), 1), 0},
         {"observed", "", "Sequences with that many", analysis.observed_sequences, 0},
         {"expected", "", "The same by their Poisson-binomial distributions", analysis.expected_sequences}}};
}

Section suspect_section(const Alignment& alignment, const std::vector<Suspect>& suspects) {
    return {
        "suspects",
        "",
        {},
        {field_of({"sequence", "sequence", "The sequence's name"}, suspects,
                  [&](const Suspect& suspect) { return alignment.names[suspect.sequence]; }),
         field_of({"first_column", "from", "First column of its worst stretch, from 1", {}, 0}, suspects,
                  [](const Suspect& suspect) { return suspect.first_column + 1; }),
         field_of({"last_column", "to", "Last column of the stretch", {}, 0}, suspects,
                  [](const Suspect& suspect) { return suspect.last_column + 1; }),
         field_of({"residues", "residues", "Scored residues in the stretch", {}, 0}, suspects,
                  &Suspect::residues),
         field_of({"mistakes", "mistakes", "Mistakes in the stretch", {}, 0}, suspects, &Suspect::mistakes),
         field_of({"expected_mistakes", "expected", "Mistakes expected there", {}, 1}, suspects,
                  &Suspect::expected_mistakes),
         field_of({"true_lnp", "true LnP", "LnP of the stretch", {}, 1}, suspects,
                  &Suspect::true_log_probability),
         field_of({"expected_lnp", "exp. LnP", "Its expectation", {}, 1}, suspects,
                  &Suspect::expected_log_probability),
         field_of({"evidence", "evidence", "Log-likelihood ratio against the prediction", {}, 1}, suspects,
                  &Suspect::evidence)}};
}

/// The statistics that are too many for the main table, with a row for each model and scheme.
Section mistakes_section(const Summary& summary) {
    using Row = std::pair<const StoredModel*, const SchemeSummary*>;
    std::vector<Row> rows;
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        for (const SchemeSummary& scheme : summary.models[model].schemes)
            rows.emplace_back(&summary.run.models[model], &scheme);
    }
    Section section{"mistakes",
                    "Calibration and mistakes",
                    {},
                    {field_of({"model", "model", "The model's label"}, rows,
                              [](const Row& row) { return row.first->label; }),
                     field_of({"scheme", "scheme", "The scheme"}, rows,
                              [](const Row& row) { return scheme_name(row.second->scheme); })}};
    if (rows.empty()) return section;
    section.fields.push_back(field_of({kResidueSet, "", "Equal in rows that cover the same residues", {}, 0},
                                      rows, [](const Row& row) { return row.second->residue_set; }));
    constexpr std::pair<const char*, const char*> kColumns[] = {
        {"residues", "residues"},
        {"fraction_correct_slope", "slope"},
        {"true_lnp_slope", "LnP slope"},
        {"mistakes", "mistakes"},
        {"expected_mistakes", "expected"},
        {"expected_mistakes_sd", "sd"},
        {"true_probability_at_mistakes", "p(true)"},
        {"smp_probability_at_mistakes", "p(SMP)"},
        {"entropy_at_mistakes", "entropy"},
        {"grantham_per_mistake", "Grantham"},
        {"expected_grantham_per_mistake", "exp. Grantham"}};
    const Statistics& known = rows.front().second->statistics;
    for (const auto& [name, heading] : kColumns) {
        const auto statistic = std::ranges::find(known, name, &Statistic::name);
        if (statistic == known.end()) continue;
        section.fields.push_back(field_of(
            {name, heading, statistic->description, {}, statistic->decimals}, rows,
            [&](const Row& row) { return find_statistic(row.second->statistics, statistic->name).total; }));
    }
    return section;
}

Section pruning_section(const Summary& summary, const StoreReader& store) {
    struct Row : PruningStep {
        std::string model;
    };
    std::vector<Row> rows;
    for (const StoredModel& model : summary.run.models) {
        for (const PruningStep& step : read_pruning(store, model.label)) rows.push_back({step, model.label});
    }
    return {"pruning",
            "",
            {},
            {field_of({"model", "", "The model's label"}, rows, &Row::model),
             field_of({"sequences", "", "Sequences left in the tree", {}, 0}, rows, &Row::sequences),
             field_of({"mean_tip_length", "", "Mean length of their branches"}, rows, &Row::mean_tip_length),
             field_of({"fraction_correct", "", "Their mean fraction correct"}, rows, &Row::fraction_correct),
             field_of({"average_probability", "", "Their mean average probability"}, rows,
                      &Row::average_probability),
             field_of({"slope", "", "Slope of the first on the second"}, rows, &Row::slope),
             field_of({"slope_se", "", "Its standard error"}, rows, &Row::slope_error)}};
}

}  // namespace

void add_analyses(SchemeSummary& summary, const Alignment& alignment, const SchemeResults& results) {
    MistakeAnalysis analysis = analyse_mistakes(alignment, results, summary.statistics);
    std::ranges::move(analysis.statistics, std::back_inserter(summary.statistics));
    summary.sections.insert(
        summary.sections.end(),
        {reliability_section(analysis), histogram_section(analysis), distribution_section(analysis),
         suspect_section(alignment, find_suspects(alignment, results))});
}

void add_run_analyses(Summary& summary, const StoreReader& store) {
    if (summary.run.models.empty()) {
        throw InputError(
            store.path() +
            ": holds no cross-validation yet: it is from esr tree, or its run is still searching");
    }
    if (summary.run.topology_refits) summary.sections.push_back(topology_section(summary, store));
    summary.sections.push_back(mistakes_section(summary));
    summary.sections.push_back(pruning_section(summary, store));
    add_verdict(summary, store);
}

std::string gap_sentence(const GapValidation& validation) {
    if (validation.gaps == 0)
        return "No column mixes residues with gaps, so every ancestor has the full length.";
    const double cells = validation.residues + validation.gaps;
    const std::string warning = validation.unconverged_fits > 0
                                    ? fmt::format(
                                          "The gap model did not converge in {:.0f} of its {} fits, so treat "
                                          "the ancestors' gaps as doubtful. ",
                                          validation.unconverged_fits, 1 + kGapFolds)
                                    : "";
    return warning + fmt::format(
                         "Asked whether a hidden site of a modern sequence is a residue or a gap, the gap "
                         "model was right "
                         "{:.1f}% of the time ({:.1f}% of residues, {:.1f}% of gaps). It expected {:.1f}%, "
                         "and the column's "
                         "majority gets {:.1f}%.",
                         100 * (validation.residues_correct + validation.gaps_correct) / cells,
                         100 * validation.residues_correct / validation.residues,
                         100 * validation.gaps_correct / validation.gaps,
                         100 * validation.expected_correct / cells,
                         100 * validation.majority_correct / cells);
}

const SchemeSummary* find_scheme(const ModelSummary& model, Scheme scheme) {
    const auto found = std::ranges::find(model.schemes, scheme, &SchemeSummary::scheme);
    return found == model.schemes.end() ? nullptr : &*found;
}

Comparison compare_under(const Summary& summary, Scheme scheme) {
    std::vector<std::span<const std::uint8_t>> scored(summary.models.size());
    for (std::size_t model = 0; model < scored.size(); ++model) {
        const SchemeSummary* results = find_scheme(summary.models[model], scheme);
        if (results != nullptr && summary.run.models[model].fit) scored[model] = results->scored;
    }
    return comparable_models(summary.run.alignment.columns(), scored);
}

}  // namespace esr
