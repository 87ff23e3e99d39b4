#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core/alignment.hpp"

namespace esr {

/// Finds the sequences that a user names: in full, by a first word that only one has, without Jalview's
/// range, or as our own tables spell them.
class SequenceNames {
public:
    explicit SequenceNames(const Alignment& alignment);

    [[nodiscard]] std::optional<int> find(std::string_view name) const;
    /// Why `find` gave nothing, with the nearest name.
    [[nodiscard]] std::string complaint(std::string_view name) const;

private:
    const Alignment& alignment_;
    std::map<std::string, int, std::less<>> rows_;  ///< -1 where a spelling fits several.
};

}  // namespace esr
