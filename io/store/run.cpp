#include "io/store/run.hpp"

#include <fmt/core.h>

#include "engine/core/error.hpp"
#include "io/store/findings.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/root_layout.hpp"
#include "io/store/weights_layout.hpp"
#include "io/store/writer.hpp"
#include "models/vectors.hpp"

namespace esr::inline store {
namespace {

const std::string kFamilyGroup = "/input/family";

/// The inputs cannot be computed again, so damage to them is the end of the store.
void require_record(const StoreReader& store, const std::string& group) {
    if (!store.has_record(group)) store.fail_damaged(group + " is missing or damaged");
}

/// Users may keep objects of their own under /models, copies of a model's group among them.
bool is_model(const StoreReader& store, const std::string& label) {
    const std::string group = model_group(label);
    if (!store.has_attribute(group, "model")) return !store.has(group) && store.has(start_group(label));
    return store.has(start_group(label) + "/checksum") ||
           (store.attribute(group, "model") == label && store.has(fit_group(label) + "/checksum"));
}

RunModel read_stored_model(const StoreReader& store, const std::string& label) {
    require_record(store, start_group(label));
    const std::string name = store.attribute(model_group(label), "model");
    RunModel model{label, read_partition(store, start_group(label), name)};
    if (store.has_record(fit_group(label))) model.fit = read_fit(store, fit_group(label), name);
    model.posterior = read_sampled_model(store, label);
    for (std::size_t index = 0; index < kSchemeNames.size(); ++index) {
        const auto scheme = static_cast<Scheme>(index);
        if (has_cells(store, label, scheme)) model.schemes.push_back(scheme);
    }
    return model;
}

}  // namespace

Datasets alignment_datasets(const Alignment& alignment) {
    std::vector<std::uint8_t> residues;
    for (const std::string& row : alignment.rows) residues.insert(residues.end(), row.begin(), row.end());
    const std::vector<int> numbers = counting(alignment.columns(), 1);
    const auto states = vector_of(kLetters, [](char letter) { return std::string(1, letter); });
    const Axis sequences = sequence_axis(alignment.sequences());
    const Axis columns = column_axis(alignment.columns());
    Datasets datasets{
        text_dataset("/alignment/names", {sequences}, alignment.names,
                     "Names as the user wrote them, in input order"),
        array_dataset("/alignment/residues", {sequences, columns}, residues,
                      "Upper-case ASCII; '-' is a gap"),
        array_dataset("/alignment/columns", {columns}, numbers, "Column numbers, from 1"),
        text_dataset("/alignment/states", {state_axis()}, states, "The order of the states"),
        text_dataset("/alignment/alphabet", {}, {alphabet_name(alignment.alphabet)}, "protein or 3di")};
    if (alignment.is_mixed()) {
        datasets.push_back(array_dataset("/alignment/is_3di", {columns}, alignment.is_3di,
                                         "1 where a column holds 3Di states beside the amino acids"));
    }
    if (!alignment.mates.empty()) {
        datasets.push_back(array_dataset("/alignment/mates", {columns}, alignment.mates,
                                         "The column, from 0, that a fold hides with each; -1 for none"));
    }
    return datasets;
}

Alignment read_stored_alignment(const StoreReader& store) {
    require_record(store, "/alignment");
    Alignment alignment;
    alignment.names = store.texts("/alignment/names");
    const auto residues = store.read<std::uint8_t>("/alignment/residues");
    const std::size_t columns = store.shape("/alignment/residues").at(1);
    for (std::size_t start = 0; start < residues.size(); start += columns) {
        alignment.rows.emplace_back(residues.data() + start, residues.data() + start + columns);
    }
    const bool three_di = store.text("/alignment/alphabet") == alphabet_name(Alphabet::three_di);
    alignment.alphabet = three_di ? Alphabet::three_di : Alphabet::protein;
    if (store.has("/alignment/is_3di")) alignment.is_3di = store.read<std::uint8_t>("/alignment/is_3di");
    if (store.has("/alignment/mates")) alignment.mates = store.read<int>("/alignment/mates");
    return alignment;
}

Datasets input_datasets(const Run& run) {
    Datasets family = tree_datasets(kFamilyGroup, run.tree);
    append(family,
           {flag_dataset(kFamilyGroup + "/fixed_branches", run.fixed_branches,
                         "1 if the tree's lengths were kept"),
            flag_dataset(kFamilyGroup + "/exact", run.exact, "1 if every fold was refitted to convergence")});
    if (run.searched)
        family.push_back(
            flag_dataset(kFamilyGroup + "/searched", true, "1: each model searched for its tree"));
    if (run.topology_refits) {
        family.push_back(
            flag_dataset(kFamilyGroup + "/topology_refits", true, "1: site folds could move the tree"));
    }
    Datasets datasets;
    add_record(datasets, "/alignment", alignment_datasets(run.alignment));
    add_record(datasets, kFamilyGroup, std::move(family));
    return datasets;
}

std::string input_fingerprint(const Datasets& inputs) { return fmt::format("{:08x}", checksum(inputs)); }

Run read_run(const StoreReader& store) {
    if (is_study_store(store))
        throw InputError(store.path() + ": this command needs a store of esr cv; esr summary shows this one");
    Run run;
    run.alignment = read_stored_alignment(store);
    require_record(store, kFamilyGroup);
    run.tree = read_tree(store, kFamilyGroup);
    run.fixed_branches = store.flag(kFamilyGroup + "/fixed_branches");
    run.exact = store.flag(kFamilyGroup + "/exact");
    run.searched = store.has(kFamilyGroup + "/searched");
    run.topology_refits = store.has(kFamilyGroup + "/topology_refits");
    run.root = read_root_choice(store);
    for (const std::string& label : store.list("/models"))
        if (is_model(store, label)) run.models.push_back(read_stored_model(store, label));
    return run;
}

bool has_cells(const StoreReader& store, const std::string& label, Scheme scheme) {
    const std::string group = scheme_group(label, scheme);
    return store.has(group + "/done") || store.has(group + "/checksums");
}

}  // namespace esr::inline store
