#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    // `read_text` lets neither reach a parser.
    if (text.find('\0') != std::string_view::npos || text.find('\r') != std::string_view::npos) return 0;
    try {
        esr::fuzz::try_input(text);
    } catch (const esr::InputError&) {
        return 0;
    }
    return 0;
}
