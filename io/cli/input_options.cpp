#include "io/cli/input_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "engine/core/error.hpp"
#include "io/cli/imported_models.hpp"
#include "io/cli/sequence_names.hpp"
#include "io/cli/stopping.hpp"
#include "io/formats/text.hpp"
#include "io/store/run.hpp"

namespace esr {
namespace {

constexpr int kMostThreads = 4096;

Alphabet parse_alphabet(const std::string& name) {
    if (name.empty()) return Alphabet::protein;
    for (const Alphabet alphabet : {Alphabet::protein, Alphabet::three_di}) {
        if (equals_any_case(name, alphabet_name(alphabet))) return alphabet;
    }
    throw InputError("--alphabet: " + quote(name) + " is neither protein nor 3di");
}

/// An option's value, which is one of two words.
template <class Choice>
Choice parse_either(const char* option, const std::string& word, std::pair<const char*, Choice> one,
                    std::pair<const char*, Choice> other) {
    if (equals_any_case(word, one.first)) return one.second;
    if (equals_any_case(word, other.first)) return other.second;
    throw InputError(fmt::format("{}: {} is neither {} nor {}", option, quote(word), one.first, other.first));
}

/// It finds the tree on which the candidates are compared.
Model screening_model(Alphabet alphabet) {
    if (alphabet == Alphabet::three_di)
        throw InputError("-m auto screens amino-acid models: with --alphabet 3di, give -m a 3Di matrix file");
    Model model = parse_model("LG+G4");
    model.name = kAutoModel;
    return model;
}

void require_lengths(const Tree& tree) {
    const auto missing = std::count_if(tree.length.begin(), tree.length.end() - 1,
                                       [](double length) { return std::isnan(length); });
    if (missing == 0) return;
    throw InputError(
        fmt::format("--fixed-branches needs a length on every branch, but {} of the tree's {} have none",
                    missing, tree.size() - 1));
}

}  // namespace

void RunOptions::declare(Options& options) {
    options.push_back({"-T,--threads", &threads, "N",
                       "Threads of each rank (default: the ranks share the cores that they may use)"});
    options.push_back({"--time-limit", &time_limit, "TIME", kTimeLimitHelp});
}

void RunOptions::apply(Executor& executor) const {
    const std::optional<int> count =
        threads.empty() || equals_any_case(threads, "auto") ? 0 : to_count(threads);
    if (!count || *count > kMostThreads) {
        throw InputError(fmt::format("-T: {} is neither a number of threads up to {} nor AUTO",
                                     quote(threads), kMostThreads));
    }
    if (!time_limit.empty()) stop_after(time_limit);
    executor.set_threads(*count);
}

void InputOptions::declare(Options& options) {
    options.push_back({"-s,--alignment", &family.alignment_path, "FILE", "The alignment", true});
    options.push_back({"-t,--tree", &family.tree_path, "FILE",
                       "The tree: its topology is kept, and its lengths are a start"});
    options.push_back({"-m,--model", &models, "MODEL",
                       fmt::format("The model, or an .iqtree or .bestModel file to start from (default: {})",
                                   kDefaultModel)});
    options.push_back({"--fixed-model", &model_options.hold_imported, "",
                       "Keep the values of the .iqtree or .bestModel file"});
    options.push_back({"--mdef", &model_options.definitions_path, "FILE",
                       "NEXUS definitions of profiles and models that -m may name"});
    options.push_back({"--fixed-branches", &fixed_branches, "", "Keep the tree's branch lengths"});
    options.push_back({"--tree-number", &family.tree_number, "N", "Which tree of a file of several, from 1"});
    options.push_back(
        {"--common-names", &family.common_names, "", "Keep only the names that alignment and tree share"});
    options.push_back({"--alphabet", &alphabet, "NAME",
                       "protein (the default) or 3di; given, it overrides the guess that a file is DNA"});
    options.push_back(
        {"--dots", &dots, "WORD", "gaps, or first: '.' stands for the first sequence's residue"});
    options.push_back({"--annotation-rows", &annotation_rows, "WORD",
                       "drop or keep the rows that look like a consensus or secondary structure"});
    options.push_back({"--keep-excluded", &family.reading.keep_excluded, "",
                       "Keep the columns that a NEXUS file's EXSET or ELIMINATE excludes"});
}

FamilyOptions InputOptions::family_options() const {
    FamilyOptions options = family;
    options.alphabet = parse_alphabet(alphabet);
    AlignmentOptions& reading = options.reading;
    reading.alphabet_declared = !alphabet.empty();
    if (!dots.empty())
        reading.dots =
            parse_either<Dots>("--dots", dots, {"gaps", Dots::gaps}, {"first", Dots::first_sequence});
    if (!annotation_rows.empty()) {
        reading.annotation =
            parse_either<AnnotationRows>("--annotation-rows", annotation_rows, {"drop", AnnotationRows::drop},
                                         {"keep", AnnotationRows::keep});
    }
    return options;
}

std::vector<Problem> InputOptions::read_problems(OwnTree own_tree) const {
    FamilyOptions options = family_options();
    options.own_tree = own_tree;
    if (options.alphabet == Alphabet::three_di && models.empty()) {
        throw InputError(
            "the default model is for amino acids: with --alphabet 3di, give -m a 3Di matrix file");
    }
    std::vector<ModelInput> parsed;
    std::set<std::string> seen;
    for (const std::string& text : models.empty() ? std::vector<std::string>{kDefaultModel} : models) {
        if (own_tree != OwnTree::required && equals_any_case(text, kAutoModel)) {
            if (seen.insert(kAutoModel).second) parsed.push_back({screening_model(options.alphabet)});
            continue;
        }
        if (!seen.insert(text).second) continue;
        ModelInput input = read_model(text, model_options);
        for (const std::string& line : input.notes) note(line);
        if (input.has_tree && own_tree != OwnTree::ignored && options.tree_path.empty()) {
            options.tree_path = text;
            note(text + ": using its tree, as there is no -t");
        }
        parsed.push_back(std::move(input));
    }
    const Family read = read_family(options);
    for (const std::string& text : read.notes) note(text);
    const auto is_trees_report = [&](const std::string& text) {
        std::error_code unknown;
        return std::filesystem::equivalent(text, options.tree_path, unknown);
    };
    if (read.tree_from_report && std::ranges::none_of(models, is_trees_report))
        note(options.tree_path +
             ": -t takes only its tree, and its model is not used; give it to -m for that");
    if (read.tree.size() == 0 && (fixed_branches || family.tree_number || family.common_names))
        throw InputError("--fixed-branches, --tree-number and --common-names need a tree: give one with -t");
    if (fixed_branches) require_lengths(read.tree);

    std::vector<Problem> problems;
    problems.reserve(parsed.size());
    for (ModelInput& input : parsed) {
        check_against_report(input, read.alignment);
        problems.push_back({read.alignment, read.tree, std::move(input.model), fixed_branches});
    }
    return problems;
}

Problem InputOptions::read_problem(OwnTree own_tree) const {
    if (models.size() > 1) throw InputError("this command takes one -m; esr cv compares several");
    return std::move(read_problems(own_tree).front());
}

std::vector<std::string> split_lists(const std::vector<std::string>& values) {
    std::vector<std::string> items;
    for (std::string_view rest : values) {
        while (!rest.empty()) {
            const std::string_view item = rest.substr(0, rest.find(','));
            rest.remove_prefix(std::min(rest.size(), item.size() + 1));
            if (!trim(item).empty()) items.emplace_back(trim(item));
        }
    }
    return items;
}

std::vector<Scheme> parse_schemes(const std::vector<std::string>& values) {
    std::vector<Scheme> schemes;
    for (const std::string& name : split_lists(values)) {
        const auto found = std::ranges::find_if(
            kSchemeNames, [&](std::string_view known) { return equals_any_case(name, known); });
        if (found == kSchemeNames.end()) {
            throw InputError("--scheme: " + quote(name) +
                             " is not one of site, sequence, sequence-refit and column");
        }
        const auto scheme = static_cast<Scheme>(found - kSchemeNames.begin());
        if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
    }
    if (schemes.empty() && !values.empty()) throw InputError("--scheme names no scheme");
    return schemes;
}

std::vector<int> select_sequences(const Alignment& alignment, const std::vector<std::string>& values) {
    const SequenceNames names(alignment);
    std::set<int> rows;
    for (const std::string& value : values) {
        // A name may itself hold a comma.
        for (const std::string& name : names.find(value) ? std::vector{value} : split_lists({value})) {
            const std::optional<int> row = names.find(name);
            if (!row) throw InputError(names.complaint(name));
            rows.insert(*row);
        }
    }
    if (rows.empty() && !values.empty()) throw InputError("the list of sequences is empty");
    return {rows.begin(), rows.end()};
}

}  // namespace esr
