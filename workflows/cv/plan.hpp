#pragma once

// What `esr cv` has left to do, given its options and what the store already holds.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/store/run.hpp"
#include "io/store/writer.hpp"
#include "workflows/context.hpp"

namespace esr::workflows::inline cv {

struct ModelPlan {
    std::string label;
    Problem problem;
    std::optional<Fit> fit;         ///< The stored one, if there is one.
    std::vector<Request> requests;  ///< None is empty.
};

struct CvPlan {
    std::vector<ModelPlan> models;
    bool new_store = false;
    std::size_t cells = 0;       ///< Asked for, over all models and schemes.
    std::size_t cells_left = 0;  ///< Of those, not yet done.
};

struct CvSettings {
    std::string store;
    std::vector<Scheme> schemes;
    std::uint64_t seed = 1;
    std::vector<std::uint8_t> wanted;  ///< [sequence][column]
    Run inputs;
    RootChoice root;
};

/// Refuses a store from another run, and a disk that is too small. Then says what is to be done, gives the
/// store room for it, and clears the marks of damaged cells. `memory` is for that statement.
CvPlan prepare_store(const Context& context, StoreWriter& store, std::vector<Problem> problems,
                     const CvSettings& settings, double memory);

}  // namespace esr::workflows::inline cv
