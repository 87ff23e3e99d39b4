#pragma once

#include "io/cli/command.hpp"
#include "io/store/summary.hpp"

namespace esr {

/// How `esr summary` and `esr cv` print a summary.
struct SummaryOptions {
    bool json = false;
    bool totals = false;

    void declare(Options& options);
    void print(const Summary& summary) const;
};

}  // namespace esr
