#include "io/store/round_store.hpp"

#include <algorithm>

#include "io/store/findings.hpp"

namespace esr::inline store {
namespace {

/// By row of a study, whether it is there.
std::vector<bool> rows_present(const StoreReader& store, const char* study) {
    return vector_of(read_task_rows(store, study), [](const auto& row) { return !row.empty(); });
}

std::size_t first_missing(const std::vector<bool>& present) {
    return std::find(present.begin(), present.end(), false) - present.begin();
}

void drop_from(StoreWriter& store, const char* study, const std::vector<bool>& present, std::size_t first) {
    const auto rows =
        indices_where(present.size(), [&](std::size_t row) { return row >= first && present[row]; });
    if (!rows.empty()) store.write({done_patch(study_group(study), rows, false)});
}

}  // namespace

RoundStore::RoundStore(StoreWriter& store, const Posterior& posterior, const ChainSettings& settings,
                       std::size_t state_width, std::string command)
    : store_(store),
      runs_(settings.runs),
      sample_format_(sample_format(posterior)),
      chains_format_(chains_format(settings.runs * settings.chains, state_width)),
      command_(std::move(command)) {
    const std::vector<bool> samples = rows_present(*store.reader(), kSamplesStudy);
    const std::vector<bool> chains = rows_present(*store.reader(), kChainsStudy);
    const auto rounds_in = [&](std::size_t sample_rows, std::size_t chain_rows) {
        const std::size_t whole = (sample_rows / runs_ + kSamplesPerRound - 1) / kSamplesPerRound;
        return static_cast<int>(std::min(whole, chain_rows));
    };
    rounds_ = rounds_in(first_missing(samples), first_missing(chains));
    // Another processor may round differently, and its chains must not be continued by the samples of this
    // one's.
    drop_from(store, kChainsStudy, chains, rounds_);
    drop_from(store, kSamplesStudy, samples, samples_in(rounds_) * runs_);
    if (rounds_ > 0) reserve(rounds_in(samples.size(), chains.size()));
}

void RoundStore::reserve(int rounds) {
    const std::string settings = read_study_header(*store_.reader()).settings;
    // The old rows go first, so that the memory does not hold both.
    samples_.reset();
    chains_.reset();
    samples_ = std::make_unique<TaskRows>(
        store_, sample_format_.layout(kSamplesStudy, settings, samples_in(rounds) * runs_), command_);
    chains_ =
        std::make_unique<TaskRows>(store_, chains_format_.layout(kChainsStudy, settings, rounds), command_);
    room_ = rounds;
}

void RoundStore::save(std::span<const Round> rounds) {
    for (const Round& round : rounds) {
        for (std::size_t run = 0; run < runs_; ++run) {
            std::size_t number = samples_in(rounds_);
            for (const Sample& sample : round.samples[run])
                samples_->put(number++ * runs_ + run, sample_format_.write(sample));
        }
        chains_->put(rounds_++, chains_format_.write(round.states));
    }
    if (rounds.empty()) return;
    samples_->flush();
    chains_->flush();
}

Sample RoundStore::sample(int run, int number) const {
    return sample_format_.read({samples_->rows().at(number * runs_ + run)}).front().value();
}

std::vector<ChainState> RoundStore::states(int round) const {
    return chains_format_.read({chains_->rows().at(round)}).front().value();
}

double round_bytes(const Posterior& posterior, const ChainSettings& settings, std::size_t state_width,
                   int rounds) {
    const auto sample_width = static_cast<double>(sample_format(posterior).write({}).size());
    return sizeof(double) * settings.runs *
           (sample_width * RoundStore::samples_in(rounds) +
            static_cast<double>(state_width) * settings.chains * rounds);
}

}  // namespace esr::inline store
