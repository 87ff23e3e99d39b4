#pragma once

#include <string>
#include <vector>

#include "models/model.hpp"

namespace esr {

struct ModelOptions {
    bool hold_imported = false;    ///< Keep the values of an imported fit, instead of starting from them.
    std::string definitions_path;  ///< A NEXUS file of named profiles and models; may be empty.
};

struct ModelInput {
    Model model;
    bool has_tree = false;  ///< The text named a report that holds a tree too.
    std::vector<std::string> notes;
};

/// Reads a model string such as `LG+FO+G12`, and any file that it names. The whole text may also name an
/// IQ-TREE report or a RAxML-NG `.bestModel`. Throws `InputError`.
ModelInput read_model(const std::string& text, const ModelOptions& options);

/// `read_model` without options.
Model parse_model(const std::string& text);

/// A model string that holds every value fixed at full precision, which `parse_model` reads back.
std::string fixed_model_string(const Model& model);

}  // namespace esr
