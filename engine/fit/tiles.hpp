#pragma once

#include <vector>

#include "engine/fit/space.hpp"

namespace esr::inline fit {

/// Columns of one block that go through both passes together. The tiles of a problem depend on nothing else,
/// so sums over them have the same bits wherever they are computed.
struct Tile {
    std::vector<int> columns;
    Schedule schedule;
};

/// The columns of a tile at most: few where tiles are dealt to workers, and many, which share more patterns,
/// where one task takes them all.
enum class Tiling : std::uint16_t { narrow = 200, wide = 400 };

/// How many columns a tile may hold, given the memory that one takes.
int tile_width(const Problem& problem, Tiling tiling, const ComponentLists& lists = {});

/// The block of each tile.
std::vector<int> tile_blocks(const Problem& problem, Tiling tiling, const ComponentLists& lists = {});

/// At most what a likelihood's buffers take for one column, or with lists for the average column.
double column_bytes(const Tree& tree, const Partition& partition, const ComponentLists& lists = {});

/// Like columns share a tile, since they share subtree patterns. Each block's costliest tile comes first.
std::vector<Tile> make_tiles(const Problem& problem, Tiling tiling = Tiling::narrow,
                             const ComponentLists& lists = {});

/// Adds the columns' log-likelihood and its gradient to a point.
void add_columns(const ParameterSpace& space, const Setting& setting, const Schedule& schedule, Point& point);

/// Sets a point's value and gradient from all the tiles, with the penalty.
void evaluate_tiles(const ParameterSpace& space, const std::vector<Tile>& tiles, Point& point);

}  // namespace esr::inline fit
