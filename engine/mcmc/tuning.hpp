#pragma once

// The sampler's constants. They set how fast it mixes, and never what it samples.

namespace esr::inline mcmc {

/// The grid for a length has this spacing, times up to 2, in units of the least standard deviation that the
/// data allow. Closer points leave the grid too short, and wider ones leave the length where it was.
inline constexpr double kGridSpacing = 1.0;
/// The share of grids that are wider, for branches of which the data say little.
inline constexpr double kWideGrids = 0.1;
inline constexpr double kWidestSpacing = 0.4;

/// A subtree may cross a valley of rough log-likelihood whose depth is exponential with this mean.
inline constexpr double kMeanValley = 6;
/// With more places than this within reach, the data say next to nothing, and interchanges serve as well.
inline constexpr int kMostPlaces = 200;
/// The share of the subtrees that one generation offers another place.
inline constexpr double kRegraftShare = 0.25;

/// The length of a Hamiltonian path, in standard deviations. A quarter of a period, 1.57, gives independent
/// draws of a normal.
inline constexpr double kPathLength = 1.4;
inline constexpr int kMostLeaps = 24;
inline constexpr double kWantedAcceptance = 0.8;

}  // namespace esr::inline mcmc
