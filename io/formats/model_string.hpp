#pragma once

#include <string>

#include "models/model.hpp"

namespace esr {

/// Reads a model string such as `LG+FO+G12`, and any file that it names. Throws `InputError`.
Model parse_model(const std::string& text);

/// A model string that holds every value fixed at full precision, which `parse_model` reads back.
std::string fixed_model_string(const Model& model);

}  // namespace esr
