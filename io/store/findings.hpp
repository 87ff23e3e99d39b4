#pragma once

// The store of a study against a known truth: what it is, and what it found.

#include <string>
#include <vector>

#include "io/store/summary.hpp"
#include "io/store/writer.hpp"

namespace esr {

/// A section of this name has one row, whose fields go to the top level of the JSON.
inline constexpr const char* kFiguresSection = "figures";

struct Findings {
    std::string study;  ///< The subcommand.
    std::vector<Section> sections;
};

bool is_study_store(const StoreReader& store);

/// Creates the store. Throws `InputError` if there is one of another study, or of other settings.
void begin_study(StoreWriter& store, const std::string& study, const std::string& settings,
                 const std::string& command);

/// Replaces any earlier ones.
void write_findings(StoreWriter& store, const Findings& findings);

/// Throws `InputError` where the study has not ended.
Findings read_findings(const StoreReader& store);

}  // namespace esr
