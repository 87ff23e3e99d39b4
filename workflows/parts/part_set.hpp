#pragma once

// The steps of `read_parts`.

#include "io/formats/model/partition_file.hpp"
#include "workflows/parts/partitions.hpp"

namespace esr::workflows::inline parts {

/// The parts of one -q, -p or -Q.
struct PartSet {
    PartitionOption option;
    PartitionFile file;
    PartModelReader read_model;
};

/// The models of -m for one partition. Either may be missing.
struct ModelPair {
    std::optional<Model> protein, three_di;
};

/// The model that a file names for a part. `rates` is what follows the matrix in -m, which IQ-TREE adds to a
/// bare matrix of RAxML's.
Model own_model(const PartSet& set, const PartDefinition& part, const std::string& rates = "");

/// Each block has the speed that the file gives it, relative to the mean. One part is no partition.
Partition partition_of(const PartSet& set, const Alignment& alignment, int columns, const ModelPair& choice);

/// Sets which columns hold 3Di states, and which of them go with which amino acids. A part whose model is for
/// 3Di becomes of that type. Unless the alphabet is `declared`, the other parts are judged by their letters.
void mark_alphabets(const Context& context, Alignment& alignment, std::vector<PartSet>& sets, bool declared,
                    bool has_3di_model);

}  // namespace esr::workflows::inline parts
