#include "engine/studies/recovery.hpp"

#include "engine/tasks/task_kind.hpp"

namespace esr::inline studies {
namespace {

Recovery recover(const std::size_t& task, const RecoveryStudy& study) {
    const Tree& tree = study.simulation.tree;
    const History truth = simulate_replicate(study.simulation, task / study.models.size());
    const Problem problem{tip_alignment(tree, truth), tree, study.models[task % study.models.size()],
                          study.fixed_branches};
    const Fit fitted = fit_model(inline_executor(), problem);
    const auto marginals =
        marginal_reconstructions(inline_executor(), problem.alignment, fitted.tree, fitted.partition);

    Recovery result{fitted.log_likelihood, fitted.convergence.converged};
    for (int node = 0; node < tree.size(); ++node)
        result.nodes.push_back(score_against(marginals[node], truth[node],
                                             tree.is_tip(node) ? result.tip_bins : result.ancestor_bins));
    return result;
}

const TaskKind kRecoveries("recovery", recover);

}  // namespace

History simulate_replicate(const Simulation& simulation, std::uint64_t replicate) {
    Random random = random_stream(simulation.seed, replicate);
    return with_gaps(simulation.profiles.empty()
                         ? evolve(simulation.tree, simulation.partition, simulation.columns, random)
                         : evolve(simulation.tree, simulation.partition.model(), simulation.profiles, random),
                     simulation.gaps);
}

std::vector<std::vector<Recovery>> run_recovery(Executor& executor, const RecoveryStudy& study,
                                                int replicates, const OpenRecord<Recovery>& open) {
    const std::size_t models = study.models.size();
    TaskRecord<Recovery> record = open("refits", replicates * models);
    kRecoveries.open(executor, study)
        .run_missing(record, task_range(0, replicates * models), std::identity());
    std::vector<std::vector<Recovery>> results(models);
    for (std::size_t task = 0; task < record.results.size(); ++task)
        results[task % models].push_back(record[task]);
    return results;
}

}  // namespace esr::inline studies
