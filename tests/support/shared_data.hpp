#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

namespace esr::test {

/// A file in the folder of public data and reference values that may lie beside the checkout.
inline std::filesystem::path shared_path(const std::string& relative = "") {
    return std::filesystem::path(ESR_SOURCE_DIR).parent_path() / "shared" / relative;
}

}  // namespace esr::test

#define ESR_REQUIRE_SHARED() \
    if (!std::filesystem::exists(esr::test::shared_path("data"))) GTEST_SKIP() << "../shared is absent"
