#pragma once

#include "engine/studies/results.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

Section screen_section(const std::vector<ScreenedModel>& models);
/// Such as "fast bootstrap".
std::string bootstrap_name(BootstrapKind kind);
/// The kinds of support in the best tree's labels, in their order, such as "aBayes/fast bootstrap %".
std::string support_labels(const SearchResults& results);
Sections search_sections(const SearchResults& results);
Section distance_section(TreeDistance distance);

}  // namespace esr::inline tables
