#include "engine/search/sweeps.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/tree_edit.hpp"
#include "engine/search/explore.hpp"
#include "engine/search/pieces.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/tuning.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// Keeps the sweeps' random streams apart from those of other tasks, and from each other.
std::uint64_t first_stream(int sweep) { return static_cast<std::uint64_t>(16 + sweep) << 32U; }

struct PieceTask {
    PieceData data;
    Topology topology = Topology();
    std::vector<Tree> donors;  ///< For the fusion of what its starts found.
    int start = 0;
    std::uint64_t seed = 0, stream = 0;
};

/// The first start climbs on from the piece as it is. The others look elsewhere.
Topology explored(const SitePatterns& data, const PieceTask& task) {
    Random random = random_stream(task.seed, task.stream);
    if (task.start > 0 && task.start % kRatchetEvery == kRatchetEvery - 1)
        return ratchet(data, task.topology, random);
    Climber climber(data, task.start == 0 ? task.topology : parsimony_start(task.data.alignment, random));
    climber.climb();
    return climber.topology();
}

/// The result's log-likelihood is its gain on the piece as it was.
ScoredTree improve_piece(const SitePatterns& data, const PieceTask& task) {
    const Topology found = task.donors.empty() ? explored(data, task) : to_topology(task.donors.front());
    Climber climber(data, task.topology);
    const double before = climber.log_likelihood();
    climber.visit(found, 0);
    if (!task.donors.empty()) {
        fuse(climber, task.donors);
        climber.smooth(0.01);
    }
    return {climber.log_likelihood() - before, to_tree(climber.topology())};
}

Task<PieceTask, ScoredTree> prepare_pieces(const Partition& partition) {
    return [mixture = expand(partition)](const PieceTask& task) {
        return improve_piece(piece_patterns(task.data, mixture), task);
    };
}

const TaskKind kPieces("pieces of a large tree", prepare_pieces);

/// The model as fitted to sequences from all over the tree.
Partition fitted_on_sample(Executor& executor, const Alignment& alignment, const Topology& topology,
                           const Partition& partition) {
    const Tree tree = to_tree(topology);
    std::vector<int> in_order = tree.sequence;
    std::erase(in_order, kNone);
    const std::size_t count = std::min<std::size_t>(kSampledSequences, in_order.size());
    const std::vector<int> rows =
        vector_of(counting(count), [&](int k) { return in_order[k * in_order.size() / count]; });
    Alignment sample = alignment;
    sample.names = vector_of(rows, [&](int row) { return alignment.names[row]; });
    sample.rows = vector_of(rows, [&](int row) { return alignment.rows[row]; });
    Partition fitted = fit_quickly(executor, {sample, keep_sequences(tree, rows), partition}).partition;
    for (Model& model : fitted.models) model.start_from_counts = false;
    return fitted;
}

class Sweeper {
public:
    Sweeper(Executor& executor, const Problem& problem, std::uint64_t seed,
            const OpenRecord<ScoredTree>& open)
        : executor_(executor),
          alignment_(problem.alignment),
          partition_(problem.partition),
          tree_(to_topology(problem.tree)),
          seed_(seed),
          open_(open) {}

    /// Returns the sum of the pieces' gains.
    double sweep(int starts) {
        if (sweeps_ == 0 || sweeps_ == kSweepOfRefit)
            partition_ = fitted_on_sample(executor_, alignment_, tree_, partition_);
        Random random = random_stream(seed_, first_stream(sweeps_));
        std::vector<Piece> pieces = cut_into_pieces(tree_, kPieceTips, random, near_cuts_);
        std::ranges::stable_sort(pieces, std::greater{}, [](const Piece& one) { return one.topology.tips; });
        const std::vector<ScoredTree> results = improved(pieces, starts);
        const auto arranged = vector_of(results, [](const ScoredTree& one) { return to_topology(one.tree); });
        tree_ = with_pieces(tree_, pieces, arranged);
        near_cuts_.assign(tree_.ends(), 0);
        for (std::size_t k = 0; k < pieces.size(); ++k) {
            for (int tip = 0; tip < pieces[k].subtrees; ++tip)
                for (const int end :
                     branches_around(tree_, pieces[k].ends[arranged[k].across[tip]], kNearCut))
                    near_cuts_[end] = near_cuts_[tree_.across[end]] = 1;
        }
        ++sweeps_;
        return sum_of(vector_of(results, &ScoredTree::log_likelihood));
    }

    [[nodiscard]] ScoredTree result() const {
        return {PiecePass(executor_, alignment_, partition_, tree_, {}, kRough).log_likelihood(),
                to_tree(tree_)};
    }

private:
    /// The table has every piece's first start, then every piece's second, and so on. Fusions come last.
    std::vector<ScoredTree> improved(const std::vector<Piece>& pieces, int starts) {
        const std::size_t count = pieces.size(), climbs = count * starts;
        TaskRecord record = open_(std::to_string(sweeps_ + 1), climbs + (starts > 1 ? count : 0));
        if (!std::ranges::all_of(record.results, &std::optional<ScoredTree>::has_value)) {
            const PiecePass pass(executor_, alignment_, partition_, tree_, pieces, kRough);
            const auto make = [&](std::size_t task) {
                const std::size_t piece = task % count;
                std::vector<std::size_t> found;
                for (std::size_t start = piece; task >= climbs && start < climbs; start += count)
                    found.push_back(start);
                std::ranges::stable_sort(found, std::greater{},
                                         [&](std::size_t start) { return record[start].log_likelihood; });
                return PieceTask{pass.data(piece),
                                 pieces[piece].topology,
                                 vector_of(found, [&](std::size_t start) { return record[start].tree; }),
                                 static_cast<int>(task / count),
                                 seed_,
                                 first_stream(sweeps_) + 1 + task};
            };
            const TypedJob job = kPieces.open(executor_, partition_);
            job.run_missing(record, task_range(0, climbs), make);
            job.run_missing(record, task_range(climbs, record.results.size() - climbs), make);
        }
        return vector_of(task_range(record.results.size() - count, count),
                         [&](std::size_t task) { return record[task]; });
    }

    Executor& executor_;
    const Alignment& alignment_;
    Partition partition_;
    Topology tree_;
    std::uint64_t seed_;
    const OpenRecord<ScoredTree>& open_;
    int sweeps_ = 0;
    std::vector<char> near_cuts_;  ///< By end, for the last sweep's cuts.
};

}  // namespace

ScoredTree search_in_pieces(Executor& executor, const Problem& problem, const SearchSettings& settings,
                            const OpenRecord<ScoredTree>& open) {
    Sweeper sweeper(executor, problem, settings.seed, open);
    const int sequences = problem.alignment.sequences();
    const auto sweep_while_gaining = [&](int most, int starts, double least_gain, int most_quiet) {
        for (int sweep = 0, quiet = 0; sweep < most && quiet < most_quiet; ++sweep) {
            const double gain = sweeper.sweep(starts);
            quiet = gain < least_gain * sequences ? quiet + 1 : 0;
        }
    };
    sweep_while_gaining(kMostClimbingSweeps, 1, kLeastClimbingGain, 1);
    if (settings.starts > 0) {
        sweep_while_gaining(std::clamp(kExploredSequences / sequences, 1, kMostExploringSweeps),
                            settings.starts, kLeastSweepGain, kQuietSweeps);
        sweep_while_gaining(kMostClimbingSweeps, 1, kLeastSweepGain, kQuietSweeps);
    }
    return sweeper.result();
}

}  // namespace esr::inline search
