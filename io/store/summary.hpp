#pragma once

#include <string>
#include <variant>
#include <vector>

#include "io/store/run.hpp"

namespace esr {

/// In a store only while the stored statistics are up to date.
inline constexpr const char* kSummaryGroup = "/summary";

/// One column of a `Section`'s table.
struct Field {
    std::string name;     ///< The key in JSON and in the store.
    std::string heading;  ///< In the printed table; empty leaves it out of that.
    std::string description;
    std::variant<std::vector<double>, std::vector<std::string>> values;
    int decimals = 4;  ///< When printed. 0 marks a count.
};

/// Any further analysis: sentences, a table, or both. It is printed under its title, and appears in the
/// JSON and the store under its name, with no code of its own in either.
struct Section {
    std::string name;
    std::string title;  ///< Empty leaves it out of the printed summary.
    std::vector<std::string> text;
    std::vector<Field> fields;  ///< All of one length.
};

struct SchemeSummary {
    Scheme scheme = Scheme::site;
    bool partial = false;  ///< Some cell is not done.
    std::size_t damaged = 0;
    Statistics statistics;
    std::vector<Section> sections;
    std::vector<std::uint8_t> scored;  ///< [sequence][column]: the residues that the statistics cover.
    int residue_set =
        0;  ///< From 1. Totals can be compared where this is equal: they cover the same residues.
};

struct ModelSummary {
    std::vector<SchemeSummary> schemes;  ///< As in `StoredModel::schemes`.
};

struct Summary {
    StoredRun run;
    bool partial = false;
    int sequences_with_twin = 0;
    std::vector<ModelSummary> models;  ///< As in `run.models`.
    std::vector<Section> sections;     ///< About the whole run.
};

/// Computed from the cells that are done, in their order in the alignment.
Summary summarise(const StoreReader& store);

/// The models' results for plots that set them side by side: under each scheme only the models that can be
/// compared, over the residues that all of those have predicted.
std::vector<ModelSummary> on_common_residues(const Summary& summary, const StoreReader& store);

/// What a scheme's predictions still owe to the hidden data, as a sentence.
std::string not_held_out(Scheme scheme, const StoredRun& run);

/// The records that hold the summary in a store, and their contents.
std::vector<std::string> summary_groups(const StoredRun& run);
Datasets summary_datasets(const Summary& summary);

}  // namespace esr
