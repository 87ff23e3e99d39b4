#include "workflows/query.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/search/support.hpp"
#include "io/store/findings.hpp"
#include "io/store/posterior.hpp"
#include "io/store/reader.hpp"
#include "io/store/run.hpp"
#include "models/vectors.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {
namespace {

std::string root_attribute(const StoreReader& store, const std::string& name) {
    return store.has_attribute("/", name) ? store.attribute("/", name) : "";
}

}  // namespace

bool is_store_file(const std::string& path) { return is_hdf5_file(path); }

StoreOutline outline_store(const std::string& store) {
    const StoreReader reader(store);
    StoreOutline outline{.history = root_attribute(reader, "history")};
    if (is_study_store(reader)) {
        outline.study = read_study_header(reader).study;
        if (reader.has_record("/alignment")) outline.alignment = read_stored_alignment(reader);
        return outline;
    }
    Run run = read_run(reader);
    outline.fingerprint = root_attribute(reader, "input_fingerprint");
    outline.alignment = std::move(run.alignment);
    for (const RunModel& model : run.models) outline.models.emplace_back(model.label, model.schemes);
    return outline;
}

std::pair<std::string, Scheme> choose_cells(const std::string& store, const std::string& model,
                                            std::optional<Scheme> scheme) {
    const StoreReader reader(store);
    const Run run = read_run(reader);
    // Only a choice among models needs the verdict, which reads every cell.
    std::size_t place = model.empty() ? 0 : find_model(run, model);
    if (model.empty() && run.models.size() != 1) {
        const Ranking ranking = summarise(reader).verdict.ranking;
        if (!ranking.models.empty()) place = ranking.models.front().model;
    }
    const RunModel& chosen = run.models[place];
    if (!scheme && !chosen.schemes.empty()) scheme = chosen.schemes.front();
    if (scheme && std::ranges::count(chosen.schemes, *scheme) > 0) return {chosen.label, *scheme};
    throw InputError(fmt::format("{} was not run under {}; it has: {}", chosen.label,
                                 scheme ? scheme_name(*scheme) : "any scheme",
                                 fmt::join(vector_of(chosen.schemes, scheme_name), ", ")));
}

SchemeResults read_cells(const std::string& store, const std::string& fingerprint, const std::string& label,
                         Scheme scheme, std::size_t first, std::size_t count) {
    const StoreReader reader(store);
    if (root_attribute(reader, "input_fingerprint") != fingerprint)
        throw InputError(store + ": it now holds another family, or other settings; open it again");
    return read_results(reader, label, scheme, first, count);
}

std::pair<Run, PredictorComparison> compare_with_store(const std::string& store, std::optional<Scheme> scheme,
                                                       std::vector<Predictor> predictors) {
    const StoreReader reader(store);
    auto [summary, verdict] = summarise(reader);
    if (!scheme && !verdict.scheme) throw InputError("the store has no predictions yet");
    PredictorComparison comparison = compare_predictors(
        summary, results_in(reader), scheme ? *scheme : *verdict.scheme, std::move(predictors));
    return {std::move(summary.run), std::move(comparison)};
}

PosteriorSamples read_samples(const std::string& store) {
    const StoredPosterior stored = read_posterior(store);
    PosteriorSamples samples{{"LnL", "LnPr"}};
    for (const SampledValue& value : sample_columns(stored.posterior)) samples.names.push_back(value.name);
    for (const std::vector<Sample>& run : stored.samples) {
        samples.rows.push_back(vector_of(run, [](const Sample& sample) {
            std::vector row{sample.log_likelihood, sample.log_prior};
            std::ranges::copy(sample_numbers(sample), std::back_inserter(row));
            return row;
        }));
        for (const Sample& sample : run)
            samples.trees.push_back(with_names(sample.tree, stored.posterior.alignment));
    }
    return samples;
}

}  // namespace esr::workflows
