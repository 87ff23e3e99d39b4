#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "engine/reconstruct/presence.hpp"
#include "io/report/report.hpp"
#include "io/tables/verdict_text.hpp"

namespace esr::inline report {

// The files in page/, which CMake embeds.
extern const std::string_view kPageHtml;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;
extern const std::string_view kStudyHtml;
extern const std::string_view kStudyScript;

namespace {

std::string escaped(std::string_view text) {
    std::string html;
    for (const char letter : text) {
        const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
        html += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    return html;
}

std::string verdict_html(const Texts& text) {
    std::string html = "<p class=\"answer\">" + escaped(text.front()) + "</p>\n<ul>\n";
    for (const std::string& sentence : std::span(text).subspan(1))
        html += "<li>" + escaped(sentence) + "</li>\n";
    return html + "</ul>";
}

std::string methods(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                    const ReportOptions& options) {
    const Run& run = summary.run;
    std::vector<std::string> labels;
    for (const RunModel& model : run.models) labels.push_back(model.start.name);
    std::string text = summary.partial ? unfinished_sentence(summary) + " " : "";
    text += fmt::format(
        "An alignment of {} sequences and {} columns was analysed with esr {}. Each model ({}) was fitted by "
        "maximum likelihood on {}, and tested by extant sequence reconstruction (Sennett and Theobald). ",
        run.alignment.sequences(), run.alignment.columns(), store.attribute("/", "program_version"),
        fmt::join(labels, ", "),
        run.searched         ? "the best tree that a search under it found"
        : run.fixed_branches ? "a fixed topology with fixed branch lengths"
                             : "a fixed topology");
    if (const std::optional<Scheme> scheme = verdict.scheme) {
        text += fmt::format(
            "Models were ranked by the log-probability of the true residues under the {} scheme, with "
            "standard errors of the paired differences computed over columns. {} ",
            scheme_name(*scheme), not_held_out(*scheme, run));
    }
    text += fmt::format(
        "Ancestors are marginal reconstructions under {}. Their gaps were inferred under a two-state model "
        "with gamma-distributed rates, cross-validated on the tips in {} blocks of columns, with the missing "
        "ends of fragments taken as unknown. "
        "Samples were drawn with seed {}.",
        run.models[options.model].start.name, kGapFolds, options.seed);
    return text;
}

}  // namespace

std::string report_html(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options) {
    const Alignment& alignment = summary.run.alignment;
    return fmt::format(fmt::runtime(kPageHtml),
                       fmt::arg("title", escaped(std::filesystem::path(store.path()).filename().string())),
                       fmt::arg("sequences", alignment.sequences()), fmt::arg("columns", alignment.columns()),
                       fmt::arg("verdict", verdict_html(verdict_sections(summary, verdict).back().text)),
                       fmt::arg("methods", escaped(methods(store, summary, verdict, options))),
                       fmt::arg("command", escaped(store.attribute("/", "history"))),
                       fmt::arg("style", kPageStyle), fmt::arg("script", kPageScript),
                       fmt::arg("data", report_data(store, summary, verdict, options)));
}

std::string findings_html(const StoreReader& store) {
    const Findings findings = read_findings(store);
    return fmt::format(fmt::runtime(kStudyHtml),
                       fmt::arg("title", escaped(std::filesystem::path(store.path()).filename().string())),
                       fmt::arg("study", escaped(findings.study)),
                       fmt::arg("command", escaped(store.attribute("/", "history"))),
                       fmt::arg("style", kPageStyle), fmt::arg("script", kStudyScript),
                       fmt::arg("data", findings_data(findings)));
}

}  // namespace esr::inline report
