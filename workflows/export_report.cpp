#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "engine/core/error.hpp"
#include "io/formats/alignment/sequence_names.hpp"
#include "io/report/report.hpp"
#include "workflows/export.hpp"
#include "workflows/output/files.hpp"
#include "workflows/reconstruct.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {
namespace {

/// Each brings some 60 kB of samples.
constexpr std::size_t kMostExamples = 20;
/// Each takes as long as the shown model's ancestors.
constexpr std::size_t kMostRivals = 3;

bool asks_for_variations(const PageOptions& options) {
    return !options.other_models.empty() || !options.variations.tree_files.empty() ||
           !options.variations.alignment_files.empty();
}

/// The labels of the other fitted models, in the order of the ranking, and then of the store.
std::vector<std::string> rivals_of(const CrossValidation& result, std::size_t shown) {
    std::vector<std::size_t> order;
    for (const RankedModel& ranked : result.verdict.ranking.models) order.push_back(ranked.model);
    std::ranges::copy(result.verdict.fitted, std::back_inserter(order));
    std::vector<std::string> labels;
    for (const std::size_t model : order) {
        if (!result.summary.run.models[model].fit) continue;
        const std::string& label = result.summary.run.models[model].label;
        if (model != shown && labels.size() < kMostRivals && std::ranges::count(labels, label) == 0)
            labels.push_back(label);
    }
    return labels;
}

/// The words that make `esr asr` give the page's ancestors.
std::vector<std::string> asr_words(const std::string& store, const std::string& label,
                                   const PageOptions& options) {
    std::vector<std::string> words{store};
    const auto add = [&](const std::string& option, const std::vector<std::string>& values) {
        for (const std::string& value : values) {
            // A value that starts with a dash would be read as an option.
            words.push_back(value.starts_with('-') ? fmt::format("{}={}", option, value) : option);
            if (!value.starts_with('-')) words.push_back(value);
        }
    };
    const NodeOptions& nodes = options.nodes;
    const VariationOptions& variations = options.variations;
    add("-m", {label});
    add("-m", options.other_models);
    add("--outgroup", nodes.outgroup);
    add("--mrca", nodes.clades);
    add("--trees", variations.tree_files);
    if (variations.burn_in) add("--burn-in", {std::to_string(*variations.burn_in)});
    if (variations.most_trees != VariationOptions().most_trees)
        add("--max-trees", {std::to_string(variations.most_trees)});
    add("--alignments", variations.alignment_files);
    for (const auto& [flag, given] : {std::pair{"--midpoint", nodes.midpoint},
                                      {"--mad", nodes.mad},
                                      {"--keep-root", nodes.keep_root},
                                      {"--common-names", variations.reading.common_names}}) {
        if (given) words.emplace_back(flag);
    }
    return words;
}

/// The store's own ancestors have its root, and may be an earlier release's. These are those of `esr asr`.
AncestralResults shown_ancestors(const Context& context, const std::string& store, CrossValidation result,
                                 std::size_t shown, const PageOptions& options) {
    Run& run = result.summary.run;
    // A model's name may hold a path, and its label does not.
    for (RunModel& model : run.models)
        if (model.fit) model.fit->partition.name = model.label;
    const bool asked = asks_for_variations(options);
    Inputs inputs = fitted_inputs(context, store, result, run.models[shown].label,
                                  asked ? options.other_models : rivals_of(result, shown));
    options.nodes.require_names(run.alignment);
    // As the store's own names are: they choose no nodes, so every ancestor is tested.
    inputs.root = options.nodes.choice(context, run.alignment, run.root);
    AncestralResults results = reconstruct(context, inputs, {.variations = options.variations});
    if (!asked) results.ancestors.dissent.clear();
    return results;
}

}  // namespace

void write_report(const Context& context, const std::string& store, const PageOptions& options) {
    const StopScope scope(context.stop);
    const NodeOptions& nodes = options.nodes;
    const Output output =
        options.output.sparing({{store, InputKind::store}, {options.model, InputKind::model}})
            .sparing(options.other_models, InputKind::model)
            .sparing(nodes.outgroup, InputKind::file)
            .sparing(options.variations.tree_files, InputKind::file)
            .sparing(options.variations.alignment_files, InputKind::file);
    OutputFiles files(context, output, {"report", {output.path}});
    const StoreReader reader(store);
    if (is_study_store(reader)) {
        if (!nodes.outgroup.empty() || !nodes.clades.empty() || nodes.midpoint || nodes.mad ||
            nodes.keep_root || asks_for_variations(options))
            throw InputError(
                "a study's page shows the tree and the models that it ran on: give the root and the names to "
                "the study");
        files.open(output.path) << findings_html(reader);
        return files.commit();
    }
    if (options.variations.reading.common_names && options.variations.tree_files.empty() &&
        options.variations.alignment_files.empty())
        throw InputError("--common-names needs --trees or --alignments");
    const CrossValidation result = summarise(reader);
    const Run& run = result.summary.run;
    ReportOptions shown{choose_model(context, result, options.model),
                        select_sequences(run.alignment, options.sequences), options.seed};
    if (shown.examples.size() > kMostExamples)
        throw InputError(fmt::format("--sequences takes at most {} names", kMostExamples));
    shown.asr_words = asr_words(store, run.models[shown.model].label, options);
    shown.ancestral = shown_ancestors(context, store, result, shown.model, options);
    files.open(output.path) << report_html(reader, result.summary, result.verdict, shown);
    files.commit();
    if (result.summary.partial) context.note("the report is partial: not every cell of the store is done");
}

}  // namespace esr::workflows
