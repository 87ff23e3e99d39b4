#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/simulate/folding.hpp"
#include "io/cli/command.hpp"
#include "io/store/summary.hpp"

namespace esr {

/// The structures, the energies and the settings of the folding model.
struct FoldingOptions {
    std::string structure;
    std::string chain;
    std::vector<std::string> decoys;
    std::string energies;
    std::optional<int> residues;
    double cutoff = 6;
    int separation = 1;
    double kt = 0.6;
    double log10_conformations = 160;  ///< For 300 residues.

    void declare(Options& options);
    [[nodiscard]] FoldingModel read() const;
};

std::string describe_folding(const FoldingModel& model);

/// Each sequence's free energy, and each ancestor's against its samples. `reference` names the aligned
/// sequence whose residues are the structure's; without one, each sequence's own are.
std::vector<Section> score_sequences(const FoldingModel& model, const std::vector<std::string>& paths,
                                     const std::string& reference);

}  // namespace esr
