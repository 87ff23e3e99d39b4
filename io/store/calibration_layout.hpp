#pragma once

// The bootstrap behind the verdict on calibration, as a study in the store.

#include <optional>
#include <string>

#include "engine/studies/calibration.hpp"
#include "io/store/summary.hpp"
#include "io/store/task_rows.hpp"

namespace esr {

/// Row 0 is the family's own excess, and the others are the replicates'.
TaskLayout calibration_layout(const StoredModel& model, const SchemeSummary& scheme);

struct Calibration : CalibrationTest {
    double observed = 0;  ///< The family's excess without refits.
    int replicates = 0;
};

/// Takes the replicates in order until the test is settled. Nothing if a row that this needs is missing.
std::optional<Calibration> settle_calibration(const std::vector<std::vector<double>>& rows,
                                              const StoredRun& run, const SchemeSummary& scheme);

/// Nothing unless the store has a settled bootstrap of this fit over these cells.
std::optional<Calibration> read_calibration(const StoreReader& store, const StoredRun& run,
                                            const StoredModel& model, const SchemeSummary& scheme);

/// One model's mistakes against those that it would make if it were true: a row, and its sentences.
Section calibration_section(const StoreReader& store, const StoredRun& run, const StoredModel& model,
                            const SchemeSummary& scheme);

}  // namespace esr
