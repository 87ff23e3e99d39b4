#pragma once

#include <optional>
#include <string>

#include "io/store/summary.hpp"

namespace esr {

/// The ranking of the models, and what it means in plain words.
Section verdict_section(const Summary& summary, const StoreReader& store);

/// The verdict among a summary's sections.
const Section& find_verdict(const Summary& summary);

/// A model's place in the run: the one with this label or, given none, the one that the verdict ranks first.
/// Throws `InputError` where there is no such model, or it is not fitted yet.
std::size_t choose_model(const Summary& summary, const std::string& label);

/// The scheme that the models are ranked on: the most honest one that has two of them, or the only one.
/// None before any residue is predicted.
std::optional<Scheme> ranking_scheme(const Summary& summary);

}  // namespace esr
