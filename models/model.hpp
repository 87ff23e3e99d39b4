#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "models/alphabet.hpp"

namespace esr::inline models {

inline constexpr int kStatePairs = kStates * (kStates - 1) / 2;

/// The lower triangle by rows, as in PAML files. The scale is arbitrary.
using Exchangeabilities = std::array<double, kStatePairs>;

constexpr int pair_index(int a, int b) { return a > b ? a * (a - 1) / 2 + b : b * (b - 1) / 2 + a; }

/// A reversible process, scaled to one substitution per unit length when it is used.
struct SubstitutionClass {
    Exchangeabilities exchangeabilities{};
    StateVector frequencies{};  ///< Sum to 1.
    double weight = 1;          ///< Share of the sites; unused where classes are tied to rate categories.
};

/// `counted` is IQ-TREE's +F, and `counted_residues` is RAxML-NG's +FC, which ignores gaps.
enum class FrequencyMode : std::uint8_t { fixed, counted, optimised, counted_residues };

constexpr bool is_counted(FrequencyMode mode) {
    return mode == FrequencyMode::counted || mode == FrequencyMode::counted_residues;
}

enum class RateKind : std::uint8_t { uniform, gamma_mean, gamma_median, free_rate };

inline constexpr std::array<std::string_view, 4> kFrequencyModes{"fixed", "counted", "optimised",
                                                                 "counted_residues"};
inline constexpr std::array<std::string_view, 4> kRateKinds{"uniform", "gamma_mean", "gamma_median",
                                                            "free_rate"};

inline std::string frequency_mode_name(FrequencyMode mode) {
    return std::string(kFrequencyModes.at(static_cast<int>(mode)));
}

inline std::string rate_kind_name(RateKind kind) {
    return std::string(kRateKinds.at(static_cast<int>(kind)));
}

/// Variation of the rate among sites: +G, +R and +I.
struct SiteRates {
    RateKind kind = RateKind::uniform;
    int categories = 1;
    double alpha = 1;
    std::vector<double> weights;  ///< +R only; they sum to 1.
    std::vector<double> rates;    ///< +R only; rescaled to mean 1 when used.
    bool estimate_shape = false;  ///< Whether alpha, or the +R weights and rates, are free.
    double invariable = 0;        ///< The +I fraction.
    bool estimate_invariable = false;
};

/// A substitution model: its structure, its current values, and which of them a fit may change.
/// The values of free parameters are where a fit starts.
struct Model {
    std::string name;                        ///< The model string as typed.
    std::vector<SubstitutionClass> classes;  ///< One, or the members of a mixture.
    bool classes_tied_to_rates = false;      ///< LG4M, LG4X: class k goes with rate category k alone.
    bool estimate_class_weights = false;
    bool estimate_exchangeabilities = false;              ///< GTR20: one set, shared by all classes.
    FrequencyMode frequency_mode = FrequencyMode::fixed;  ///< Applies to the first class.
    bool start_from_counts =
        true;  ///< Optimised frequencies start from the counted ones, not the given ones.
    SiteRates site_rates;
};

/// The model's share of k in AIC and BIC. Counted frequencies are included.
int free_parameter_count(const Model& model);

/// Makes every value of the model fixed.
void hold_values(Model& model);

}  // namespace esr::inline models
