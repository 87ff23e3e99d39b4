#include "workflows/cv/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "io/store/ancestor_layout.hpp"
#include "io/store/cells.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/summary_layout.hpp"
#include "workflows/resources.hpp"
#include "workflows/resume.hpp"
#include "workflows/rooted_tree.hpp"
#include "workflows/stored_ancestors.hpp"

namespace esr::workflows::inline cv {
namespace {

/// What HDF5 takes to describe one dataset, roughly.
constexpr double kBytesPerDataset = 700;

/// Roughly what the statistics of one model and scheme add at the end.
double statistics_bytes(const Alignment& alignment) {
    return 100 * kBytesPerDataset + 300.0 * alignment.sequences();
}

/// The room for whatever the store lacks of one model. `stored` is null unless it has the model.
void reserve_model(Restructuring& change, const RunModel* stored, const ModelPlan& model,
                   const CvSettings& settings) {
    const std::string& label = model.label;
    const Problem& problem = model.problem;
    if (stored == nullptr) {
        // These are left where a user has deleted the model's group.
        change.remove.push_back(start_group(label));
        change.remove.push_back(fmt::format("{}/{}", kCheckpointGroup, label));
        add_record(change.add, start_group(label), partition_datasets(start_group(label), problem.partition));
        reserve_record(change.add, fit_group(label), fit_placeholders(fit_group(label), problem));
        reserve_ancestors(change.add, label, problem.alignment, outline(problem.tree, settings.root));
        change.attributes.push_back({model_group(label), "model", problem.partition.name});
    }
    for (const Scheme scheme : settings.schemes) {
        if (stored != nullptr && std::ranges::count(stored->schemes, scheme) > 0) continue;
        change.remove.push_back(scheme_group(label, scheme));  // Whatever damage has left of it.
        append(change.add, cell_datasets(label, scheme, problem.alignment));
    }
}

struct Damage {
    std::string label;
    Scheme scheme;
    std::vector<std::size_t> cells;
};

/// The cells that are wanted and not done, and any that are damaged.
Request remaining(const StoreReader* store, const ModelPlan& model, Scheme scheme,
                  std::vector<std::uint8_t> wanted, std::vector<Damage>& damage) {
    if (store != nullptr && has_cells(*store, model.label, scheme)) {
        const SchemeResults results = read_results(*store, model.label, scheme);
        for (std::size_t cell = 0; cell < wanted.size(); ++cell) wanted[cell] &= 1 - results.done[cell];
        if (results.damaged > 0) {
            damage.push_back({model.label, scheme, damaged_cells(*store, model.label, results)});
            for (const std::size_t cell : damage.back().cells) wanted[cell] = 1;
        }
    }
    Request request{scheme};
    const std::size_t columns = model.problem.alignment.columns();
    for (std::size_t cell = 0; cell < wanted.size(); ++cell) {
        if (wanted[cell] != 0)
            request.cells.push_back({static_cast<int>(cell / columns), static_cast<int>(cell % columns)});
    }
    return request;
}

std::size_t count_folds(const Request& request, const Alignment& alignment) {
    if (request.scheme == Scheme::site) {
        return std::ranges::count_if(request.cells, [&](Cell cell) {
            return alignment.states(cell.sequence, cell.column) != kAnyState;
        });
    }
    std::set<int> hidden;
    for (const Cell cell : request.cells)
        hidden.insert(request.scheme == Scheme::column ? cell.column : cell.sequence);
    return hidden.size();
}

std::vector<ModelPlan> label_models(const std::string& store, std::vector<RunModel> known,
                                    std::vector<Problem> problems) {
    std::vector<ModelPlan> models;
    for (Problem& problem : problems) {
        const std::string label = label_for(store, known, problem.partition);
        if (std::ranges::count(models, label, &ModelPlan::label) > 0) continue;
        auto stored = std::ranges::find(known, label, &RunModel::label);
        if (stored == known.end()) stored = known.insert(known.end(), {label, problem.partition});
        models.push_back({label, std::move(problem), stored->fit});
    }
    return models;
}

}  // namespace

CvPlan prepare_store(const Context& context, StoreWriter& store, std::vector<Problem> problems,
                     const CvSettings& settings, double memory) {
    const std::shared_ptr<const StoreReader> reader = store.reader();
    const Run& asked = settings.inputs;
    const Run stored = reader ? read_run(*reader) : asked;
    require_same_inputs(settings.store, stored, asked);

    Restructuring change;
    if (!reader) {
        change.add = input_datasets(asked);
        change.attributes.push_back({"/", "input_fingerprint", input_fingerprint(change.add)});
    }
    change_root(change, stored, settings.root);
    CvPlan plan{label_models(settings.store, stored.models, std::move(problems)), !reader};
    std::vector<Damage> damage;
    std::size_t folds = 0;
    std::size_t fits = 0;
    for (ModelPlan& model : plan.models) {
        const auto known = std::ranges::find(stored.models, model.label, &RunModel::label);
        reserve_model(change, known != stored.models.end() ? &*known : nullptr, model, settings);
        fits += model.fit ? 0 : 1;
        for (const Scheme scheme : settings.schemes) {
            Request request = remaining(reader.get(), model, scheme, settings.wanted, damage);
            plan.cells += std::max<std::size_t>(std::ranges::count(settings.wanted, 1), request.cells.size());
            plan.cells_left += request.cells.size();
            folds += count_folds(request, asked.alignment);
            if (!request.cells.empty()) model.requests.push_back(std::move(request));
        }
    }
    if (change.empty() && fits == 0 && plan.cells_left == 0) {
        context.note(fmt::format("{} already holds all {} cells", settings.store, plan.cells));
        return plan;
    }

    const double present = reader ? static_cast<double>(std::filesystem::file_size(settings.store)) : 0;
    double size = present + statistics_bytes(asked.alignment) * plan.models.size() * settings.schemes.size();
    for (const Dataset& dataset : change.add) size += dataset.bytes() + kBytesPerDataset;
    context.note(fmt::format(
        "to do: {} full fit{}, {} folds, {} of {} cells; memory up to {} a rank; store about {}", fits,
        fits == 1 ? "" : "s", folds, plan.cells_left, plan.cells, format_bytes(memory), format_bytes(size)));
    // A new model or scheme goes in through a copy.
    store.require_room(change.add.empty() ? size - present : size);

    if (reader && reader->has(std::string(kSummaryGroup) + "/complete"))
        std::ranges::move(summary_groups(stored), std::back_inserter(change.remove));
    record_command(change, reader.get(), context.command);
    if (!change.empty()) store.restructure(change);
    for (const auto& [label, scheme, cells] : damage) {
        context.note(fmt::format("{} damaged cells of {}, {}, will be computed again", cells.size(), label,
                                 scheme_name(scheme)));
        unmark_cells(store, label, scheme, cells);
    }
    return plan;
}

}  // namespace esr::workflows::inline cv
