#pragma once

// The tuned numbers of the tree search. Losses and gains are in log-likelihood. Check a change with
// tests/benchmarks/search.py.

#include <cstddef>

namespace esr::inline search {

// A climb.

/// A move must gain this much, so that ties cannot cycle.
inline constexpr double kLeastGain = 0.002;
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
/// A region of fewer splits is too small for the model to have adapted against it.
inline constexpr std::size_t kLeastHandicapped = 3;

// The rounds of a search.

/// A limit on the time, which also fixes the size of a stored search; and the gain that makes a round count.
inline constexpr int kMostRounds = 10;
inline constexpr double kLeastRoundGain = 0.1;
/// Detours start from the rivals that lose less.
inline constexpr double kDetourLoss = 6;
/// After the first round of detours, only branches this near a change get more.
inline constexpr int kNearChange = 2;
/// Tasks share the branches in runs, since neighbours lead to the same trees and use the same messages.
inline constexpr int kBranchesInRun = 8;
/// One start in this many of the later rounds is a ratchet from the best tree.
inline constexpr int kRatchetEvery = 3;
/// A tree that is further from the best than this gets a model of its own.
inline constexpr int kFewSplits = 6;
/// On so few sequences the model's parameters move with the topology, so close rivals get fits of their own.
inline constexpr int kFewSequences = 10;
inline constexpr double kLastRivalLoss = 3;
/// A smaller gain is within two fits' errors.
inline constexpr double kLeastFitGain = 0.001;
/// A model that estimates its exchangeabilities has adapted to the best tree, by about this much for each
/// split in which another differs. A region within that is kept until a fit of its own can judge it.
inline constexpr double kMatrixHandicap = 0.2;
/// The search ends after this many rounds in a row that each gain less than `kLeastRoundGain`. With one rate
/// for all columns, a round costs half as much and the likelihood has more local optima.
inline constexpr int kQuietRoundsOfOneRate = 4, kQuietRounds = 3;
/// Each bootstrap replicate fuses this many climbs. It needs a good tree, not the best.
inline constexpr int kStartsPerReplicate = 3;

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
