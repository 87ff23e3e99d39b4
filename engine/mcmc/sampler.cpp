#include "engine/mcmc/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/parts.hpp"
#include "engine/mcmc/moves.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/tuning.hpp"
#include "engine/numeric/variates.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/starts.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

/// A `ChainState`, read. A swap exchanges the positions, and the rest stays with the temperature.
struct Saved {
    Position position;
    double log_likelihood = 0;  ///< Given the components, which are then forgotten: a leg draws its own.
    StepSizes sizes;
    Tallies tallies;
};

/// Calls `visit` on each number in turn.
void for_each_number(Saved& saved, const auto& visit) {
    const auto visit_all = [&](auto& numbers) { std::ranges::for_each(numbers, visit); };
    for (Topology& tree : saved.position.trees) {
        visit_all(tree.across);
        visit_all(tree.length);
    }
    visit_all(saved.position.values);
    visit(saved.log_likelihood);
    visit(saved.sizes.step);
    visit_all(saved.sizes.precisions);
    for (Tally& tally : saved.tallies) {
        visit(tally.tries);
        visit(tally.changes);
    }
}

ChainState pack(Saved saved) {
    ChainState state;
    for_each_number(saved, [&](auto number) { state.push_back(number); });
    return state;
}

/// With room for every number.
Saved blank_state(const Posterior& posterior) {
    const std::size_t sets = posterior.partition.is_unlinked() ? posterior.partition.blocks.size() : 1;
    const Position position{std::vector(sets, Topology(posterior.alignment.sequences())),
                            std::vector<double>(Parameters(posterior).size())};
    return {position, 0, first_step_sizes(position)};
}

Saved unpack(Saved blank, const ChainState& state) {
    std::size_t next = 0;
    for_each_number(blank,
                    [&]<class Number>(Number& number) { number = static_cast<Number>(state.at(next++)); });
    return blank;
}

/// Parsimony trees all join long branches, so runs that never left those would seem to agree. Every second
/// run therefore climbs by likelihood first.
Topology starting_topology(const Posterior& posterior, int run, Random& random) {
    if (posterior.tree.size() > 0) return to_topology(posterior.tree);
    Topology tree = parsimony_start(posterior.alignment, random);
    if (run % 2 == 0) return tree;
    const Partition linked = with_linkage(posterior.partition, Linkage::equal, posterior.alignment);
    const Tree rough = climbed(likely_patterns(posterior.alignment, linked, to_tree(tree), kRough), tree);
    return to_topology(
        climbed(likely_patterns(posterior.alignment, linked, rough, kFine), to_topology(rough)));
}

Position random_start(const Posterior& posterior, int run, Random& random) {
    Topology tree = starting_topology(posterior, run, random);
    // Runs that start apart are a better test of their agreement.
    const double factor = std::exp2(2 * draw_uniform(random) - 1);
    for (double& length : tree.length) {
        const double guess = posterior.tree.size() > 0 ? kUninformedTipLength : std::max(length, 1e-3);
        length = factor * std::min(guess, longest_allowed(posterior.length_prior) / 2);
    }
    Position position = blank_state(posterior).position;
    std::ranges::fill(position.trees, tree);
    position.values = Parameters(posterior).start(random);
    return position;
}

double power_of(const ChainSettings& settings, int chain) {
    return 1 / (1 + settings.heat * (chain % settings.chains));
}

/// A run's draws do not depend on how many other runs there are. The swaps count as one more chain.
Random stream_of(const ChainSettings& settings, int round, int run, int chain) {
    const std::uint64_t own_seed = random_stream(settings.seed, run * (settings.chains + 1) + chain)();
    return random_stream(own_seed, round);
}

/// One chain's part of one round. In round 0 an empty state asks for a random start.
struct Leg {
    int round;
    int chain;
    ChainState state;
};

struct LegResult {
    ChainState state;
    std::vector<Sample> samples;  ///< Only from a cold chain.
};

LegResult run_leg(const Leg& leg, const Posterior& posterior, const ChainSettings& settings,
                  const std::vector<SitePatterns>& patterns) {
    Random random = stream_of(settings, leg.round, leg.chain / settings.chains, leg.chain % settings.chains);
    Saved saved = blank_state(posterior);
    if (leg.state.empty()) {
        saved.position = random_start(posterior, leg.chain / settings.chains, random);
    } else {
        saved = unpack(saved, leg.state);
    }
    Chain chain(posterior, patterns, saved.position, power_of(settings, leg.chain), random);
    chain.tallies = saved.tallies;
    LegResult result;
    const auto keep_sample = [&] {
        if (leg.chain % settings.chains == 0)
            result.samples.push_back(to_sample(posterior, chain.position(), chain.marginal_log_likelihood));
    };
    if (leg.round == 0) {
        keep_sample();
    } else {
        const long first = (leg.round - 1L) * kSamplesPerRound * settings.sample_every;
        for (int done = 0; done < kSamplesPerRound * settings.sample_every;) {
            const auto generation = static_cast<int>(std::min<long>(first + done, kTuningGenerations));
            run_generation(chain, saved.sizes, generation);
            if (generation < kTuningGenerations) chain.tallies = {};
            if (++done % settings.sample_every == 0) keep_sample();
        }
    }
    result.state = pack({chain.position(), chain.log_likelihood, saved.sizes, chain.tallies});
    return result;
}

Task<Leg, LegResult> prepare_legs(const Posterior& posterior, const ChainSettings& settings) {
    return [posterior, settings, patterns = patterns_by_lengths(posterior)](const Leg& leg) {
        return run_leg(leg, posterior, settings, patterns);
    };
}

const TaskKind kLegs("generations of a chain", prepare_legs);

/// Neighbours in temperature try in turn, the even pairs in one round and the odd in the next, which carries
/// a position through the temperatures sooner than random pairs do.
void swap_chains(std::span<ChainState> states, const Saved& blank, const ChainSettings& settings, int round,
                 Random random) {
    for (int k = settings.chains == 2 ? 0 : round % 2; k + 1 < settings.chains; k += 2) {
        Saved colder = unpack(blank, states[k]), hotter = unpack(blank, states[k + 1]);
        const double log_ratio = (power_of(settings, k) - power_of(settings, k + 1)) *
                                 (hotter.log_likelihood - colder.log_likelihood);
        if (colder.tallies.count(Move::swap, -draw_exponential(random) < log_ratio)) {
            std::swap(colder.position, hotter.position);
            std::swap(colder.log_likelihood, hotter.log_likelihood);
        }
        states[k] = pack(colder);
        states[k + 1] = pack(hotter);
    }
}

}  // namespace

struct Sampler::Jobs {
    TypedJob<Leg, LegResult> legs;
    ChainSettings settings;
    Saved blank;

    [[nodiscard]] Round run(int round, const std::vector<ChainState>& states) const {
        Round result{states, std::vector<std::vector<Sample>>(settings.runs)};
        legs.run(
            states.size(),
            [&](std::size_t k) {
                return Leg{round, static_cast<int>(k), states[k]};
            },
            [&](std::size_t k, LegResult leg) {
                result.states[k] = std::move(leg.state);
                if (k % settings.chains == 0) result.samples[k / settings.chains] = std::move(leg.samples);
            });
        return result;
    }

    [[nodiscard]] Round start(const ChainState& state) const {
        return run(0, std::vector(static_cast<std::size_t>(settings.runs) * settings.chains, state));
    }
};

Sampler::Sampler(Executor& executor, const Posterior& posterior, const ChainSettings& settings)
    : jobs_(new Jobs{kLegs.open(executor, posterior, settings), settings, blank_state(posterior)}) {}

Round Sampler::start() const { return jobs_->start({}); }

Round Sampler::start_from(const Sample& sample) const {
    Saved saved = jobs_->blank;
    saved.position = to_position(sample);
    return jobs_->start(pack(saved));
}

Round Sampler::advance(int round, const std::vector<ChainState>& states) const {
    const ChainSettings& settings = jobs_->settings;
    Round result = jobs_->run(round, states);
    for (int run = 0; run < settings.runs; ++run) {
        swap_chains(std::span(result.states).subspan(static_cast<std::size_t>(run) * settings.chains),
                    jobs_->blank, settings, round, stream_of(settings, round, run, settings.chains));
    }
    return result;
}

std::size_t Sampler::state_width() const { return pack(jobs_->blank).size(); }

std::vector<MoveRate> Sampler::move_rates(const std::vector<ChainState>& states) const {
    std::vector<MoveRate> rates;
    for (std::size_t move = 0; move < kMoveNames.size(); ++move) {
        Tally sum;
        for (std::size_t k = 0; k < states.size(); ++k) {
            if (k % jobs_->settings.chains != 0 && static_cast<Move>(move) != Move::swap) continue;
            const Tally own = unpack(jobs_->blank, states[k]).tallies[move];
            sum = {sum.tries + own.tries, sum.changes + own.changes};
        }
        if (sum.tries > 0)
            rates.push_back({std::string(kMoveNames[move]), sum.tries, sum.changes / sum.tries});
    }
    return rates;
}

std::vector<std::vector<Sample>> draw_samples(Executor& executor, const Posterior& posterior,
                                              const ChainSettings& settings, int count, const Sample* start) {
    const Sampler sampler(executor, posterior, settings);
    Round round = start == nullptr ? sampler.start() : sampler.start_from(*start);
    std::vector<std::vector<Sample>> samples(settings.runs);
    for (int number = 1, drawn = 0; std::ssize(samples[0]) < count; ++number) {
        round = sampler.advance(number, round.states);
        for (int k = 0; k < kSamplesPerRound && std::ssize(samples[0]) < count; ++k) {
            if (++drawn * settings.sample_every <= kTuningGenerations) continue;
            for (int run = 0; run < settings.runs; ++run)
                samples[run].push_back(std::move(round.samples[run][k]));
        }
    }
    return samples;
}

double chain_bytes(const Posterior& posterior) {
    // Four messages for each sequence and column, and the whole-tree likelihood's buffers for one tile.
    const double sequences = posterior.alignment.sequences(), columns = posterior.alignment.columns();
    const auto count = static_cast<double>(components(posterior.partition).size());
    const double tile = std::min(columns * count, std::max(2.0 * kTileTerms, 4 * count));
    double rows = columns;
    for (const Model& model : posterior.partition.models) {
        const std::size_t classes = std::ssize(model.classes) < kManyClasses ? 1 : model.classes.size();
        if (sums_rates_for_regrafts(posterior))
            rows = std::max(
                rows, columns * static_cast<double>(components(model).size()) / static_cast<double>(classes));
    }
    const double running = (sizeof(kernel::Row) + 8) * (rows * (4 * sequences + 30) + tile * 6 * sequences) +
                           columns * (24 * sequences + 48 * count);
    return posterior.tree.size() > 0
               ? running
               : std::max(running, incremental_bytes(posterior.alignment, posterior.partition));
}

}  // namespace esr::inline mcmc
