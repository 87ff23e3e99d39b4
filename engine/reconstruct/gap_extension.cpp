#include "engine/reconstruct/gap_extension.hpp"

#include <algorithm>

#include "engine/reconstruct/gap_process.hpp"
#include "engine/reconstruct/pair_posterior.hpp"
#include "engine/tasks/stop.hpp"

namespace esr::inline reconstruct {
namespace {

/// The chance that an insertion or deletion goes on into the next block of columns. It was chosen on
/// simulated families; docs/validation.md has the results on others.
constexpr double kExtension = 0.25;

/// Neighbouring columns in which the tips have the same gaps.
using Block = std::vector<int>;

/// By node: the probabilities that its branch has an insertion, and a deletion, at the edge of a block.
using OpenIndels = std::vector<std::array<float, 2>>;

std::vector<Block> find_blocks(const Occupancies& tips) {
    std::vector<Block> blocks;
    for (int column = 0; column < std::ssize(tips.front()); ++column) {
        if (std::ranges::none_of(tips, [&](const auto& row) { return row[column] == Occupancy::residue; }))
            continue;
        const auto continues = [&](const auto& row) { return row[column] == row[blocks.back().front()]; };
        if (blocks.empty() || !std::ranges::all_of(tips, continues)) blocks.emplace_back();
        blocks.back().push_back(column);
    }
    return blocks;
}

class BlockPosterior {
public:
    BlockPosterior(const Occupancies& tips, const Tree& tree, const GapModel& model)
        : tips_(tips), tree_(tree), model_(model), redrawn_(redraw_chances(model, tree)) {}

    [[nodiscard]] bool has_gap(const Block& block) const {
        return std::ranges::any_of(tips_,
                                   [&](const auto& row) { return row[block.front()] == Occupancy::gap; });
    }

    /// `visit(posterior, its share)` sees each class of rate.
    template <class Visit>
    void visit_classes(const Block& block, const OpenIndels& beside, Visit visit) const {
        throw_if_stopped();
        std::vector<PairPosterior<GapProcess>> classes;
        classes.reserve(kGapRateClasses);
        for (const std::vector<double>& redrawn : redrawn_) {
            GapProcess process(tips_, tree_, block.front(), model_, redrawn);
            // In the ratio of the root's odds, so that to go on inserting what the root lacks weighs as much
            // as to go on deleting what it has.
            const double weight = kExtension / std::ranges::max(process.prior);
            for (int node = 0; node < tree_.root(); ++node) {
                process.change[node][0] += weight * process.prior[1] * beside[node][0];
                process.change[node][1] += weight * process.prior[0] * beside[node][1];
            }
            classes.emplace_back(tree_, std::move(process));
        }
        const std::vector<double> shares =
            shares_of(vector_of(classes, &PairPosterior<GapProcess>::log_likelihood));
        for (std::size_t k = 0; k < classes.size(); ++k) visit(classes[k], shares[k]);
    }

    /// What is open at the block's far edge, given what is open at its near one. An event passes through
    /// columns that both ends of its branch lack.
    [[nodiscard]] OpenIndels carry(const Block& block, const OpenIndels& before) const {
        OpenIndels after(tree_.root());
        if (!has_gap(block)) return after;
        std::vector<double> neither(tree_.root());
        std::vector<double> absent(tree_.size());
        visit_classes(block, before, [&](const PairPosterior<GapProcess>& posterior, double share) {
            for (int node = 0; node < tree_.size(); ++node)
                absent[node] += share * posterior.probability(node, 0);
            for (int node = 0; node < tree_.root(); ++node)
                neither[node] += share * posterior.probability(tree_.parent[node], 0, node, 0);
        });
        for (int node = 0; node < tree_.root(); ++node) {
            for (int state = 0; state < 2; ++state) {
                const double changed =
                    std::max(0.0, absent[state == 0 ? tree_.parent[node] : node] - neither[node]);
                const double open = before[node][state];
                // A block that is in the same doubt as the one before it does not add to that doubt.
                after[node][state] =
                    static_cast<float>(std::min(changed + neither[node] * open, std::max(changed, open)));
            }
        }
        return after;
    }

private:
    const Occupancies& tips_;
    const Tree& tree_;
    const GapModel& model_;
    std::array<std::vector<double>, kGapRateClasses> redrawn_;
};

}  // namespace

void extend_gaps(std::vector<std::vector<float>>& probability, const Occupancies& tips, const Tree& tree,
                 const GapModel& model) {
    // One sweep from each end, neither of which sees the other's results, so no evidence counts twice.
    const std::vector<Block> blocks = find_blocks(tips);
    const BlockPosterior posterior(tips, tree, model);
    std::vector<OpenIndels> from_left{OpenIndels(tree.root())};
    for (const Block& block : blocks) from_left.push_back(posterior.carry(block, from_left.back()));
    const std::vector<int> ancestors = internal_nodes(tree);
    OpenIndels from_right(tree.root());
    for (auto index = std::ssize(blocks) - 1; index >= 0; --index) {
        const Block& block = blocks[index];
        if (posterior.has_gap(block)) {
            OpenIndels& both = from_left[index];
            for (int node = 0; node < tree.root(); ++node)
                both[node] = {both[node][0] + from_right[node][0], both[node][1] + from_right[node][1]};
            std::vector<double> present(tree.size());
            posterior.visit_classes(block, both, [&](const PairPosterior<GapProcess>& one, double share) {
                for (int node = 0; node < tree.size(); ++node)
                    present[node] += share * one.probability(node, 1);
            });
            for (const int node : ancestors) {
                for (const int column : block) probability[node][column] = static_cast<float>(present[node]);
            }
        }
        from_right = posterior.carry(block, from_right);
    }
}

}  // namespace esr::inline reconstruct
