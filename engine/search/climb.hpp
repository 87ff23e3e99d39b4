#pragma once

#include <functional>
#include <set>
#include <vector>

#include "engine/search/incremental.hpp"
#include "engine/search/splits.hpp"

namespace esr {

/// Improves one tree under fixed model parameters. No public step loses likelihood.
class Climber {
public:
    Climber(const SearchData& data, const Topology& start);

    [[nodiscard]] const Topology& topology() const { return likelihood_.topology(); }
    [[nodiscard]] double log_likelihood() const { return value_; }

    /// Optimises every length, until a pass gains less than `tolerance`.
    void smooth(double tolerance);
    /// SPR and NNI moves, until none gains.
    void climb();
    /// Tries the donor's arrangement of each region in which the two trees differ, once for any donor.
    void fuse(const Tree& donor);

    struct Neighbour {
        Topology topology;
        double log_likelihood;
    };
    /// One of the two interchanges across an inner branch, with the five branches there optimised.
    Neighbour neighbour(int end, bool second);
    /// The trees one SPR or NNI move away that lose less than `loss`, as far as a climb would see them.
    std::vector<Neighbour> rivals(double loss);

private:
    void wake(int end, int radius);
    void smooth_awake();
    void climb_awake();
    double optimise_around(int end, int radius);
    bool try_interchanges(int end);
    /// Offers each promising place for a subtree to `accept`, until it takes one. `close` is as `kClose`.
    bool try_regrafts(int end, double close, const std::function<bool(double value)>& accept);
    std::vector<int> promising_targets(int end, int gap);

    IncrementalLikelihood likelihood_;
    double value_;
    std::vector<char> awake_;  ///< By end: something has changed nearby since its moves were last tried.
    std::set<std::vector<Split>> tried_regions_;
};

}  // namespace esr
