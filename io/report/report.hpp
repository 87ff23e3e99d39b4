#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/analysis/verdict.hpp"
#include "engine/studies/results.hpp"
#include "io/store/findings.hpp"
#include "io/store/run.hpp"

namespace esr::inline report {

struct ReportOptions {
    std::size_t model = 0;      ///< Whose tree, logos and samples are shown. It must be fitted.
    std::vector<int> examples;  ///< The rows to sample from; empty picks three that span the family.
    std::uint64_t seed = 1;
    AncestralResults ancestral;          ///< That model's.
    std::vector<std::string> asr_words;  ///< The store, and the options with which `esr asr` gives those.
};

/// The whole page.
std::string report_html(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options);

/// The same for a study against a known truth.
std::string findings_html(const StoreReader& store);

}  // namespace esr::inline report
