#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "io/cli/command.hpp"

namespace esr {

/// --sequences, --columns and --folds.
struct SelectionOptions {
    std::vector<std::string> sequences;
    std::vector<std::string> columns;
    std::string folds;

    void declare(Options& options);
    /// [sequence][column]: 1 for the cells that every option given allows. Throws `InputError`.
    [[nodiscard]] std::vector<std::uint8_t> select(const Alignment& alignment) const;
};

}  // namespace esr
