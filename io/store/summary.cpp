#include "io/store/summary.hpp"

#include <algorithm>

#include "io/store/analyses.hpp"
#include "io/store/writer.hpp"

namespace esr {
namespace {

std::string statistics_group(const std::string& label, Scheme scheme) {
    return scheme_group(label, scheme) + "/statistics";
}

SchemeSummary summarise_scheme(const Alignment& alignment, const SchemeResults& results) {
    SchemeSummary summary{results.scheme, std::ranges::count(results.done, 0) > 0, results.damaged,
                          basic_statistics(alignment, results)};
    add_analyses(summary, alignment, results);
    summary.scored = scored_cells(alignment, results);
    return summary;
}

void number_residue_sets(std::vector<ModelSummary>& models) {
    std::vector<const ScoredCells*> sets;
    for (ModelSummary& model : models) {
        for (SchemeSummary& scheme : model.schemes) {
            const auto same =
                std::ranges::find_if(sets, [&](const auto* set) { return *set == scheme.scored; });
            scheme.residue_set = static_cast<int>(same - sets.begin()) + 1;
            if (same == sets.end()) sets.push_back(&scheme.scored);
        }
    }
}

void add_sections(Datasets& datasets, const std::string& parent, const std::vector<Section>& sections) {
    for (const Section& section : sections) {
        const std::string group = parent + "/" + section.name + "/";
        if (!section.text.empty()) {
            datasets.push_back(text_dataset(group + "text", {{"sentence", section.text.size()}}, section.text,
                                            "The findings in words"));
        }
        for (const Field& field : section.fields) {
            if (const auto* numbers = std::get_if<std::vector<double>>(&field.values)) {
                datasets.push_back(array_dataset(group + field.name, {{"row", numbers->size()}}, *numbers,
                                                 field.description));
            } else {
                const auto& texts = std::get<std::vector<std::string>>(field.values);
                datasets.push_back(
                    text_dataset(group + field.name, {{"row", texts.size()}}, texts, field.description));
            }
        }
    }
}

Dataset partial_dataset(const std::string& group, bool partial) {
    return scalar_dataset<std::uint8_t>(group + "/partial", partial ? 1 : 0,
                                        "1 if some cells are not done, and so are left out");
}

Datasets scheme_datasets(const std::string& group, const SchemeSummary& scheme, const StoredRun& run) {
    // The names are repeated so that the group loads as one table.
    const Axis sequences{"sequence", run.alignment.names.size(), group + "/by_sequence/sequence"};
    Datasets datasets{partial_dataset(group, scheme.partial),
                      text_dataset(group + "/not_held_out", {}, {not_held_out(scheme.scheme, run)},
                                   "What the predictions still owe to the hidden data"),
                      text_dataset(sequences.scale, {sequences}, run.alignment.names, "The sequence's name")};
    for (const Statistic& statistic : scheme.statistics) {
        datasets.push_back(scalar_dataset(group + "/total/" + statistic.name, statistic.total,
                                          statistic.description, statistic.units));
        if (statistic.by_sequence.empty()) continue;
        datasets.push_back(array_dataset(group + "/by_sequence/" + statistic.name, {sequences},
                                         statistic.by_sequence, statistic.description, statistic.units));
    }
    add_sections(datasets, group, scheme.sections);
    return datasets;
}

}  // namespace

Summary summarise(const StoreReader& store) {
    Summary summary{read_run(store)};
    const Alignment& alignment = summary.run.alignment;
    summary.sequences_with_twin = sequences_with_twin(alignment);
    for (const StoredModel& model : summary.run.models) {
        ModelSummary& model_summary = summary.models.emplace_back();
        summary.partial |= !model.fit;
        for (const Scheme scheme : model.schemes) {
            const SchemeResults results = read_results(store, model.label, scheme);
            model_summary.schemes.push_back(summarise_scheme(alignment, results));
            summary.partial |= model_summary.schemes.back().partial;
        }
    }
    number_residue_sets(summary.models);
    add_run_analyses(summary, store);
    return summary;
}

std::vector<ModelSummary> on_common_residues(const Summary& summary, const StoreReader& store) {
    std::vector<ModelSummary> models(summary.models.size());
    for (std::size_t index = 0; index < kSchemeNames.size(); ++index) {
        const auto scheme = static_cast<Scheme>(index);
        const Comparison comparison = compare_under(summary, scheme);
        for (const std::size_t model : comparison.models) {
            SchemeSummary& own =
                models[model].schemes.emplace_back(*find_scheme(summary.models[model], scheme));
            if (own.scored == comparison.cells) continue;
            SchemeResults results = read_results(store, summary.run.models[model].label, scheme);
            results.done = comparison.cells;
            own = summarise_scheme(summary.run.alignment, results);
        }
    }
    return models;
}

std::string not_held_out(Scheme scheme, const StoredRun& run) {
    const std::string tree = run.fixed_branches
                                 ? "the alignment itself, and the tree with its given branch lengths"
                                 : "the alignment itself and the tree's topology";
    switch (scheme) {
        case Scheme::sequence:
            return "Nothing is refitted: the hidden sequence helped fit every free parameter, so these "
                   "figures flatter. "
                   "Also not held out: " +
                   tree + ".";
        case Scheme::sequence_refit:
            return "The hidden tip's branch length, and the point where it joins its edge, come from the fit "
                   "to all data. "
                   "Also not held out: " +
                   tree + ".";
        case Scheme::column:
            return "Every free parameter is refitted without the column; each residue is predicted given the "
                   "rest of that "
                   "column. Not held out: " +
                   tree + ".";
        default:
            if (run.topology_refits) {
                return "Every free parameter is refitted without the residue, and the topology wherever a "
                       "near rival "
                       "overtakes it. Not held out: the alignment itself, and the tree that each search "
                       "starts from.";
            }
            return "Every free parameter is refitted without the residue. Not held out: " + tree + ".";
    }
}

std::vector<std::string> summary_groups(const StoredRun& run) {
    std::vector<std::string> groups{kSummaryGroup};
    for (const StoredModel& model : run.models) {
        for (const Scheme scheme : model.schemes) groups.push_back(statistics_group(model.label, scheme));
    }
    return groups;
}

Datasets summary_datasets(const Summary& summary) {
    const std::string group = kSummaryGroup;
    Datasets overall{partial_dataset(group, summary.partial),
                     scalar_dataset(group + "/sequences_with_twin", summary.sequences_with_twin,
                                    "Sequences that are identical to another", "sequences")};
    add_sections(overall, group, summary.sections);
    Datasets datasets;
    add_record(datasets, group, std::move(overall));
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        for (const SchemeSummary& scheme : summary.models[model].schemes) {
            const std::string statistics = statistics_group(summary.run.models[model].label, scheme.scheme);
            add_record(datasets, statistics, scheme_datasets(statistics, scheme, summary.run));
        }
    }
    return datasets;
}

}  // namespace esr
