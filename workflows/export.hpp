#pragma once

#include <ostream>

#include "engine/cv/cross_validation.hpp"
#include "workflows/node_options.hpp"
#include "workflows/output/rule.hpp"
#include "workflows/variations.hpp"

namespace esr::workflows {

enum class ExportFormat : std::uint8_t { residues, sequences, moves, state, fasta };
inline constexpr std::array<std::string_view, 5> kExportFormats{"residues", "sequences", "moves", "state",
                                                                "fasta"};

struct ExportOptions {
    Output output;
    ExportFormat format = ExportFormat::residues;
    /// Each of these three takes all where it is empty.
    std::vector<std::string> models;
    std::vector<Scheme> schemes;
    std::vector<std::string> sequences;
    bool fill_gaps = false;  ///< In FASTA.
};

/// Writes a store's predictions to the output's file or, if that has no path, to `out`.
void export_predictions(const Context& context, const std::string& store, const ExportOptions& options,
                        std::ostream& out);

struct PageOptions {
    Output output;
    std::string model;  ///< Whose ancestors, logos and samples are shown; empty takes the best.
    std::vector<std::string> sequences;  ///< To sample from; empty picks three that span the family.
    std::uint64_t seed = 1;
    NodeOptions nodes;  ///< A root and named clades, over those of the store.
    /// As for `reconstruct`, the sites that these two change become doubtful. With neither, the page only
    /// lists the sites that the store's next best models change.
    std::vector<std::string> other_models;
    VariationOptions variations;
};

/// Writes the report on any store, as one HTML page.
void write_report(const Context& context, const std::string& store, const PageOptions& options);

}  // namespace esr::workflows
