#pragma once

// Independent runs of Metropolis-coupled chains. They go in rounds, in which each chain is one task.

#include <memory>

#include "engine/mcmc/posterior.hpp"
#include "engine/tasks/executor.hpp"

namespace esr::inline mcmc {

/// The moves are tuned in so many generations, and never after. No sample from them may be used. A generation
/// is a pass over the whole tree, and does the work of some hundred of MrBayes's.
inline constexpr int kTuningGenerations = 100;

inline constexpr int kSamplesPerRound = 10;

struct ChainSettings {
    std::uint64_t seed = 1;
    int runs = 2;
    int chains = 1;        ///< In each run. The first is cold, and gives the samples.
    double heat = 0.02;    ///< Chain k has the likelihood to the power 1 / (1 + k heat).
    int sample_every = 1;  ///< Generations.
};

/// All that a chain needs to go on. Its numbers mean something only to the sampler, and there are always
/// `Sampler::state_width` of them.
using ChainState = std::vector<double>;

struct Round {
    std::vector<ChainState> states;            ///< [run * chains + chain]
    std::vector<std::vector<Sample>> samples;  ///< By run.
};

/// How often one kind of move changed a cold chain since the tuning, as a share of its tries.
struct MoveRate {
    std::string move;
    double tries = 0, rate = 0;
};

/// A round depends on nothing but the posterior, the settings, its number and the states before it.
class Sampler {
public:
    /// The posterior is from `make_posterior`.
    Sampler(Executor& executor, const Posterior& posterior, const ChainSettings& settings);

    /// Round 0, with one sample a run: generation 0. Each chain starts from a tree of its own.
    [[nodiscard]] Round start() const;
    /// The same, but every chain starts from this sample.
    [[nodiscard]] Round start_from(const Sample& sample) const;
    /// Round 1 or later, with `kSamplesPerRound` samples a run. So sample s is of generation s times
    /// `sample_every`.
    [[nodiscard]] Round advance(int round, const std::vector<ChainState>& states) const;

    [[nodiscard]] std::size_t state_width() const;
    /// Over all runs. Swaps between chains are one kind.
    [[nodiscard]] std::vector<MoveRate> move_rates(const std::vector<ChainState>& states) const;

private:
    struct Jobs;
    std::shared_ptr<const Jobs> jobs_;
};

/// By run, the first `count` samples after the tuning. Nothing is saved on the way.
std::vector<std::vector<Sample>> draw_samples(Executor& executor, const Posterior& posterior,
                                              const ChainSettings& settings, int count,
                                              const Sample* start = nullptr);

/// An upper estimate of the memory that each running chain takes.
double chain_bytes(const Posterior& posterior);

}  // namespace esr::inline mcmc
