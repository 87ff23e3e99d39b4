// esr tree, and the two small commands beside it: esr models and esr distance.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <set>
#include <span>

#include "engine/core/error.hpp"
#include "io/cli/fit.hpp"
#include "io/cli/imported_models.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/iqtree_flags.hpp"
#include "io/cli/json_output.hpp"
#include "io/cli/output_files.hpp"
#include "io/cli/table.hpp"
#include "io/cli/text_output.hpp"
#include "io/cli/tree_search.hpp"
#include "io/formats/names.hpp"
#include "io/formats/newick.hpp"
#include "io/formats/tips.hpp"
#include "io/formats/tree_file.hpp"
#include "io/store/analyses.hpp"

namespace esr {
namespace {

constexpr int kMostReplicates = 100'000;

Section screen_section(const std::vector<ScreenedModel>& models) {
    const auto by_aic = std::ranges::min_element(models, {}, &ScreenedModel::aic);
    return {"screen",
            "",
            {fmt::format("BIC chooses {}, and AIC {}.", models.front().name, by_aic->name)},
            {field_of({"model", "model"}, models, &ScreenedModel::name),
             field_of({"log_likelihood", "lnL", "", {}, 3}, models, &ScreenedModel::log_likelihood),
             field_of({"free_parameters", "k", "", {}, 0}, models, &ScreenedModel::free_parameters),
             field_of({"aic", "AIC", "", {}, 2}, models, &ScreenedModel::aic),
             field_of({"bic", "BIC", "", {}, 2}, models, &ScreenedModel::bic),
             field_of({"converged", "converged", "", {}, 0}, models, &ScreenedModel::converged)}};
}

std::string sections_text(const std::vector<Section>& sections) {
    std::string text;
    for (const Section& section : sections) {
        text += format_table(section.fields);
        for (const std::string& sentence : section.text) text += sentence + '\n';
        text += '\n';
    }
    return text;
}

/// Whether every line is a tree of the store's sequences just as esr tree writes one. Its only inner labels
/// are supports. Its lengths are the fixed ones, or have full precision where other programs give ten
/// decimals.
bool is_written_by_tree(const std::string& path, const StoredRun& run) {
    const std::set<std::string> names(run.alignment.names.begin(), run.alignment.names.end());
    const auto is_precise = [](double length) {
        return std::isfinite(length) && to_number(fmt::format("{:.12f}", length)) != length;
    };
    const std::string text = read_text(path);
    bool precise = false;
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = take_line(rest);
        const Tree tree = parse_newick(line);
        std::set<std::string> tips;
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node)) {
                tips.insert(tree.label[node]);
            } else if (tree.label[node].find_first_not_of("0123456789./") != std::string::npos) {
                return false;
            }
        }
        if (tips != names || format_newick(tree) != line) return false;
        const auto branches = [](const Tree& of) { return std::span(of.length).first(of.size() - 1); };
        precise = precise || std::ranges::any_of(tree.length, is_precise) ||
                  (run.fixed_branches && std::ranges::equal(branches(tree), branches(run.tree)));
    }
    return precise;
}

/// A store must resume with its own command even where the record of the files beside it is missing: they
/// were copied without it, or written by a release that kept none.
std::function<bool(const std::string&)> recogniser(const std::string& store_path) {
    StoredRun run;
    try {
        const StoreReader store(store_path);
        if (!contains("\n" + store.attribute("/", "history"), "\nesr tree ")) return {};
        run = read_run(store);
    } catch (const InputError&) {
        return {};
    }
    return [run](const std::string& path) {
        try {
            return is_written_by_tree(path, run);
        } catch (const InputError&) {
            return false;
        }
    };
}

class TreeCommand : public Command {
public:
    void declare(Options& options) override {
        input_.declare(options);
        options.push_back({"-o,--output", &prefix_, "PREFIX",
                           "Write PREFIX.treefile, and PREFIX.h5, from which the command resumes", true});
        declare_search(options, settings_);
        options.push_back({"-b,--bootstrap", &replicates_, "N",
                           "Bootstrap replicates; also writes PREFIX.contree and PREFIX.boottrees"});
        options.push_back({"--json", &json_, "", "Print JSON, with every value at full precision"});
        run_.declare(options);
        rule_.declare(options, "tree");
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        check_search(settings_);
        check_prefix(prefix_);
        if (replicates_ < 0 || replicates_ > kMostReplicates)
            throw InputError(fmt::format("-b must be from 0 to {}", kMostReplicates));
        std::vector<std::string> paths{prefix_ + ".treefile"};
        const std::vector<std::string> bootstrap_paths{prefix_ + ".contree", prefix_ + ".boottrees"};
        if (replicates_ > 0) paths.insert(paths.end(), bootstrap_paths.begin(), bootstrap_paths.end());
        OutputFiles files(rule_, {prefix_, paths, bootstrap_paths, recogniser(prefix_ + ".h5")});
        const Problem given = input_.read_problem(OwnTree::ignored);
        const Alignment& alignment = given.alignment;
        refuse_outgroup_as_output(prefix_, alignment, prefix_ + ".h5");
        if (replicates_ > 0 && alignment.sequences() < kFewestToSearch)
            throw InputError(
                "-b needs four sequences or more: a smaller tree has no inner branch to support");

        const std::unique_ptr<StoreWriter> store = rule_.open_store(prefix_ + ".h5");
        StoredRun inputs = run_inputs(given);
        if (const auto reader = store->reader()) {
            // How esr cv refits its folds in this store has no bearing on the tree.
            const StoredRun stored = read_run(*reader);
            inputs.exact = stored.exact;
            inputs.topology_refits = stored.topology_refits;
        }
        claim_store(*store, prefix_ + ".h5", inputs);
        std::vector problems{given};
        keep_stored_readings(store->reader().get(), input_.model_options, problems);
        FamilySearch search(executor, store.get(), settings_);
        const Problem problem = search.complete(std::move(problems)).front();
        Fit fitted = fit_with_progress(executor, problem);
        if (given.tree.size() > 0) {
            fitted.tree = with_names(fitted.tree, alignment);
            add_support(fitted.tree, abayes_support(alignment, fitted), false);
        }
        std::vector<Section> sections;
        if (!search.screened().empty()) sections.push_back(screen_section(search.screened()));
        if (replicates_ > 0)
            sections.push_back(
                write_bootstrap(files, alignment, search.bootstrap(problem, replicates_), fitted.tree));
        files.open(paths.front()) << format_newick(fitted.tree) << '\n';
        files.commit();
        std::cout << (json_ ? fit_json(fitted, alignment, sections)
                            : sections_text(sections) + fit_text(fitted, alignment));
        note(fmt::format("wrote {}, whose inner labels are {}", paths.front(),
                         replicates_ > 0 ? "aBayes/bootstrap % supports" : "aBayes supports"));
    }

private:
    /// Also adds the supports to the best tree.
    Section write_bootstrap(OutputFiles& files, const Alignment& alignment, const std::vector<Tree>& trees,
                            Tree& best) const {
        const Splits shares = split_frequencies(trees);
        add_support(best, shares, true);
        Tree consensus = with_names(majority_consensus(trees), alignment);
        add_support(consensus, shares, true);
        files.open(prefix_ + ".contree") << format_newick(consensus) << '\n';
        double mean = 0;
        for (const Tree& tree : trees) {
            files.open(prefix_ + ".boottrees") << format_newick(with_names(tree, alignment)) << '\n';
            mean += robinson_foulds(best, tree) / static_cast<double>(trees.size());
        }
        return {"bootstrap",
                "",
                {},
                {{"replicates", "replicates", "", Numbers{1.0 * replicates_}, 0},
                 {"mean_distance", "mean RF distance to the tree", "", Numbers{mean}, 1},
                 {"consensus_distance", "consensus's RF distance", "",
                  Numbers{1.0 * robinson_foulds(best, consensus)}, 0}}};
    }

    InputOptions input_;
    SearchSettings settings_;
    RunOptions run_;
    OutputRule rule_;
    std::string prefix_;
    int replicates_ = 0;
    bool json_ = false;
};

class ModelsCommand : public Command {
public:
    void declare(Options& options) override {
        input_.declare(options);
        std::erase_if(options, [](const Option& option) {
            return option.names == "-m,--model" || option.names == "--fixed-model" ||
                   option.names == "--mdef" || option.names == "--alphabet";
        });
        options.push_back({"--json", &json_, "", "Print JSON, with every value at full precision"});
        run_.declare(options);
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        input_.models = {kAutoModel};
        const std::vector sections{screen_section(
            FamilySearch(executor, nullptr, {}).screen(input_.read_problem(OwnTree::optional)))};
        std::cout << (json_ ? sections_json(sections) : sections_text(sections));
    }

private:
    InputOptions input_;
    RunOptions run_;
    bool json_ = false;
};

class DistanceCommand : public Command {
public:
    void declare(Options& options) override {
        options.push_back({"first", &paths_.front(), "FILE", "A tree", true});
        options.push_back({"second", &paths_.back(), "FILE", "Another, with the same tips", true});
        options.push_back({"--json", &json_, "", "Print JSON"});
    }

    void run(Executor& /*executor*/) override {
        const Tree first = read_matched(paths_.front());
        const double distance = robinson_foulds(first, read_matched(paths_.back()));
        const double most = std::max(1.0, 2.0 * names_.size() - 6);
        const std::vector<Section> sections{
            {"distance",
             "",
             {},
             {{"robinson_foulds", "Robinson-Foulds", "", Numbers{distance}, 0},
              {"normalised", "normalised", "", Numbers{distance / most}}}}};
        std::cout << (json_ ? sections_json(sections) : sections_text(sections));
    }

private:
    /// Numbers the tips as the first tree does.
    Tree read_matched(const std::string& path) {
        const std::string text = read_text(path);
        std::vector<std::string> notes;
        Tree tree = require_tree({text, path}, {}, notes);
        for (const std::string& line : notes) note(line);
        const std::vector<int> nodes = find_tips(tree);
        const std::vector<std::string> tips = labels_of(tree, nodes);
        if (names_.empty()) names_ = tips;
        const NameMatch match = match_names(names_, tips);
        if (!match.ambiguity.empty()) throw InputError(fmt::format("{}: {}", path, match.ambiguity));
        const auto lacking = std::ranges::find(match.tip, kNone);
        if (lacking != match.tip.end()) {
            throw InputError(fmt::format("{} lacks the tip {} of {}", path,
                                         quote(names_[lacking - match.tip.begin()]), paths_.front()));
        }
        for (int row = 0; row < names_.size(); ++row) tree.sequence[nodes[match.tip[row]]] = row;
        for (const int node : nodes) {
            if (tree.sequence[node] != kNone) continue;
            throw InputError(
                fmt::format("{} lacks the tip {} of {}", paths_.front(), quote(tree.label[node]), path));
        }
        return tree;
    }

    std::array<std::string, 2> paths_;
    std::vector<std::string> names_;
    bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> tree_command() { return std::make_unique<TreeCommand>(); }
std::unique_ptr<Command> models_command() { return std::make_unique<ModelsCommand>(); }
std::unique_ptr<Command> distance_command() { return std::make_unique<DistanceCommand>(); }

}  // namespace esr
