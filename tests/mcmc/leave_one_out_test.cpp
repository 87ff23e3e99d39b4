#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <set>

#include "engine/core/parts.hpp"
#include "engine/cv/posterior_chains.hpp"
#include "engine/mcmc/sampler.hpp"
#include "io/formats/model/model_string.hpp"
#include "tests/engine/oracle.hpp"

namespace esr {
namespace {

/// b differs from a in one residue. Only the last two columns group a with c, and e with f.
const Alignment kFamily{{"a", "b", "c", "d", "e", "f"},
                        {"MKVLAAGIDTERSWLNPQYF", "MKVLAAGIDSERSWLNPQYF", "MKILSAGVDTEKSWLNP-YF",
                         "MRVLAAGIETDRSWMNPQHL", "MKVIAAGLDTERAWLDPQWL", "MKVLGAGIBTQRSWLNAQWL"}};

PosteriorSamples sample(const Posterior& given, int runs, int count, std::uint64_t seed = 1) {
    const Posterior posterior = make_posterior(given);
    return pool_samples(posterior,
                        draw_samples(inline_executor(), posterior, {.seed = seed, .runs = runs}, count));
}

std::map<Cell, WeightedCell> weighted(const PosteriorSamples& sampled, int most_cells = 1000,
                                      Executor& executor = inline_executor()) {
    const CellGrid grid(sampled.posterior.alignment, most_cells);
    TaskRecord<std::vector<WeightedCell>> record(grid.tasks());
    weigh_cells(executor, sampled, grid, record);
    std::map<Cell, WeightedCell> all;
    for (std::size_t task = 0; task < grid.tasks(); ++task) {
        const std::vector<Cell> cells = grid.cells(task);
        EXPECT_LE(cells.size(), most_cells);
        for (std::size_t k = 0; k < cells.size(); ++k)
            EXPECT_TRUE(all.emplace(cells[k], record[task][k]).second);
    }
    EXPECT_EQ(all.size(), sampled.posterior.alignment.sequences() * sampled.posterior.alignment.columns());
    return all;
}

/// The probability of some states in a cell, given the rest of its column, as a ratio of two enumerations.
double enumerated(const Posterior& posterior, const Sample& one, Cell cell, StateSet states) {
    const Part part = part_of(posterior.alignment, one.tree, partition_of(posterior, one),
                              posterior.partition.block_of(cell.column));
    const test::Enumeration oracle(part.tree, part.partition.model());
    Column column = column_states(posterior.alignment, cell.column);
    column[cell.sequence] = states;
    const double with = oracle.likelihood(column);
    column[cell.sequence] = kAnyState;
    return with / oracle.likelihood(column);
}

/// Two parts whose columns pair, as amino acids do with their 3Di states. The first counts its frequencies.
Posterior paired(Linkage linkage) {
    Alignment alignment{{"a", "b", "c", "d"}, {"AKDVLL", "AR-VLP", "SKBD-P", "SKNDVP"}};
    alignment.mates = {3, 4, 5, 0, 1, 2};
    Partition partition(parse_model("LG+F"));
    partition.models.push_back(parse_model("WAG"));
    partition.blocks = {{.model = 0, .name = "first"}, {.model = 1, .name = "second"}};
    partition.block_by_column = {0, 0, 0, 1, 1, 1};
    return {alignment, with_linkage(partition, linkage, alignment)};
}

TEST(LeaveOneOut, EqualsItsDefinitionWithMatesPartsAndCountedFrequencies) {
    for (const Linkage linkage : {Linkage::scaled, Linkage::free}) {
        // With a fifth of the samples tied for the largest weight, nothing is smoothed.
        PosteriorSamples sampled = sample(paired(linkage), 1, 5);
        const std::vector<Sample> distinct = sampled.samples;
        for (int s = 5; s < 100; ++s) sampled.samples.push_back(distinct[s % 5]);
        const std::map<Cell, WeightedCell> found = weighted(sampled);
        const Posterior& posterior = sampled.posterior;
        const Alignment& alignment = posterior.alignment;
        // A residue, its mate, one whose mate is a gap, a gap whose mate is not, and an ambiguous letter.
        for (const Cell cell : {Cell{0, 0}, {0, 3}, {2, 1}, {1, 2}, {2, 2}}) {
            const Cell mate{cell.sequence, alignment.mate(cell.column)};
            const auto shown = [&](Cell at) { return alignment.states(at.sequence, at.column); };
            const bool is_gap = shown(cell) == kAnyState;
            Posterior recounted = posterior;
            recounted.alignment.rows[cell.sequence][cell.column] = '-';
            recounted = make_posterior(recounted);
            for (const char letter : {'A', 'K', 'V'}) {
                double sum = 0, weights = 0;
                for (const Sample& one : distinct) {
                    const double weight = is_gap ? 1
                                                 : 1 / enumerated(posterior, one, cell, shown(cell)) /
                                                       enumerated(posterior, one, mate, shown(mate));
                    sum += weight * enumerated(recounted, one, cell, state_set(letter));
                    weights += weight;
                }
                EXPECT_NEAR(found.at(cell).probabilities[single_state(state_set(letter))] / (sum / weights),
                            1, 1e-5)
                    << cell.sequence << ' ' << cell.column << ' ' << letter;
            }
            EXPECT_EQ(found.at(cell).flagged, !is_gap);
        }
    }
}

TEST(LeaveOneOut, DoesNotDependOnTheTasks) {
    const PosteriorSamples sampled = sample({kFamily, parse_model("LG+G4")}, 2, 15);
    const std::map<Cell, WeightedCell> whole = weighted(sampled),
                                       cut = weighted(sampled, 4, *thread_executor(2));
    for (const auto& [cell, one] : whole) {
        EXPECT_EQ(cut.at(cell).probabilities, one.probabilities);
        EXPECT_EQ(cut.at(cell).shape, one.shape);
    }
}

TEST(LeaveOneOut, SlowAgreesWithChainsThatNeverSawTheCell) {
    const PosteriorSamples sampled = sample({kFamily, parse_model("LG")}, 2, 1000);
    const std::map<Cell, WeightedCell> found = weighted(sampled);
    double flattery = 0;
    for (const Cell cell : {Cell{0, 0}, {2, 2}, {3, 18}, {4, 18}, {2, 19}, {0, 9}}) {
        Alignment blank = kFamily;
        blank.rows[cell.sequence][cell.column] = '-';
        const PosteriorSamples again = sample({blank, parse_model("LG")}, 1, 1000, 2);
        const Prediction real =
            average_over(kFamily, again.posterior, again.samples, std::array{cell}).front();
        const Prediction seen =
            average_over(kFamily, sampled.posterior, sampled.samples, std::array{cell}).front();
        const auto lnp = [&](const auto& one) {
            return log_probability_of(kFamily, cell, one.probabilities);
        };
        const WeightedCell& own = found.at(cell);
        const double error = std::hypot(own.error, real.error_estimate);
        EXPECT_LT(error, 0.25);
        EXPECT_NEAR(lnp(own), lnp(real), 4 * error) << cell.sequence << ' ' << cell.column;
        flattery = std::max(flattery, (lnp(seen) - lnp(real)) / error);
    }
    EXPECT_GT(flattery, 8);  // So the samples without their weights would fail.
}

TEST(LeaveOneOut, AFlaggedCellKeepsTheLessFavourablePrediction) {
    const PosteriorSamples sampled = sample({kFamily, parse_model("LG")}, 1, 2);
    const auto claiming = [](Cell cell, float probability) {
        FlaggedCell one{cell};
        one.weighted.probabilities.fill((1 - probability) / (kStates - 1));
        one.weighted.probabilities[kFamily.state(cell.sequence, cell.column)] = probability;
        return one;
    };
    const FlaggedCell flattered = claiming({1, 9}, 0.99), slighted = claiming({0, 0}, 0.01);
    std::vector<Prediction> found;
    run_blank_chains(inline_executor(), sampled, {{flattered, slighted}},
                     [&](const auto& cells) { found = cells; });
    ASSERT_EQ(found.size(), 2);
    // Without its S, b is a's twin, so it should have a's T.
    EXPECT_GT(found[0].probabilities[kFamily.state(0, 9)], 0.8);
    EXPECT_EQ(found[1].probabilities, slighted.weighted.probabilities);
    for (const Prediction& one : found) EXPECT_FALSE(one.converged);
}

TEST(LeaveOneOut, ChainsHideMatesAndCountAgain) {
    const Posterior posterior = make_posterior(paired(Linkage::scaled));
    const Posterior blank = without_cells(posterior, std::array{Cell{1, 1}});
    EXPECT_EQ(blank.alignment.rows[1], "A--V-P");
    const int arginine = single_state(state_set('R'));
    EXPECT_GT(posterior.partition.models[0].classes[0].frequencies[arginine], 0.05);
    EXPECT_LT(blank.partition.models[0].classes[0].frequencies[arginine], 1e-5);
}

TEST(LeaveOneOut, FlaggedCellsShareFewChains) {
    Alignment alignment{{}, std::vector(10, std::string(8, 'A'))};
    alignment.mates = {4, 5, 6, 7, 0, 1, 2, 3};
    const auto flagged = vector_of(counting(80), [](int cell) { return FlaggedCell{{cell / 8, cell % 8}}; });
    const auto groups = deal_to_chains(alignment, flagged);
    EXPECT_EQ(groups.size(), kMostBlankChains);
    std::set<Cell> dealt;
    for (const auto& group : groups) {
        const std::vector<Cell> cells = vector_of(group, &FlaggedCell::cell);
        for (const Cell cell : cells) {
            EXPECT_TRUE(dealt.insert(cell).second);
            EXPECT_EQ(std::ranges::count(cells, cell.column, &Cell::column), 1);
            EXPECT_EQ(std::ranges::count(cells, Cell{cell.sequence, alignment.mate(cell.column)}), 1);
        }
    }
    EXPECT_EQ(dealt.size(), flagged.size());
}

}  // namespace
}  // namespace esr
