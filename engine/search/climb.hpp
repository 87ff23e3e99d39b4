#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <vector>

#include "engine/likelihood/incremental.hpp"
#include "engine/search/tuning.hpp"

namespace esr::inline search {

struct Candidate {
    Topology topology;
    double log_likelihood = 0;
};

/// How far a climb looks.
struct ClimbLimits {
    int radius = kRegraftRadius;                  ///< A subtree is tried up to this many branches away,
    double cutoff = kRegraftCutoff;               ///< but not beyond a place that loses this much.
    int wake = 2;                                 ///< A move wakes the branches this near.
    std::function<bool(const Topology&)> allows;  ///< Asked only of moves that gain. Empty allows all.
};

/// Improves one tree under fixed model parameters. It works only on branches that are awake, which those
/// near a change become.
class Climber {
public:
    /// In single precision.
    Climber(const SitePatterns& data, const Topology& start);
    /// On a likelihood that the caller keeps.
    explicit Climber(MessageTree& likelihood);

    [[nodiscard]] const Topology& topology() const { return likelihood_.topology(); }
    [[nodiscard]] double log_likelihood() const { return value_; }
    /// After a change to the data through this, the value is out of date until the next step.
    MessageTree& likelihood() { return likelihood_; }
    [[nodiscard]] Candidate state() const { return {topology(), value_}; }
    /// With every branch asleep.
    void restore(const Candidate& earlier);
    /// Takes another topology, with the branches awake that are within `radius` of a split that it adds.
    void visit(const Topology& other, int radius);
    void wake(int end, int radius);

    /// Optimises every length, or those awake, until a pass gains less than `tolerance`.
    void smooth(double tolerance);
    void smooth_awake(double tolerance = INFINITY);
    /// SPR and NNI moves, from every branch or from those awake, until none gains.
    void climb();
    void climb_awake(const ClimbLimits& limits = {});

    /// One of the two interchanges across an inner branch, with the five branches there optimised.
    Candidate neighbour(int end, bool second);
    /// The trees that lose less than `loss`, as far as a climb would see them, among the interchanges across
    /// a branch and the moves of the subtree at either end.
    std::vector<Candidate> rivals(int branch, double loss);

private:
    double optimise_around(int end, int radius);
    /// Moves are tried until this accepts one, given its log-likelihood.
    using Accept = std::function<bool(double value)>;
    void try_interchanges(int end, const ClimbLimits& limits, const Accept& accept);
    /// Only places that then lose under `close` get all their nearby lengths optimised.
    void try_regrafts(int end, const ClimbLimits& limits, double close, const Accept& accept);
    std::vector<int> promising_targets(int end, int gap, const ClimbLimits& limits, double loss);

    std::unique_ptr<MessageTree> own_;
    MessageTree& likelihood_;
    double value_;
    std::vector<char> awake_;  ///< By end.
};

/// Where a climb from every branch ends.
Tree climbed(const SitePatterns& data, const Topology& start);

}  // namespace esr::inline search
