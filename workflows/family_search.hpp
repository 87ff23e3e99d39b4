#pragma once

// What the workflows do before a fit when they are given no tree, or no model but `auto`.

#include <mutex>

#include "engine/search/screen.hpp"
#include "engine/search/support.hpp"
#include "io/store/writer.hpp"
#include "workflows/inputs.hpp"
#include "workflows/kept_fits.hpp"

namespace esr::workflows {

/// Throws `InputError` for settings out of range.
void check_search(const SearchSettings& settings);

/// Runs the searches of one family. They resume from the store, unless that is null.
class FamilySearch {
public:
    FamilySearch(const Context& context, StoreWriter* store, SearchSettings settings);

    /// Replaces the model `auto` by the best `count`, as in `best_models`; with 1, by BIC's choice alone.
    /// Without a tree, it gives each problem its own, with aBayes supports as labels; or with `one_tree`
    /// the first one's.
    std::vector<Problem> complete(Inputs inputs, std::size_t count = 1, bool one_tree = false);

    /// On the problem's tree, or a quick one. Each part is screened by itself, and their results follow each
    /// other.
    std::vector<ScreenedModel> screen(Problem problem);
    /// What `complete` screened, if anything.
    [[nodiscard]] const std::vector<ScreenedModel>& screened() const { return screened_; }

    /// `abayes_support`, with its progress.
    std::vector<double> support(const Alignment& alignment, const Fit& fitted);

    /// They include the fit of each tree that `complete` found.
    KeptFits& fits() { return fits_; }

    std::vector<Tree> bootstrap(const Problem& problem, std::size_t replicates);
    /// Its tasks hold the whole tree, which a large family's search does not.
    void require_fast_bootstrap_memory(const Problem& problem) const;
    /// `fitted` is the problem's fit.
    std::vector<Tree> fast_bootstrap(const Problem& problem, const Fit& fitted, std::size_t replicates);

private:
    /// `prefix` starts the names of the store's studies.
    std::vector<ScreenedModel> screen_part(const Problem& problem, const std::string& prefix);
    /// The problem's partition with the best model for each part, or else the best `count` models.
    std::vector<Partition> choose(const Problem& problem, std::size_t count);
    /// Without names. `label` and `settings` are those of its studies.
    Tree searched_tree(const Problem& problem, const std::string& label, const std::string& settings);
    Tree find_tree(const Problem& problem);
    /// Built once for all models. A large family's is kept in the store, and others are soon built again.
    Tree start(const Alignment& alignment);
    /// The tables of a large search's sweeps, which go in the group of studies `group`.
    OpenRecord<ScoredTree> sweep_records(const std::string& group, const std::string& settings,
                                         const std::string& doing);
    /// `each` is what a thread's likelihoods take.
    void require_memory(const Alignment& alignment, double each,
                        const std::string& work = "the tree search") const;
    void require_memory(const Problem& problem) const;

    const Context& context_;
    StoreWriter* store_;
    SearchSettings settings_;
    std::vector<ScreenedModel> screened_;
    KeptFits fits_;
    Context silent_;  ///< For the studies of one task, whose work shows its own progress.
    std::mutex start_mutex_;
    Tree start_;
};

/// Finds the tree and the model for a workflow that has no store of its own. Until that has written its
/// files, PREFIX.search.h5 holds what is done of the search and of a large family's fits, so that repeating
/// it resumes. With an empty prefix nothing is kept.
class ScratchSearch {
public:
    ScratchSearch(const Context& context, const Output& output);

    /// As `FamilySearch::complete`. A file that a run on other inputs left is replaced.
    Problem complete(Inputs inputs, const SearchSettings& settings);

    /// After `complete`.
    KeptFits& fits() { return family_.value().fits(); }

    /// Deletes the file, also where an earlier run left it and this one needed no search.
    void finish();

private:
    const Context& context_;
    Output output_;
    std::string path_;
    std::unique_ptr<StoreWriter> store_;
    std::optional<FamilySearch> family_;
};

}  // namespace esr::workflows
