#include "engine/studies/truth/stability.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/core/serialise.hpp"
#include "engine/core/stop.hpp"
#include "engine/parsimony/fitch.hpp"
#include "engine/simulate/population.hpp"
#include "engine/studies/truth/scores.hpp"

namespace esr {

template <class Archive>
void serialize(Archive& archive, StabilityStudy& study) {
    FoldingModel& folding = study.folding;
    archive(folding.residues, folding.structures, folding.energies, folding.kt, folding.log10_conformations,
            study.tree, study.population, study.mutation_rate, study.burn_in, study.least_fitness,
            study.seed);
}

namespace {

/// Keeps the streams that reconstruct a replicate apart from those that evolve one.
constexpr std::uint64_t kScoringStreams = std::uint64_t{1} << 32U;

TaskRow evolve_family(const StabilityStudy& study, const Folding& folding, std::size_t replicate) {
    const Tree& tree = study.tree;
    Random random = random_stream(study.seed, replicate);
    std::string founder(folding.residues(), ' ');
    for (char& letter : founder) letter = kLetters[draw_index(random, kStates)];
    Population root(folding, founder, study.population);
    root.advance(study.burn_in, study.mutation_rate, random);

    TaskRow row(1 + tree.size() * founder.size(), -1);
    row[0] = std::exp(folding.log_fitness(folding.free_energy(folding.thread(root.commonest()))));
    if (row[0] < study.least_fitness) return row;

    // Only the populations between the root and the current node are held.
    std::vector<std::pair<int, Population>> lineage;
    lineage.emplace_back(tree.root(), std::move(root));
    for (int node = tree.root(); node >= 0; --node) {
        if (node != tree.root()) {
            while (lineage.back().first != tree.parent[node]) lineage.pop_back();
            Population species = lineage.back().second;
            species.advance(std::llround(tree.length[node]), study.mutation_rate, random);
            lineage.emplace_back(node, std::move(species));
        }
        std::ranges::transform(lineage.back().second.commonest(), &row[1 + node * founder.size()],
                               [](char letter) { return kLetters.find(letter); });
    }
    return row;
}

TaskFunction prepare(const Bytes& context) {
    StabilityStudy study;
    from_bytes(context, study);
    return [study, folding = Folding(study.folding)](const Bytes& task) {
        std::size_t replicate = 0;
        from_bytes(task, replicate);
        return row_bytes(evolve_family(study, folding, replicate));
    };
}

const JobKind kStabilityJob("stability", prepare);

/// As in the paper, each node takes any of the residues that it has in some shortest history.
History random_parsimony(const Alignment& leaves, const Tree& tree, Random& random) {
    History history(tree.size());
    for (int column = 0; column < leaves.columns(); ++column) {
        const ColumnParsimony parsimony = fitch_column(leaves, tree, column, random);
        for (int node = 0; node < tree.size(); ++node) {
            StateVector weights;
            for (int state = 0; state < kStates; ++state)
                weights[state] = (parsimony.possible[node] >> state) & 1U;
            history[node] += kLetters[draw_weighted(random, weights)];
        }
    }
    return history;
}

}  // namespace

Tree in_generations(Tree tree, std::uint64_t total) {
    const double sum = std::accumulate(tree.length.begin(), tree.length.end() - 1, 0.0);
    double so_far = 0;
    double rounded = 0;
    for (int node = 0; node < tree.root(); ++node) {
        so_far += tree.length[node];
        tree.length[node] = std::round(so_far / sum * static_cast<double>(total)) - rounded;
        rounded += tree.length[node];
    }
    return tree;
}

Bytes study_context(const StabilityStudy& study) { return to_bytes(study); }

std::vector<EvolvedFamily> evolve_families(Executor& executor, const StabilityStudy& study, int replicates,
                                           const RunTasks& run) {
    const std::size_t residues = study.folding.residues;
    const TaskTable table{"families", static_cast<std::size_t>(replicates), 1 + study.tree.size() * residues,
                          "For each replicate: the fitness after the burn-in, then each node's sequence in "
                          "postorder, as states from 0; -1 if the replicate was dropped"};
    std::vector<EvolvedFamily> families;
    for (const TaskRow& row : run(*executor.open(kStabilityJob, study_context(study)), table,
                                  [](std::size_t task) { return to_bytes(task); })) {
        EvolvedFamily family{static_cast<int>(families.size()), row[0]};
        if (row[1] >= 0) {
            family.history.resize(study.tree.size());
            for (std::size_t cell = 1; cell < row.size(); ++cell)
                family.history[(cell - 1) / residues] += kLetters.at(static_cast<std::size_t>(row[cell]));
        }
        families.push_back(std::move(family));
    }
    return families;
}

Alignment joined_leaves(const Tree& tree, const std::vector<EvolvedFamily>& families) {
    History joined(tree.size());
    for (const EvolvedFamily& family : families) {
        for (std::size_t node = 0; node < family.history.size(); ++node) joined[node] += family.history[node];
    }
    return tip_alignment(tree, joined);
}

std::vector<AncestorStability> score_stability(Executor& executor, const Folding& folding, const Fit& fitted,
                                               const EvolvedFamily& family, int samples, std::uint64_t seed) {
    const Tree& tree = fitted.tree;
    const Alignment leaves = tip_alignment(tree, family.history);
    const auto marginals = marginal_reconstructions(executor, leaves, tree, fitted.model);
    Random random = random_stream(seed, kScoringStreams + family.replicate);
    const History parsimony = random_parsimony(leaves, tree, random);

    std::vector<AncestorStability> ancestors;
    for (int node = tree.root(); node >= 0; --node) {
        if (tree.is_tip(node)) continue;
        const std::string& truth = family.history[node];
        AncestorStability ancestor{node, folding.free_energy(folding.thread(truth))};
        const auto add = [&](StabilityScore& score, const std::string& letters, double weight) {
            throw_if_stopped();
            const double error = folding.free_energy(folding.thread(letters)) - ancestor.true_free_energy;
            score.accuracy +=
                weight * (1 - count_mistakes(letters, truth) / static_cast<double>(truth.size()));
            score.error += weight * error;
            score.absolute_error += weight * std::abs(error);
        };
        add(ancestor.methods[0], parsimony[node], 1);
        add(ancestor.methods[1], most_probable_letters(marginals[node]), 1);
        for (int sample = 0; sample < samples; ++sample)
            add(ancestor.methods[2], sampled_letters(marginals[node], random), 1.0 / samples);
        ancestors.push_back(ancestor);
    }
    return ancestors;
}

}  // namespace esr
