#include "engine/search/fast_bootstrap.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "engine/likelihood/float_likelihood.hpp"
#include "engine/search/explore.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/support.hpp"
#include "engine/search/tuning.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// Apart from the streams of a search and of the standard bootstrap.
constexpr std::uint64_t kStartStreams = std::uint64_t{3} << 32;
constexpr std::uint64_t kTieStreams = std::uint64_t{4} << 32;
/// The pilots are resampled like replicates, under numbers that no replicate has.
constexpr std::uint64_t kFirstPilot = std::uint64_t{1} << 31;

// RELL.

using PatternValues = std::vector<float>;

PatternValues resampled_counts(const SitePatterns& data, const Partition& partition, std::uint64_t seed,
                               std::uint64_t replicate) {
    PatternValues counts(data.patterns.size());
    for (const int column :
         drawn_columns(static_cast<int>(data.pattern_of.size()), partition, seed, replicate))
        ++counts[data.pattern_of[column]];
    return counts;
}

/// In partial sums, which the compiler may put in vectors without changing the result. With fewer, each
/// addition would wait for the last.
double weighted_sum(const PatternValues& values, const PatternValues& counts) {
    constexpr std::size_t kLanes = 32;
    std::array<float, kLanes> sums{};
    std::size_t p = 0;
    for (; p + kLanes <= values.size(); p += kLanes)
        for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += values[p + lane] * counts[p + lane];
    for (std::size_t lane = 0; p + lane < values.size(); ++lane)
        sums[lane] += values[p + lane] * counts[p + lane];
    for (std::size_t width = kLanes / 2; width > 0; width /= 2)
        for (std::size_t lane = 0; lane < width; ++lane) sums[lane] += sums[lane + width];
    return sums[0];
}

/// Whether the change could gain in some replicate. Its gain there is a sum of independent draws from the
/// columns, and so about normal.
bool could_win(const PatternValues& gains, const SitePatterns& data) {
    double sum = 0, squares = 0;
    for (std::size_t p = 0; p < gains.size(); ++p) {
        sum += data.counts[p] * gains[p];
        squares += data.counts[p] * gains[p] * gains[p];
    }
    const double variance = std::max(0.0, squares - sum * sum / static_cast<double>(data.pattern_of.size()));
    return sum + kMostDeviations * std::sqrt(variance) > -kNearMiss;
}

// Other local optima.

/// The first climb is from the given tree, and the others from parsimony trees.
ScoredTree climb_for_pool(const std::size_t& index, const Alignment& alignment, const Partition& partition,
                          const Tree& given, const std::uint64_t& seed) {
    Random random = random_stream(seed, kStartStreams + index);
    const Tree tree = index == 0
                          ? climbed(likely_patterns(alignment, partition, given, kRough), to_topology(given))
                          : other_local_optimum(alignment, partition, random);
    return {exact_log_likelihood(exact_patterns(alignment, partition), tree), tree};
}

// Tasks that find and score candidates.

/// Where one task looks.
struct PoolTask {
    std::vector<int> nodes;               ///< Tries the NNI and SPR moves at the branches above these.
    std::vector<Rearrangement> proposed;  ///< Scores these themselves.
    std::vector<Rearrangement> parents;   ///< Tries the NNI moves in and around these.
    std::vector<Key> seen;                ///< Skips these topologies. Ascending.
};

struct PoolResult {
    std::vector<Rearrangement> changes;
    std::vector<PatternValues> gains;
    std::vector<Key> seen;
};

/// Finds rearrangements, and gives them their lengths.
class Explorer {
public:
    Explorer(const SitePatterns& data, const BaseTree& base, const PoolTask& task)
        : base_(base), task_(task), climber_(data, base.topology()), home_(climber_.state()) {}

    PoolResult run() && {
        for (const int node : task_.nodes) try_rivals(base_.end_of(node));
        for (const Rearrangement& change : task_.proposed)
            if (is_new(base_.with(change))) keep_with_lengths(change);
        for (const Rearrangement& parent : task_.parents) try_interchanges(parent);
        found_.seen.assign(tried_.begin(), tried_.end());
        return std::move(found_);
    }

private:
    bool is_new(const Topology& topology) {
        const Key key = topology_key(topology);
        return !std::ranges::binary_search(task_.seen, key) && tried_.insert(key).second;
    }

    void optimise_and_keep(const std::vector<int>& ends) {
        MessageTree& likelihood = climber_.likelihood();
        for (int pass = 0; pass < kMostLengthPasses; ++pass) {
            const auto values = vector_of(ends, [&](int end) { return likelihood.optimise(end); });
            if (values.back() - values.front() < kLengthTolerance) break;
        }
        if (auto change = base_.difference(likelihood.topology()))
            found_.changes.push_back(std::move(*change));
    }

    void keep_with_lengths(const Rearrangement& change) {
        throw_if_stopped();
        climber_.likelihood().assign(base_.with(change));
        optimise_and_keep(
            vector_of(change.branches, [&](const auto& branch) { return base_.end_of(branch.node); }));
    }

    void try_rivals(int end) {
        climber_.restore(home_);
        std::vector<Candidate> rivals = climber_.rivals(end, kPoolRivalLoss);
        // In a long alignment an interchange can lose more than that, and still win some replicates.
        for (const bool second : {false, true}) {
            if (!home_.topology.is_inner_branch(end)) break;
            climber_.likelihood().interchange(end, second);
            rivals.push_back(climber_.state());
            climber_.restore(home_);
        }
        for (const Candidate& rival : rivals) {
            const std::optional<Rearrangement> change = base_.difference(rival.topology);
            if (change && is_new(rival.topology)) keep_with_lengths(*change);
        }
    }

    void try_interchanges(const Rearrangement& parent) {
        const Topology start = base_.with(parent);
        MessageTree& likelihood = climber_.likelihood();
        for (const auto& branch : parent.branches) {
            throw_if_stopped();
            const int end = base_.end_of(branch.node);
            if (!start.is_inner_branch(end)) continue;
            for (const bool second : {false, true}) {
                likelihood.assign(start);
                likelihood.interchange(end, second);
                if (base_.difference(likelihood.topology()) && is_new(likelihood.topology()))
                    optimise_and_keep(branches_around(likelihood.topology(), end, 1));
            }
        }
    }

    const BaseTree& base_;
    const PoolTask& task_;
    Climber climber_;
    Candidate home_;
    std::set<Key> tried_;
    PoolResult found_;
};

/// Gives the changes their gains, and drops those that no replicate would take.
void score(const SitePatterns& data, const BaseTree& base, PoolResult& found) {
    std::vector<Rearrangement> changes = std::exchange(found.changes, {});
    if (changes.empty()) return;
    std::vector<PatternValues> gains(changes.size());
    for (const SitePatterns& part : in_parts(data, kScoringBytes)) {
        // Single precision errs by far less than `kTie`.
        FloatLikelihood likelihood(part, base.topology());
        const std::vector<double> before = likelihood.pattern_log_likelihoods(base.end_of(changes[0].top()));
        for (std::size_t k = 0; k < changes.size(); ++k) {
            throw_if_stopped();
            likelihood.assign(base.with(changes[k]));
            const std::vector<double> after =
                likelihood.pattern_log_likelihoods(base.end_of(changes[k].region[0]));
            for (std::size_t p = 0; p < after.size(); ++p)
                gains[k].push_back(static_cast<float>(after[p] - before[p]));
        }
    }
    for (std::size_t k = 0; k < changes.size(); ++k) {
        if (!could_win(gains[k], data)) continue;
        found.changes.push_back(std::move(changes[k]));
        found.gains.push_back(std::move(gains[k]));
    }
}

/// The few components of `kRough` were chosen on the base tree, and favour it. So they only set the lengths,
/// to which the likelihood is insensitive near their optimum, and never a gain.
Task<PoolTask, PoolResult> prepare_candidates(const Alignment& alignment, const Partition& partition,
                                              const Tree& tree) {
    return [base = BaseTree(tree), rough = likely_patterns(alignment, partition, tree, kRough),
            precise = likely_patterns(alignment, partition, tree, kNearlyExact)](const PoolTask& task) {
        PoolResult found = Explorer(rough, base, task).run();
        score(precise, base, found);
        return found;
    };
}

Task<std::size_t, ScoredTree> prepare_replicates(const Alignment& alignment, CandidatePool pool,
                                                 std::uint64_t seed) {
    SitePatterns data = exact_patterns(alignment, pool.partition);
    std::vector<double> logs = exact_pattern_log_likelihoods(data, pool.base);
    BaseTree base(pool.base);
    return [seed, base = std::move(base), data = std::move(data), logs = std::move(logs),
            pool = std::move(pool)](const std::size_t& replicate) {
        const PatternValues counts = resampled_counts(data, pool.partition, seed, replicate);
        // Noise settles ties, such as the places of a sequence without residues. Leaving a node as it is
        // gets its own draw, so that this is as likely as each other choice there.
        Random random = random_stream(seed, kTieStreams + replicate);
        std::vector<double> to_stay(pool.base.size()), gains(pool.changes.size());
        for (double& noise : to_stay) noise = draw_uniform(random);
        for (std::size_t k = 0; k < gains.size(); ++k) {
            gains[k] = weighted_sum(pool.gains[k], counts) +
                       kTie * (draw_uniform(random) - to_stay[pool.changes[k].top()]);
        }
        double value = std::inner_product(logs.begin(), logs.end(), counts.begin(), 0.0);
        std::vector<Rearrangement> chosen;
        for (const int k : best_combination(pool.base, pool.changes, gains).chosen) {
            chosen.push_back(pool.changes[k]);
            value += weighted_sum(pool.gains[k], counts);
        }
        return ScoredTree{value, with_random_resolutions(to_tree(base.with(chosen)), random)};
    };
}

const TaskKind kClimbs("climbs of a fast bootstrap", climb_for_pool);
const TaskKind kCandidates("candidates of a fast bootstrap", prepare_candidates);
const TaskKind kChoices("replicates of a fast bootstrap", prepare_replicates);

// The rounds.

/// All that one round hands to the next.
struct Collection {
    CandidatePool pool;
    int round = 0;
    std::vector<Rearrangement> proposed;  ///< For round 0: the regions in which other local optima differ.
    std::vector<char> explored;           ///< By change: whether its neighbours have been tried.
    std::vector<Key> seen;                ///< Ascending.
};

/// A tree that was given may be a poor one, whose neighbours would tell nothing.
Fit best_known(Executor& executor, const Alignment& alignment, const Fit& fitted,
               const std::vector<ScoredTree>& optima) {
    const ScoredTree& best = *std::ranges::max_element(optima, {}, &ScoredTree::log_likelihood);
    if (best.log_likelihood < fitted.log_likelihood + kLeastRoundGain) return fitted;
    const SitePatterns data = likely_patterns(alignment, fitted.partition, best.tree, kFine);
    const Tree tree = fused(data, best.tree, vector_of(optima, &ScoredTree::tree));
    return fit_roughly(executor, {alignment, tree, fitted.partition});
}

Collection begin_collection(Executor& executor, const Alignment& alignment, const Fit& fitted,
                            std::uint64_t seed) {
    std::vector<ScoredTree> optima(1 + kPoolClimbs);
    kClimbs.open(executor, alignment, fitted.partition, fitted.tree, seed)
        .run(optima.size(), std::identity(),
             [&](std::size_t index, ScoredTree optimum) { optima[index] = std::move(optimum); });
    const Fit best = best_known(executor, alignment, fitted, optima);
    // The candidates get their lengths under `kRough`, so the base tree must too, or it would have an edge.
    const SitePatterns data = likely_patterns(alignment, best.partition, best.tree, kRough);
    Climber climber(data, to_topology(best.tree));
    climber.smooth(0.001);
    const BaseTree base(to_tree(climber.topology()));
    Collection state{{base.tree(), best.partition}};
    for (const ScoredTree& optimum : optima) {
        for (const Splits& region : differing_regions(optimum.tree, base.tree()))
            if (auto change = base.difference(with_region(base.topology(), region)))
                state.proposed.push_back(std::move(*change));
    }
    std::ranges::stable_sort(state.proposed, {}, &Rearrangement::top);
    return state;
}

/// A task's run of items. Neighbours in postorder are near in the tree, and so use the same messages.
template <class Item>
std::vector<Item> share_of(const std::vector<Item>& items, std::size_t task) {
    return {items.begin() + items.size() * task / kPoolTasks,
            items.begin() + items.size() * (task + 1) / kPoolTasks};
}

void keep_changes(Collection& state, const std::vector<int>& kept) {
    const auto select = [&](auto& items) {
        items = vector_of(kept, [&](int k) { return std::move(items[k]); });
    };
    select(state.pool.changes);
    select(state.pool.gains);
    select(state.explored);
}

void add_results(Collection& state, std::vector<PoolResult> by_task) {
    const BaseTree base(state.pool.base);
    CandidatePool& pool = state.pool;
    std::set<Key> added;
    for (PoolResult& found : by_task) {
        for (std::size_t k = 0; k < found.changes.size(); ++k) {
            if (!added.insert(topology_key(base.with(found.changes[k]))).second) continue;
            pool.changes.push_back(std::move(found.changes[k]));
            pool.gains.push_back(std::move(found.gains[k]));
        }
        state.seen.insert(state.seen.end(), found.seen.begin(), found.seen.end());
    }
    std::ranges::sort(state.seen);
    state.explored.resize(pool.changes.size());
    std::vector<int> order = counting(pool.changes.size());
    std::ranges::stable_sort(order, {}, [&](int k) { return pool.changes[k].top(); });
    keep_changes(state, order);
}

/// Drops the changes that no pilot comes near to taking. Returns for each of the others how many pilots take
/// it, with a fraction for each near miss.
std::vector<double> run_pilots(Collection& state, const std::vector<PatternValues>& pilots) {
    const CandidatePool& pool = state.pool;
    std::vector<double> promise(pool.changes.size()), nearest(promise.size(), INFINITY);
    for (const PatternValues& counts : pilots) {
        throw_if_stopped();
        const auto gains =
            vector_of(pool.gains, [&](const auto& values) { return weighted_sum(values, counts); });
        const std::vector<double> shortfalls = best_combination(pool.base, pool.changes, gains).shortfalls;
        for (std::size_t k = 0; k < promise.size(); ++k) {
            promise[k] += std::exp(-shortfalls[k] / kPromiseScale);
            nearest[k] = std::min(nearest[k], shortfalls[k]);
        }
    }
    const std::vector<int> kept =
        indices_where(static_cast<int>(promise.size()), [&](int k) { return nearest[k] < kNearMiss; });
    keep_changes(state, kept);
    return vector_of(kept, [&](int k) { return promise[k]; });
}

/// The same for topologies that differ only in branches without length.
Key resolved_splits_key(const Topology& topology) {
    const std::vector<Key> keys = split_keys(topology);
    Key sum = 0;
    for (const int end : branches_in_order(topology))
        if (topology.is_inner_branch(end) && has_length(topology.length[end])) sum += keys[end] * keys[end];
    return sum;
}

/// The most promising changes whose neighbours are untried, as many as one round can afford.
std::vector<Rearrangement> take_parents(Collection& state, std::vector<double> promise) {
    const CandidatePool& pool = state.pool;
    const BaseTree base(pool.base);
    // The resolutions of a polytomy tie in every pilot, and would otherwise use up the round.
    const auto keys =
        vector_of(pool.changes, [&](const auto& change) { return resolved_splits_key(base.with(change)); });
    std::map<Key, int> copies;
    for (const Key key : keys) ++copies[key];
    for (std::size_t k = 0; k < keys.size(); ++k) promise[k] /= copies[keys[k]];

    std::vector<int> order = indices_where(static_cast<int>(keys.size()), [&](int k) {
        return state.explored[k] == 0 && promise[k] > kLeastPromise;
    });
    std::ranges::stable_sort(order, std::greater{}, [&](int k) { return promise[k]; });
    std::size_t taken = 0;
    for (int left = kBranchesPerNode * pool.base.size(); left > 0 && taken < order.size(); ++taken)
        left -= static_cast<int>(pool.changes[order[taken]].branches.size());
    order.resize(taken);
    std::ranges::sort(order);
    for (const int k : order) state.explored[k] = 1;
    return vector_of(order, [&](int k) { return pool.changes[k]; });
}

}  // namespace

CandidatePool collect_candidates(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                 std::uint64_t seed, const PoolCheckpoint& checkpoint) {
    Collection state = checkpoint.resume.empty() ? begin_collection(executor, alignment, fitted, seed)
                                                 : from_bytes<Collection>(checkpoint.resume);
    const CandidatePool& pool = state.pool;
    const SitePatterns data = exact_patterns(alignment, pool.partition);
    const std::vector<PatternValues> pilots =
        vector_of(task_range(kFirstPilot, kPilots),
                  [&](std::size_t pilot) { return resampled_counts(data, pool.partition, seed, pilot); });
    const auto job = kCandidates.open(executor, alignment, pool.partition, pool.base);
    for (;; ++state.round) {
        if (checkpoint.save) checkpoint.save(to_bytes(state), state.round);
        const std::vector<double> promise = run_pilots(state, pilots);
        if (state.round == kPoolRounds) break;
        const PoolTask all{counting(state.round == 0 ? pool.base.root() : 0),
                           std::exchange(state.proposed, {}), take_parents(state, promise)};
        if (all.nodes.empty() && all.parents.empty()) break;
        std::vector<PoolResult> found(kPoolTasks);
        job.run(
            found.size(),
            [&](std::size_t task) {
                return PoolTask{share_of(all.nodes, task), share_of(all.proposed, task),
                                share_of(all.parents, task), state.seen};
            },
            [&](std::size_t task, PoolResult result) { found[task] = std::move(result); });
        add_results(state, std::move(found));
    }
    return std::move(state.pool);
}

void choose_replicate_trees(Executor& executor, const Alignment& alignment, const CandidatePool& pool,
                            std::uint64_t seed, TaskRecord<ScoredTree>& record) {
    kChoices.open(executor, alignment, pool, seed)
        .run_missing(record, task_range(0, record.results.size()), std::identity());
}

}  // namespace esr::inline search
