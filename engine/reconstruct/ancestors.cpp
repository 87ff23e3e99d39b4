#include "engine/reconstruct/ancestors.hpp"

#include <algorithm>

#include "engine/core/node_names.hpp"
#include "engine/core/parts.hpp"
#include "engine/core/rooting.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/reconstruct/gap_extension.hpp"

namespace esr::inline reconstruct {
namespace {

void end_at_stops(Ancestors& ancestors, const Alignment& alignment) {
    for (const int column : stop_columns(alignment, ancestors.observed)) {
        const std::vector<double> stop =
            trait_probabilities(letter_trait(alignment, column, '*'), ancestors.tree);
        bool ends_some = false;
        for (const int node : internal_nodes(ancestors.tree)) {
            std::vector<float>& presence = ancestors.presence.probability[node];
            if (presence[column] < 0.5F || stop[node] < 0.5) continue;
            std::fill(presence.begin() + column, presence.end(), 0.0F);
            ends_some = true;
        }
        if (ends_some) ancestors.stops.push_back(column);
    }
}

/// Takes columns out of the node's events, and gives them the state that they have in `aligned`.
void make_sure(Ancestors& ancestors, int node, const std::vector<int>& columns, const std::string& aligned) {
    std::vector<IndelEvent>& events = ancestors.events[node];
    for (const int column : columns) {
        ancestors.presence.probability[node][column] = aligned[column] == '-' ? 0 : 1;
        for (IndelEvent& event : events) std::erase(event.columns, column);
    }
    for (int gone = static_cast<int>(events.size()) - 1; gone >= 0; --gone) {
        if (!events[gone].columns.empty()) continue;
        events.erase(events.begin() + gone);
        for (IndelEvent& event : events)
            event.outer = event.outer == gone ? kNone : event.outer - (event.outer > gone ? 1 : 0);
    }
}

/// Brings a node's probabilities of a residue in line with the one methionine that its sequences begin with.
void settle_start(Ancestors& ancestors, int node, bool repeated) {
    ancestors.starts[node] = {true, repeated};
    const NodeView view = ancestors.view(node);
    const ScoredSequence best = most_probable(view);
    std::vector<int> settled;
    for (int column = 0; column < view.columns(); ++column) {
        if (view.has_residue(column) == (best.aligned[column] != '-')) continue;
        settled.push_back(column);
        if (!view.has_residue(column)) ancestors.starts[node].added = column;
    }
    // Which column holds that methionine is no doubt about the protein.
    for (int event = 0; event < std::ssize(view.events); ++event) {
        const std::vector<int>& columns = view.events[event].columns;
        const auto is_methionine = [&](int column) { return view.best_calls(column)[0].letter == 'M'; };
        if (std::ranges::all_of(columns, is_methionine) &&
            with_other_side(view, event).protein() == best.protein())
            settled.insert(settled.end(), columns.begin(), columns.end());
    }
    make_sure(ancestors, node, settled, best.aligned);
}

void settle_starts(Ancestors& ancestors, const Alignment& alignment) {
    Occupancies begins_with_two;
    for (const std::string& row : alignment.rows) {
        const std::string protein = without_gaps(row);
        begins_with_two.push_back({protein.starts_with("MM")  ? Occupancy::residue
                                   : protein.starts_with('M') ? Occupancy::gap
                                                              : Occupancy::unknown});
    }
    const std::vector<double> repeated = trait_probabilities(begins_with_two, ancestors.tree);
    for (const int node : internal_nodes(ancestors.tree))
        settle_start(ancestors, node, repeated[node] >= 0.5);
}

}  // namespace

Ancestors reconstruct_ancestors(Executor& executor, const Alignment& whole, const Tree& tree,
                                const Partition& partition, const FragmentChoice& fragments) {
    const Alignment alignment = without_3di(whole);
    Ancestors result{name_nodes(tree), marginal_reconstructions(executor, whole, tree, partition),
                     other_letters(alignment, tree)};
    const Occupancies tips = occupancies_before_stops(alignment);
    result.fragments = find_fragments(alignment, tips, tree, fragments);
    result.observed = without_missing_ends(tips, result.fragments);
    result.presence = infer_presence(result.observed, tree, {.rooted = is_rooted(tree)});
    std::vector<std::vector<float>>& presence = result.presence.probability;
    extend_gaps(presence, result.observed, tree, result.presence.model);
    doubt_shared_ends(presence, alignment, result.observed, tree, result.fragments);
    end_at_stops(result, alignment);
    result.events = group_indels(tree, presence);
    // A fragment keeps its own gaps, like any tip.
    for (const int tip : tips_by_sequence(tree)) {
        for (int column = 0; column < alignment.columns(); ++column) {
            if (tips[tree.sequence[tip]][column] == Occupancy::gap) presence[tip][column] = 0;
        }
    }
    result.starts.resize(tree.size());
    if (methionine_share(alignment, result.fragments) > 0.5) settle_starts(result, alignment);
    return result;
}

std::vector<double> expected_log_probabilities(const Ancestors& ancestors) {
    std::vector<double> values(ancestors.tree.size());
    for (int node = 0; node < ancestors.tree.size(); ++node) {
        values[node] = expected_log_probability(ancestors.view(node));
    }
    return values;
}

}  // namespace esr::inline reconstruct
