#pragma once

// From the files of -q, -p, -Q and --3di to one alignment, and the partitions to fit to it.

#include "workflows/inputs.hpp"

namespace esr::workflows::inline parts {

/// What `read_inputs` has read before it knows the models.
struct PartedFamily {
    Family family;
    std::vector<Partition> partitions;
    std::vector<InputName> sources;  ///< The files of the parts.
    bool by_default = false;         ///< Some columns have no model but the default.
};

/// `models` are those of -m. Each serves the parts of its alphabet for which the file names none, and every
/// combination is a partition. Throws `InputError`.
PartedFamily read_parts(const Context& context, const InputFiles& files, FamilyOptions options,
                        const std::vector<Model>& models);

/// A process to simulate. Its speeds, or under free linkage its lengths, come from the files.
Partition read_process_parts(const ProcessFiles& files, const Tree& tree, const std::optional<Model>& model);

/// With a name such as `scaled:LG+G4:Q.3Di.AF+G4`, after a change to its models.
Partition renamed(Partition partition);

/// Whether some part has the model of that name.
bool has_model(const Partition& partition, std::string_view name);

/// Whether a screen is to choose its models.
inline bool is_screened(const Partition& partition) { return has_model(partition, kAutoModel); }

/// With `kDefaultMixture` wherever it has `kDefaultModel`.
Partition with_default_mixture(Partition partition);

}  // namespace esr::workflows::inline parts
