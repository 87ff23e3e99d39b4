#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/reconstruct/joint.hpp"
#include "io/cli/fit.hpp"
#include "io/cli/node_options.hpp"
#include "io/cli/resources.hpp"
#include "io/cli/study.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/formats/fasta.hpp"
#include "io/formats/format.hpp"
#include "io/formats/names.hpp"
#include "io/formats/newick.hpp"

namespace esr {
namespace {

/// The one internal node that the user's tree labels with letters and then this number, or `kNone`.
int node_by_number(const Tree& tree, std::string_view number) {
    if (number.empty() || !std::ranges::all_of(number, is_digit)) return kNone;
    int found = kNone;
    for (int node = 0; node < tree.size(); ++node) {
        const std::string& label = tree.label[node];
        if (tree.is_tip(node) || label.size() <= number.size() || !label.ends_with(number)) continue;
        if (!std::all_of(label.begin(), label.end() - number.size(), is_letter)) continue;
        if (found != kNone) return kNone;
        found = node;
    }
    return found;
}

/// The name in a header that esr asr wrote, which may hold blanks; nothing for any other header.
std::optional<std::string_view> name_from_asr(std::string_view header) {
    const std::size_t end = header.rfind(" length=");
    if (end == std::string_view::npos || !contains(header.substr(end), " LnP=")) return std::nullopt;
    return header.substr(0, end);
}

/// Puts the sequences of a file of ancestors on their nodes.
class TruthMatcher {
public:
    TruthMatcher(const Problem& problem, const std::vector<std::string>& matches)
        : problem_(problem), named_(name_nodes(problem.tree)) {
        for (const std::string& match : matches) {
            const std::size_t equals = match.rfind('=');
            if (equals == std::string::npos) throw InputError("--match takes NAME=NODE, not " + quote(match));
            const std::string target = match.substr(equals + 1);
            int node = find_node(named_, target);
            if (node == kNone && equals_any_case(target, "root")) node = named_.root();
            if (node == kNone) {
                throw InputError(fmt::format("--match: the tree has no node {}; the nearest name is {}",
                                             quote(target), quote(nearest(target, named_.label))));
            }
            matches_[match.substr(0, equals)] = node;
        }
    }

    [[nodiscard]] History read(const std::string& path, AlignmentOptions options) const {
        const std::string text = read_text(path);
        const Source source{text, path};
        check_has_columns(source);
        options.annotation = AnnotationRows::keep;  // A node may have any name.
        const AlignmentFile file = parse_alignment(source, options);
        for (const std::string& line : file.notes) note(line);
        const Alignment& known = file.alignment;
        if (known.columns() != problem_.alignment.columns()) {
            source.fail(fmt::format("has {} columns and the alignment has {}: align them together",
                                    known.columns(), problem_.alignment.columns()));
        }
        History truth(named_.size());
        int tips = 0;
        bool by_our_numbers = false;
        for (int row = 0; row < known.sequences(); ++row) {
            const int node = find(source, known.names[row]);
            if (named_.is_tip(node)) {
                ++tips;
                continue;
            }
            if (!truth[node].empty()) source.fail("two sequences are for node " + quote(named_.label[node]));
            truth[node] = known.rows[row];
            by_our_numbers |=
                name_from_asr(known.names[row]) && named_.label[node] != problem_.tree.label[node];
        }
        if (tips == known.sequences()) source.fail("holds only tips, and no ancestor");
        if (tips > 0) note(fmt::format("{}: leaving out {} sequences that are tips", path, tips));
        if (by_our_numbers)
            note(path +
                 ": its nodes are named as esr asr names them, which holds only if it had this topology");
        return truth;
    }

private:
    void check_has_columns(const Source& source) const {
        if (detect_format(source.text) != Format::fasta) return;
        for (const Record& record : parse_fasta(source)) {
            if (!name_from_asr(record.name) || record.residues.size() >= problem_.alignment.columns())
                continue;
            source.fail(
                record.at,
                "this ancestor lacks some of the alignment's columns: of the files that esr asr writes, give "
                "the one that ends in .aligned.fasta");
        }
    }

    /// In asr's own files, the names that we made up mean what they mean here.
    [[nodiscard]] int find_own(std::string_view name) const {
        if (const auto match = matches_.find(std::string(name)); match != matches_.end())
            return match->second;
        for (int node = 0; node < named_.size(); ++node) {
            if (header_name(named_.label[node]) == name) return node;
        }
        return find_node(named_, name);
    }

    [[nodiscard]] int find(const Source& source, const std::string& header) const {
        if (const std::optional<std::string_view> own = name_from_asr(header)) {
            if (const int node = find_own(trim(*own)); node != kNone) return node;
            source.fail(
                fmt::format("the tree has no node {}: give -t the .treefile that esr asr wrote beside it, or "
                            "say which node it is with --match",
                            quote(*own)));
        }
        const std::string word(first_word(header));
        // A description may follow a name of several words, so the longest start that fits counts.
        for (std::string_view start = trim(std::string_view(header).substr(0, kMaxNameBytes)); !start.empty();
             start = trim(start.substr(0, start.find_last_of(" \t") + 1))) {
            const std::string name(start);
            if (const auto match = matches_.find(name); match != matches_.end()) return match->second;
            // A name that we made up, such as Node3, means another node in another program's files.
            const int node = find_node(named_, name);
            if (node == kNone) continue;
            if (named_.label[node] == problem_.tree.label[node] || named_.label[node] == "Root") return node;
        }
        if (const int node = node_by_number(problem_.tree, word); node != kNone) return node;
        source.fail(fmt::format(
            "the tree has no node labelled {0}: label it, or say which it is, as in --match {1}=root",
            quote(header), word));
    }

    const Problem& problem_;
    Tree named_;
    std::map<std::string, int> matches_;
};

std::vector<Section> known_sections(const Fit& fitted, const KnownAncestors& known, int samples,
                                    bool fixed_branches) {
    TableBuilder nodes, methods, figures, calibration;
    KnownAncestor total;
    for (const KnownAncestor& ancestor : known.nodes) {
        nodes.text("node", "node", fitted.tree.label[ancestor.node]);
        nodes.number("residues", "residues", ancestor.marginal.residues, 0);
        nodes.number("marginal", "marginal", ancestor.marginal.mistakes(), 0);
        nodes.number("expected_mistakes", "expected", ancestor.marginal.expected_mistakes(), 1);
        nodes.number("joint", "joint", ancestor.joint, 0);
        nodes.number("parsimony", "parsimony", ancestor.parsimony, 0);
        nodes.number("sampled", "sampled", ancestor.sampled, 1);
        nodes.number("best_sample", "best sample", ancestor.best_sample, 0);
        nodes.number("true_lnp", "true LnP", ancestor.marginal.true_lnp, 1);
        nodes.number("expected_lnp", "eLnP", ancestor.marginal.expected_lnp, 1);
        total.marginal += ancestor.marginal;
        total.joint += ancestor.joint;
        total.parsimony += ancestor.parsimony;
        total.sampled += ancestor.sampled;
    }
    const TruthScore& marginal = total.marginal;
    for (const auto& [name, mistakes] : {std::pair{"marginal", marginal.mistakes()},
                                         {"joint", total.joint},
                                         {"parsimony", total.parsimony},
                                         {"sampled", total.sampled}}) {
        methods.text("method", "method", name);
        methods.number("mistakes", "mistakes", mistakes, 1);
        methods.number("fraction_correct", "correct", 1 - ratio_or_undefined(mistakes, marginal.residues));
    }
    figures.number("log_likelihood", "", fitted.log_likelihood);
    figures.number("residues", "", marginal.residues, 0);
    figures.number("expected_mistakes", "", marginal.expected_mistakes());
    calibration.calibration(fitted.model.name, known.bins);
    std::vector<std::string> text{
        fmt::format("{} residues in {} ancestors, under {} (log-likelihood {:.4f}).", marginal.residues,
                    known.nodes.size(), fitted.model.name, fitted.log_likelihood),
        fmt::format(
            "The marginal reconstruction expects {:.1f} mistakes. Sampled is the mean of {} sequences.",
            marginal.expected_mistakes(), samples)};
    if (known.unproven_joint_columns > 0) {
        text.push_back(
            fmt::format("The joint search gave up in {} columns, which keep the best history found.",
                        known.unproven_joint_columns));
    }
    std::vector<std::string> root;
    if (std::ranges::count(fitted.tree.parent, fitted.tree.root()) == 2)
        root.push_back(NodeOptions().describe_root(fitted.tree, fixed_branches));
    return {{kFiguresSection, "", {}, figures.fields},
            {"nodes", "Mistakes at each known ancestor", root, nodes.fields},
            {"methods", "All known ancestors", text, methods.fields},
            {"calibration", "", {}, calibration.fields}};
}

class KnownCommand : public Command {
public:
    void declare(Options& options) override {
        input_.declare(options);
        options.push_back({"--ancestors", &truth_, "FILE",
                           "The true ancestors, in the alignment's columns and named as the tree's nodes",
                           true});
        options.push_back(
            {"--match", &matches_, "NAME=NODE",
             "The node of a sequence that is named otherwise, such as 21=root; may be repeated"});
        options.push_back({"--samples", &samples_, "N", "Sequences to draw for each ancestor"});
        options.push_back({"--seed", &seed_, "N", "For samples, and for ties in parsimony"});
        output_.declare(options, "known", "Keep the findings in this store, for esr report");
        run_.declare(options);
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        require_range("--samples", samples_, 1, 100'000);
        Problem problem = input_.read_problem();
        const History truth = TruthMatcher(problem, matches_).read(truth_, input_.family_options().reading);
        plan_memory(executor, {problem},
                    joint_memory(problem.tree, problem.model, executor.workers()) +
                        100.0 * problem.tree.size() * problem.alignment.columns());
        output_.keep_stored_reading(problem.model, input_.model_options);
        std::string inputs =
            format_newick(problem.tree) + fixed_model_string(problem.model, output_.has_first_readings());
        for (const std::string& row : problem.alignment.rows) inputs += row;
        for (const std::string& row : truth) inputs += row + "\n";
        output_.begin(fmt::format("{}{}, {} samples, seed {}", problem.model.name,
                                  problem.fixed_branches ? " on fixed branches" : "", samples_, seed_),
                      {inputs.begin(), inputs.end()});

        Fit fitted = fit_with_progress(executor, problem);
        fitted.tree = name_nodes(std::move(fitted.tree));
        output_.finish(known_sections(
            fitted, score_known_ancestors(executor, problem.alignment, fitted, truth, samples_, seed_),
            samples_, problem.fixed_branches));
    }

private:
    InputOptions input_;
    StudyOutput output_;
    RunOptions run_;
    std::string truth_;
    std::vector<std::string> matches_;
    int samples_ = 100;
    std::uint64_t seed_ = 1;
};

}  // namespace

std::unique_ptr<Command> known_command() { return std::make_unique<KnownCommand>(); }

}  // namespace esr
