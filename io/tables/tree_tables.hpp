#pragma once

#include "engine/studies/results.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

Section screen_section(const std::vector<ScreenedModel>& models);
Sections search_sections(const SearchResults& results);
Section distance_section(TreeDistance distance);

}  // namespace esr::inline tables
