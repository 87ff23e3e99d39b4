#pragma once

#include <utility>

#include "models/model.hpp"

namespace esr::inline models {

/// How the blocks' branch lengths are tied together: IQ-TREE's -q, -p and -Q.
enum class Linkage : std::uint8_t { equal, scaled, free };
inline constexpr std::array<std::string_view, 3> kLinkages{"equal", "scaled", "free"};

inline std::string linkage_name(Linkage linkage) {
    return std::string(kLinkages.at(static_cast<int>(linkage)));
}

/// Some columns that evolve under one model, along the tree's lengths times a speed. Users know it as a part.
struct Block {
    int model = 0;
    double speed = 1;
    bool estimate_speed = false;  ///< Where the lengths are free, one block's speed must be held.
    std::string name;             ///< Empty where the user has given no parts.
    /// Under free linkage, a fit's own lengths for this block, by node. They replace the tree's.
    std::vector<double> lengths;
};

/// The models of an alignment's columns. Blocks that name the same model share all its values.
struct Partition {
    std::string name;  ///< For users. With one block, its model's.
    std::vector<Model> models;
    std::vector<Block> blocks;
    std::vector<int> block_by_column;  ///< Empty puts every column in the first.
    Linkage linkage = Linkage::equal;

    Partition() = default;
    /// One block for all columns.
    Partition(Model only) : name(only.name), models{std::move(only)}, blocks(1) {}

    [[nodiscard]] bool has_parts() const { return blocks.size() > 1; }
    /// Then no likelihood takes it whole: each block is a problem of its own, on the same topology.
    [[nodiscard]] bool is_unlinked() const { return linkage == Linkage::free && has_parts(); }

    [[nodiscard]] int block_of(int column) const {
        return block_by_column.empty() ? 0 : block_by_column[column];
    }
    [[nodiscard]] int model_of(int column) const { return blocks[block_of(column)].model; }

    /// For code that knows nothing of blocks. Throws unless there is just one, at speed 1.
    [[nodiscard]] const Model& model() const;
    [[nodiscard]] Model& model() { return const_cast<Model&>(std::as_const(*this).model()); }
};

/// Throws unless every column has a block, every block a model, and each of those is used.
void check_partition(const Partition& partition, int columns);

/// The columns of one block, among so many in all.
std::vector<int> block_columns(const Partition& partition, int block, int columns);

/// The blocks' speeds, weighted by their columns.
double mean_speed(const Partition& partition);

/// With the speeds.
int free_parameter_count(const Partition& partition);

}  // namespace esr::inline models
