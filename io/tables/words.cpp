#include "io/tables/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace esr::inline tables {

std::string listed(const Texts& items) {
    constexpr std::size_t kMostListed = 10;
    if (items.size() < 2) return fmt::to_string(fmt::join(items, ""));
    const bool whole = items.size() <= kMostListed;
    return fmt::format("{} and {}",
                       fmt::join(std::span(items).first(whole ? items.size() - 1 : kMostListed), ", "),
                       whole ? items.back() : fmt::format("{} more", items.size() - kMostListed));
}

std::string counted(std::size_t count, const char* thing) {
    return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace esr::inline tables
