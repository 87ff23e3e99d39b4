#pragma once

#include <memory>
#include <span>

#include "io/store/posterior.hpp"

namespace esr::inline store {

/// The rounds of a sampler in a store that `write_posterior` has begun. They come in order, and each depends
/// on the one before, so whatever follows a missing or damaged round is dropped.
class RoundStore {
public:
    RoundStore(StoreWriter& store, const Posterior& posterior, const ChainSettings& settings,
               std::size_t state_width, std::string command);

    /// Of each run, in so many rounds.
    static int samples_in(int rounds) { return rounds == 0 ? 0 : 1 + (rounds - 1) * kSamplesPerRound; }

    [[nodiscard]] int rounds() const { return rounds_; }
    [[nodiscard]] int room() const { return room_; }
    /// Makes room for so many rounds, at the cost of a copy of the store.
    void reserve(int rounds);

    /// The next rounds. Returns once they are on the disk.
    void save(std::span<const Round> rounds);

    [[nodiscard]] Sample sample(int run, int number) const;
    [[nodiscard]] std::vector<ChainState> states(int round) const;

private:
    StoreWriter& store_;
    std::size_t runs_;
    RowFormat<Sample> sample_format_;
    RowFormat<std::vector<ChainState>> chains_format_;
    std::string command_;
    int rounds_ = 0, room_ = 0;
    std::unique_ptr<TaskRows> samples_, chains_;
};

/// What so many rounds take in a store.
double round_bytes(const Posterior& posterior, const ChainSettings& settings, std::size_t state_width,
                   int rounds);

}  // namespace esr::inline store
