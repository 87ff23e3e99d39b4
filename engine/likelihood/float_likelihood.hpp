#pragma once

#include <memory>
#include <vector>

#include "engine/likelihood/float_kernel.hpp"
#include "engine/likelihood/message_tree.hpp"
#include "engine/likelihood/site_patterns.hpp"

namespace esr::inline likelihood {

/// The likelihood of a tree that keeps changing, in single precision: several times as fast as in double, and
/// right to about 1e-6 for each column. That is enough to compare trees by, but not to report a lnL.
class FloatLikelihood final : public MessageTree {
public:
    FloatLikelihood(const SitePatterns& data, const Topology& topology);

    double rough_graft(int end, int target) override;

    /// Of each pattern, whatever its count. They are computed across the branch of that end.
    std::vector<double> pattern_log_likelihoods(int end);

    /// The subtree behind an end, before its branch: [pattern][term].
    std::vector<std::vector<SubtreePartial>> partials(int end);

private:
    bool set_tip(int slot, int tip, bool rotated) override;
    void meet(int slot, int first, int second, bool rotated) override;
    void rotate(int slot) override;
    void carry(int slot, int end) override;
    void open_between(int first_slot, int second_slot) override;
    Derivatives slopes_at(double length) override;
    [[nodiscard]] double sum_logs() const override { return value_; }

    void read_tips(const SitePatterns& data);
    /// The arrays of bands in `memory_`, in its order.
    kernel::Band* terms() { return array(0); }
    kernel::Band* values(int slot) { return array(1 + 2 * slot); }
    kernel::Band* coordinates(int slot) { return array(2 + 2 * slot); }
    kernel::Band* message(int end) { return array(1 + 2 * kSlots + end); }
    kernel::Band* subtree(int tip) { return message(topology().ends() + tip); }
    kernel::Band* array(int index);

    kernel::FloatSteps steps_ = kernel::float_steps();
    kernel::BandLayout layout_;
    std::vector<std::vector<int>> rows_;  ///< [pattern][term]: its place among all bands' rows.
    int subtrees_;
    std::vector<kernel::Lanes<std::uint32_t>> tip_states_;  ///< [tip * bands + band]
    /// Each is made when first needed. They are apart, since the allocator keeps no huge block for the next
    /// task.
    std::vector<std::unique_ptr<kernel::Band[]>> memory_;
    kernel::RowValues row_values_;
    double value_ = 0;
};

}  // namespace esr::inline likelihood
