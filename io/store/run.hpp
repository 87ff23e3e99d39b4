#pragma once

// What a cross-validation store holds, as the engine's types. docs/store.md gives the layout.

#include <optional>
#include <string>
#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/studies/statistics.hpp"
#include "io/store/reader.hpp"

namespace esr {

struct StoredModel {
    std::string label;
    Model start;             ///< Its name is the model string as typed.
    std::optional<Fit> fit;  ///< Absent until the fit has ended.
    std::vector<Scheme> schemes;
};

struct StoredRun {
    Alignment alignment;
    Tree tree;  ///< The user's. Each fit has a tree of its own.
    bool fixed_branches = false;
    bool exact = false;
    std::vector<StoredModel> models;  ///< In the order in which they were added.
    bool searched = false;            ///< The user gave no tree, and `tree` is a star.
    bool topology_refits = false;
};

/// Everything but the large arrays.
StoredRun read_run(const StoreReader& store);

/// Whether the store has room for the cells of this scheme.
bool has_cells(const StoreReader& store, const std::string& label, Scheme scheme);

/// Cells that fail their checksum come back as not done.
SchemeResults read_results(const StoreReader& store, const std::string& label, Scheme scheme);

/// The groups of a new store: "/alignment" and "/input/family".
Datasets input_datasets(const StoredRun& run);
/// Equal for stores of the same alignment, tree and settings.
std::string input_fingerprint(const Datasets& inputs);

/// "/input/models/LABEL": the model as it was asked for.
std::string start_group(const std::string& label);
/// "/models/LABEL".
std::string model_group(const std::string& label);
/// "/models/LABEL/fit".
std::string fit_group(const std::string& label);
/// "/models/LABEL/SCHEME".
std::string scheme_group(const std::string& label, Scheme scheme);

std::string scheme_name(Scheme scheme);
std::string alphabet_name(Alphabet alphabet);

}  // namespace esr
