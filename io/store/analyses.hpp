#pragma once

// The summary's part from Sennett and Theobald's analyses.

#include <algorithm>
#include <functional>
#include <type_traits>

#include "engine/reconstruct/presence.hpp"
#include "engine/studies/ranking.hpp"
#include "io/store/summary.hpp"

namespace esr {

/// Adds statistics and sections to the basic summary of one scheme.
void add_analyses(SchemeSummary& summary, const Alignment& alignment, const SchemeResults& results);

/// Adds the sections about the whole run, with the verdict, once every scheme is summarised.
void add_run_analyses(Summary& summary, const StoreReader& store);

/// How well the gap model did on the tips, as a sentence.
std::string gap_sentence(const GapValidation& validation);

/// Null where the model was not run under that scheme.
const SchemeSummary* find_scheme(const ModelSummary& model, Scheme scheme);

/// The fitted models that can be compared under the scheme, by their places in the run.
Comparison compare_under(const Summary& summary, Scheme scheme);

/// A section with this field is printed as one table for each of its values.
inline constexpr const char* kResidueSet = "residue_set";

/// A field with one value, text or number, for each row.
template <class Rows, class Value>
Field field_of(Field field, const Rows& rows, Value value) {
    using Result = decltype(std::invoke(value, *rows.begin()));
    std::vector<std::conditional_t<std::is_convertible_v<Result, double>, double, std::string>> values(
        rows.size());
    std::ranges::transform(rows, values.begin(), value);
    field.values = std::move(values);
    return field;
}

}  // namespace esr
