#pragma once

#include <variant>

#include "engine/analysis/verdict.hpp"
#include "io/store/task_rows.hpp"
#include "io/tables/table.hpp"
#include "workflows/inputs.hpp"

namespace esr::workflows {

struct CrossValidation {
    Summary summary;
    Verdict verdict;
};

/// Of the cells that are done so far, also while a job writes the store.
CrossValidation summarise(const StoreReader& store);

/// The same, or the findings if it is the store of a study.
std::variant<CrossValidation, Findings> summarise(const std::string& store);

/// The place in the run of the model with this label or name or, given none, of the verdict's choice, with a
/// note. Throws `InputError` where there is no such model, or it is not fitted yet.
std::size_t choose_model(const Context& context, const CrossValidation& result, const std::string& label);

/// Throws `InputError` unless the run has a model with this label or name.
std::size_t find_model(const Run& run, const std::string& label);

/// A store's family, with the fit of the model that `choose_model` takes, and those of any others.
Inputs read_fitted(const Context& context, const std::string& store, const std::string& label,
                   const std::vector<std::string>& others = {});

/// The same, from the store's summary.
Inputs fitted_inputs(const Context& context, const std::string& store, const CrossValidation& result,
                     const std::string& label, const std::vector<std::string>& others = {});

/// Where the store keeps the bootstrap that tests one model's calibration over one scheme's cells.
TaskLayout calibration_layout(const RunModel& model, const SchemeSummary& scheme);

}  // namespace esr::workflows
