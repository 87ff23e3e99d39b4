#pragma once

#include "engine/analysis/mistakes.hpp"
#include "engine/analysis/pruning.hpp"
#include "engine/analysis/ranking.hpp"
#include "engine/analysis/run.hpp"
#include "engine/analysis/suspects.hpp"
#include "engine/cv/topology/folds.hpp"
#include "engine/reconstruct/presence.hpp"

namespace esr::inline analysis {

struct SchemeSummary {
    Scheme scheme = Scheme::site;
    bool partial = false;  ///< Some cell is not done.
    std::size_t damaged = 0;
    Statistics statistics;  ///< The basic ones, and then those of `mistakes`.
    MistakeAnalysis mistakes;
    std::vector<Suspect> suspects;
    ScoredCells scored;
    /// From 1. Totals can be compared where this is equal: they cover the same residues.
    int residue_set = 0;

    [[nodiscard]] double total(const std::string& name) const {
        return find_statistic(statistics, name).total;
    }
};

SchemeSummary summarise_scheme(const Alignment& alignment, const SchemeResults& results);

/// How many folds moved a model's tree, and what that and the other refits did to a sequence's mean LnP.
struct TopologyTally {
    int contested = 0, searched = 0, moved = 0;
    double topology_shift = 0, refit_shift = 0;
};

/// The done cells of a posterior whose weights could not be trusted, and those of them that a chain with the
/// cell blank predicted worse.
struct FlagTally {
    int flagged = 0, lowered = 0;
    double lnp_shift = 0;  ///< What that did to the true LnP.
};

struct ModelSummary {
    std::vector<SchemeSummary> schemes;  ///< As in `RunModel::schemes`.
    std::vector<PruningStep> pruning;
    std::optional<GapValidation> gaps;
    TopologyTally topology;
    FlagTally flags;

    /// Null where the model was not run under that scheme.
    [[nodiscard]] const SchemeSummary* find(Scheme scheme) const;
};

struct Summary {
    Run run;
    /// What the statistics and the verdict are of: the run's alignment, without any 3Di states that it has
    /// beside amino acids. Only `Verdict::parts` covers those.
    Alignment scored;
    bool partial = false;
    int sequences_with_twin = 0;
    std::vector<ModelSummary> models;  ///< As in `run.models`.
};

/// From the cells that are done, in their order in the alignment. Of each model it fills only the schemes.
Summary summarise_cells(Run run, const ReadResults& read);

/// `folds` has a place for each contested fold, which is empty until that is settled.
TopologyTally tally_topology(const ModelSummary& model, std::span<const std::optional<TopologyFold>> folds,
                             int sequences);

/// `weighted_lnp` is each cell's ln p(true residue) by its weights alone, or empty if that is not known.
FlagTally tally_flags(const Summary& summary, const SchemeResults& results,
                      std::span<const double> weighted_lnp);

/// The models that can be compared under the scheme, by their places in the run.
Comparison compare_under(const Summary& summary, Scheme scheme);

/// The models' results for plots that set them side by side: under each scheme only the models that can be
/// compared, over the residues that all of those have predicted.
std::vector<ModelSummary> on_common_residues(const Summary& summary, const ReadResults& read);

}  // namespace esr::inline analysis
