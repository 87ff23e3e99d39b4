#pragma once

// The parts that html.cpp puts into a page.

#include "engine/analysis/sample_cloud.hpp"
#include "io/report/report.hpp"

namespace esr::inline report {

/// All that the page of a cross-validation is made from.
struct Contents {
    const StoreReader& store;
    const Summary& summary;
    const Verdict& verdict;
    const ReportOptions& options;
    /// The shown model's predictions, under the ranking's scheme if it has that. Null if it has none.
    const SchemeSummary* scheme = nullptr;
    SchemeResults results;
    std::vector<SampleCloud> clouds;
};

/// "52 protein sequences".
std::string describe_sequences(const Alignment& alignment);

/// The store's name, without its folder.
std::string store_name(const StoreReader& store);

/// What the page's scripts draw, as JSON that is safe inside a script element.
std::string report_data(const Contents& contents);
std::string findings_data(const StoreReader& store, const Findings& findings);

/// A paragraph on what was done, and on nothing else.
std::string methods_paragraph(const Contents& contents);

}  // namespace esr::inline report
