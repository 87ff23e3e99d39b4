#pragma once

#include <optional>
#include <string>

#include "io/formats/model/model_grammar.hpp"

namespace esr::inline formats::inline model {

struct ImportedFit {
    Model model;          ///< With the file's values.
    std::string outline;  ///< The model's structure in a few characters, for the user.
    bool has_tree = false;
};

/// An IQ-TREE report or a RAxML-NG `.bestModel`; nothing if the text is neither.
/// The values are held fixed if `hold`, and are otherwise where a fit starts.
std::optional<ImportedFit> import_fit(const Source& source, const ModelContext& context, bool hold);

/// Programs write what they estimated as values in braces. This makes those of `text` free again.
void free_listed_values(const Source& source, std::string_view text, Model& model);

/// Whether any value of the model has yet to be estimated. Counting frequencies is no estimation.
bool needs_estimates(const Model& model);

}  // namespace esr::inline formats::inline model
