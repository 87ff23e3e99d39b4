#include "io/tables/summary_tables.hpp"

#include <algorithm>

#include "io/tables/part_tables.hpp"
#include "io/tables/verdict_text.hpp"
#include "io/tables/weights_text.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

Table reliability_table(const MistakeAnalysis& analysis) {
    const Reliability& best = analysis.most_probable;
    const Reliability& all = analysis.all_states;
    return table_of(task_range(0, kReliabilityBins), [&](Table& table, std::size_t bin) {
        table.put({"from", "", "Lower edge of the bin of probability"}, bin * (1.0 / kReliabilityBins));
        table.put({"residues", "", "Most probable residues in the bin", 0}, best.count[bin]);
        table.put({"probability", "", "Their mean probability"}, best.probability[bin]);
        table.put({"fraction_correct", "", "The share of them that are true"}, best.correct[bin]);
        table.put({"states", "", "All residues in the bin, 20 for each cell", 0}, all.count[bin]);
        table.put({"state_probability", "", "Their mean probability"}, all.probability[bin]);
        table.put({"state_fraction_correct", "", "The share of them that are true"}, all.correct[bin]);
    });
}

Table histogram_table(const MistakeAnalysis& analysis) {
    return table_of(task_range(0, kHistogramBins), [&](Table& table, std::size_t bin) {
        table.put({"probability_from", "", "Lower edge of the bin of probability"},
                  bin * (1.0 / kHistogramBins));
        table.put({"true_probability", "", "Mistakes by the probability of the true residue", 0},
                  analysis.true_probability[bin]);
        table.put({"smp_probability", "", "Mistakes by the probability of the chosen residue", 0},
                  analysis.smp_probability[bin]);
        table.put({"entropy_from", "", "Lower edge of the bin of entropy, in nats"},
                  bin * (kEntropyTop / kHistogramBins));
        table.put({"entropy", "", "Mistakes by the entropy of their column", 0}, analysis.entropy[bin]);
    });
}

Table distribution_table(const MistakeAnalysis& analysis) {
    const Numbers& observed = analysis.observed_sequences;
    const Numbers counts = counting(observed.size(), 0.0);
    return {
        {{{"mistakes", "", "Mistakes in a most probable sequence", 0}, counts},
         {{"observed", "", "Sequences with that many", 0}, observed},
         {{"expected", "", "The same by their Poisson-binomial distributions"}, analysis.expected_sequences}},
        counts.size()};
}

Table suspect_table(const Alignment& alignment, const std::vector<Suspect>& suspects) {
    return table_of(suspects, [&](Table& table, const Suspect& one) {
        table.put({"sequence", "sequence", "The sequence's name"}, alignment.names[one.sequence]);
        table.put({"first_column", "from", "First column of its worst stretch, from 1", 0},
                  one.first_column + 1);
        table.put({"last_column", "to", "Last column of the stretch", 0}, one.last_column + 1);
        table.put({"residues", "residues", "Scored residues in the stretch", 0}, one.residues);
        table.put({"mistakes", "mistakes", "Mistakes in the stretch", 0}, one.mistakes);
        table.put({"expected_mistakes", "expected", "Mistakes expected there", 1}, one.expected_mistakes);
        table.put({"true_lnp", "true LnP", "LnP of the stretch", 1}, one.true_log_probability);
        table.put({"expected_lnp", "exp. LnP", "Its expectation", 1}, one.expected_log_probability);
        table.put({"evidence", "evidence", "Log-likelihood ratio against the prediction", 1}, one.evidence);
    });
}

/// The statistics that are too many for the main table, with a row for each model and scheme.
Table mistakes_table(const Summary& summary) {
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
    Table table;
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        for (const SchemeSummary& scheme : summary.models[model].schemes) {
            table.row().put({"model", "model", "The model's label"}, summary.run.models[model].label);
            table.put({"scheme", "scheme", "The scheme"}, scheme_name(scheme.scheme));
            table.put({kResidueSet, "", "Equal in rows that cover the same residues", 0}, scheme.residue_set);
            for (const auto& [name, heading] : kColumns) {
                if (std::ranges::count(scheme.statistics, name, &Statistic::name) == 0) continue;
                const StatisticLabel label = statistic_label(name);
                table.put({name, heading, label.description, label.decimals}, scheme.total(name));
            }
        }
    }
    return table;
}

Table pruning_table(const Summary& summary) {
    std::vector<std::pair<std::string, PruningStep>> rows;
    for (std::size_t model = 0; model < summary.models.size(); ++model)
        for (const PruningStep& step : summary.models[model].pruning)
            rows.emplace_back(summary.run.models[model].label, step);
    return table_of(rows, [](Table& table, const auto& row) {
        const auto& [model, step] = row;
        table.put({"model", "", "The model's label"}, model);
        table.put({"sequences", "", "Sequences left in the tree", 0}, step.sequences);
        table.put({"mean_tip_length", "", "Mean length of their branches"}, step.mean_tip_length);
        table.put({"fraction_correct", "", "Their mean fraction correct"}, step.fraction_correct);
        table.put({"average_probability", "", "Their mean average probability"}, step.average_probability);
        table.put({"slope", "", "Slope of the first on the second"}, step.slope);
        table.put({"slope_se", "", "Its standard error"}, step.slope_error);
    });
}

Section topology_section(const Summary& summary) {
    Section section{
        "topology",
        "Topology refits",
        {"The last two columns split a sequence's true LnP under site, less that under sequence, into what "
         "moving the tree did and what refitting the lengths and the model did."}};
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        if (summary.run.models[model].posterior) continue;
        const TopologyTally& tally = summary.models[model].topology;
        Table& table = section.table.row();
        table.put({"model", "model", "The model's label"}, summary.run.models[model].label);
        table.put({"contested", "contested folds", "Folds in which a rival tree may overtake", 0},
                  tally.contested);
        table.put({"searched", "searched", "Those that have been searched", 0}, tally.searched);
        table.put({"moved", "moved the tree", "Those that took another topology", 0}, tally.moved);
        table.put({"lnp_shift", "LnP by topology",
                   "Their change in ln p(true residue), over the number of sequences", 3},
                  tally.topology_shift);
        table.put({"refit_lnp_shift", "by lengths and model",
                   "The rest of site less sequence, likewise; NaN until both schemes are whole", 3},
                  tally.refit_shift);
    }
    return section;
}

}  // namespace

Sections scheme_sections(const SchemeSummary& scheme, const Alignment& alignment) {
    return {{"reliability", "", {}, reliability_table(scheme.mistakes)},
            {"mistake_histograms", "", {}, histogram_table(scheme.mistakes)},
            {"mistake_distribution", "", {}, distribution_table(scheme.mistakes)},
            {"suspects", "", {}, suspect_table(alignment, scheme.suspects)}};
}

Sections run_sections(const Summary& summary, const Verdict& verdict) {
    Sections sections{{"mistakes", "Calibration and mistakes", {}, mistakes_table(summary)},
                      {"pruning", "", {}, pruning_table(summary)}};
    if (summary.run.topology_refits) sections.insert(sections.begin(), topology_section(summary));
    if (Section weights = weights_section(summary); weights.table.rows > 0)
        sections.push_back(std::move(weights));
    if (!verdict.parts.empty()) sections.push_back(parts_section(summary.run, verdict));
    std::ranges::move(verdict_sections(summary, verdict), std::back_inserter(sections));
    return sections;
}

}  // namespace esr::inline tables
