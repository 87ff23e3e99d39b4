#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "models/expansion.hpp"

// The vectorised steps of `FloatLikelihood`. A row is one pattern under one component, and a band is 16 rows
// of one eigensystem, with each state's 16 values side by side. So a lane of a vector is a row, and no step
// needs a sum across lanes. As in the other kernels, a branch maps x to x + U (m * U^-1 x), where
// m = exp(eigenvalue * rate * length) - 1. That form keeps the relative precision on short branches.

namespace esr::inline likelihood::kernel {

inline constexpr int kBandRows = 16;
/// The last eigenvalue is 0, so its m is too.
inline constexpr int kModes = kStates - 1;

template <class Value>
struct alignas(kBandRows * sizeof(Value)) Lanes {
    std::array<Value, kBandRows> at;
};

/// A row's true values are those of its states times 2^scale.
struct Band {
    std::array<Lanes<float>, kStates> states;
    Lanes<float> scale;
};

struct FloatSystem {
    std::array<std::array<float, kModes>, kStates> to_modes;   ///< U^-1, transposed.
    std::array<std::array<float, kStates>, kModes> to_states;  ///< U, transposed.
    std::array<float, kStates> frequencies;
    std::array<float, kModes> values, squares;  ///< The eigenvalues.
};

/// Up to four rates of one eigensystem. A band's rows all take theirs from one such set, so that a shuffle
/// within 16 bytes, which every instruction set has, gives each row its m.
struct RateSet {
    static constexpr int kRates = 4;
    /// [mode * kRates + rate], with room for whole vectors.
    using Table = std::array<float, std::size_t{kStates} * kRates>;

    alignas(Lanes<float>) Table speeds{};  ///< Eigenvalue times rate.
    int system = 0;
};

/// A row that is not in use has the weight 0.
struct BandRows {
    Lanes<std::uint32_t> shuffle{};  ///< The four bytes of each row's place in its set of rates.
    Lanes<float> rates{}, weights{};
    int rate_set = 0;
};

/// One row for each of 16 patterns, by its place among all rows. Where a pattern has no more rows, it has one
/// that is not in use.
struct GroupTerm {
    Lanes<std::int32_t> rows{};
    int band = -1;  ///< Not negative if the rows are those of this band, in their order.
};

/// Sixteen patterns, whose likelihoods are the sums of their terms.
struct PatternGroup {
    Lanes<float> counts{};
    std::vector<GroupTerm> terms;
};

struct BandLayout {
    std::vector<FloatSystem> systems;
    std::vector<RateSet> rate_sets;
    std::vector<BandRows> bands;  ///< Those of one set of rates are together.
    std::vector<PatternGroup> groups;
};

/// The scale of a row that is not in use.
inline constexpr float kUnusedScale = -1e9;

/// Each row's likelihood, and its derivatives by a length. A last band, of rows not in use, follows the
/// others.
struct RowValues {
    std::vector<Lanes<float>> values, firsts, seconds, scales;
};

struct LogSlopes {
    double value = 0, first = 0, second = 0;
};

/// The steps, as compiled for one instruction set. Each pointer is to an entry for every band.
struct FloatSteps {
    /// The product of two messages, rescaled. `coordinates` may be null.
    void (*meet)(const BandLayout& layout, const Band* a, const Band* b, Band* x, Band* coordinates);
    /// From the rows' sets of states.
    void (*set_tip)(const BandLayout& layout, const Lanes<std::uint32_t>* states, Band* x);
    /// U^-1 x.
    void (*rotate)(const BandLayout& layout, const Band* x, Band* coordinates);
    /// What x becomes across a branch.
    void (*carry)(const BandLayout& layout, const Band* x, const Band* coordinates, float length,
                  Band* message);
    /// A row's likelihood on the branch between a and b is the sum of its `terms` times m, plus the last
    /// term.
    void (*branch_terms)(const BandLayout& layout, const Band* a, const Band* a_coordinates, const Band* b,
                         const Band* b_coordinates, Band* terms);
    /// The log-likelihood from those terms, and its derivatives by the length.
    LogSlopes (*branch_slopes)(const BandLayout& layout, const Band* terms, float length, RowValues& rows);
    /// The log-likelihood with `graft` halfway between a and b, roughly: the mean of what enters a branch and
    /// what leaves it stands for what reaches its middle.
    double (*rough_graft)(const BandLayout& layout, const Band* graft, const Band* a, const Band* from_a,
                          const Band* b, const Band* from_b, RowValues& rows);
};

/// For the best one that this processor has.
FloatSteps float_steps();

}  // namespace esr::inline likelihood::kernel
