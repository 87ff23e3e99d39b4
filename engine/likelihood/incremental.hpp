#pragma once

#include <array>
#include <vector>

#include "engine/core/topology.hpp"
#include "engine/likelihood/message_kernel.hpp"
#include "engine/likelihood/site_patterns.hpp"

namespace esr::inline likelihood {

/// The likelihood of a tree that keeps changing. It holds the message across each branch in each direction,
/// and computes one again only when it is out of date and needed. Work that moves from a branch to its
/// neighbour so costs the same in a tree of any size.
class IncrementalLikelihood {
public:
    /// `join` keeps lengths between the two bounds.
    IncrementalLikelihood(const SitePatterns& data, const Topology& topology, double shortest = kMinLength,
                          double longest = kMaxLength);

    [[nodiscard]] const Topology& topology() const { return topology_; }

    /// Takes another topology, and keeps the messages that it shares with this one.
    void assign(const Topology& topology);
    void join(int a, int b, double length);
    /// Takes another topology, and whatever values and lists of components the data now have.
    void restart(const Topology& topology);

    /// Takes out the inner node of `end`, with the subtree across from it, and closes the gap. Returns an end
    /// of the branch that closes it.
    int prune(int end);
    /// Puts a pruned node halfway along the branch of `target`.
    void graft(int end, int target);
    /// Roughly the log-likelihood that `graft` would give, for far less work.
    double rough_graft(int end, int target);
    /// The same in the middle of each of twenty equal stretches, from `target` to the other end.
    kernel::Grid rough_grafts(int end, int target);
    /// Nearest-neighbour interchange across an inner branch, in the first or the second of the two ways.
    void interchange(int end, bool second);

    /// Any branch gives the same value; one near the last change gives it soonest.
    double log_likelihood(int end);
    /// The same for each pattern, whatever its count.
    std::vector<double> pattern_log_likelihoods(int end);
    /// The log-likelihood with one branch at each of some lengths. With `interchanges`, there follows the
    /// same after the first and after the second `interchange`.
    std::vector<kernel::Grid> profiles(int end, const kernel::Grid& lengths, bool interchanges);
    /// Gives a branch its best length, and returns the log-likelihood.
    double optimise(int end);

    /// The rest need data `by_column`. Without a column, `hide` takes the tip's whole row.
    void hide(int tip, int column = kNone);
    void reveal(int tip);
    /// Each column's first and second derivative of its log-likelihood by a branch's length.
    std::vector<kernel::Slopes> column_slopes(int end);
    /// ln p of each cell's states given the rest of its column: [sequence * columns + column].
    std::vector<double> residue_scores();

private:
    /// The subtree behind an end, before its branch. Only the latest few are kept.
    struct Side {
        int end = kNone;
        bool rotated = false;
        std::uint64_t used = 0;
        kernel::Partial partial;
        std::vector<kernel::Row> coordinates;
    };

    void forget_side(int end);
    void outdate_beyond(int end);
    const kernel::Partial& message(int end);
    Side& side(int end);
    Side& rotated_side(int end);
    void set_factors(const std::vector<int>& a, const std::vector<int>& b,
                     const std::vector<int>* c = nullptr);
    void open_branch(int end);
    void open_between(const Side& a, const Side& b);
    Side& vacant_side();
    Side& joined_side(int first, int second);
    kernel::Grid open_profile();
    [[nodiscard]] kernel::Grid sum_grid_logs() const;
    void sum_rows();
    /// The subtree's message, and each side of `target` with its message. It also sets the factors.
    std::array<const kernel::Row*, 5> open_graft(int end, int target);
    kernel::Slopes slopes_at(double length);
    [[nodiscard]] double pattern_log(std::size_t pattern) const;
    [[nodiscard]] double sum_logs() const;

    kernel::MessageSteps steps_ = kernel::message_steps();
    const SitePatterns& data_;
    Topology topology_;
    double shortest_, longest_;
    std::vector<kernel::Run> runs_;
    std::vector<int> pattern_;                       ///< By row.
    std::vector<double> weight_;                     ///< By row.
    std::vector<std::vector<StateSet>> tip_states_;  ///< [tip][row]

    std::vector<kernel::Partial> messages_;  ///< By end: what the subtree behind it sends across its branch.
    std::vector<char> current_;              ///< By end. What depends on an outdated message is outdated.
    std::array<Side, 12> sides_;
    std::uint64_t clock_ = 0;

    // The branch in hand, by row and then by pattern.
    std::vector<kernel::Row> terms_;
    std::vector<double> at_zero_, factors_;
    std::vector<int> scales_, least_scales_;
    std::vector<kernel::Slopes> row_slopes_, pattern_slopes_;
    std::vector<kernel::GridDecay> grid_decay_;  ///< By run.
    std::vector<kernel::Row> pattern_grids_;
};

}  // namespace esr::inline likelihood
