#include "workflows/cv/stages.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <mutex>
#include <numeric>
#include <span>

#include "engine/core/error.hpp"
#include "io/store/cells.hpp"
#include "io/store/fit_layout.hpp"
#include "workflows/cv/topology_refits.hpp"
#include "workflows/fit.hpp"
#include "workflows/resources.hpp"
#include "workflows/resume.hpp"
#include "workflows/stored_ancestors.hpp"

namespace esr::workflows::inline cv {
namespace {

// Rough costs, for the order of the work and the time left. No result depends on them. Their unit is one
// refitted residue under a model with one rate and nothing to fit.

/// A mixture component costs a fold as much as so many free parameters of the model do.
constexpr double kParametersPerComponent = 12;
/// A full fit with its ancestors, as a share of refitting for every residue.
constexpr double kFitShare = 0.05;
/// How much dearer an exact refit is than a fast one.
constexpr double kExactFactor = 500;
/// A stage waits for those that are this many times cheaper, unless there are cores to spare.
constexpr double kMuchCheaper = 4;
constexpr int kWorkersToSpare = 8;

double residue_cost(const Partition& partition) {
    double components = 0;
    for (const Model& model : partition.models) {
        const double classes = model.classes_tied_to_rates ? 1 : static_cast<double>(model.classes.size());
        components += classes * model.site_rates.categories / static_cast<double>(partition.models.size());
    }
    return components + free_parameter_count(partition) / kParametersPerComponent;
}

/// By cell, in units of its model's `residue_cost`.
class CellCosts {
public:
    /// A variable column's folds take about twice as long as a conserved one's, and are dealt first.
    CellCosts(const Alignment& alignment, bool exact) : alignment_(alignment), exact_(exact) {
        for (int column = 0; column < alignment.columns(); ++column)
            columns_.push_back(0.5 + 1.25 * variability(alignment, column));
    }

    /// Hiding a gap needs no refit. Each scheme that refits takes about as long in all.
    double operator()(Scheme scheme, Cell cell) const {
        if (scheme == Scheme::sequence) return kFitShare * kFitShare;
        if (alignment_.states(cell.sequence, cell.column) == kAnyState) return 0;
        return columns_[cell.column] * (exact_ && scheme == Scheme::site ? kExactFactor : 1);
    }

private:
    const Alignment& alignment_;
    bool exact_;
    std::vector<double> columns_;
};

double fit_cost(const ModelPlan& model) {
    if (model.fit) return 0;
    const Alignment& alignment = model.problem.alignment;
    return kFitShare * alignment.sequences() * alignment.columns() * residue_cost(model.problem.partition);
}

/// Each model has two: its fit with the ancestors and `sequence`, and then the schemes that refit. Those go
/// together, since they share the fit's curvature.
struct Stage {
    std::size_t model = 0;
    bool refits = false;
    double cost = 0;
};

bool refits(const Request& request) { return request.scheme != Scheme::sequence; }

/// Cheapest first.
std::vector<Stage> plan_stages(const CvPlan& plan, const CellCosts& cell_cost) {
    std::vector<Stage> stages;
    for (std::size_t index = 0; index < plan.models.size(); ++index) {
        const ModelPlan& model = plan.models[index];
        Stage first{index, false, fit_cost(model)}, second{index, true};
        for (const Request& request : model.requests) {
            double cost = 0;
            for (const Cell cell : request.cells) cost += cell_cost(request.scheme, cell);
            (refits(request) ? second : first).cost += cost * residue_cost(model.problem.partition);
        }
        stages.push_back(first);
        // It cannot end before the first has.
        second.cost += first.cost;
        if (std::ranges::any_of(model.requests, refits)) stages.push_back(second);
    }
    std::ranges::stable_sort(stages, {}, &Stage::cost);
    return stages;
}

/// Beside a scheme that refits, the cells of `sequence` would make the run look half done at once.
bool is_counted(Scheme scheme, const CvSettings& settings) {
    return scheme != Scheme::sequence || settings.schemes.size() == 1;
}

Progress progress_of(const Context& context, const CvPlan& plan, const CvSettings& settings,
                     const std::vector<Stage>& stages) {
    std::size_t total = 0, left = 0;
    for (const Scheme scheme : settings.schemes)
        if (is_counted(scheme, settings)) total += plan.cells / settings.schemes.size();
    for (const ModelPlan& model : plan.models)
        for (const Request& request : model.requests)
            if (is_counted(request.scheme, settings)) left += request.cells.size();
    std::vector<double> costs(plan.models.size());
    for (const Stage& stage : stages) costs[stage.model] = stage.cost;
    return Progress(context, "cross-validating", total, total - std::min(left, total), "cells",
                    std::reduce(costs.begin(), costs.end()));
}

Fit fit_and_store(const Context& context, StoreWriter& store, const ModelPlan& model) {
    const std::string& label = model.label;
    return with_checkpoint(context, store, label, "the fit of " + label, [&](Checkpoint& checkpoint) {
        const auto offer = [&](const Bytes& state, const Convergence&) { checkpoint.offer(state); };
        try {
            Fit fit = reported_fit(context, "fitting " + label, model.problem, {checkpoint.state(), offer});
            const std::string group = fit_group(label);
            store.fill(group, fit_datasets(group, fit, model.problem.alignment.columns()));
            return fit;
        } catch (const InputError&) {
            // The model cannot explain these data, so its group would stay unfinished for ever.
            store.restructure({{model_group(label), start_group(label)}});
            throw;
        }
    });
}

class StageRunner {
public:
    StageRunner(const Context& context, StoreWriter& store, CellQueue& queue, const CvPlan& plan,
                const CvSettings& settings)
        : context_(context), store_(store), queue_(queue), plan_(plan), settings_(settings) {}

    /// Stages of like cost overlap, so that one's serial steps leave no core idle.
    void run(int at_once) {
        const int workers = context_.executor.workers();
        for (std::span<const Stage> rest = stages_; !rest.empty();) {
            const auto is_alike = [&](const Stage& stage) {
                return workers >= kWorkersToSpare || stage.cost <= kMuchCheaper * rest.front().cost;
            };
            const auto count = static_cast<int>(std::ranges::count_if(rest, is_alike));
            side_by_side(count, std::min({count, at_once, workers}), [&](std::size_t index) {
                const ModelPlan& model = plan_.models[rest[index].model];
                if (workers >= kWorkersToSpare && can_overlap(model)) {
                    if (rest[index].refits) run_both(rest[index].model);
                    return;
                }
                const Fit fitted = first_stage(rest[index].model);
                if (rest[index].refits) predict(model, fitted, true);
            });
            rest = rest.subspan(count);
        }
    }

private:
    struct FirstStage {
        std::mutex mutex;
        std::optional<Fit> fit;
        std::exception_ptr failure;
    };

    /// Most folds start from a fit of their own, and need nothing of the reported one but its topology.
    [[nodiscard]] bool can_overlap(const ModelPlan& model) const {
        return std::ranges::any_of(model.requests, refits) && !settings_.inputs.topology_refits &&
               !model.problem.partition.is_unlinked();
    }

    /// A model's two stages at once. No cell is stored before the fit is.
    void run_both(std::size_t index) {
        const ModelPlan& model = plan_.models[index];
        std::promise<void> stored;
        const std::shared_future<void> is_stored = stored.get_future();
        const auto first = [&] {
            bool is_told = false;
            try {
                first_stage(index, [&] {
                    stored.set_value();
                    is_told = true;
                });
            } catch (...) {
                if (!is_told) stored.set_exception(std::current_exception());
                throw;
            }
        };
        const auto second = [&] {
            try {
                predict(model, {model.problem.tree}, true, [&] { is_stored.get(); });
            } catch (const InputError&) {
                // The first stage meets the same impossible data, and has to clear up after them.
                is_stored.get();
                throw;
            }
        };
        side_by_side(2, 2, [&](std::size_t stage) { stage == 0 ? first() : second(); });
    }

    /// The first caller does the work, and the second waits for it.
    Fit first_stage(
        std::size_t index, const std::function<void()>& after_fit = [] {}) {
        const ModelPlan& model = plan_.models[index];
        FirstStage& stage = first_stages_[index];
        const std::lock_guard held(stage.mutex);
        if (stage.failure) std::rethrow_exception(stage.failure);
        if (stage.fit) return *stage.fit;
        try {
            Fit fitted = model.fit ? *model.fit : fit_and_store(context_, store_, model);
            after_fit();
            store_ancestors(context_, store_, model.label);
            if (!model.fit) progress_.advance(0, fit_cost(model));
            predict(model, fitted, false);
            stage.fit = fitted;
            return fitted;
        } catch (...) {
            stage.failure = std::current_exception();
            throw;
        }
    }

    void predict(
        const ModelPlan& model, const Fit& fitted, bool with_refits,
        const std::function<void()>& before_storing = [] {}) {
        std::vector<Request> requests;
        for (const Request& request : model.requests)
            if (refits(request) == with_refits) requests.push_back(request);
        if (requests.empty()) return;
        const auto sites = std::ranges::find(requests, Scheme::site, &Request::scheme);
        MovedFolds moved;
        if (settings_.inputs.topology_refits && sites != requests.end())
            moved = move_topologies(context_, store_, model, fitted, settings_.seed, sites->cells);
        const double unit = residue_cost(model.problem.partition);
        const auto keep = [&](Scheme scheme, const std::vector<Prediction>& finished) {
            before_storing();
            queue_.add(model.label, scheme, scheme == Scheme::site ? with_moves(finished, moved) : finished);
            double cost = 0;
            for (const Prediction& one : finished) cost += cell_cost_(scheme, one.cell);
            progress_.advance(is_counted(scheme, settings_) ? finished.size() : 0, unit * cost);
        };
        predict_cells(context_.executor, model.problem, fitted, requests, {settings_.inputs.exact}, keep);
    }

    const Context& context_;
    StoreWriter& store_;
    CellQueue& queue_;
    const CvPlan& plan_;
    const CvSettings& settings_;
    CellCosts cell_cost_{settings_.inputs.alignment, settings_.inputs.exact};
    std::vector<Stage> stages_ = plan_stages(plan_, cell_cost_);
    Progress progress_ = progress_of(context_, plan_, settings_, stages_);
    std::vector<FirstStage> first_stages_{plan_.models.size()};
};

}  // namespace

void compute_plan(const Context& context, StoreWriter& store, const CvPlan& plan, const CvSettings& settings,
                  int at_once) {
    // A failed write stops the rest of this run, and not the caller's other work.
    const StopScope scope(current_stop().child());
    CellQueue queue(store, plan.models.front().problem.alignment.columns());
    try {
        StageRunner(context, store, queue, plan, settings).run(at_once);
    } catch (const Stopped&) {
        queue.close();  // A failed write stops the run too, and is then the thing to report.
        throw;
    } catch (const InputError&) {
        queue.close();
        const auto is_fitted = [](const RunModel& model) { return model.fit.has_value(); };
        if (plan.new_store && std::ranges::none_of(read_run(*store.reader()).models, is_fitted))
            store.discard();
        throw;
    }
    queue.close();
}

}  // namespace esr::workflows::inline cv
