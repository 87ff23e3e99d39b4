#pragma once

// What the commands do before a fit when they are given no tree, or no model but `auto`.

#include <string>
#include <vector>

#include "engine/search/screen.hpp"
#include "engine/search/search.hpp"

#include "engine/search/support.hpp"
#include "io/cli/command.hpp"
#include "io/store/summary.hpp"
#include "io/store/task_rows.hpp"

namespace esr {

/// --starts, and --seed unless the command has its own.
void declare_search(Options& options, SearchSettings& settings, bool with_seed = true);

/// Throws `InputError` for settings out of range.
void check_search(const SearchSettings& settings);

/// What a search depends on beside the alignment.
std::string search_fingerprint(const SearchSettings& settings, const Model& model);

/// What a store records of a problem as it was read, with or without a tree.
StoredRun run_inputs(const Problem& problem);

/// Creates the store with these inputs, or refuses one from another run.
void claim_store(StoreWriter& store, const std::string& path, const StoredRun& inputs,
                 const Datasets& extra = {});

/// Runs the studies of one family. They resume from the store, unless that is null.
class FamilySearch {
public:
    FamilySearch(Executor& executor, StoreWriter* store, SearchSettings settings);

    /// Replaces the model `auto` by the best `count`, as in `best_models`; with 1, by BIC's choice alone.
    /// Then gives each problem that lacks a tree its own, with aBayes supports as labels.
    std::vector<Problem> complete(std::vector<Problem> problems, std::size_t count = 1);

    /// On the problem's tree, or a quick one.
    std::vector<ScreenedModel> screen(Problem problem);
    /// What `complete` screened, if anything.
    [[nodiscard]] const std::vector<ScreenedModel>& screened() const { return screened_; }

    std::vector<Tree> bootstrap(const Problem& problem, std::size_t replicates);

private:
    Tree find_tree(const Problem& problem);
    void require_memory(const Problem& problem) const;
    /// `total` is how many tasks `work` will run in all, or 0 if that is not known.
    void run_study(const TaskLayout& layout, const std::string& doing, std::size_t total,
                   const std::function<void(TaskRecord&)>& work);

    Executor& executor_;
    StoreWriter* store_;
    SearchSettings settings_;
    std::vector<ScreenedModel> screened_;
};

/// With the alignment's names on the tips, and nothing on the other nodes.
Tree with_names(Tree tree, const Alignment& alignment);

/// Adds to each inner branch's label, after a slash if it has one: a probability, or a percentage.
void add_support(Tree& tree, const Splits& support, bool percent);

}  // namespace esr
