#include "workflows/cross_validate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/summary_layout.hpp"
#include "workflows/cv/posteriors.hpp"
#include "workflows/cv/stages.hpp"
#include "workflows/family_search.hpp"
#include "workflows/parts/partitions.hpp"
#include "workflows/resources.hpp"
#include "workflows/resume.hpp"
#include "workflows/stored_ancestors.hpp"

namespace esr::workflows {
namespace {

/// How many of the screened models `-m auto` takes.
constexpr std::size_t kAutoModels = 3;

/// The master reads one scheme at a time to resume and to summarise, and lists the cells of all. Every model
/// may have its ancestors on their way to the store at once.
double master_bytes(const Alignment& alignment, std::size_t models, std::size_t schemes) {
    constexpr double kBytesPerCell = 110;
    constexpr double kAncestorBytesPerCell = 420;
    return static_cast<double>(alignment.sequences()) * alignment.columns() *
           (kBytesPerCell + models * (kAncestorBytesPerCell + 2.0 * sizeof(Cell) * schemes));
}

/// Runs what the store lacks of the bootstrap that tests the calibration of the verdict's first fit.
void complete_calibration(const Context& context, StoreWriter& store, const Summary& summary,
                          Verdict& verdict) {
    if (!verdict.scheme || !verdict.first_fitted || verdict.calibration.judgement != Judgement::untested)
        return;
    const Run& run = summary.run;
    const std::size_t first = *verdict.first_fitted;
    const Fit& fitted = run.models[first].fit.value();
    const SchemeSummary& scheme = *summary.models[first].find(*verdict.scheme);
    if (store.reader()->has(kSummaryGroup)) store.restructure({summary_groups(run)});
    const TaskLayout layout = calibration_layout(run.models[first], scheme);
    rearrange_task_rows(store, layout, {});
    TaskRecord record = stored_record(context, &store, calibration_format(), layout,
                                      {"testing the calibration of " + run.models[first].label});
    for (int task = 0; verdict.calibration.judgement == Judgement::untested; ++task) {
        record.get(task, [&] {
            return task == 0 ? excess_without_refits(context.executor, run.alignment, fitted, scheme.scored)
                             : simulated_excess(context.executor, run.alignment, fitted, run.fixed_branches,
                                                scheme.scored, task);
        });
        verdict.calibration = judge_calibration(record.results, run, scheme);
    }
}

/// A store that has only the default model was begun without the mixture, and its command goes on with just
/// that.
bool takes_mixture(const Context& context, const StoreReader* store, const Inputs& inputs) {
    if (!inputs.leaves_model_open()) return false;
    const std::vector<RunModel> models = store != nullptr ? read_run(*store).models : std::vector<RunModel>();
    const auto holds = [&](const char* label) {
        return std::ranges::count(models, label, &RunModel::label) > 0;
    };
    if (inputs.models.front().has_parts() || holds(kDefaultMixture) || !holds(kDefaultModel)) return true;
    context.note(fmt::format("{} was begun without {}, and goes on so; -m {} adds it", store->path(),
                             kDefaultMixture, kDefaultMixture));
    return false;
}

void store_summary(StoreWriter& store, const Summary& summary, const Verdict& verdict) {
    Restructuring change{summary_groups(summary.run)};
    const auto intact = [&](const std::string& group) { return store.reader()->has_record(group); };
    if (std::ranges::all_of(change.remove, intact)) return;
    change.add = summary_datasets(summary, verdict);

    if (std::ranges::none_of(summary.run.models, &RunModel::awaits_fit))
        change.remove.emplace_back(kCheckpointGroup);
    store.restructure(change);
}

}  // namespace

void check_options(const CvOptions& options, bool has_tree) {
    check_search(options.search);
    if (options.topology_refits && has_tree)
        throw InputError("-t fixes the topology, so --topology-refits cannot move it: leave one of them out");
    if (options.topology_refits && std::ranges::count(options.schemes, Scheme::site) == 0)
        throw InputError("--topology-refits applies to the scheme site, which --scheme leaves out");
}

CrossValidation cross_validate(const Context& context, Inputs inputs, const CvOptions& options) {
    const StopScope scope(context.stop);

    check_options(options, inputs.tree.size() > 0);
    if (inputs.models.empty() || options.schemes.empty())
        throw InputError("a cross-validation needs a model and a scheme");
    if (options.topology_refits && std::ranges::any_of(inputs.models, &Partition::has_parts))
        throw InputError("--topology-refits takes one model for all columns, and no parts");
    CvSettings settings{options.output.path, options.schemes, options.search.seed,
                        options.cells.select(inputs.alignment), run_inputs(inputs.problem())};
    settings.inputs.exact = options.exact;
    settings.inputs.topology_refits = options.topology_refits;

    std::vector<PosteriorPlan> posteriors = read_posteriors(context, options.posteriors, inputs.alignment);
    const Output output = options.output.sparing(inputs.sources)
                              .sparing(options.posteriors, InputKind::store)
                              .sparing({{options.cells.folds}})
                              .sparing(options.nodes.outgroup, InputKind::file);
    const std::unique_ptr<StoreWriter> store = output.open_store(context, settings.store);
    settings.root = root_for_store(context, store.get(), inputs, options.nodes);
    const bool with_mixture = takes_mixture(context, store->reader().get(), inputs);
    if (with_mixture) inputs.models.push_back(with_default_mixture(inputs.models.front()));
    keep_first_readings(context, store->reader().get(), inputs.model_options, inputs.models);
    // A search under the mixture would take ten times as long. But a fold can move a tree only from its own
    // best one.
    const bool shares_tree = with_mixture && !options.topology_refits;
    if (settings.inputs.searched || std::ranges::any_of(inputs.models, is_screened))
        claim_store(context, *store, settings.inputs);
    std::vector<Problem> problems = FamilySearch(context, store.get(), options.search)
                                        .complete(std::move(inputs), kAutoModels, shares_tree);
    for (const Problem& problem : problems) options.nodes.check(settings.root, problem.tree);
    const MemoryPlan memory =
        plan_memory(context.executor, problems,
                    master_bytes(settings.inputs.alignment, problems.size(), settings.schemes.size()));
    const CvPlan plan = prepare_store(context, *store, std::move(problems), settings, memory.bytes_per_rank);
    reserve_posteriors(context, *store, posteriors, settings);
    compute_plan(context, *store, plan, settings, memory.side_by_side);
    store_all_ancestors(context, *store);
    for (const PosteriorPlan& posterior : posteriors) compute_posterior(context, *store, posterior);

    CrossValidation result = summarise(*store->reader());
    complete_calibration(context, *store, result.summary, result.verdict);
    store_summary(*store, result.summary, result.verdict);
    return result;
}

}  // namespace esr::workflows
