#include "workflows/mcmc.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "engine/core/error.hpp"
#include "io/formats/text.hpp"
#include "io/store/findings.hpp"
#include "io/store/round_store.hpp"
#include "io/tables/mcmc_tables.hpp"
#include "io/tables/mrbayes_files.hpp"
#include "models/library.hpp"
#include "workflows/output/files.hpp"
#include "workflows/resources.hpp"
#include "workflows/study_store.hpp"

namespace esr::workflows {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostRuns = 64, kMostChains = 64, kMostSampleEvery = 100'000, kMostGenerations = 1'000'000'000;
constexpr int kMostBurnIn = 90;
/// Each check comes a tenth later than the last, so together they cost about eleven times the last.
constexpr int kCheckSpacing = 10;
/// Under the stopping rule the store starts with room for so many rounds, and doubles it.
constexpr int kFirstRoom = 64;
/// While the store grows, the memory holds its rows about three times, beside the history of the splits.
constexpr double kCopiesInMemory = 4;
constexpr std::chrono::seconds kSaveInterval{1};

int last_generation(const McmcOptions& options) {
    return options.generations.value_or(options.most_generations.value_or(kDefaultMostGenerations));
}

void check_options(const Inputs& inputs, const McmcOptions& options) {
    check_prefix(options.output.path);
    inputs.require_one_model();
    if (inputs.fixed_branches)
        throw InputError("esr mcmc samples the branches' lengths, and cannot keep them");
    if (std::ranges::count(inputs.models.front().models, kAutoModel, &Model::name) > 0)
        throw InputError(
            "esr mcmc does not screen models: name one, as esr models suggests, or give --matrices");
    const ChainSettings& chains = options.chains;
    require_range("--runs", chains.runs, 1, kMostRuns);
    require_range("--chains", chains.chains, 1, kMostChains);
    require_range("--heat", chains.heat, 0, 100);
    require_range("--sample-every", chains.sample_every, 1, kMostSampleEvery);
    require_range("--burn-in", options.burn_in, 0, kMostBurnIn);
    if (options.generations && options.most_generations)
        throw InputError(
            "--generations replaces the stopping rule, and --max-generations limits it: give one");
    if (chains.runs == 1 && !options.generations)
        throw InputError("the stopping rule compares runs, so --runs 1 needs --generations");
    const char* option = options.generations ? "--generations" : "--max-generations";
    require_range(option, last_generation(options), 1, kMostGenerations);
    if (const int least = first_tuned_sample(chains) * chains.sample_every;
        last_generation(options) < least) {
        throw InputError(
            fmt::format("{} must be {} or more: the first {} tune the moves, and give no sample to use",
                        option, least, kTuningGenerations));
    }
}

/// In the library's spelling, each once.
std::vector<std::string> published_matrices(const std::vector<std::string>& words) {
    const std::vector<std::string> known = matrix_names();
    std::vector<std::string> names;
    const auto add = [&](std::string_view word) {
        const auto name =
            std::ranges::find_if(known, [&](const std::string& one) { return equals_any_case(one, word); });
        if (name == known.end())
            throw InputError(fmt::format("--matrices: {} is not mixed, or one of {}", quote(word),
                                         fmt::join(known, ", ")));
        if (std::ranges::count(names, *name) == 0) names.push_back(*name);
    };
    for (const std::string& word : words) {
        if (equals_any_case(word, "mixed")) {
            std::ranges::for_each(kMixedMatrices, add);
        } else {
            add(word);
        }
    }
    return names;
}

void begin_store(StudyStore& store, const Posterior& posterior, const ChainSettings& chains) {
    const Alignment& alignment = posterior.alignment;
    store.begin(settings_words(posterior, chains), [&](Fingerprint& add) {
        add(alignment.names, alignment.rows, alignment.alphabet, alignment.is_3di, posterior.partition,
            posterior.tree, posterior.length_prior.kind, posterior.length_prior.value, posterior.matrices,
            chains.seed, chains.runs, chains.chains, chains.heat, chains.sample_every);
    });
    write_posterior(store.writer(), posterior, chains);
}

/// The round that holds a generation's sample.
int round_of(int generation, const ChainSettings& chains) {
    return (generation / chains.sample_every + kSamplesPerRound - 1) / kSamplesPerRound;
}

/// The rounds of the runs, in order: from the store while it has them, and then from the sampler.
class Rounds {
public:
    /// Refuses a run that is too large from the start, before it has left a store behind.
    Rounds(const Context& context, const Posterior& posterior, const McmcOptions& options)
        : context_(context),
          posterior_(posterior),
          options_(options),
          sampler_(context.executor, posterior, options.chains) {
        require_memory(room_at(0),
                       "raise --sample-every, or use fewer threads or a model with fewer classes");
    }

    void open(StoreWriter& writer) {
        writer_ = &writer;
        stored_ = std::make_unique<RoundStore>(writer, posterior_, options_.chains, sampler_.state_width(),
                                               context_.command);
        if (stored_->rounds() > 0) states_ = stored_->states(stored_->rounds() - 1);
    }

    /// By run.
    std::vector<std::vector<Sample>> samples(int round) {
        if (round < stored_->rounds()) {
            const int first = RoundStore::samples_in(round);
            return vector_of(counting(options_.chains.runs), [&](int run) {
                return vector_of(counting(RoundStore::samples_in(round + 1) - first, first),
                                 [&](int number) { return stored_->sample(run, number); });
            });
        }
        if (round >= stored_->room()) make_room(round);
        if (Clock::now() >= due_) save();
        unsaved_.push_back(round == 0 ? sampler_.start() : sampler_.advance(round, states_));
        states_ = unsaved_.back().states;
        return unsaved_.back().samples;
    }

    void save() {
        stored_->save(std::exchange(unsaved_, {}));
        due_ = Clock::now() + kSaveInterval;
    }

    [[nodiscard]] const RoundStore& stored() const { return *stored_; }
    /// Up to a round that is saved.
    [[nodiscard]] std::vector<MoveRate> move_rates(int round) const {
        return sampler_.move_rates(stored_->states(round));
    }

private:
    [[nodiscard]] int room_at(int round) const {
        const int all = round_of(last_generation(options_), options_.chains) + 1;
        return options_.generations ? all : std::min(all, std::max(kFirstRoom, 2 * round));
    }

    [[nodiscard]] double bytes(int rounds) const {
        return round_bytes(posterior_, options_.chains, sampler_.state_width(), rounds);
    }

    /// The master holds the samples, and any host may run all the chains that it has threads for.
    void require_memory(int rounds, const std::string& advice) const {
        double master = kCopiesInMemory * bytes(rounds);
        for (const Host& host : context_.executor.hosts()) {
            const int chains = std::min(options_.chains.runs * options_.chains.chains, host.threads);
            const double need =
                idle_bytes(host) + chains * chain_bytes(posterior_) + std::exchange(master, 0);
            if (host.memory_bytes <= 0 || need <= host.memory_bytes) continue;
            throw InputError(fmt::format(
                "the run needs about {} of memory on {}, which has {} available; ask for more memory, or {}",
                format_bytes(need), host.name, format_bytes(host.memory_bytes), advice));
        }
    }

    void make_room(int round) {
        save();
        const int room = room_at(round),
                  reached = (RoundStore::samples_in(round) - 1) * options_.chains.sample_every;
        require_memory(room, fmt::format("give --generations {} to end with the samples so far", reached));
        // The outgrown rows stay in the file, and the findings go into a copy of all that.
        writer_->require_room(3 * bytes(room));
        stored_->reserve(room);
    }

    const Context& context_;
    const Posterior& posterior_;
    const McmcOptions& options_;
    Sampler sampler_;
    StoreWriter* writer_ = nullptr;
    std::unique_ptr<RoundStore> stored_;
    std::vector<ChainState> states_;  ///< After the latest round.
    std::vector<Round> unsaved_;
    Clock::time_point due_;
};

/// The checks fall on the same rounds whether those are new or stored, so a run that resumes stops where an
/// unbroken one does.
void run_chains(const Context& context, const McmcOptions& options, Rounds& rounds, McmcResults& results) {
    const ChainSettings& chains = options.chains;
    const int most_samples = last_generation(options) / chains.sample_every + 1;
    const int stored = std::min(most_samples, RoundStore::samples_in(rounds.stored().rounds()));
    if (stored > 1)
        context.note(
            fmt::format("the store has {} generations of each run", (stored - 1) * chains.sample_every));
    Progress progress(context, "Sampling", options.generations ? (most_samples - 1) * chains.sample_every : 0,
                      std::max(0, stored - 1) * chains.sample_every, "generations");
    RunHistory history(results.posterior, chains.runs);
    SampleRange used;
    std::string agreement;
    // From here on a burn-in of a quarter, which other programs apply to the files, covers the tuning.
    int check = round_of(4 * first_tuned_sample(chains) * chains.sample_every, chains);
    for (int round = 0; used.end < most_samples; ++round) {
        throw_if_stopped();
        const std::vector<std::vector<Sample>> samples = rounds.samples(round);
        const int count = std::min(static_cast<int>(samples.front().size()), most_samples - used.end);
        for (int run = 0; run < chains.runs; ++run)
            for (const Sample& sample : std::span(samples[run]).first(count)) history.add(run, sample);
        used = after_burn_in(used.end + count, options.burn_in, chains);
        const int generation = (used.end - 1) * chains.sample_every;
        if (round == check || used.end == most_samples) {
            check += std::max(1, check / kCheckSpacing);
            if (const double asdsf = history.asdsf(used.first);
                !std::isnan(asdsf) && results.posterior.tree.size() == 0) {
                results.checks.push_back({generation, asdsf});
                agreement = fmt::format(", ASDSF {:.4f} (aim {})", asdsf, kMostAsdsf);
            }
            if (!options.generations && history.has_converged(used.first)) break;
        }
        if (round == 0 || used.end <= stored) continue;
        options.generations ? progress.advance(static_cast<std::size_t>(count) * chains.sample_every)
                            : progress.status(fmt::format("generation {}{}", generation, agreement));
    }
    rounds.save();
    results.summary = history.summary(used.first);
    results.consensus = consensus_tree(results.summary.splits, options.consensus);
    results.moves = rounds.move_rates(round_of(results.generations(), chains));
}

std::string run_file(const std::string& prefix, int run, char kind) {
    return fmt::format("{}.run{}.{}", prefix, run + 1, kind);
}

OutputSet output_set(const std::string& prefix, int runs) {
    OutputSet set{"mcmc", {prefix + ".con.tre", prefix + ".trprobs", prefix + ".data.nex"}};
    for (int run = 0; run < runs; ++run)
        set.paths.insert(set.paths.end(), {run_file(prefix, run, 'p'), run_file(prefix, run, 't')});
    return set;
}

void write_files(const Context& context, OutputFiles& files, const std::string& prefix,
                 const MrBayesFiles& writer) {
    const int runs = writer.results.settings.runs;
    for (int run = 0; run < runs; ++run) {
        writer.write_values(files.open(run_file(prefix, run, 'p')), run);
        writer.write_trees(files.open(run_file(prefix, run, 't')), run);
    }
    writer.write_data(files.open(prefix + ".data.nex"));
    writer.write_consensus(files.open(prefix + ".con.tre"));
    writer.write_topologies(files.open(prefix + ".trprobs"));
    files.commit();
    context.note(
        fmt::format("wrote {0}.con.tre, {0}.trprobs, and the samples to {0}.h5, {0}.run1.p{1} {0}.run1.t{2}",
                    prefix, runs == 1 ? " and" : ",", runs == 1 ? "" : " and so on"));
    const std::vector<std::string>& names = writer.results.posterior.alignment.names;
    const std::vector<std::string> words = mrbayes_names(names);
    if (const auto [name, word] = std::ranges::mismatch(names, words); name != names.end())
        context.note(fmt::format("the .t files spell names so that MrBayes can read them, such as {} for {}",
                                 *word, quote(*name)));
}

}  // namespace

McmcResults sample_posterior(const Context& context, const Inputs& inputs, const McmcOptions& options) {
    const StopScope scope(context.stop);
    check_options(inputs, options);
    McmcResults results{make_posterior({inputs.alignment, inputs.models.front(), inputs.tree,
                                        options.length_prior, published_matrices(options.matrices)}),
                        options.chains,
                        options.generations.has_value(),
                        {},
                        options.consensus};
    if (options.no_data) results.posterior = without_data(std::move(results.posterior));
    Rounds rounds(context, results.posterior, options);

    const std::string& prefix = options.output.path;
    Output output = options.output.sparing(inputs.sources);
    OutputFiles files(context, output, output_set(prefix, options.chains.runs));
    output.path += ".h5";
    StudyStore store(context, output, "mcmc");
    begin_store(store, results.posterior, options.chains);
    rounds.open(store.writer());
    try {
        run_chains(context, options, rounds, results);
    } catch (const Stopped&) {
        rounds.save();
        throw;
    }
    write_outcome(store.writer(), results.summary.used, results.summary.converged);
    store.finish(findings_of(results));
    const std::string settings = read_study_header(*store.reader()).settings;
    write_files(context, files, prefix,
                {results, [&](int run, int number) { return rounds.stored().sample(run, number); },
                 checksum(settings.data(), settings.size())});
    if (!results.summary.converged) context.note("warning: " + convergence_sentence(results));
    return results;
}

}  // namespace esr::workflows
