// Sets the cells of `esr cv --posterior` beside chains that never saw them, and prints a row for each cell.
//
//     bench_blank_cells RUN.h5 PREFIX.h5 CHAINS GENERATIONS
//
// Each chain starts from a parsimony tree of its own, and lacks three residues of different sequences and
// columns: a flagged one, one of the unflagged with the largest standard errors, and one drawn at random.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "engine/core/random.hpp"
#include "engine/cv/posterior_chains.hpp"
#include "io/store/posterior.hpp"
#include "io/store/run.hpp"
#include "io/store/weights_layout.hpp"

namespace esr {
namespace {

constexpr std::array kKinds{"flagged", "hardest", "random"};

/// For each kind, its cells in the order in which they are taken.
std::array<std::vector<Cell>, kKinds.size()> candidates(const Alignment& alignment,
                                                        const SchemeResults& results) {
    const auto index = [&](Cell cell) { return results.index(cell.sequence, cell.column); };
    std::vector<Cell> flagged, trusted;
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        for (const ScoredResidue& residue : scored_residues(alignment, results, sequence)) {
            const Cell cell{sequence, residue.column};
            (results.converged[index(cell)] != 0 ? trusted : flagged).push_back(cell);
        }
    }
    Random random = random_stream(1);
    for (std::vector<Cell>* cells : {&flagged, &trusted})
        for (int k = 1; k < std::ssize(*cells); ++k)
            std::swap((*cells)[k], (*cells)[draw_index(random, k + 1)]);
    std::vector<Cell> hardest = trusted;
    std::ranges::stable_sort(hardest, std::greater(),
                             [&](Cell cell) { return results.error_estimate[index(cell)]; });
    return {flagged, hardest, trusted};
}

void compare(const std::string& store, const std::string& samples, int chains, int generations) {
    const StoreReader reader(store);
    StoredPosterior stored = read_posterior(samples, kMostToWeigh);
    const std::vector<RunModel> models = read_run(reader).models;
    const auto model = std::ranges::find_if(models, [&](const RunModel& one) {
        return one.posterior && one.posterior->fingerprint == stored.fingerprint;
    });
    if (model == models.end()) throw std::runtime_error("the store lacks this posterior");
    const SchemeResults results = read_results(reader, model->label, Scheme::site);
    const std::vector<double> weighted = read_weighted_lnp(reader, model->label);
    const Posterior& posterior = stored.posterior;
    const Alignment& alignment = posterior.alignment;
    auto left = candidates(alignment, results);
    fmt::print("kind\tsequence\tcolumn\tunweighted\tweighted\tstored\tstored_error\tchain\tchain_error\n");
    for (int chain = 0; chain < chains; ++chain) {
        std::vector<Cell> cells;
        std::vector<const char*> kinds;
        for (std::size_t kind = 0; kind < kKinds.size(); ++kind) {
            const auto apart = std::ranges::find_if(left[kind], [&](Cell cell) {
                return std::ranges::none_of(cells, [&](Cell other) {
                    return other.sequence == cell.sequence || other.column == cell.column;
                });
            });
            if (apart == left[kind].end()) continue;
            cells.push_back(*apart);
            kinds.push_back(kKinds[kind]);
            for (std::vector<Cell>& others : left) std::erase(others, cells.back());
        }
        const Posterior blank = without_cells(posterior, cells);
        std::vector<Sample> drawn =
            draw_samples(inline_executor(), blank, {.seed = 1000U + chain, .runs = 1, .sample_every = 1},
                         generations)
                .front();
        drawn.erase(drawn.begin(), drawn.begin() + generations / 10);
        const std::vector<Prediction> real = average_over(alignment, blank, drawn, cells);
        const std::vector<Prediction> seen =
            average_over(alignment, posterior, stored.samples.front(), cells);
        for (std::size_t k = 0; k < cells.size(); ++k) {
            const std::size_t index = results.index(cells[k].sequence, cells[k].column);
            const auto lnp = [&](const Distribution& own) {
                return log_probability_of(alignment, cells[k], own);
            };
            fmt::print("{}\t{}\t{}\t{:.4f}\t{:.4f}\t{:.4f}\t{:.4f}\t{:.4f}\t{:.4f}\n", kinds[k],
                       alignment.names[cells[k].sequence], cells[k].column + 1, lnp(seen[k].probabilities),
                       weighted.at(index), lnp(results.probabilities[index]), results.error_estimate[index],
                       lnp(real[k].probabilities), real[k].error_estimate);
        }
        std::fflush(stdout);
    }
}

}  // namespace
}  // namespace esr

int main(int count, char** words) try {
    if (count != 5) throw std::runtime_error("usage: bench_blank_cells RUN.h5 PREFIX.h5 CHAINS GENERATIONS");
    esr::compare(words[1], words[2], std::stoi(words[3]), std::stoi(words[4]));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
