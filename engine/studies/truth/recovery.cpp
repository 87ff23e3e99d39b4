#include "engine/studies/truth/recovery.hpp"

#include <bit>

#include "engine/core/serialise.hpp"

namespace esr {

template <class Archive>
void serialize(Archive& archive, RecoveryStudy& study) {
    Simulation& truth = study.simulation;
    archive(truth.tree, truth.model, truth.columns, truth.gaps, truth.seed, study.models,
            study.fixed_branches);
}

namespace {

constexpr std::size_t kScoreWidth = 6;
constexpr std::size_t kFitWidth = 2;
using ScoreValues = std::array<double, kScoreWidth>;

TaskRow recover(const RecoveryStudy& study, std::size_t task) {
    const Tree& tree = study.simulation.tree;
    const History truth = simulate_replicate(study.simulation, task / study.models.size());
    const Problem problem{tip_alignment(tree, truth), tree, study.models[task % study.models.size()],
                          study.fixed_branches};
    const Fit fitted = fit(inline_executor(), problem);
    const auto marginals =
        marginal_reconstructions(inline_executor(), problem.alignment, fitted.tree, fitted.model);

    TaskRow row{fitted.log_likelihood, fitted.convergence.converged ? 1.0 : 0.0};
    const auto add = [&](const TruthScore& score) {
        for (const double value : std::bit_cast<ScoreValues>(score)) row.push_back(value);
    };
    BinnedScores ancestor_bins;
    BinnedScores tip_bins;
    for (int node = 0; node < tree.size(); ++node)
        add(score_against(marginals[node], truth[node], tree.is_tip(node) ? tip_bins : ancestor_bins));
    for (const TruthScore& score : ancestor_bins) add(score);
    for (const TruthScore& score : tip_bins) add(score);
    return row;
}

Recovery recovery_of(const TaskRow& row, int nodes) {
    Recovery recovery{row[0], row[1] != 0, std::vector<TruthScore>(nodes)};
    const double* next = &row[kFitWidth];
    const auto take = [&](std::span<TruthScore> scores) {
        for (TruthScore& score : scores) {
            score = {next[0], next[1], next[2], next[3], next[4], next[5]};
            next += kScoreWidth;
        }
    };
    take(recovery.nodes);
    take(recovery.ancestor_bins);
    take(recovery.tip_bins);
    return recovery;
}

TaskFunction prepare(const Bytes& context) {
    RecoveryStudy study;
    from_bytes(context, study);
    return [study = std::move(study)](const Bytes& bytes) {
        std::size_t task = 0;
        from_bytes(bytes, task);
        return row_bytes(recover(study, task));
    };
}

const JobKind kRecoveryJob("recovery", prepare);

}  // namespace

History simulate_replicate(const Simulation& simulation, std::uint64_t replicate) {
    Random random = random_stream(simulation.seed, replicate);
    return with_gaps(evolve(simulation.tree, expand(simulation.model), simulation.columns, random),
                     simulation.gaps);
}

Bytes study_context(const RecoveryStudy& study) { return to_bytes(study); }

std::vector<std::vector<Recovery>> run_recovery(Executor& executor, const RecoveryStudy& study,
                                                int replicates, const RunTasks& run) {
    const std::size_t models = study.models.size();
    const int nodes = study.simulation.tree.size();
    const TaskTable table{
        "refits", replicates * models, kFitWidth + kScoreWidth * (nodes + 2 * BinnedScores().size()),
        "For each replicate and, within it, each model: the log-likelihood; 1 if the fit converged; then "
        "residues, correct, expected correct, SMP LnP, true LnP and eLnP for each node in postorder, for ten "
        "bins of probability over the ancestors, and for ten over the tips"};
    const std::vector<TaskRow> rows = run(*executor.open(kRecoveryJob, study_context(study)), table,
                                          [](std::size_t task) { return to_bytes(task); });
    std::vector<std::vector<Recovery>> results(models);
    for (std::size_t task = 0; task < rows.size(); ++task)
        results[task % models].push_back(recovery_of(rows[task], nodes));
    return results;
}

}  // namespace esr
