#include <fmt/format.h>

#include <filesystem>

#include "io/formats/shell.hpp"
#include "io/formats/text.hpp"
#include "io/report/contents.hpp"
#include "io/tables/verdict_text.hpp"
#include "models/vectors.hpp"

namespace esr::inline report {

// The files in page/, which CMake embeds.
extern const std::string_view kPageHtml;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;
extern const std::string_view kStudyHtml;
extern const std::string_view kStudyScript;

namespace {

constexpr int kSamples = 2000;

std::string escaped(std::string_view text) {
    std::string html;
    for (const char letter : text) {
        const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
        html += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    return html;
}

/// The first screen has the answer, the ranking where the answer is that the run is unfinished, and what the
/// ranking rests on.
std::string verdict_html(const Texts& text, bool partial) {
    const std::size_t first_screen = std::min<std::size_t>(text.size(), partial ? 3 : 2);
    const std::string_view answer = text.front();
    const std::size_t end = std::min(answer.find(". "), answer.size() - 1) + 1;
    std::string html = fmt::format("<p class=\"answer\"><strong>{}</strong>{}</p>\n",
                                   escaped(answer.substr(0, end)), escaped(answer.substr(end)));
    for (std::size_t at = 1; at < first_screen; ++at) html += "<p>" + escaped(text[at]) + "</p>\n";
    if (first_screen == text.size()) return html;
    html += "<details><summary>The rest of the verdict</summary>\n<ul>\n";
    for (const std::string& sentence : std::span(text).subspan(first_screen))
        html += "<li>" + escaped(sentence) + "</li>\n";
    return html + "</ul></details>";
}

/// A page is sent to others, who need not learn where its files lay.
std::string history_html(const StoreReader& store) {
    const std::string history = store.attribute("/", "history");
    std::string lines;
    for (std::string_view rest = trim(history); !rest.empty();) {
        const std::string_view line = take_line(rest);
        const std::string_view command = line.substr(0, line.rfind("  # esr "));
        lines += fmt::format("{}{}\n", shell_line(vector_of(shell_words(command), without_folders)),
                             line.substr(command.size()));
    }
    return escaped(lines);
}

void add_predictions(Contents& contents) {
    const ReportOptions& options = contents.options;
    const Run& run = contents.summary.run;
    const ModelSummary& model = contents.summary.models[options.model];
    const auto has_begun = [](const SchemeSummary& scheme) { return scheme.total("residues") > 0; };
    const SchemeSummary* scheme = contents.verdict.scheme ? model.find(*contents.verdict.scheme) : nullptr;
    if (scheme == nullptr || !has_begun(*scheme)) {
        const auto other = std::ranges::find_if(model.schemes, has_begun);
        if (other == model.schemes.end()) return;
        scheme = &*other;
    }
    contents.scheme = scheme;
    contents.results = read_results(contents.store, run.models[options.model].label, scheme->scheme);
    for (const int row :
         options.examples.empty() ? spanning_sequences(scheme->statistics) : options.examples) {
        if (!scored_residues(contents.summary.scored, contents.results, row).empty())
            contents.clouds.push_back(
                sample_cloud(contents.summary.scored, contents.results, row, kSamples, options.seed));
    }
}

}  // namespace

std::string describe_sequences(const Alignment& alignment) {
    return fmt::format("{} {}", alignment.sequences(),
                       alignment.is_mixed()                      ? "protein sequences and their 3Di states"
                       : alignment.alphabet == Alphabet::protein ? "protein sequences"
                                                                 : "sequences of 3Di states");
}

std::string store_name(const StoreReader& store) { return std::filesystem::path(store.path()).filename(); }

std::string report_html(const StoreReader& store, const Summary& summary, const Verdict& verdict,
                        const ReportOptions& options) {
    Contents contents{store, summary, verdict, options};
    add_predictions(contents);
    const Alignment& alignment = summary.run.alignment;
    const bool is_protein = alignment.alphabet == Alphabet::protein;
    return fmt::format(
        fmt::runtime(kPageHtml), fmt::arg("title", escaped(store_name(store))),
        fmt::arg("sequences", describe_sequences(alignment)), fmt::arg("columns", alignment.columns()),
        fmt::arg("letters",
                 is_protein
                     ? ""
                     : "Here a residue is a 3Di state: a letter for its local shape, and not an amino acid."),
        fmt::arg("verdict", verdict_html(verdict_sections(summary, verdict).back().text, summary.partial)),
        fmt::arg("methods", escaped(methods_paragraph(contents))), fmt::arg("command", history_html(store)),
        fmt::arg("style", kPageStyle), fmt::arg("script", kPageScript),
        fmt::arg("data", report_data(contents)));
}

std::string findings_html(const StoreReader& store) {
    const Findings findings = read_findings(store);
    return fmt::format(fmt::runtime(kStudyHtml), fmt::arg("title", escaped(store_name(store))),
                       fmt::arg("study", escaped(findings.study)), fmt::arg("command", history_html(store)),
                       fmt::arg("style", kPageStyle), fmt::arg("script", kStudyScript),
                       fmt::arg("data", findings_data(store, findings)));
}

}  // namespace esr::inline report
