#pragma once

// Published numbers, to the digits that IQ-TREE uses so that likelihoods agree. Use them through library.hpp.

#include <span>
#include <string_view>

#include "models/model.hpp"

namespace esr::inline models {

struct PublishedMatrix {
    std::string_view name;
    Exchangeabilities exchangeabilities;
    StateVector frequencies;
};

struct PublishedProfile {
    std::string_view mixture;
    double weight;
    StateVector frequencies;
};

std::span<const PublishedMatrix> published_matrices(Alphabet alphabet);

/// The members of LG4M and LG4X, slowest first.
std::span<const PublishedMatrix> published_rate_matrices();

std::span<const PublishedProfile> published_profiles();

}  // namespace esr::inline models
