#include "engine/cv/topology/scan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "engine/cv/refit/baseline.hpp"
#include "engine/cv/topology/other_tree.hpp"
#include "engine/cv/topology/tuning.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/explore.hpp"
#include "engine/tasks/stop.hpp"
#include "models/vectors.hpp"

namespace esr::inline cv::inline topology {
namespace {

// The trees that are nearly as good as the full data's.

/// Keeps the starts' streams apart from those of the search.
constexpr std::uint64_t kStreams = std::uint64_t{3} << 32;

int start_count(const Alignment& alignment) {
    return static_cast<int>(std::clamp(kStartsAtOrdinarySize / family_size(residue_count(alignment)),
                                       kFewestStarts, kMostRivalStarts));
}

/// The full data's tree with each large region of another in turn, climbed without turning back.
std::vector<Candidate> distant_rivals(const SitePatterns& data, const Topology& home, const Tree& start) {
    // Regions that are worse one at a time can be nearly as good together, and those stay in a fusion.
    std::vector<Topology> hybrids{to_topology(fused(data, start, std::array{to_tree(home)}))};
    Climber climber(data, home);
    const Candidate best = climber.state();
    for (const Splits& region : differing_regions(start, to_tree(home)))
        if (region.size() >= kLeastRegion) hybrids.push_back(with_region(home, region));
    std::vector<Candidate> rivals;
    std::set<Key> seen{topology_key(home)};
    for (const Topology& hybrid : hybrids) {
        if (!seen.insert(topology_key(hybrid)).second) continue;
        climber.restore(best);
        climber.visit(hybrid, kRegionRadius);
        climb_away_from(climber, home);
        climber.smooth(0.05);
        const std::vector<int> added = new_branches(climber.topology(), home);
        if (added.size() < kLeastRegion || climber.log_likelihood() < best.log_likelihood - kRivalLoss)
            continue;
        // Among identical sequences every start differs, and none in anything that counts.
        if (std::ranges::none_of(added, [&](int end) { return has_length(climber.topology().length[end]); }))
            continue;
        rivals.push_back(climber.state());
        for (Candidate& found : detours(climber, added, kRegionDetourLoss)) {
            if (found.log_likelihood > climber.log_likelihood() &&
                new_branches(found.topology, home).size() >= kLeastRegion)
                rivals.push_back(std::move(found));
        }
    }
    return rivals;
}

/// The trees one move from a task's branches, and those that detours lead to.
std::vector<Candidate> near_rivals(const SitePatterns& data, const Topology& home, std::size_t part) {
    Climber climber(data, home);
    const std::vector<int> all = branches_in_order(home);
    const auto rest = std::span(all).subspan(kBranchesPerTask * part);
    return detours(climber, rest.first(std::min<std::size_t>(kBranchesPerTask, rest.size())), kRivalLoss);
}

/// Adds what the close rivals become once the branches around them may change too.
void add_follow_ups(const SitePatterns& data, const Topology& home, std::vector<Candidate>& rivals) {
    Climber climber(data, home);
    const Candidate best = climber.state();
    for (const Candidate& rival : std::vector(rivals)) {
        if (rival.log_likelihood < best.log_likelihood - kFollowedLoss) continue;
        climber.restore(rival);
        follow_up(climber, home);
        if (topology_key(climber.topology()) != topology_key(rival.topology))
            rivals.push_back(climber.state());
    }
}

/// The first tasks take their rivals from new starts, since a region can have a quite different arrangement
/// that is nearly as good. Each of the others has a few branches, and takes the trees one move away and those
/// that detours from them lead to. Tasks may find the same tree.
std::vector<Candidate> task_rivals(const Baseline& baseline, std::uint64_t seed, int task) {
    const Tree tree = fitted_tree(baseline);
    const Topology home = to_topology(tree);
    const SitePatterns data =
        likely_patterns(baseline.problem.alignment, baseline.optimum.partition, tree, kRough);
    const int starts = start_count(baseline.problem.alignment);
    Random random = random_stream(seed, kStreams + task);
    std::vector<Candidate> rivals =
        task < starts ? distant_rivals(data, home,
                                       other_local_optimum(baseline.problem.alignment,
                                                           baseline.optimum.partition, random))
                      : near_rivals(data, home, task - starts);
    add_follow_ups(data, home, rivals);
    return rivals;
}

/// Newton's estimate for a branch that cannot go below 0.
double branch_gain(double length, double slope, double curvature) {
    const double bend = std::max(-curvature, 1.0);
    const double step = std::max(slope / bend, -length);
    return step * (slope - bend * step / 2);
}

/// For each sequence given and each column, what these branches gain, one at a time, without that residue.
/// Hiding a whole row gives every column's slope without its residue at once.
std::vector<Vector> refit_gains(IncrementalLikelihood& likelihood, const std::set<int>& branches,
                                const std::vector<int>& sequences) {
    std::vector<std::vector<kernel::Slopes>> others;
    for (const int end : branches) {
        std::vector<kernel::Slopes>& slopes = others.emplace_back(likelihood.column_slopes(end));
        kernel::Slopes all{};
        for (const kernel::Slopes& column : slopes)
            all = {0, all.first + column.first, all.second + column.second};
        for (kernel::Slopes& column : slopes)
            column = {0, all.first - column.first, all.second - column.second};
    }
    std::vector<Vector> gains;
    for (const int sequence : sequences) {
        throw_if_stopped();
        likelihood.hide(sequence);
        Vector& row = gains.emplace_back(others[0].size());
        auto rest = others.begin();
        for (const int end : branches) {
            const std::vector<kernel::Slopes> hidden = likelihood.column_slopes(end);
            for (std::size_t j = 0; j < row.size(); ++j) {
                row[j] += branch_gain(likelihood.topology().length[end], (*rest)[j].first + hidden[j].first,
                                      (*rest)[j].second + hidden[j].second);
            }
            ++rest;
        }
        likelihood.reveal(sequence);
    }
    return gains;
}

class Scanner {
public:
    explicit Scanner(const Baseline& baseline)
        : baseline_(baseline),

          data_(by_column(
              likely_patterns(alignment(), baseline.optimum.partition, fitted_tree(baseline), kFine))),
          likelihood_(data_, to_topology(fitted_tree(baseline))),
          climber_(likelihood_),
          home_(climber_.state()),
          scores_(likelihood_.residue_scores()) {}

    void scan(const Topology& topology) {
        throw_if_stopped();
        if (!seen_.insert(topology_key(topology)).second) return;
        climber_.restore(home_);
        climber_.visit(topology, kNearby);
        climber_.smooth_awake(kLengthTolerance);
        const Candidate rival = climber_.state();
        const double seems_behind = home_.log_likelihood - rival.log_likelihood;
        // A fit is dear, so until some fold depends on it, the rival has the most that one could bring.
        double behind = std::max(seems_behind - most_fit_gain(rival.topology), 0.0);
        if (behind > kRivalLoss) return;
        std::vector<Advantage> advantages = possible_advantages(rival, behind);
        const auto drop_losers = [&] {
            std::erase_if(advantages,
                          [&](const Advantage& advantage) { return !may_win(advantage.size, behind); });
        };
        const bool fit_first = advantages.size() > kFoldsPerFit;
        if (fit_first) behind = fit_rival(rival.topology);
        drop_losers();
        refit(rival, advantages);
        drop_losers();
        if (!fit_first && !advantages.empty()) behind = fit_rival(rival.topology);
        drop_losers();
        if (advantages.empty()) return;
        Rival& kept = found_.emplace_back(Rival{rival.topology, seems_behind - behind});
        for (const auto& [cell, size] : advantages)
            kept.leads.push_back({cell, size - behind, margin() * size});
    }

    std::vector<Rival> take() { return std::move(found_); }

private:
    /// What a rival gains on the best tree when a cell is hidden.
    struct Advantage {
        Cell cell;
        double size;
    };

    [[nodiscard]] bool may_win(double advantage, double behind) const {
        return (1 + margin()) * advantage - behind > kLeastTopologyGain;
    }

    [[nodiscard]] const Topology& home() const { return home_.topology; }
    [[nodiscard]] const Alignment& alignment() const { return baseline_.problem.alignment; }
    [[nodiscard]] double model_parameters() const {
        return free_parameter_count(baseline_.problem.partition);
    }

    /// As a share of a rival's advantage. Few columns let a refit go far, and so do many parameters.
    [[nodiscard]] double margin() const {
        return kLeastMargin + kMarginColumns / alignment().columns() + model_parameters() / kMarginParameters;
    }

    [[nodiscard]] double most_fit_gain(const Topology& rival) const {
        return (1 + new_branches(rival, home()).size() / kSplitsPerFitGain) * (kFitGain + margin());
    }

    /// How far it is behind the full fit. The search would have taken a better one, so a lead is rounding.
    [[nodiscard]] double fit_rival(const Topology& rival) const {
        const Fit fitted = fit_other_tree(baseline_, alignment(), to_tree(rival), kRivalFitGain);
        return std::max(baseline_.space.without_penalty(baseline_.curvature.optimum) - fitted.log_likelihood,
                        0.0);
    }

    /// What a tree gains without a cell, once the lengths are refitted where `other` differs from it.
    double refit_gain(const Candidate& tree, const Topology& other, Cell cell) {
        throw_if_stopped();
        climber_.restore(tree);
        likelihood_.hide(cell.sequence, cell.column);
        for (const int end : new_branches(tree.topology, other)) climber_.wake(end, kNearby);
        climber_.smooth_awake(kLengthTolerance);
        likelihood_.reveal(cell.sequence);
        return climber_.log_likelihood() - tree.log_likelihood;
    }

    /// By cell, how much better the best tree predicts it: what hiding it gives the rival, before any refit.
    Vector differences(const Candidate& rival) {
        Topology probe = rival.topology;
        for (const int end : new_branches(probe, home()))
            probe.join(end, probe.across[end],
                       std::max(probe.length[end], kProbeChanges / alignment().columns()));
        climber_.restore({probe});
        return difference(scores_, likelihood_.residue_scores());
    }

    /// By cell, the most that refitting the lengths near the rival's change may add.
    Vector possible_gains(const Candidate& rival, const Vector& differences) {
        const std::size_t columns = alignment().columns();
        const std::vector<int> near = indices_where(alignment().sequences(), [&](int sequence) {
            return std::ranges::any_of(std::span(differences).subspan(sequence * columns, columns),
                                       [](double d) { return std::abs(d) > kNearDifference; });
        });
        std::set<int> branches;
        for (const int added : new_branches(rival.topology, home()))
            for (const int end : branches_around(rival.topology, added, 1))
                branches.insert(std::min(end, rival.topology.across[end]));
        climber_.restore(rival);
        const std::vector<Vector> gains = refit_gains(likelihood_, branches, near);
        Vector possible(differences.size());
        for (std::size_t k = 0; k < near.size(); ++k)
            for (std::size_t j = 0; j < columns; ++j)
                possible[near[k] * columns + j] = std::min(kGainFactor * gains[k][j], kMostGain);
        return possible;
    }

    /// Upper estimates, for the cells where they may make up for being `behind`.
    std::vector<Advantage> possible_advantages(const Candidate& rival, double behind) {
        const Vector plain = differences(rival);
        if (!may_win(std::ranges::max(plain) + kMostGain, behind)) return {};
        const Vector gains = possible_gains(rival, plain);
        std::vector<Advantage> advantages;
        for (int index = 0; index < std::ssize(plain); ++index) {
            const Cell cell{index / alignment().columns(), index % alignment().columns()};
            const double size = plain[index] + gains[index];
            if (may_win(size, behind) && alignment().states(cell.sequence, cell.column) != kAnyState)
                advantages.push_back({cell, size});
        }
        return advantages;
    }

    /// Replaces the estimates by what refits of both trees' nearby lengths give.
    void refit(const Candidate& rival, std::vector<Advantage>& advantages) {
        for (Advantage& advantage : advantages) advantage.size = refit_gain(rival, home(), advantage.cell);
        for (Advantage& advantage : advantages)
            advantage.size -= refit_gain(home_, rival.topology, advantage.cell);
    }

    const Baseline& baseline_;
    SitePatterns data_;
    IncrementalLikelihood likelihood_;
    Climber climber_;
    Candidate home_;
    std::vector<double> scores_;
    std::set<Key> seen_;
    std::vector<Rival> found_;
};

}  // namespace

int rival_task_count(const Problem& problem) {
    return start_count(problem.alignment) + (problem.tree.root() + kBranchesPerTask - 1) / kBranchesPerTask;
}

std::vector<Rival> scan_rivals(const Baseline& baseline, std::uint64_t seed, int task) {
    // The candidates come first, so that only one set of messages is in memory at a time.
    const std::vector<Candidate> candidates = task_rivals(baseline, seed, task);
    if (candidates.empty()) return {};
    Scanner scanner(baseline);
    for (const Candidate& candidate : candidates) scanner.scan(candidate.topology);
    return scanner.take();
}

}  // namespace esr::inline cv::inline topology
