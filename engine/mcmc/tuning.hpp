#pragma once

// The sampler's constants. They set how fast it mixes, and never what it samples.

namespace esr::inline mcmc {

/// The grid for a length has this spacing, times up to 2, in units of the least standard deviation that the
/// data allow. Closer points leave the grid too short, and wider ones leave the length where it was.
inline constexpr double kGridSpacing = 1.0;
/// The share of grids that are wider, for branches of which the data say little.
inline constexpr double kWideGrids = 0.1;
inline constexpr double kWidestSpacing = 0.4;

/// A subtree's shortlist has the places whose parsimony cost is up to a random amount above its own. The mean
/// of that is a factor times the root of the changes expected on the subtree's branch. Most lists are short
/// and cheap, and a share of them reach the places that parsimony misjudges.
inline constexpr double kShortRise = 0.5;
inline constexpr double kLongRise = 3;
inline constexpr double kLongLists = 0.15;
/// The walk to those places ends where the cost is higher still, by this factor times that root.
inline constexpr double kHighestPass = 8;
/// With more places than this within reach, the data say next to nothing, and interchanges serve as well.
inline constexpr int kMostPlaces = 200;
/// The share of the subtrees that one generation offers another place.
inline constexpr double kRegraftShare = 0.6;

/// With up to so many sequences, a share of the generations also regrafts the branches of this length or more
/// with the rates summed over. With more, the other sequences settle each column's rate.
inline constexpr int kFewSequences = 30;
inline constexpr double kSummedShare = 0.125;
inline constexpr double kLongBranch = 1;

/// The length of a Hamiltonian path, in standard deviations. A quarter of a period, 1.57, gives independent
/// draws of a normal.
inline constexpr double kPathLength = 1.4;
inline constexpr int kMostLeaps = 24;
inline constexpr double kWantedAcceptance = 0.8;

/// Where the models have no value to sample, only this share of the generations scales the whole tree.
inline constexpr double kLoneScaleShare = 0.25;

/// With so many classes, the values move given each column's class.
inline constexpr int kManyClasses = 8;

/// The whole-tree likelihood takes at most so many patterns at once, and about so many patterns times
/// components.
inline constexpr int kTilePatterns = 128, kTileTerms = 1024;

}  // namespace esr::inline mcmc
