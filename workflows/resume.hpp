#pragma once

// How a workflow relates to the store that it names.

#include <algorithm>
#include <string>
#include <vector>

#include "io/formats/model/model_string.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/run.hpp"
#include "io/store/task_records.hpp"
#include "workflows/context.hpp"
#include "workflows/progress.hpp"

namespace esr::workflows {

/// The first difference in the names or the rows, in words. Empty where there is none.
std::string alignment_difference(const Alignment& stored, const Alignment& asked);

/// Throws `InputError`, naming what differs, unless the alignment, the tree and the settings are the same.
/// Only content counts, never the names of files.
void require_same_inputs(const std::string& store, const Run& stored, const Run& asked);

/// The label that the model has among `known`, or a new one. Throws `InputError` where the same model
/// string now means other numbers.
std::string label_for(const std::string& store, const std::vector<RunModel>& known, const Partition& model);

/// The store checks the alignment and the tree, and a label may not tell two models' numbers apart.
std::string model_fingerprint(const Partition& model);

/// A model string without its folders and its values in braces.
std::string model_stem(std::string_view text);

/// What a store records of a problem as it was read, with or without a tree.
Run run_inputs(const Problem& problem);

/// Creates the store with these inputs, or refuses one from another run.
void claim_store(const Context& context, StoreWriter& store, const Run& inputs, const Datasets& extra = {});

/// Runs `work(checkpoint)`, and saves its last state if it is stopped. `what` names the work for the user.
template <class Work>
auto with_checkpoint(const Context& context, StoreWriter& store, const std::string& name,
                     const std::string& what, Work work) {
    Checkpoint checkpoint(store, name);
    if (!checkpoint.state().empty()) context.note(what + " goes on from its checkpoint");
    try {
        return work(checkpoint);
    } catch (const Stopped&) {
        checkpoint.save();
        throw;
    }
}

/// How the progress of a study's tasks is shown. `total` is how many it will have in all, or 0 if that is not
/// known.
struct TaskProgress {
    std::string doing;
    std::size_t total = 0;
    std::string unit = "tasks";
};

/// The results of a study's tasks as the store has them, to which new ones are saved. The store may be null.
template <class Result>
TaskRecord<Result> stored_record(const Context& context, StoreWriter* store, const RowFormat<Result>& format,
                                 const TaskLayout& layout, const TaskProgress& shown) {
    TaskRecord<Result> record(layout.count);
    std::shared_ptr<TaskRows> rows;
    if (store != nullptr) {
        rows = std::make_shared<TaskRows>(*store, layout, context.command);
        record.results = format.read(rows->rows());
        record.flush = [rows] { rows->flush(); };
    }
    std::size_t done = std::ranges::count_if(record.results, &std::optional<Result>::has_value);
    const auto progress = std::make_shared<Progress>(context, shown.doing, shown.total,
                                                     std::min(done, shown.total), shown.unit);
    record.save = [=, counted = shown.total > 0](std::size_t task, const Result& result) mutable {
        if (rows) rows->put(task, format.write(result));
        counted ? progress->advance() : progress->status(std::to_string(++done) + " tasks done");
    };
    return record;
}

// A few model strings had other values in version 0.1.0 (see `ModelOptions`). A store that was begun so goes
// on so.

/// Whether the store was begun when models had their first reading. It is null before its creation.
bool has_first_readings(const StoreReader* store);

/// Gives a model that was read with `options` its first reading, with a note, if that differs and the store
/// `holds` it.
void keep_first_reading(const Context& context, const StoreReader* store, ModelOptions options, Model& model,
                        const std::function<bool(const Model&)>& holds);

/// The same for each model, in a store of esr cv or tree.
void keep_first_readings(const Context& context, const StoreReader* store, const ModelOptions& options,
                         std::vector<Partition>& models);

}  // namespace esr::workflows
