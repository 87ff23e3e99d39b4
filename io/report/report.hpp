#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/analysis/likely_mistakes.hpp"
#include "engine/analysis/verdict.hpp"
#include "engine/reconstruct/ancestors.hpp"
#include "io/store/findings.hpp"
#include "io/store/run.hpp"

namespace esr::inline report {

struct ReportOptions {
    std::size_t model = 0;      ///< Whose tree, logos and samples are shown. It must be fitted.
    std::vector<int> examples;  ///< The rows to sample from; empty picks three that span the family.
    std::uint64_t seed = 1;
    RootChoice root;
    Ancestors ancestors;         ///< That model's, under that root.
    ProfilePosterior posterior;  ///< What their likely mistakes are judged by.
};

/// What the page's scripts draw, as JSON that is safe inside a script element.
std::string report_data(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options);

/// The whole page.
std::string report_html(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options);

/// The same two for a study against a known truth.
std::string findings_data(const Findings& findings);
std::string findings_html(const StoreReader& store);

}  // namespace esr::inline report
