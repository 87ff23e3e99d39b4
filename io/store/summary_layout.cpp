#include "io/store/summary_layout.hpp"

#include "io/store/findings.hpp"
#include "io/tables/summary_tables.hpp"
#include "io/tables/verdict_text.hpp"

namespace esr::inline store {
namespace {

std::string statistics_group(const std::string& label, Scheme scheme) {
    return scheme_group(label, scheme) + "/statistics";
}

void add_sections(Datasets& datasets, const std::string& parent, const std::vector<Section>& sections) {
    for (const Section& section : sections) {
        const std::string group = parent + "/" + section.name + "/";
        if (!section.text.empty()) {
            datasets.push_back(text_dataset(group + "text", {{"sentence", section.text.size()}}, section.text,
                                            "The findings in words"));
        }
        for (const Field& field : section.table.fields)
            datasets.push_back(field_dataset(group + field.name, field, field.description));
    }
}

Dataset partial_dataset(const std::string& group, bool partial) {
    return flag_dataset(group + "/partial", partial, "1 if some cells are not done, and so are left out");
}

Datasets scheme_datasets(const std::string& group, const SchemeSummary& scheme, const Run& run,
                         const RunModel& model) {
    // The names are repeated so that the group loads as one table.
    const Axis sequences{"sequence", run.alignment.names.size(), group + "/by_sequence/sequence"};
    Datasets datasets{partial_dataset(group, scheme.partial),
                      text_dataset(group + "/not_held_out", {}, {not_held_out(scheme.scheme, run, model)},
                                   "What the predictions still owe to the hidden data"),
                      text_dataset(sequences.scale, {sequences}, run.alignment.names, "The sequence's name")};
    for (const Statistic& statistic : scheme.statistics) {
        const StatisticLabel label = statistic_label(statistic.name);
        datasets.push_back(scalar_dataset(group + "/total/" + statistic.name, statistic.total,
                                          label.description, label.units));
        if (statistic.by_sequence.empty()) continue;
        datasets.push_back(array_dataset(group + "/by_sequence/" + statistic.name, {sequences},
                                         statistic.by_sequence, label.description, label.units));
    }
    add_sections(datasets, group, scheme_sections(scheme, run.alignment));
    return datasets;
}

}  // namespace

std::vector<std::string> summary_groups(const Run& run) {
    std::vector<std::string> groups{kSummaryGroup};
    for (const RunModel& model : run.models) {
        for (const Scheme scheme : model.schemes) groups.push_back(statistics_group(model.label, scheme));
    }
    return groups;
}

Datasets summary_datasets(const Summary& summary, const Verdict& verdict) {
    const std::string group = kSummaryGroup;
    Datasets overall{partial_dataset(group, summary.partial),
                     scalar_dataset(group + "/sequences_with_twin", summary.sequences_with_twin,
                                    "Sequences that are identical to another", "sequences")};
    add_sections(overall, group, run_sections(summary, verdict));
    Datasets datasets;
    add_record(datasets, group, std::move(overall));
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        for (const SchemeSummary& scheme : summary.models[model].schemes) {
            const std::string statistics = statistics_group(summary.run.models[model].label, scheme.scheme);
            add_record(datasets, statistics,
                       scheme_datasets(statistics, scheme, summary.run, summary.run.models[model]));
        }
    }
    return datasets;
}

}  // namespace esr::inline store
