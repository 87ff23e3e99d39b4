#pragma once

#include <array>
#include <vector>

#include "engine/likelihood/message_kernel.hpp"
#include "engine/likelihood/message_tree.hpp"
#include "engine/likelihood/site_patterns.hpp"

namespace esr::inline likelihood {

/// The likelihood of a tree that keeps changing, in double precision.
class IncrementalLikelihood final : public MessageTree {
public:
    /// `join` keeps lengths between the two bounds.
    IncrementalLikelihood(const SitePatterns& data, const Topology& topology, double shortest = kMinLength,
                          double longest = kMaxLength);

    /// Takes another topology, and whatever values and lists of components the data now have.
    void restart(const Topology& topology);

    double rough_graft(int end, int target) override;
    /// The same in the middle of each of twenty equal stretches, from `target` to the other end.
    kernel::Grid rough_grafts(int end, int target);

    /// Each pattern's log-likelihood, whatever its count.
    std::vector<double> pattern_log_likelihoods(int end);
    /// The log-likelihood with one branch at each of some lengths. With `interchanges`, there follows the
    /// same after the first and after the second `interchange`.
    std::vector<kernel::Grid> profiles(int end, const kernel::Grid& lengths, bool interchanges);

    /// The rest need data `by_column`. Without a column, `hide` takes the tip's whole row.
    void hide(int tip, int column = kNone);
    void reveal(int tip);
    /// Each column's first and second derivative of its log-likelihood by a branch's length.
    std::vector<kernel::Slopes> column_slopes(int end);
    /// ln p of each cell's states given the rest of its column: [sequence * columns + column].
    std::vector<double> residue_scores();

private:
    struct Side {
        kernel::Partial partial;
        std::vector<kernel::Row> coordinates;
    };

    bool set_tip(int slot, int tip, bool rotated) override;
    void meet(int slot, int first, int second, bool rotated) override;
    void rotate(int slot) override;
    void carry(int slot, int end) override;
    void open_between(int first_slot, int second_slot) override;
    Derivatives slopes_at(double length) override;
    [[nodiscard]] double sum_logs() const override;

    const kernel::Partial& message(int end);
    void set_factors(const std::vector<int>& a, const std::vector<int>& b,
                     const std::vector<int>* c = nullptr);
    kernel::Grid open_profile();
    [[nodiscard]] kernel::Grid sum_grid_logs() const;
    void sum_rows();
    /// The subtree's message, and each side of `target` with its message. It also sets the factors.
    std::array<const kernel::Row*, 5> open_graft(int end, int target);
    [[nodiscard]] double pattern_log(std::size_t pattern) const;

    kernel::MessageSteps steps_ = kernel::message_steps();
    const SitePatterns& data_;
    std::vector<kernel::Run> runs_;
    std::vector<int> pattern_;                       ///< By row.
    std::vector<double> weight_;                     ///< By row.
    std::vector<std::vector<StateSet>> tip_states_;  ///< [tip][row]

    std::vector<kernel::Partial> messages_;  ///< By end: what the subtree behind it sends across its branch.
    std::array<Side, kSlots> sides_;

    // The branch in hand, by row and then by pattern.
    std::vector<kernel::Row> terms_;
    std::vector<double> at_zero_, factors_;
    std::vector<int> scales_, least_scales_;
    std::vector<kernel::Slopes> row_slopes_, pattern_slopes_;
    std::vector<kernel::GridDecay> grid_decay_;  ///< By run.
    std::vector<kernel::Row> pattern_grids_;
};

}  // namespace esr::inline likelihood
