#include "workflows/summarise.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <variant>

#include "engine/core/error.hpp"
#include "io/formats/text.hpp"
#include "io/store/ancestor_layout.hpp"
#include "io/store/findings.hpp"
#include "io/store/weights_layout.hpp"
#include "io/tables/verdict_text.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {

TaskLayout calibration_layout(const RunModel& model, const SchemeSummary& scheme) {
    const Fit& fitted = model.fit.value();
    const std::vector<double>& lengths = fitted.tree.length;
    return calibration_format().layout(
        "calibration/" + model.label,
        fmt::format("{}, lengths {:08x}, cells {:08x}", model_fingerprint(fitted.partition),
                    checksum(lengths.data(), (lengths.size() - 1) * sizeof(double)),
                    checksum(scheme.scored.data(), scheme.scored.size())),
        1 + kMostCalibrationReplicates);
}

CrossValidation summarise(const StoreReader& store) {
    Summary summary = summarise_cells(read_run(store), results_in(store));
    const Run& run = summary.run;
    if (run.models.empty())
        throw InputError(fmt::format(
            "{}: holds no cross-validation yet: it is from esr tree, or its run is still searching",
            store.path()));
    for (std::size_t index = 0; index < run.models.size(); ++index) {
        const std::string& label = run.models[index].label;
        ModelSummary& model = summary.models[index];
        model.pruning = read_pruning(store, label);
        model.gaps = read_gap_validation(store, label);
        model.topology = tally_topology(model, read_topology_folds(store, label), run.alignment.sequences());
        if (run.models[index].posterior && model.find(Scheme::site) != nullptr) {
            const SchemeResults results = read_results(store, label, Scheme::site);
            model.flags = tally_flags(summary, results, read_weighted_lnp(store, label));
        }
    }
    Verdict verdict = decide(summary, results_in(store));
    if (verdict.scheme && verdict.first_fitted) {
        const std::size_t first = *verdict.first_fitted;
        const RunModel& best = run.models[verdict.ranking.models.front().model];
        for (RankedModel& tied : std::span(verdict.ranking.models).subspan(1)) {
            if (!tied.worse)
                compare_ancestors(tied, read_ancestral_residues(store, best.label),
                                  read_ancestral_residues(store, run.models[tied.model].label));
        }
        const SchemeSummary& scheme = *summary.models[first].find(*verdict.scheme);
        const TaskLayout layout = calibration_layout(run.models[first], scheme);
        if (has_study(store, layout.name) &&
            store.text(study_group(layout.name) + "/settings") == layout.settings)
            verdict.calibration =
                judge_calibration(calibration_format().read(read_task_rows(store, layout.name)), run, scheme);
    }
    return {std::move(summary), std::move(verdict)};
}

std::variant<CrossValidation, Findings> summarise(const std::string& store) {
    const StoreReader reader(store);
    if (is_study_store(reader)) return read_findings(reader);
    return summarise(reader);
}

std::size_t find_model(const Run& run, const std::string& label) {
    std::vector<std::string> labels;
    for (const RunModel& model : run.models) {
        if (model.label == label || model.start.name == label) return labels.size();
        labels.push_back(model.label);
    }
    throw InputError(
        fmt::format("the store has no model {}; it has {}", quote(label), fmt::join(labels, ", ")));
}

std::size_t choose_model(const Context& context, const CrossValidation& result, const std::string& label) {
    const Run& run = result.summary.run;
    const std::optional<Choice>& choice = result.verdict.choice;
    const std::size_t model = label.empty() ? choice.value_or(Choice()).model : find_model(run, label);
    if (!label.empty() && run.models[model].posterior) {
        throw InputError(
            fmt::format("{} holds predictions from posterior samples, and no fit: name another model. esr "
                        "asr --trees averages its ancestors over sampled trees",
                        quote(label)));
    }
    if (!run.models[model].fit)
        throw InputError("the fit has not ended yet: run the esr cv command again, or wait for it");
    if (label.empty() && run.models.size() > 1) {
        constexpr const char* kWarning =
            "warning: the store's run is unfinished, so the choice of model is provisional: ";
        context.note(fmt::format("{}taking {}; -m chooses another", result.summary.partial ? kWarning : "",
                                 describe_choice(run, choice.value())));
    }
    return model;
}

Inputs read_fitted(const Context& context, const std::string& store, const std::string& label,
                   const std::vector<std::string>& others) {
    return fitted_inputs(context, store, summarise(StoreReader(store)), label, others);
}

Inputs fitted_inputs(const Context& context, const std::string& store, const CrossValidation& result,
                     const std::string& label, const std::vector<std::string>& others) {
    const Run& run = result.summary.run;
    const std::size_t model = choose_model(context, result, label);
    const Fit& fitted = run.models[model].fit.value();
    const std::vector<InputName> sources{{store, InputKind::store}, {label, InputKind::model}};
    Inputs inputs{run.alignment, fitted.tree, {fitted.partition}, run.fixed_branches,      {},
                  sources,       fitted,      run.root,           first_model(run, model), run.searched};
    std::set<std::size_t> seen{model};
    for (const std::string& name : others) {
        const std::size_t other = choose_model(context, result, name);
        if (seen.insert(other).second) inputs.other_fits.push_back(run.models[other].fit.value());
        inputs.sources.push_back({name, InputKind::model});
    }
    return inputs;
}

}  // namespace esr::workflows
