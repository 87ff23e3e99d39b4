#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <variant>

#include "engine/analysis/sample_cloud.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/report/logos.hpp"
#include "io/report/report.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "io/tables/summary_tables.hpp"
#include "models/vectors.hpp"

namespace esr::inline report {
namespace {

using Json = nlohmann::json;

constexpr int kSamples = 2000;
/// The logos get what the rest leaves of this, so that the page stays under 20 MB.
constexpr double kDataBytes = 19e6;
constexpr double kLeastLogoBytes = 4e6;

/// Full precision would treble the page. NaN becomes null.
double rounded(double value) { return std::round(value * 1e4) / 1e4; }

template <class Rows, class Value = std::identity>
Json numbers(const Rows& rows, Value value = {}) {
    Json array = Json::array();
    for (const auto& row : rows) array.push_back(rounded(std::invoke(value, row)));
    return array;
}

/// Bytes that are not UTF-8 are replaced.
std::string compact(const Json& data) { return data.dump(-1, ' ', false, Json::error_handler_t::replace); }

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

Json scheme_json(const SchemeSummary& scheme, const Alignment& alignment) {
    Json json = columns_json(scheme_sections(scheme, alignment));
    for (const Statistic& statistic : scheme.statistics) json["total"][statistic.name] = statistic.total;
    for (const char* name : {"residues", "average_probability", "fraction_correct", "true_lnp",
                             "expected_lnp", "mistakes", "expected_mistakes"}) {
        json["by_sequence"][name] = numbers(find_statistic(scheme.statistics, name).by_sequence);
    }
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

/// The ranking's scheme if the model has it, else the first that it has.
const SchemeSummary* shown_scheme(const Summary& summary, std::optional<Scheme> ranked, std::size_t model) {
    const SchemeSummary* scheme = ranked ? summary.models[model].find(*ranked) : nullptr;
    const auto& all = summary.models[model].schemes;
    return scheme != nullptr || all.empty() ? scheme : &all.front();
}

Json tree_json(const Alignment& alignment, const ReportOptions& options) {
    const Ancestors& ancestors = options.ancestors;
    const Tree& tree = ancestors.tree;
    const std::vector<double> expected = expected_log_probabilities(ancestors);
    std::vector<ScoredSequence> best(tree.size());
    std::vector<double> per_residue(tree.size());
    std::vector<std::size_t> indels(tree.size());
    std::vector<LikelyMistakes> likely(tree.size());
    std::vector<int> overconfident(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) {
            best[node].length = static_cast<int>(without_gaps(alignment.rows[tree.sequence[node]]).size());
        } else {
            best[node] = most_probable(ancestors.view(node));
            likely[node] = MistakeJudge(ancestors, options.posterior, node)(best[node]);
            overconfident[node] = is_overconfident(best[node], likely[node]) ? 1 : 0;
        }
        per_residue[node] = ratio_or_undefined(expected[node], best[node].length);
        indels[node] = doubtful_indels(ancestors.view(node)).size();
    }
    Texts notes = sequence_sentences(alignment, ancestors);
    if (options.root.rooting != Rooting::given)
        notes.insert(notes.begin(), describe_root(tree, options.root.rooting, false));
    return {{"parent", tree.parent},
            {"length", tree.length},
            {"label", tree.label},
            {"support", tree.support},
            {"sequence", tree.sequence},
            {"rooted", is_rooted(tree) || options.root.rooting == Rooting::top},
            {"notes", notes},
            {"expected_lnp", numbers(expected)},
            {"per_residue", numbers(per_residue)},
            {"scaled", numbers(scaled_to_100(expected))},
            {"residues", numbers(best, &ScoredSequence::length)},
            {"average_probability", numbers(best, &ScoredSequence::average_probability)},
            {"expected_mistakes", numbers(best, &ScoredSequence::expected_mistakes)},
            {"likely_mistakes", numbers(likely, &LikelyMistakes::mean)},
            {"likely_low", numbers(likely, &LikelyMistakes::low)},
            {"likely_high", numbers(likely, &LikelyMistakes::high)},
            {"overconfident", overconfident},
            {"added_methionine", numbers(best, &ScoredSequence::added_methionine)},
            {"doubtful_indels", indels}};
}

/// Ancestors first, from the root, as they matter most where there is no room for all.
void add_logos(Json& data, const Alignment& alignment, const Ancestors& ancestors,
               const SchemeResults& results) {
    std::vector<int> nodes = internal_nodes(ancestors.tree);
    std::vector<LogoSource> sources =
        vector_of(nodes, [&](int node) { return LogoSource{ancestors.view(node)}; });
    std::vector<std::vector<float>> presence(results.done.empty() ? 0 : alignment.sequences());
    const std::vector<int> tips = tips_by_sequence(ancestors.tree);
    for (int row = 0; row < std::ssize(presence); ++row) {
        for (const char letter : alignment.rows[row]) presence[row].push_back(letter == '-' ? 0 : 1);
        sources.push_back({{results.row(row), presence[row]}, alignment.rows[row], results.done_in(row)});
        nodes.push_back(tips[row]);
    }
    const auto used = static_cast<double>(compact(data).size());
    Logos logos =
        encode_logos(sources, static_cast<std::size_t>(std::max(kLeastLogoBytes, kDataBytes - used)));
    std::vector<std::string> by_node(ancestors.tree.size());
    for (std::size_t index = 0; index < nodes.size(); ++index)
        by_node[nodes[index]] = std::move(logos.encoded[index]);
    data["logos"] = by_node;
    data["logo_floor"] = logos.floor;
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

std::string report_data(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options) {
    const Alignment& alignment = summary.run.alignment;
    const std::string& label = summary.run.models[options.model].label;
    Json data = columns_json(run_sections(summary, verdict));
    data["names"] = alignment.names;
    data["models"] = models_json(summary, store);
    data["partial"] = summary.partial;
    data["shown_model"] = options.model;
    data["clouds"] = Json::array();

    SchemeResults results;
    if (const SchemeSummary* scheme = shown_scheme(summary, verdict.scheme, options.model)) {
        data["shown_scheme"] = scheme_name(scheme->scheme);
        results = read_results(store, label, scheme->scheme);
        for (const int row :
             options.examples.empty() ? spanning_sequences(scheme->statistics) : options.examples) {
            if (scored_residues(alignment, results, row).empty()) continue;
            data["clouds"].push_back(
                cloud_json(sample_cloud(alignment, results, row, kSamples, options.seed)));
        }
    }
    data["tree"] = tree_json(alignment, options);
    data["tree"]["support_kind"] = summary.run.searched ? "aBayes support" : "the input's support";
    add_logos(data, alignment, options.ancestors, results);
    return script_json(data);
}

std::string findings_data(const Findings& findings) {
    Json data = {{"study", findings.study}, {"rows", Json::object()}, {"sections", Json::array()}};
    for (const Section& section : findings.sections) {
        Json columns = Json::array();
        for (const Field& field : section.table.fields) {
            std::visit([&](const auto& values) { data["rows"][section.name][field.name] = values; },
                       field.values);
            if (!field.heading.empty())
                columns.push_back(
                    {{"field", field.name}, {"heading", field.heading}, {"decimals", field.decimals}});
        }
        if (section.title.empty()) continue;
        data["sections"].push_back(
            {{"name", section.name}, {"title", section.title}, {"text", section.text}, {"columns", columns}});
    }
    return script_json(data);
}

}  // namespace esr::inline report
