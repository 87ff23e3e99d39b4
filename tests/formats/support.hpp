#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "engine/core/error.hpp"

namespace esr::test {

/// A folder that lasts as long as the object.
class Scratch {
public:
    Scratch() {
        std::string pattern = std::filesystem::temp_directory_path() / "esr-formats-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
        folder_ = pattern;
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    [[nodiscard]] std::string file(const std::string& name, const std::string& bytes) const {
        std::ofstream(folder_ / name, std::ios::binary) << bytes;
        return folder_ / name;
    }

private:
    std::filesystem::path folder_;
};

/// Passes if `read` throws an `InputError` whose message holds `cause`.
template <class Read>
testing::AssertionResult refuses(Read read, const std::string& cause) {
    try {
        read();
    } catch (const InputError& error) {
        if (std::string(error.what()).find(cause) != std::string::npos) return testing::AssertionSuccess();
        return testing::AssertionFailure() << "expected \"" << cause << "\" in: " << error.what();
    }
    return testing::AssertionFailure() << "accepted; expected: " << cause;
}

inline std::string repeated(const std::string& text, int times) {
    std::string result;
    for (int i = 0; i < times; ++i) result += text;
    return result;
}

}  // namespace esr::test
