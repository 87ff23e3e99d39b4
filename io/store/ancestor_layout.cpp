#include "io/store/ancestor_layout.hpp"

#include <algorithm>

#include "io/store/fit_layout.hpp"
#include "io/store/run.hpp"

namespace esr::inline store {
namespace {

std::string ancestors_group(const std::string& label) { return model_group(label) + "/ancestors"; }
std::string gaps_group(const std::string& label) { return model_group(label) + "/gaps"; }
std::string pruning_group(const std::string& label) { return model_group(label) + "/pruning"; }

/// A number of a struct, as it is named in the store.
template <class Owner>
struct Member {
    const char* name;
    double Owner::*value;
    const char* description;
};

constexpr Member<GapModel> kGapModel[] = {
    {"/residue_frequency", &GapModel::residue_frequency, "Equilibrium frequency of a residue against a gap"},
    {"/rate", &GapModel::rate, "How often a state is drawn anew, per unit of branch length"},
    {"/alpha", &GapModel::alpha, "Gamma shape of that rate among columns"},
    {"/tip_noise", &GapModel::tip_noise, "Chance that a tip's state is drawn anew whatever its branch"},
    {"/root_excess", &GapModel::root_excess, "The odds of a residue at the root, over those at equilibrium"}};

constexpr Member<GapValidation> kGapValidation[] = {
    {"/residues", &GapValidation::residues, "Hidden cells that hold a residue"},
    {"/residues_correct", &GapValidation::residues_correct, "Those that were called a residue"},
    {"/gaps", &GapValidation::gaps, "Hidden cells that hold a gap"},
    {"/gaps_correct", &GapValidation::gaps_correct, "Those that were called a gap"},
    {"/expected_correct", &GapValidation::expected_correct, "Sum of the calls' probabilities"},
    {"/majority_correct", &GapValidation::majority_correct,
     "Cells that the rest of the column's majority gets right"}};

/// Stores from before it was kept lack it.
constexpr const char* kUnconvergedFits = "/unconverged_fits";

constexpr Member<PruningStep> kPruning[] = {
    {"/mean_tip_length", &PruningStep::mean_tip_length, "Mean length of the remaining tips' branches"},
    {"/fraction_correct", &PruningStep::fraction_correct, "Mean fraction correct of the remaining sequences"},
    {"/average_probability", &PruningStep::average_probability, "Their mean average probability"},
    {"/slope", &PruningStep::slope, "Slope of fraction correct on average probability"},
    {"/slope_se", &PruningStep::slope_error, "Its standard error"}};

/// With no distributions, it gives the room for them.
Datasets ancestor_datasets(const std::string& group, const Ancestors& ancestors, int columns,
                           const std::vector<double>& expected_lnp = {}) {
    std::vector<int> nodes;
    std::vector<Distribution> residues;
    std::vector<float> presence;
    std::vector<std::string> names;
    for (int node = 0; node < ancestors.tree.size(); ++node) {
        if (ancestors.tree.is_tip(node)) continue;
        nodes.push_back(node);
        names.push_back(ancestors.tree.label[node]);
        if (ancestors.residues.empty()) continue;
        std::ranges::copy(ancestors.view(node).residues, std::back_inserter(residues));
        std::ranges::copy(ancestors.view(node).presence, std::back_inserter(presence));
    }

    const Axis rows{"ancestor", names.size(), group + "/names"};
    Datasets datasets{
        text_dataset(rows.scale, {rows}, names, "The internal nodes' names, in postorder: the root is last"),
        array_dataset(group + "/node", {rows}, nodes, "Each ancestor's place in nodes/, from 0"),
        array_dataset(group + "/presence", {rows, column_axis(columns)}, presence,
                      "Probability that the ancestor has a residue in the column", "probability"),
        array_dataset(group + "/nodes/expected_lnp", {{"node", ancestors.tree.parent.size()}}, expected_lnp,
                      "Expected LnP over the columns where the node has a residue", "nats")};
    datasets.push_back(array_dataset(group + "/probabilities", {rows, column_axis(columns), state_axis()},
                                     residues, "Marginal distribution, given that a residue is present",
                                     "probability"));
    append(datasets, tree_datasets(group, ancestors.tree));
    return datasets;
}

Datasets gap_datasets(const std::string& group, const Presence& presence) {
    Datasets datasets{scalar_dataset(group + "/log_likelihood", presence.log_likelihood,
                                     "Maximum log-likelihood of the pattern of gaps", "nats")};
    for (const auto& [name, value, description] : kGapModel) {
        datasets.push_back(scalar_dataset(group + name, presence.model.*value, description));
    }
    for (const auto& [name, value, description] : kGapValidation) {
        datasets.push_back(scalar_dataset(group + name, presence.validation.*value, description, "cells"));
    }
    datasets.push_back(scalar_dataset(group + kUnconvergedFits, presence.validation.unconverged_fits,
                                      "Fits that did not converge, of that to all columns and the folds'",
                                      "fits"));
    return datasets;
}

Datasets pruning_datasets(const std::string& group, const std::vector<PruningStep>& steps) {
    const Axes axes{{"step", steps.size()}};
    std::vector<int> sizes(steps.size());
    std::ranges::transform(steps, sizes.begin(), &PruningStep::sequences);
    Datasets datasets{
        array_dataset(group + "/sequences", axes, sizes, "Sequences left in the tree", "sequences")};
    for (const auto& [name, value, description] : kPruning) {
        std::vector<double> values(steps.size());
        std::ranges::transform(steps, values.begin(), value);
        datasets.push_back(array_dataset(group + name, axes, values, description));
    }
    return datasets;
}

}  // namespace

void reserve_ancestors(Datasets& datasets, const std::string& label, const Alignment& alignment,
                       const Tree& tree) {
    reserve_record(datasets, ancestors_group(label),
                   ancestor_datasets(ancestors_group(label), {tree}, alignment.columns()));
    reserve_record(datasets, gaps_group(label), gap_datasets(gaps_group(label), {}));
    const std::vector<PruningStep> steps(pruning_sizes(alignment.sequences()).size());
    reserve_record(datasets, pruning_group(label), pruning_datasets(pruning_group(label), steps));
}

void remove_ancestors(Restructuring& change, const std::string& label) {
    change.remove.insert(change.remove.end(), {ancestors_group(label), gaps_group(label)});
}

bool has_ancestors(const StoreReader& store, const std::string& label) {
    return store.has_record(ancestors_group(label)) && store.has_record(gaps_group(label)) &&
           store.has_record(pruning_group(label));
}

void write_ancestors(StoreWriter& store, const std::string& label, const Ancestors& ancestors,
                     const std::vector<double>& expected_lnp) {
    store.fill(ancestors_group(label), ancestor_datasets(ancestors_group(label), ancestors,
                                                         ancestors.view(0).columns(), expected_lnp));
    store.fill(gaps_group(label), gap_datasets(gaps_group(label), ancestors.presence));
}

void write_pruning(StoreWriter& store, const std::string& label, const std::vector<PruningStep>& steps) {
    store.fill(pruning_group(label), pruning_datasets(pruning_group(label), steps));
}

std::optional<GapValidation> read_gap_validation(const StoreReader& store, const std::string& label) {
    if (!store.has_record(gaps_group(label))) return std::nullopt;
    GapValidation validation;
    for (const auto& member : kGapValidation)
        validation.*member.value = store.scalar<double>(gaps_group(label) + member.name);
    if (store.has(gaps_group(label) + kUnconvergedFits))
        validation.unconverged_fits = store.scalar<double>(gaps_group(label) + kUnconvergedFits);
    return validation;
}

AncestralResidues read_ancestral_residues(const StoreReader& store, const std::string& label) {
    const std::string group = ancestors_group(label);
    AncestralResidues rows;
    if (!store.has_record(group)) return rows;
    const std::vector<std::string> names = store.texts(group + "/names");
    const auto presence = store.read<float>(group + "/presence");
    const auto probabilities = store.read<float>(group + "/probabilities");
    for (std::size_t site = 0; site < presence.size(); ++site) {
        const auto own = std::span(probabilities).subspan(site * kStates, kStates);
        rows[names.at(site / (presence.size() / names.size()))] +=
            presence[site] < 0.5F ? '-' : kLetters[std::ranges::max_element(own) - own.begin()];
    }
    return rows;
}

std::vector<PruningStep> read_pruning(const StoreReader& store, const std::string& label) {
    const std::string group = pruning_group(label);
    std::vector<PruningStep> steps;
    if (!store.has_record(group)) return steps;
    for (const int size : store.read<int>(group + "/sequences")) steps.push_back({.sequences = size});
    for (const auto& member : kPruning) {
        const auto values = store.read<double>(group + member.name);
        for (std::size_t step = 0; step < steps.size(); ++step) steps[step].*member.value = values.at(step);
    }
    return steps;
}

}  // namespace esr::inline store
