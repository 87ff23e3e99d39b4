#include "engine/fit/unlinked.hpp"

#include "engine/fit/branches.hpp"

namespace esr::inline fit {

Problem part_problem(const Problem& problem, int block) {
    Partition partition = problem.partition;
    // They may be by the nodes of an earlier tree.
    partition.blocks[block].lengths.clear();
    Part part = part_of(problem.alignment, problem.tree, partition, block);
    return {std::move(part.alignment), std::move(part.tree), std::move(part.partition),
            problem.fixed_branches};
}

Fit part_fit(const Fit& whole, int block) {
    Part part = part_of({}, whole.tree, whole.partition, block);
    return {std::move(part.tree), std::move(part.partition)};
}

Fit fit_unlinked(const Problem& problem, const std::function<Fit(const Problem& part)>& fit_one) {
    // A part that cannot tell a branch's length counts only where none can.
    constexpr double kUninformedWeight = 1e-12;

    check_partition(problem.partition, problem.alignment.columns());
    Fit whole{problem.tree, problem.partition, 0, 0, {.converged = true}};
    whole.partition.models.clear();
    std::vector<double> sums(problem.tree.size()), weights(problem.tree.size());
    for (int b = 0; b < std::ssize(whole.partition.blocks); ++b) {
        const Problem part = part_problem(problem, b);
        const Fit fitted = fit_one(part);
        whole.partition.models.push_back(fitted.model());
        whole.partition.blocks[b] = {b, 1, false, problem.partition.blocks[b].name, fitted.tree.length};
        whole.log_likelihood += fitted.log_likelihood;
        whole.free_parameters += fitted.free_parameters;
        Convergence& all = whole.convergence;
        all.converged = all.converged && fitted.convergence.converged;
        all.iterations += fitted.convergence.iterations;
        all.evaluations += fitted.convergence.evaluations;
        all.remaining_gain += fitted.convergence.remaining_gain;

        const std::vector<int> across = columns_across(part.alignment, part.tree);
        for (int node = 0; node < part.tree.root(); ++node) {
            const double weight = part.alignment.columns() * (across[node] > 0 ? 1 : kUninformedWeight);
            sums[node] += weight * fitted.tree.length[node];
            weights[node] += weight;
        }
    }
    for (int node = 0; node < whole.tree.root(); ++node) whole.tree.length[node] = sums[node] / weights[node];
    return whole;
}

}  // namespace esr::inline fit
