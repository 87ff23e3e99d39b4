#pragma once

// This brings in cereal, so include it from source files only.

#include <cereal/cereal.hpp>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/cv/cross_validation.hpp"

namespace esr::inline cv {

/// The result of a task of folds. One rank reads those of all the others, so it travels as one block of
/// bytes, and not member by member.
class Predictions {
public:
    Predictions() = default;
    Predictions(std::vector<Prediction> cells) : cells_(std::move(cells)) {}

    [[nodiscard]] const std::vector<Prediction>& cells() const { return cells_; }

    template <class Archive>
    void serialize(Archive& archive) {
        static_assert(std::is_trivially_copyable_v<Prediction>);
        std::size_t count = cells_.size();
        archive(count);
        cells_.resize(count);
        archive(cereal::binary_data(cells_.data(), count * sizeof(Prediction)));
    }

private:
    std::vector<Prediction> cells_;
};

}  // namespace esr::inline cv
