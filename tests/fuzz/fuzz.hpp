#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "engine/core/error.hpp"

namespace esr::fuzz {

/// Each target defines this. It may throw `InputError`; anything else is a finding.
void try_input(std::string_view text);

inline void require(bool condition) {
    if (!condition) std::abort();
}

/// For what we wrote ourselves, where even a refusal is a finding.
template <class Read>
auto must_read(Read read) {
    try {
        return read();
    } catch (const InputError&) {
        std::abort();
    }
}

}  // namespace esr::fuzz
