#pragma once

// What a cross-validation store holds, as the engine's types. docs/store.md gives the layout.

#include <string>

#include "engine/analysis/run.hpp"
#include "io/store/reader.hpp"

namespace esr::inline store {

/// Everything but the large arrays.
Run read_run(const StoreReader& store);

/// Whether the store has room for the cells of this scheme.
bool has_cells(const StoreReader& store, const std::string& label, Scheme scheme);

/// Cells that fail their checksum come back as not done.
SchemeResults read_results(const StoreReader& store, const std::string& label, Scheme scheme);

/// The same for `count` sequences, of which the result's first is the store's `first`.
SchemeResults read_results(const StoreReader& store, const std::string& label, Scheme scheme,
                           std::size_t first, std::size_t count);

/// `read_results` on a store, which must outlive it.
inline ReadResults results_in(const StoreReader& store) {
    return
        [&store](const RunModel& model, Scheme scheme) { return read_results(store, model.label, scheme); };
}

/// The members of the record "/alignment".
Datasets alignment_datasets(const Alignment& alignment);
Alignment read_stored_alignment(const StoreReader& store);

/// The groups of a new store: "/alignment" and "/input/family".
Datasets input_datasets(const Run& run);
/// Equal for stores of the same alignment, tree and settings.
std::string input_fingerprint(const Datasets& inputs);

/// Holds the model as it was asked for.
inline std::string start_group(const std::string& label) { return "/input/models/" + label; }
inline std::string model_group(const std::string& label) { return "/models/" + label; }
inline std::string fit_group(const std::string& label) { return model_group(label) + "/fit"; }
inline std::string scheme_group(const std::string& label, Scheme scheme) {
    return model_group(label) + "/" + scheme_name(scheme);
}

}  // namespace esr::inline store
