#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/core/topology.hpp"

namespace esr::inline likelihood {

/// A tree that keeps changing, and its likelihood. It holds the message across each branch in each direction,
/// and computes one again only when it is out of date and needed. Work that moves from a branch to its
/// neighbour so costs the same in a tree of any size. This class decides what to compute, and
/// `IncrementalLikelihood` and `FloatLikelihood` hold the numbers.
class MessageTree {
public:
    virtual ~MessageTree() = default;

    [[nodiscard]] const Topology& topology() const { return topology_; }

    /// Takes another topology, and keeps the messages that it shares with this one.
    void assign(const Topology& topology);
    void join(int a, int b, double length);

    /// Takes out the inner node of `end`, with the subtree across from it, and closes the gap. Returns an end
    /// of the branch that closes it.
    int prune(int end);
    /// Puts a pruned node halfway along the branch of `target`.
    void graft(int end, int target);
    /// Roughly the log-likelihood that `graft` would give, for far less work.
    virtual double rough_graft(int end, int target) = 0;
    /// Nearest-neighbour interchange across an inner branch, in the first or the second of the two ways.
    void interchange(int end, bool second);

    /// Any branch gives the same value; one near the last change gives it soonest.
    double log_likelihood(int end);
    /// Gives a branch its best length, and returns the log-likelihood.
    double optimise(int end);

protected:
    /// A side is the subtree behind an end, before its branch. Only the latest few are kept, each in a slot.
    static constexpr int kSlots = 12;

    /// The log-likelihood's derivatives by a length.
    struct Derivatives {
        double first = 0, second = 0;
    };

    /// `join` keeps lengths between the two bounds.
    MessageTree(double shortest, double longest) : shortest_(shortest), longest_(longest) {}
    MessageTree(const MessageTree&) = default;
    MessageTree(MessageTree&&) = default;
    MessageTree& operator=(const MessageTree&) = default;
    MessageTree& operator=(MessageTree&&) = default;

    /// With every message out of date.
    void reset(const Topology& topology);
    /// After a change to the tip's data.
    void outdate_tip(int tip);
    void update_message(int end);
    /// The slot of an end's side. With `rotated`, it also has its coordinates in the eigenbasis.
    int side(int end, bool rotated);
    /// A slot that belongs to no end, until the caller gives it up.
    int borrow_slot();
    void release_slot(int slot) { slots_[slot].end = kNone; }
    /// The slots of both sides of `target`, with the three messages up to date that a graft there needs.
    std::array<int, 2> graft_sides(int end, int target);
    /// Makes this the branch in hand.
    void open_branch(int end);

    /// Fills a slot with a tip, or with the product of the messages of two ends. Returns whether it is
    /// rotated.
    virtual bool set_tip(int slot, int tip, bool rotated) = 0;
    virtual void meet(int slot, int first, int second, bool rotated) = 0;
    virtual void rotate(int slot) = 0;
    /// Computes an end's message from its rotated side.
    virtual void carry(int slot, int end) = 0;
    virtual void open_between(int first_slot, int second_slot) = 0;
    /// For the branch in hand; `sum_logs` then gives the log-likelihood at that length.
    virtual Derivatives slopes_at(double length) = 0;
    [[nodiscard]] virtual double sum_logs() const = 0;

private:
    struct Slot {
        int end = kNone;
        bool rotated = false;
        std::uint64_t used = 0;
    };

    void forget_side(int end);
    void outdate_beyond(int end);

    Topology topology_;
    double shortest_, longest_;
    std::vector<char> current_;  ///< By end. What depends on an outdated message is outdated.
    std::array<Slot, kSlots> slots_;
    std::uint64_t clock_ = 0;
    std::vector<int> to_outdate_, to_update_;  ///< Kept for their memory.
};

}  // namespace esr::inline likelihood
