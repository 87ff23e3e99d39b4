#include "io/cli/tree_search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "engine/core/error.hpp"
#include "engine/search/search_data.hpp"
#include "engine/search/topology.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/progress.hpp"
#include "io/cli/resources.hpp"
#include "io/cli/side_by_side.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/resume.hpp"

namespace esr {
namespace {

constexpr int kMostStarts = 1000;
constexpr const char* kTreeRow =
    "The log-likelihood; then, for the nodes in postorder, their parents, their sequences and their lengths";

/// The store checks the alignment and the tree, and a label may not tell two models' numbers apart.
std::string model_fingerprint(const Model& model) {
    return fmt::format("model {:08x}", checksum(model_datasets("", model)));
}

std::vector<StoredModel> stored_models(const StoreWriter* store) {
    const auto reader = store != nullptr ? store->reader() : nullptr;
    return reader ? read_run(*reader).models : std::vector<StoredModel>();
}

/// The label that the model's fit and cells have, or will have. Its searches go by the same one, so that a
/// model whose file was renamed still finds them.
std::string stored_label(const StoreWriter* store, const Model& model) {
    const std::vector<StoredModel> known = stored_models(store);
    return label_for(known.empty() ? "" : store->reader()->path(), known, model);
}

/// A fit, its checkpoint and its cells hold lengths by node, so they mean nothing on another tree. A search
/// that is repeated, after damage or by another release, may end on one. Then a fitted model keeps its tree,
/// and an unfitted one starts again.
std::optional<Tree> tree_to_keep(StoreWriter* store, const std::string& label, const Tree& found) {
    const auto reader = store != nullptr ? store->reader() : nullptr;
    if (!reader || !reader->has(fit_group(label) + "/nodes/parent")) return std::nullopt;
    Tree stored = read_tree(*reader, fit_group(label));
    if (stored.parent == found.parent && stored.sequence == found.sequence) return std::nullopt;
    if (reader->has_record(fit_group(label))) {
        note(fmt::format("{} keeps the tree that it was fitted on, though the search now ends on another",
                         label));
        return stored;
    }
    store->restructure(
        {{model_group(label), start_group(label), fmt::format("{}/{}", kCheckpointGroup, label)}});
    return std::nullopt;
}

void note_unplaceable(const Alignment& alignment) {
    if (alignment.sequences() < kFewestToSearch) {
        note(fmt::format("{} sequences have only one unrooted topology, so there is nothing to search",
                         alignment.sequences()));
        return;
    }
    const auto is_blank = [](const std::string& row) {
        return std::ranges::all_of(row, [](char c) { return state_set(c) == kAnyState; });
    };
    if (const auto blank = std::ranges::count_if(alignment.rows, is_blank); blank > 0)
        note(fmt::format("warning: sequences without residues, whose places in the tree are arbitrary: {}",
                         blank));
}

void note_unresolved(const Tree& tree, const std::string& model) {
    int inner = 0, empty = 0;
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) continue;
        ++inner;
        empty += has_length(tree.length[node]) ? 0 : 1;
    }
    if (empty == 0) return;
    note(fmt::format(
        "{}: {} of the tree's {} inner branches have no length, so the order of branching there is "
        "arbitrary",
        model, empty, inner));
}

}  // namespace

void declare_search(Options& options, SearchSettings& settings, bool with_seed) {
    if (with_seed) options.push_back({"--seed", &settings.seed, "N", "For the tree search"});
    options.push_back({"--starts", &settings.starts, "N",
                       "Starting trees in each round of the search; more make it more thorough"});
}

void check_search(const SearchSettings& settings) {
    if (settings.starts < 1 || settings.starts > kMostStarts)
        throw InputError(fmt::format("--starts must be from 1 to {}", kMostStarts));
}

std::string search_fingerprint(const SearchSettings& settings, const Model& model) {
    return fmt::format("--seed {} --starts {}, {}", settings.seed, settings.starts, model_fingerprint(model));
}

StoredRun run_inputs(const Problem& problem) {
    StoredRun run{problem.alignment, problem.tree, problem.fixed_branches};
    run.searched = problem.tree.size() == 0;
    if (run.searched) run.tree = with_names(star_tree(run.alignment.sequences()), run.alignment);
    return run;
}

void claim_store(StoreWriter& store, const std::string& path, const StoredRun& inputs,
                 const Datasets& extra) {
    const auto reader = store.reader();
    if (reader) {
        StoredRun stored = read_run(*reader);
        const auto folds = [](auto& run) { return std::tie(run.exact, run.topology_refits); };
        const bool same_folds = folds(stored) == folds(inputs);
        // A search does not depend on how folds are refitted, so that is open until there is a model.
        if (stored.models.empty()) folds(stored) = folds(inputs);
        require_same_inputs(path, stored, inputs);
        if (same_folds) return;
    }
    Restructuring change{{"/input/family"}, input_datasets(inputs)};
    change.attributes = {{"/", "input_fingerprint", input_fingerprint(change.add)}};
    // The alignment is the same, and users may have attached its scales to their own data.
    if (reader)
        std::erase_if(change.add, [](const Dataset& one) { return one.path.starts_with("/alignment/"); });
    change.add.insert(change.add.end(), extra.begin(), extra.end());
    record_command(change, reader.get(), command_line());
    store.restructure(change);
}

Tree with_names(Tree tree, const Alignment& alignment) {
    for (int node = 0; node < tree.size(); ++node)
        tree.label[node] = tree.is_tip(node) ? alignment.names[tree.sequence[node]] : "";
    return tree;
}

void add_support(Tree& tree, const Splits& support, bool percent) {
    const std::vector<double> values = values_by_node(tree, support);
    for (int node = 0; node < tree.size(); ++node) {
        if (std::isnan(values[node])) continue;
        std::string& label = tree.label[node];
        if (!label.empty()) label += '/';
        // The decimal keeps percentages that all differ from being read as names.
        label += percent ? fmt::format("{:.1f}", 100 * values[node]) : fmt::format("{:.3f}", values[node]);
    }
}

FamilySearch::FamilySearch(Executor& executor, StoreWriter* store, SearchSettings settings)
    : executor_(executor), store_(store), settings_(settings) {
    check_search(settings_);
}

void FamilySearch::run_study(const TaskLayout& layout, const std::string& doing, std::size_t total,
                             const std::function<void(TaskRecord&)>& work) {
    TaskRows rows(store_, layout, command_line());
    std::size_t done = layout.count - rows.missing().size();
    Progress progress(doing, total, std::min(done, total), "tasks");
    TaskRecord record{rows.rows(), [&](std::size_t task, const Numbers& row) {
                          rows.put(task, row);
                          if (total > 0) return progress.advance();
                          progress.status(fmt::format("{} tasks done", ++done));
                      }};
    rows.saving([&] { work(record); });
}

void FamilySearch::require_memory(const Problem& problem) const {
    const double each = search_bytes(problem.alignment, problem.model);
    for (const Host& host : executor_.hosts()) {
        if (host.memory_bytes == 0 || each * host.threads <= host.memory_bytes) continue;
        throw InputError(
            fmt::format("the tree search may need {} of memory for each of the {} threads on {}, which has "
                        "{} available; ask "
                        "for more memory, or use fewer ranks or threads there",
                        format_bytes(each), host.threads, host.name, format_bytes(host.memory_bytes)));
    }
}

std::vector<ScreenedModel> FamilySearch::screen(Problem problem) {
    if (problem.tree.size() == 0) {
        require_memory(problem);
        problem.tree = quick_tree(executor_, problem.alignment, problem.model);
    }
    const std::string names = fmt::to_string(fmt::join(screen_candidates(), " "));
    const TaskLayout layout{"screen", fmt::format("candidates {:08x}", checksum(names.data(), names.size())),
                            screen_candidates().size(), kScreenRowWidth,
                            "A candidate's log-likelihood, its free parameters, and 1 if its fit converged"};
    std::vector<ScreenedModel> result;
    run_study(layout, "screening models", 0,
              [&](TaskRecord& record) { result = screen_models(executor_, problem, parse_model, record); });
    return result;
}

Tree FamilySearch::find_tree(const Problem& problem) {
    const Alignment& alignment = problem.alignment;
    if (alignment.sequences() < kFewestToSearch)
        return with_names(star_tree(alignment.sequences()), alignment);
    require_memory(problem);
    const std::string label = stored_label(store_, problem.model);
    const TaskLayout layout{"search/" + label, search_fingerprint(settings_, problem.model),
                            search_rows(settings_), tree_row_width(alignment.sequences()), kTreeRow};
    Tree tree;
    run_study(layout, "searching under " + problem.model.name, 0, [&](TaskRecord& record) {
        tree = with_names(search_tree(executor_, alignment, problem.model, settings_, record), alignment);
    });
    if (const std::optional<Tree> kept = tree_to_keep(store_, label, tree)) return *kept;
    note_unresolved(tree, problem.model.name);

    // As a study of one task, so that a run that resumes need not fit the model again.
    const TaskLayout supports{"abayes/" + label, layout.settings, 1, tree.parent.size(),
                              "The aBayes support of the branch above each node of the search's tree"};
    run_study(supports, "measuring support", 0, [&](TaskRecord& record) {
        if (record.rows[0].empty()) {
            const Fit fitted = fit(executor_, {alignment, tree, problem.model});
            record.put(0, values_by_node(tree, abayes_support(alignment, fitted)));
        }
        const std::vector<Split> splits = node_splits(tree);
        Splits support;
        for (int node = 0; node < tree.size(); ++node) support[splits[node]] = record.rows[0][node];
        add_support(tree, support, false);
    });
    return tree;
}

std::vector<Problem> FamilySearch::complete(std::vector<Problem> problems, std::size_t count) {
    const auto named = [&](const std::string& name) {
        return std::ranges::find_if(problems,
                                    [&](const Problem& problem) { return problem.model.name == name; });
    };
    if (const auto automatic = named(kAutoModel); automatic != problems.end()) {
        Problem problem = *automatic;
        problems.erase(automatic);
        screened_ = screen(problem);
        const std::vector<std::string> names =
            count == 1 ? std::vector{screened_.front().name} : best_models(screened_, count);
        note(fmt::format("of {} models screened, taking {}", screened_.size(), fmt::join(names, ", ")));
        for (const std::string& name : names) {
            problem.model = parse_model(name);
            if (named(name) == problems.end()) problems.push_back(problem);
        }
    }
    if (problems.front().tree.size() > 0) return problems;
    note_unplaceable(problems.front().alignment);
    // A search keeps only as many cores busy as it has starts, and between rounds only one.
    side_by_side(problems.size(), std::min(static_cast<int>(problems.size()), executor_.workers()),
                 [&](std::size_t index) { problems[index].tree = find_tree(problems[index]); });
    return problems;
}

std::vector<Tree> FamilySearch::bootstrap(const Problem& problem, std::size_t replicates) {
    require_memory(problem);
    const TaskLayout layout{"bootstrap/" + stored_label(store_, problem.model),
                            fmt::format("--seed {}, {}", settings_.seed, model_fingerprint(problem.model)),
                            replicates, tree_row_width(problem.alignment.sequences()), kTreeRow};
    std::vector<Tree> trees;
    run_study(layout, "bootstrapping", replicates, [&](TaskRecord& record) {
        trees = bootstrap_trees(executor_, problem.alignment, problem.model, settings_.seed, record);
    });
    return trees;
}

}  // namespace esr
