#pragma once

#include <string>
#include <vector>

#include "engine/studies/topology/folds.hpp"
#include "io/store/summary.hpp"

namespace esr {

/// The name of a model's study of contested folds.
std::string topology_study(const std::string& label);

/// Those that are settled, by sequence and then by column. None if the store lacks the study.
std::vector<TopologyFold> read_topology_folds(const StoreReader& store, const std::string& label);

/// How many folds moved each model's tree, and what that and the other refits did to a sequence's LnP.
Section topology_section(const Summary& summary, const StoreReader& store);

}  // namespace esr
