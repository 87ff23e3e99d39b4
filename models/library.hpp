#pragma once

// The published models. Names are matched in any letter case.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/model.hpp"

namespace esr::inline models {

/// Poisson, or an empirical matrix such as LG with its own frequencies.
std::optional<SubstitutionClass> find_matrix(std::string_view name);

/// Every name that `find_matrix` knows.
std::vector<std::string> matrix_names();

/// The matrices that suit an alphabet, Poisson first. Stored screens depend on the order.
std::vector<std::string> matrix_names(Alphabet alphabet);

/// The alphabet that a matrix was estimated for. Empty for Poisson, which suits both, and for unknown names.
std::optional<Alphabet> matrix_alphabet(std::string_view name);

/// Whether a model's exchangeabilities are much like those of a published 3Di matrix, whatever its name.
bool is_3di_model(const Model& model);

/// The four classes of LG4M or LG4X, slowest first; empty for any other name.
std::vector<SubstitutionClass> find_rate_matrices(std::string_view name);

/// One member of a profile mixture.
struct Profile {
    StateVector frequencies{};
    double weight = 1;
};

/// IQ-TREE raised smaller weights to this before version 2.2.2. That affects one of C60, from 0.0004.
inline constexpr double kRaisedWeight = 0.001;

/// The profiles of C10 to C60; empty for any other name.
std::vector<Profile> find_profiles(std::string_view name, double least_weight = 0);

}  // namespace esr::inline models
