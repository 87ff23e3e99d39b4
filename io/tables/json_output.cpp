#include "io/tables/json_output.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <variant>

#include "engine/core/parts.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/model/partition_file.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/part_tables.hpp"
#include "io/tables/summary_tables.hpp"
#include "io/tables/verdict_text.hpp"

namespace esr::inline tables {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json number(double value, int decimals) {
    const bool count = decimals == 0 && std::abs(value) < 1e15 && value == std::trunc(value);
    return count ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json parameters_json(const Model& model) {
    const SiteRates& rates = model.site_rates;
    Json json;
    json["states"] = kLetters;
    json["rate_kind"] = rate_kind_name(rates.kind);
    json["rate_categories"] = rates.categories;
    const bool gamma = rates.kind == RateKind::gamma_mean || rates.kind == RateKind::gamma_median;
    json["alpha"] = gamma ? Json(rates.alpha) : Json();
    json["invariable_fraction"] = rates.invariable;
    if (rates.kind == RateKind::free_rate) {
        json["rates"] = rates.rates;
        json["rate_weights"] = rates.weights;
    }
    json["frequency_mode"] = frequency_mode_name(model.frequency_mode);
    json["frequencies"] = model.classes.front().frequencies;
    json["exchangeabilities"] = model.classes.front().exchangeabilities;
    if (model.classes.size() == 1) return json;

    json["classes_tied_to_rates"] = model.classes_tied_to_rates;
    for (const SubstitutionClass& process : model.classes) {
        Json entry;
        entry["weight"] = model.classes_tied_to_rates ? Json() : Json(process.weight);
        entry["frequencies"] = process.frequencies;
        entry["exchangeabilities"] = process.exchangeabilities;
        json["classes"].push_back(std::move(entry));
    }
    return json;
}

Json rows_json(const Table& table) {
    Json rows = Json::array();
    for (const Field& field : table.fields) {
        std::size_t row = 0;
        if (const auto* numbers = std::get_if<Numbers>(&field.values)) {
            for (const double value : *numbers) rows[row++][field.name] = number(value, field.decimals);
        } else {
            for (const std::string& value : std::get<Texts>(field.values)) rows[row++][field.name] = value;
        }
    }
    return rows;
}

void add_values(Json& json, const Model& model) {
    json["parameters"] = parameters_json(model);
    json["fixed_model"] = fixed_model_string(model);
}

Json parts_json(const Fit& fitted, const Alignment& alignment) {
    const Partition& partition = fitted.partition;
    Json parts = rows_json(fitted_parts_table(fitted, alignment));
    for (int b = 0; b < std::ssize(partition.blocks); ++b) {
        const Block& block = partition.blocks[b];
        parts[b]["ranges"] = format_ranges(block_columns(partition, b, alignment.columns()));
        add_values(parts[b], partition.models[block.model]);
        if (partition.is_unlinked()) parts[b]["tree"] = format_newick(block_tree(fitted.tree, block));
    }
    return parts;
}

Json fit_object(const Fit& fitted, const Alignment& alignment) {
    Json json;
    json["model"] = fitted.partition.name;
    json["sequences"] = alignment.sequences();
    json["columns"] = alignment.columns();
    json["log_likelihood"] = fitted.log_likelihood;
    json["free_parameters"] = fitted.free_parameters;
    json["aic"] = aic(fitted);
    json["bic"] = bic(fitted, alignment.columns());
    json["converged"] = fitted.convergence.converged;
    json["iterations"] = fitted.convergence.iterations;
    json["evaluations"] = fitted.convergence.evaluations;
    json["remaining_gain"] = fitted.convergence.remaining_gain;
    if (fitted.partition.has_parts()) {
        json["linkage"] = linkage_name(fitted.partition.linkage);
        json["parts"] = parts_json(fitted, alignment);
    } else {
        add_values(json, fitted.model());
    }
    json["tree"] = format_newick(fitted.tree);
    return json;
}

void add_sections(Json& parent, const Sections& sections) {
    for (const Section& section : sections) {
        parent[section.name]["text"] = section.text;
        parent[section.name]["rows"] = rows_json(section.table);
    }
}

void add_statistics(Json& json, const SchemeSummary& scheme, const Alignment& alignment, bool by_sequence) {
    const auto put = [](Json& object, const Statistic& statistic, double value) {
        object[statistic.name] = number(value, statistic_label(statistic.name).decimals);
    };
    for (const Statistic& statistic : scheme.statistics) put(json["total"], statistic, statistic.total);
    for (int row = 0; by_sequence && row < alignment.sequences(); ++row) {
        Json entry;
        entry["sequence"] = alignment.names[row];
        for (const Statistic& statistic : scheme.statistics)
            if (!statistic.by_sequence.empty()) put(entry, statistic, statistic.by_sequence[row]);
        json["by_sequence"].push_back(std::move(entry));
    }
    add_sections(json, scheme_sections(scheme, alignment));
}

Json scheme_object(const SchemeSummary& scheme, const Run& run, const RunModel& model, bool by_sequence) {
    const Alignment& alignment = run.alignment;
    Json json;
    json["partial"] = scheme.partial;
    json["cells"] = static_cast<std::int64_t>(alignment.sequences()) * alignment.columns();
    json["residue_set"] = scheme.residue_set;
    json["damaged_cells"] = scheme.damaged;
    json["not_held_out"] = not_held_out(scheme.scheme, run, model);
    add_statistics(json, scheme, alignment, by_sequence);
    return json;
}

}  // namespace

std::string fit_json(const Fit& fitted, const Alignment& alignment, const Sections& sections) {
    Json json = fit_object(fitted, alignment);
    add_sections(json, sections);
    return dump(json);
}

std::string sections_json(const Sections& sections) {
    Json json;
    add_sections(json, sections);
    return dump(json);
}

std::string summary_json(const Summary& summary, const Verdict& verdict, bool by_sequence) {
    const Run& run = summary.run;
    Json json;
    json["partial"] = summary.partial;
    json["sequences"] = run.alignment.sequences();
    json["columns"] = run.alignment.columns();
    json["alphabet"] = alphabet_name(run.alignment.alphabet);
    json["sequences_with_twin"] = summary.sequences_with_twin;
    json["exact"] = run.exact;
    json["fixed_branches"] = run.fixed_branches;
    add_sections(json, run_sections(summary, verdict));
    json["models"] = Json::array();
    for (std::size_t index = 0; index < run.models.size(); ++index) {
        const RunModel& model = run.models[index];
        Json entry;
        entry["label"] = model.label;
        entry["model"] = model.start.name;
        entry["fit"] = model.fit ? fit_object(*model.fit, run.alignment) : Json();
        for (const SchemeSummary& scheme : summary.models[index].schemes) {
            entry["schemes"][scheme_name(scheme.scheme)] = scheme_object(scheme, run, model, by_sequence);
        }
        json["models"].push_back(std::move(entry));
    }
    return dump(json);
}

std::string comparison_json(const Run& run, const PredictorComparison& comparison) {
    Json json;
    add_sections(json, {predictor_section(run, comparison)});
    for (std::size_t k = 0; k < comparison.names.size(); ++k) {
        const SchemeSummary& scheme = comparison.summaries[k];
        Json entry;
        entry["label"] = comparison.names[k];
        add_statistics(entry["schemes"][scheme_name(scheme.scheme)], scheme, run.alignment, true);
        json["models"].push_back(std::move(entry));
    }
    return dump(json);
}

std::string findings_json(const Findings& findings) {
    Json sections;
    add_sections(sections, findings.sections);
    Json json;
    json["study"] = findings.study;
    if (sections.contains(kFiguresSection)) json.update(sections[kFiguresSection]["rows"].front());
    sections.erase(kFiguresSection);
    json.update(sections);
    return dump(json);
}

}  // namespace esr::inline tables
