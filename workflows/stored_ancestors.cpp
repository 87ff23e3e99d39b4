#include "workflows/stored_ancestors.hpp"

#include <algorithm>

#include "engine/core/parts.hpp"
#include "io/store/ancestor_layout.hpp"
#include "io/store/root_layout.hpp"
#include "io/store/run.hpp"
#include "workflows/rooted_tree.hpp"

namespace esr::workflows {
namespace {

void complete(const Context& context, StoreWriter& store, const Run& run, std::size_t model) {
    const std::string& label = run.models[model].label;
    const Fit& fitted = run.models[model].fit.value();
    const Tree tree = rooted_tree(context, fitted.tree, run.root, first_model(run, model));
    const Ancestors ancestors = reconstruct_ancestors(context.executor, run.alignment, tree,
                                                      carried_over(fitted.partition, fitted.tree, tree));
    write_ancestors(store, label, ancestors, expected_log_probabilities(ancestors));
    if (!read_pruning(*store.reader(), label).empty()) return;
    // A tip's distribution is the same under any root.
    std::vector<Reconstruction> tips(fitted.tree.size());
    const std::vector<int> places = tips_by_sequence(fitted.tree);
    for (const int tip : tips_by_sequence(tree)) tips[places[tree.sequence[tip]]] = ancestors.residues[tip];
    write_pruning(store, label, pruning_series(context.executor, run.alignment, fitted, tips));
}

}  // namespace

RootChoice root_for_store(const Context& context, const StoreWriter* store, const Inputs& inputs,
                          const NodeOptions& options) {
    options.require_names(inputs.alignment);
    // Rows mean nothing in the store of another alignment, which the workflow goes on to refuse.
    const auto reader = store != nullptr ? store->reader() : nullptr;
    const Run stored = reader ? read_run(*reader) : Run();
    const bool is_ours = stored.alignment.names == inputs.alignment.names;
    RootChoice root = options.choice(context, inputs.alignment, is_ours ? stored.root : RootChoice());
    options.check(root, inputs.tree);
    return root;
}

void change_root(Restructuring& change, const Run& stored, const RootChoice& root) {
    if (root == stored.root) return;
    replace_root_choice(change, root, stored.alignment.sequences());
    for (const RunModel& model : stored.models) remove_ancestors(change, model.label);
}

void store_ancestors(const Context& context, StoreWriter& store, const std::string& label) {
    if (has_ancestors(*store.reader(), label)) return;
    const Run run = read_run(*store.reader());
    const std::size_t model = std::ranges::find(run.models, label, &RunModel::label) - run.models.begin();
    const std::optional<FirstModel> first = first_model(run, model);
    if (!first || !first->may_differ(run.root) || first->tree.size() > 0)
        complete(context, store, run, model);
}

void store_all_ancestors(const Context& context, StoreWriter& store) {
    const Run run = read_run(*store.reader());
    for (std::size_t model = 0; model < run.models.size(); ++model) {
        if (run.models[model].fit && !has_ancestors(*store.reader(), run.models[model].label))
            complete(context, store, run, model);
    }
}

}  // namespace esr::workflows
