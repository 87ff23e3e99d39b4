#include <fmt/format.h>
#include <fmt/ranges.h>

#include <variant>

#include "io/formats/shell.hpp"
#include "io/formats/text.hpp"
#include "io/report/node_data.hpp"
#include "io/tables/summary_tables.hpp"
#include "models/vectors.hpp"

namespace esr::inline report {
namespace {

Json columns_json(const std::vector<Section>& sections) {
    Json all = Json::object();
    for (const Section& section : sections) {
        for (const Field& field : section.table.fields) {
            const auto* values = std::get_if<std::vector<double>>(&field.values);
            all[section.name][field.name] =
                values != nullptr ? numbers(*values) : Json(std::get<std::vector<std::string>>(field.values));
        }
    }
    return all;
}

Json by_sequence_json(const SchemeSummary& scheme) {
    Json json;
    for (const char* name : {"residues", "average_probability", "fraction_correct", "true_lnp",
                             "expected_lnp", "mistakes", "expected_mistakes"}) {
        json[name] = numbers(find_statistic(scheme.statistics, name).by_sequence);
    }
    return json;
}

Json scheme_json(const SchemeSummary& scheme, const Alignment& alignment) {
    Json json = columns_json(scheme_sections(scheme, alignment));
    for (const Statistic& statistic : scheme.statistics) json["total"][statistic.name] = statistic.total;
    json["by_sequence"] = by_sequence_json(scheme);
    return json;
}

Json models_json(const Summary& summary, const StoreReader& store) {
    const std::vector<ModelSummary> compared = on_common_residues(summary, results_in(store));
    Json models = Json::array();
    for (std::size_t index = 0; index < summary.models.size(); ++index) {
        const RunModel& model = summary.run.models[index];
        Json json = {{"label", model.label}, {"schemes", Json::object()}};
        if (model.fit) {
            json["log_likelihood"] = model.fit->log_likelihood;
            json["free_parameters"] = model.fit->free_parameters;
            json["aic"] = aic(*model.fit);
            json["bic"] = bic(*model.fit, summary.run.alignment.columns());
        }
        for (const SchemeSummary& scheme : compared[index].schemes)
            json["schemes"][scheme_name(scheme.scheme)] = scheme_json(scheme, summary.run.alignment);
        models.push_back(std::move(json));
    }
    return models;
}

Json points_json(const std::vector<CloudPoint>& points) {
    return {{"lnp", numbers(points, &CloudPoint::log_probability)},
            {"differences", numbers(points, &CloudPoint::differences)},
            {"mistakes", numbers(points, &CloudPoint::mistakes)},
            {"average_probability", numbers(points, &CloudPoint::average_probability)},
            {"fraction_correct", numbers(points, &CloudPoint::fraction_correct)}};
}

Json cloud_json(const SampleCloud& cloud) {
    const PoissonBinomial& sampled = cloud.counts.sampled;
    return {{"sequence", cloud.sequence},
            {"samples", points_json(cloud.samples)},
            {"tempered", points_json(cloud.tempered)},
            {"smp", points_json({cloud.most_probable})},
            {"truth", points_json({cloud.truth})},
            {"expected", points_json({cloud.expected})},
            {"first_count", sampled.first},
            {"count_probability", numbers(sampled.probability)},
            {"count_sd", std::sqrt(sampled.variance)},
            {"beat_smp", sampled.below(cloud.counts.made)}};
}

std::string command_text(const std::string& command, std::span<const std::string> words) {
    return fmt::format("esr {} {}", command, shell_line(vector_of(words, without_folders)));
}

/// A model's name in a sentence may be a path.
std::string sentence_without_folders(std::string_view sentence) {
    Texts words;
    while (!trim(sentence).empty()) words.push_back(without_folders(std::string(take_word(sentence))));
    return fmt::to_string(fmt::join(words, " "));
}

std::string script_json(const Json& data) {
    // With no '<' in it, no name can end the script element or open a comment.
    std::string safe;
    for (const char letter : compact(data)) {
        safe.append(letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1));
    }
    return safe;
}

}  // namespace

std::string report_data(const Contents& contents) {
    const auto& [store, summary, verdict, options, scheme, results, clouds] = contents;
    const Alignment& alignment = summary.run.alignment;
    Json data = columns_json(run_sections(summary, verdict));
    data["store"] = store_name(store);
    data["alphabet"] = alignment.alphabet == Alphabet::protein ? "protein" : "3di";
    data["names"] = alignment.names;
    data["twins"] = summary.sequences_with_twin;
    data["models"] = models_json(summary, store);
    data["partial"] = summary.partial;
    data["shown_model"] = options.model;
    data["asr_command"] = command_text("asr", options.asr_words);
    data["report_command"] = command_text("report", options.asr_words);
    data["clouds"] = vector_of(clouds, cloud_json);
    // Over all of the shown model's cells, as its logos are, and not only those that the models share.
    if (scheme != nullptr) {
        data["shown_scheme"] = scheme_name(scheme->scheme);
        data["shown_partial"] = scheme->partial;
        data["by_sequence"] = by_sequence_json(*scheme);
        data["suspects"] = columns_json(scheme_sections(*scheme, alignment))["suspects"];
    }
    add_nodes(data, contents);
    return script_json(data);
}

std::string findings_data(const StoreReader& store, const Findings& findings) {
    Json data = {{"store", store_name(store)},
                 {"study", findings.study},
                 {"rows", Json::object()},
                 {"sections", Json::array()}};
    for (const Section& section : findings.sections) {
        Json columns = Json::array();
        for (const Field& field : section.table.fields) {
            std::visit([&](const auto& values) { data["rows"][section.name][field.name] = values; },
                       field.values);
            if (field.name == "file" || field.name == "model" || field.name == "series")
                data["rows"][section.name][field.name] =
                    vector_of(std::get<Texts>(field.values), without_folders);
            if (!field.heading.empty())
                columns.push_back(
                    {{"field", field.name}, {"heading", field.heading}, {"decimals", field.decimals}});
        }
        if (section.title.empty()) continue;
        data["sections"].push_back({{"name", section.name},
                                    {"title", section.title},
                                    {"text", vector_of(section.text, sentence_without_folders)},
                                    {"columns", columns}});
    }
    return script_json(data);
}

}  // namespace esr::inline report
