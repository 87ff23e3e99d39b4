#include "workflows/kept_fits.hpp"

#include <fmt/core.h>

#include "engine/tasks/serialise.hpp"
#include "workflows/fit.hpp"
#include "workflows/resources.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {
namespace {

struct SavedFit {
    bool finished = false;
    Bytes state;  ///< The fit's own, or at last the `Fit`.
};

/// From all that a fit depends on beside the alignment, which the store checks.
std::string checkpoint_name(const Problem& problem, Fitter fitter) {
    const Tree& tree = problem.tree;
    const Bytes start = to_bytes(tree.parent, tree.sequence, tree.length, problem.fixed_branches,
                                 problem.partition.name, fitter == fit_model);
    return fmt::format("fit of tree {:08x}, {}", checksum(start.data(), start.size()),
                       model_fingerprint(problem.partition));
}

std::string checkpoint_path(const std::string& name) { return fmt::format("{}/{}", kCheckpointGroup, name); }

std::string heading(const Problem& problem) { return "fitting " + problem.partition.name; }

}  // namespace

Fit KeptFits::resumed(const std::string& name, const Problem& problem, Fitter fitter) {
    const std::string what = "the fit of " + problem.partition.name;
    return with_checkpoint(context_, *store_, name, what, [&](Checkpoint& checkpoint) {
        const auto saved = checkpoint.state().empty() ? SavedFit() : from_bytes<SavedFit>(checkpoint.state());
        if (saved.finished) return from_bytes<Fit>(saved.state);
        const auto offer = [&](const Bytes& state, const Convergence&) {
            checkpoint.offer(to_bytes(SavedFit{false, state}));
        };
        Fit fitted = reported_fit(context_, heading(problem), problem, {saved.state, offer}, fitter);
        checkpoint.offer(to_bytes(SavedFit{true, to_bytes(fitted)}));
        // A fit that was too short to reach the disk is soon done again.
        if (store_->reader()->has(checkpoint_path(name))) checkpoint.save();
        return fitted;
    });
}

Fit KeptFits::fit(const Problem& problem, Fitter fitter) {
    const std::string name = checkpoint_name(problem, fitter);
    std::unique_lock lock(mutex_);
    if (!done_.contains(name)) {
        lock.unlock();
        plan_memory(context_.executor, {problem}, 0, Work::one_fit);
        Fit fitted = store_ != nullptr ? resumed(name, problem, fitter)
                                       : reported_fit(context_, heading(problem), problem, {}, fitter);
        lock.lock();
        done_.emplace(name, std::move(fitted));
    }
    // It may have been done before the tree had its supports.
    Fit fitted = done_.at(name);
    fitted.tree.label = problem.tree.label;
    fitted.tree.support = problem.tree.support;
    return fitted;
}

Fit KeptFits::reported(const Problem& problem, Fitter fitter) {
    Fit fitted = fit(problem, fitter);
    if (!fitted.convergence.converged) context_.note("warning: the fit did not converge");
    return fitted;
}

ProfilePosterior KeptFits::judge(const Problem& rooted) {
    if (store_ == nullptr) return judge_ancestors(context_, rooted);
    const std::string name = "chains after the " + checkpoint_name(rooted, fit_model);
    return with_checkpoint(
        context_, *store_, name, "the estimate of the likely mistakes", [&](Checkpoint& checkpoint) {
            const auto offer = [&](const Bytes& state, const Convergence&) { checkpoint.offer(state); };
            return judge_ancestors(context_, rooted, {checkpoint.state(), offer});
        });
}

void KeptFits::drop_checkpoints() {
    if (store_ == nullptr) return;
    Restructuring change;
    for (const auto& [name, fitted] : done_)
        if (store_->reader()->has(checkpoint_path(name))) change.remove.push_back(checkpoint_path(name));
    if (!change.empty()) store_->restructure(change);
}

}  // namespace esr::workflows
