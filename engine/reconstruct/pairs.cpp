#include "engine/reconstruct/pairs.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/core/parts.hpp"
#include "engine/reconstruct/gap_process.hpp"
#include "engine/reconstruct/pair_posterior.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/expansion.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {

namespace {

struct ResidueProcess {
    using Vector = StateVector;

    const Alignment& alignment;
    const Tree& tree;
    const Eigensystem& system;
    double rate;
    int column;

    [[nodiscard]] Vector root() const { return system.frequencies; }
    [[nodiscard]] Vector tip(int node) const {
        Vector allowed{};
        for (int state = 0; state < kStates; ++state)
            allowed[state] = (alignment.states(tree.sequence[node], column) >> state) & 1U;
        return allowed;
    }
    [[nodiscard]] Vector up(int node, const Vector& x) const {
        return evolve(node, x, system.left_transposed, system.right_transposed);
    }
    [[nodiscard]] Vector down(int node, const Vector& x) const {
        return evolve(node, x, system.right, system.left);
    }

    /// x + x A (exp(lambda t) - 1) B, which is exact for a branch of no length.
    [[nodiscard]] Vector evolve(int node, Vector x, const StateMatrix& a, const StateMatrix& b) const {
        Vector coordinates{};
        for (int i = 0; i < kStates; ++i) {
            for (int k = 0; k < kStates; ++k) coordinates[k] += x[i] * a[i * kStates + k];
        }
        for (int k = 0; k < kStates; ++k) {
            const double change = coordinates[k] * std::expm1(system.values[k] * rate * tree.length[node]);
            for (int i = 0; i < kStates; ++i) x[i] += change * b[k * kStates + i];
        }
        for (double& value : x) value = std::max(value, 0.0);
        return x;
    }
};

/// The pairs of one column, under a mixture of processes: `process(k)` has `weights[k]`.
template <class MakeProcess>
std::vector<PairProbability> mix(const Tree& tree, const std::vector<StatePair>& pairs,
                                 const std::vector<double>& weights, MakeProcess process) {
    std::vector<std::vector<PairProbability>> parts(weights.size());
    std::vector<double> log_shares;
    for (std::size_t k = 0; k < weights.size(); ++k) {
        const PairPosterior posterior(tree, process(k));
        log_shares.push_back(posterior.log_likelihood() + std::log(weights[k]));
        for (const StatePair& pair : pairs) {
            double same = 0;
            for (int state = 0; state < posterior.kSize; ++state)
                same += posterior.probability(pair.from, state, pair.to, state);
            parts[k].push_back(
                {posterior.probability(pair.from, pair.from_state, pair.to, pair.to_state), 1 - same});
        }
    }
    const std::vector<double> shares = shares_of(log_shares);
    std::vector<PairProbability> result(pairs.size());
    for (std::size_t k = 0; k < weights.size(); ++k) {
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            result[i].pair += shares[k] * parts[k][i].pair;
            result[i].different += shares[k] * parts[k][i].different;
        }
    }
    return result;
}

/// A task is the pairs of one column.
Task<std::vector<StatePair>, std::vector<PairProbability>> prepare_pairs(Alignment alignment, Tree tree,
                                                                         Model model) {
    return [alignment = std::move(alignment), tree = std::move(tree),
            mixture = expand(std::move(model))](const std::vector<StatePair>& pairs) {
        return mix(tree, pairs, vector_of(mixture.components, &Component::weight), [&](std::size_t k) {
            const Component& component = mixture.components[k];
            return ResidueProcess{alignment, tree, *mixture.systems[component.system], component.rate,
                                  pairs.front().column};
        });
    };
}

const TaskKind kPairs("pairs of residues", prepare_pairs);

/// Sorts pairs by their column, and their results back.
class ByColumn {
public:
    explicit ByColumn(std::span<const StatePair> all) : results(all.size()) {
        std::map<int, std::size_t> known;
        for (std::size_t place = 0; place < all.size(); ++place) {
            const std::size_t group = known.emplace(all[place].column, known.size()).first->second;
            pairs.resize(known.size());
            places_.resize(known.size());
            pairs[group].push_back(all[place]);
            places_[group].push_back(place);
        }
    }

    void keep(std::size_t group, const std::vector<PairProbability>& found) {
        for (std::size_t i = 0; i < found.size(); ++i) results[places_[group][i]] = found[i];
    }

    std::vector<std::vector<StatePair>> pairs;
    std::vector<PairProbability> results;

private:
    std::vector<std::vector<std::size_t>> places_;
};

}  // namespace

std::vector<PairProbability> residue_pairs(Executor& executor, const Alignment& alignment, const Tree& tree,
                                           const Partition& partition, std::span<const StatePair> pairs) {
    ByColumn columns(pairs);
    for (int block = 0; block < std::ssize(partition.blocks); ++block) {
        const std::vector<std::size_t> own = indices_where(columns.pairs.size(), [&](std::size_t group) {
            return partition.block_of(columns.pairs[group].front().column) == block;
        });
        if (own.empty()) continue;
        const Block& part = partition.blocks[block];
        kPairs.open(executor, alignment, block_tree(tree, part), partition.models[part.model])
            .run(
                own.size(), [&](std::size_t task) { return columns.pairs[own[task]]; },
                [&](std::size_t task, const std::vector<PairProbability>& found) {
                    columns.keep(own[task], found);
                });
    }
    return columns.results;
}

std::vector<PairProbability> presence_pairs(const Occupancies& tips, const Tree& tree, const GapModel& model,
                                            std::span<const StatePair> pairs) {
    const auto redrawn = redraw_chances(model, tree);
    ByColumn columns(pairs);
    for (std::size_t group = 0; group < columns.pairs.size(); ++group) {
        const std::vector<StatePair>& some = columns.pairs[group];
        columns.keep(group, mix(tree, some, std::vector(kGapRateClasses, 1.0), [&](std::size_t k) {
                         return GapProcess(tips, tree, some.front().column, model, redrawn[k]);
                     }));
    }
    return columns.results;
}

}  // namespace esr::inline reconstruct
