#pragma once

#include <optional>
#include <string>

#include "io/store/summary.hpp"

namespace esr {

/// Adds the sections `calibration`, `choice` and `verdict`: the ranking of the models, and what it means in
/// plain words.
void add_verdict(Summary& summary, const StoreReader& store);

/// The verdict among a summary's sections.
const Section& find_verdict(const Summary& summary);

/// What a reader must know first about a partial summary.
std::string unfinished_sentence(const Summary& summary);

/// A model's place in the run: the one with this label or, given none, the one that the verdict chooses.
/// Throws `InputError` where there is no such model, or it is not fitted yet.
std::size_t choose_model(const Summary& summary, const std::string& label);

/// Which model `choose_model` takes when it is given no label, and why.
std::string choice_note(const Summary& summary);

/// The scheme that the models are ranked on: the most honest one that can compare two of them, or the only
/// one. None before any residue is predicted.
std::optional<Scheme> ranking_scheme(const Summary& summary);

/// The place in the run of the model that the verdict ranks first. There must be a ranking.
std::size_t first_ranked(const Summary& summary);

}  // namespace esr
