#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/model/report_check.hpp"
#include "models/model.hpp"

namespace esr::inline formats::inline model {

struct ModelOptions {
    bool hold_imported = false;    ///< Keep the values of an imported fit, instead of starting from them.
    std::string definitions_path;  ///< A NEXUS file of named profiles and models; may be empty.
    /// Counts +FC like +F, raises C60's small weight, and frees C60's weights if a report has the published
    /// ones. Only for resuming a store that was begun so.
    bool first_reading = false;
};

struct ModelInput {
    Model model;
    bool has_tree = false;  ///< The text named a report that holds a tree too.
    std::vector<std::string> notes;
    std::optional<ReportedResult> reported;
};

/// Reads a model string such as `LG+FO+G12`, and any file that it names. The whole text may also name an
/// IQ-TREE report or a RAxML-NG `.bestModel`. Throws `InputError`.
ModelInput read_model(const std::string& text, const ModelOptions& options);

/// Reads the model of a part, whose file `path` may define matrices or have them beside it. `is_fit` is as in
/// `PartitionFile`, and `place` starts the messages. Throws `InputError`.
using PartModelReader = std::function<Model(const std::string& text, const std::string& place)>;
PartModelReader part_model_reader(const std::string& path, bool is_fit, const ModelOptions& options);

/// `read_model` without options.
Model parse_model(const std::string& text);

/// A model string that holds every value fixed at full precision, which `parse_model` reads back. With
/// `first_reading`, it is to be read with that option.
std::string fixed_model_string(const Model& model, bool first_reading = false);

}  // namespace esr::inline formats::inline model
