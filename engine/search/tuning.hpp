#pragma once

// The tuned numbers of the tree search. Losses and gains are in log-likelihood. Check a change with
// tests/benchmarks/search.py.

#include <cstddef>

namespace esr::inline search {

// A climb.

/// A move must gain this much, so that ties cannot cycle.
inline constexpr double kLeastGain = 0.002;
/// On a very long alignment the rounding may reach that gain. This ends a climb even so.
inline constexpr int kMostPasses = 100;
/// Of the places that lose under `kPromising` by the rough score, the best few get their lengths optimised.
inline constexpr double kPromising = 10;
inline constexpr std::size_t kTargets = 3;
/// A move that then still loses this much gets no more work.
inline constexpr double kClose = 2;
/// A subtree is tried up to this many branches away. Better places further off are reached in two moves.
inline constexpr int kRegraftRadius = 12;
/// No place beyond one that loses this much is tried.
inline constexpr double kRegraftCutoff = 30;

// Fusions and detours.

/// Detours are many, so each looks less far than a climb.
inline constexpr int kDetourRadius = 6;
inline constexpr double kDetourCutoff = 20;
/// A change can tip a close call this many branches away.
inline constexpr int kFollowedRadius = 5;

// The rounds of a search.

/// A limit on the time, which also fixes the size of a stored search; and the gain that makes a round count.
inline constexpr int kMostRounds = 16;
inline constexpr double kLeastRoundGain = 0.1;
/// Detours start from the rivals that lose less.
inline constexpr double kDetourLoss = 6;
/// After the first round of detours, only branches this near a change get more.
inline constexpr int kNearChange = 2;
/// Tasks share the branches in runs, since neighbours lead to the same trees and use the same messages.
inline constexpr int kBranchesInRun = 8;
/// One start in this many of the later rounds is a ratchet from the best tree.
inline constexpr int kRatchetEvery = 3;
/// The tasks that share a round's detours.
inline constexpr int kDetourTasks = 6;
/// The search ends after some rounds in a row that each gain less than `kLeastRoundGain`: the fewest, and one
/// more for each so much by which the median start ends below the best tree.
inline constexpr int kFewestQuietRounds = 2, kMostQuietRounds = 6;
inline constexpr double kShortfallPerRound = 3.5;
/// Trees that differ in no more splits are one start for the climbs under free lengths.
inline constexpr int kFewSplits = 6;
/// Each bootstrap replicate fuses this many climbs. It needs a good tree, not the best.
inline constexpr int kStartsPerReplicate = 3;

// Rivals of the best tree.

/// A fit of its own adds at most about kCloseLoss + f (kAdaptation + k kAdaptationByParameter) to a tree that
/// differs in the share f of its splits, under a model with k free parameters.
inline constexpr double kCloseLoss = 0.2, kAdaptation = 15, kAdaptationByParameter = 0.25;
/// Of the rivals that could then win, so many get a fit at a time.
inline constexpr std::size_t kMostRivalFits = 8;
/// A smaller gain may come from lengths that a rough fit left short of their best.
inline constexpr double kClearGain = 0.02;
/// A smaller gain is within two fits' errors.
inline constexpr double kLeastFitGain = 0.001;
/// On so few sequences a fit searches for other peaks too.
inline constexpr int kFewSequences = 10;

// Large trees.

/// With more sequences the tree is searched in pieces.
inline constexpr int kMostSearchedWhole = 500;
/// The model is fitted on so many sequences, before the first sweep and again before this one.
inline constexpr int kSampledSequences = 500, kSweepOfRefit = 2;
/// A sweep does not cut this near to where the last one did, so that subtrees can pass there.
inline constexpr int kNearCut = 2;
/// Sweeps that only climb come first, until one gains less than this for each sequence.
inline constexpr int kMostClimbingSweeps = 10;
inline constexpr double kLeastClimbingGain = 0.01;
/// Sweeps with new starts follow, and then climbs again, each until so many in a row gain less than this.
inline constexpr int kQuietSweeps = 2;
inline constexpr double kLeastSweepGain = 0.001;
/// The sweeps with new starts, times the sequences, are at most this, but there is always one.
inline constexpr int kExploredSequences = 20000, kMostExploringSweeps = 10;

// The fast bootstrap. Check a change with tests/benchmarks/fast_bootstrap.py.

/// Climbs from parsimony trees, which find the rivals that no few moves lead to.
inline constexpr int kPoolClimbs = 4;
/// The first round keeps the SPR moves that lose less.
inline constexpr double kPoolRivalLoss = 20;
/// Each later round goes one NNI move further from the most promising candidates, at this many branches for
/// each node of the tree. These two set the cost.
inline constexpr int kPoolRounds = 7, kBranchesPerNode = 4;
/// The tasks of a round. Each computes the whole tree's likelihood before it starts.
inline constexpr std::size_t kPoolTasks = 6;
/// A candidate's lengths get passes until one gains less than the tolerance.
inline constexpr int kMostLengthPasses = 3;
inline constexpr double kLengthTolerance = 0.1;
/// Gains are computed for as many patterns at a time as fit in this much memory.
inline constexpr double kScoringBytes = 3e7;
/// Resampled alignments that show which candidates to keep, and which to go on from.
inline constexpr std::size_t kPilots = 200;
/// A candidate is dropped if it falls short by this much in every pilot, or even when its gain is so many
/// standard deviations above the mean.
inline constexpr double kNearMiss = 2, kMostDeviations = 3;
/// A candidate's promise is the sum over the pilots of exp(-shortfall / scale). One with less is a dead end.
inline constexpr double kPromiseScale = 0.5, kLeastPromise = 0.2;
/// Gains that differ by less are within the error of the lengths, and count as tied.
inline constexpr double kTie = 0.02;

}  // namespace esr::inline search
