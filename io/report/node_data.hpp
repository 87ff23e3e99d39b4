#pragma once

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

#include "io/report/contents.hpp"

namespace esr::inline report {

using Json = nlohmann::json;

/// Full precision would treble the page. NaN becomes null.
inline double rounded(double value) { return std::round(value * 1e4) / 1e4; }

template <class Rows, class Value = std::identity>
Json numbers(const Rows& rows, Value value = {}) {
    Json array = Json::array();
    for (const auto& row : rows) array.push_back(rounded(std::invoke(value, row)));
    return array;
}

/// Bytes that are not UTF-8 are replaced.
inline std::string compact(const Json& data) {
    return data.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Adds the tree, its ancestors and the logos. Those get the room that the rest of the data leaves.
void add_nodes(Json& data, const Contents& contents);

}  // namespace esr::inline report
