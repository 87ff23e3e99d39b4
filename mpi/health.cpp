#include "mpi/health.hpp"

#include <algorithm>
#include <iterator>

namespace esr::mpi {
namespace {

/// A rank is slow with less than this part of the usual share of a core. Even if its task is then three
/// quarters done, another rank finishes it first.
constexpr double kSlow = 0.25;
/// A slow rank is tried again after a rest, which doubles each time.
constexpr int kFirstRest = std::chrono::seconds(30) / Health::kReviewInterval;
constexpr int kLongestRest = std::chrono::minutes(16) / Health::kReviewInterval;
constexpr int kMostUnheard = kPatience / Health::kReviewInterval;

}  // namespace

std::optional<double> Health::Rank::share() const {
    if (shares.size() < 2) return std::nullopt;
    return std::ranges::max(shares);
}

Health::Health(const std::vector<int>& threads) {
    for (const int count : threads) ranks_.push_back({count > 0});
}

void Health::heard(int rank, std::optional<double> cpu_share) {
    Rank& one = ranks_.at(rank);
    one.unheard = 0;
    if (!cpu_share) return;
    if (one.shares.size() == 2) one.shares.erase(one.shares.begin());
    one.shares.push_back(*cpu_share);
}

Health::State Health::state(int rank) const {
    if (ranks_[rank].unheard >= kMostUnheard) return State::silent;
    return ranks_[rank].rest > 0 ? State::slow : State::well;
}

// The median, so that no rank is slow where all share too few cores.
double Health::usual_share() const {
    std::vector<double> shares;
    for (const Rank& rank : ranks_)
        if (const std::optional<double> share = rank.share()) shares.push_back(*share);
    if (shares.size() < 2) return 1;
    const auto middle = shares.begin() + std::ssize(shares) / 2;
    std::ranges::nth_element(shares, middle);
    return *middle;
}

void Health::review() {
    int able = 0;
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
        Rank& one = ranks_[rank];
        if (!one.computes) continue;
        if (rank > 0) one.unheard = std::min(one.unheard + 1, kMostUnheard);
        if (one.rest > 0 && --one.rest == 0) one.shares.clear();
        if (state(rank) == State::well) ++able;
    }
    const double least = kSlow * usual_share();
    for (int rank = 1; rank < std::ssize(ranks_) && able > 1; ++rank) {
        Rank& one = ranks_[rank];
        if (state(rank) != State::well || one.share().value_or(1) >= least) continue;
        one.rest = one.last_rest = std::clamp(2 * one.last_rest, kFirstRest, kLongestRest);
        --able;
    }
}

}  // namespace esr::mpi
