#include "engine/analysis/mistakes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/model.hpp"
#include "models/vectors.hpp"

namespace esr::inline analysis {
namespace {

/// The chemical distances of Grantham (1974, Science 185:862), as tabulated in PAML.
// clang-format off
constexpr std::array<int, kStatePairs> kGranthamDistances{
    111,
    111, 85,
    126, 96,  23,
    195, 180, 139, 154,
    91,  43,  46,  61,  154,
    107, 54,  41,  45,  170, 29,
    60,  125, 79,  94,  158, 87,  98,
    86,  29,  68,  81,  174, 24,  41,  98,
    94,  98,  149, 168, 197, 109, 134, 136, 94,
    96,  102, 153, 172, 198, 113, 139, 138, 99,  5,
    106, 26,  94,  102, 202, 53,  57,  127, 32,  102, 107,
    85,  92,  141, 160, 196, 101, 126, 127, 86,  10,  14,  95,
    113, 97,  158, 177, 205, 116, 140, 153, 100, 21,  22,  102, 29,
    27,  103, 90,  108, 169, 75,  94,  42,  76,  96,  98,  103, 87,  114,
    99,  109, 46,  66,  112, 68,  80,  55,  89,  142, 144, 121, 135, 155, 73,
    58,  71,  65,  85,  149, 41,  66,  59,  47,  89,  92,  78,  81,  103, 38,  58,
    148, 101, 174, 191, 215, 130, 152, 184, 115, 61,  61,  110, 67,  40,  147, 177, 129,
    112, 77,  142, 160, 194, 99,  123, 147, 83,  33,  36,  85,  35,  22,  110, 143, 92,  37,
    65,  96,  133, 152, 191, 96,  121, 109, 84,  30,  32,  97,  22,  50,  68,  123, 70,  88,  55,
};
// clang-format on

constexpr int grantham_distance(int a, int b) { return a == b ? 0 : kGranthamDistances[pair_index(a, b)]; }

using Values = std::vector<double>;

double chance_of_missing(float probability) { return std::clamp(1.0 - probability, 0.0, 1.0); }

void record(Reliability& curve, double probability, bool came_true) {
    const int bin = std::clamp(static_cast<int>(probability * kReliabilityBins), 0, kReliabilityBins - 1);
    ++curve.count[bin];
    curve.probability[bin] += probability;
    curve.correct[bin] += came_true ? 1 : 0;
}

void take_means(Reliability& curve) {
    for (int bin = 0; bin < kReliabilityBins; ++bin) {
        curve.probability[bin] = ratio_or_undefined(curve.probability[bin], curve.count[bin]);
        curve.correct[bin] = ratio_or_undefined(curve.correct[bin], curve.count[bin]);
    }
}

/// Sums by sequence, and values by mistake.
struct Tally {
    explicit Tally(int sequences) : mistakes(sequences) {}

    Values mistakes;
    Values expected = mistakes, variance = mistakes, tail = mistakes;
    Values sampled = mistakes, sampled_variance = mistakes, sample_wins = mistakes;
    Values grantham = mistakes, expected_grantham = mistakes;
    Values true_sum = mistakes, smp_sum = mistakes, entropy_sum = mistakes;
    Values true_probability, smp_probability, entropy;
};

void tally_cell(Tally& tally, MistakeAnalysis& analysis, int sequence, const ScoredResidue& residue,
                double entropy) {
    const auto& [distribution, column, truth, best] = residue;
    record(analysis.most_probable, distribution[best], best == truth);
    for (int state = 0; state < kStates; ++state) {
        record(analysis.all_states, distribution[state], state == truth);
        tally.expected_grantham[sequence] += double{distribution[state]} * grantham_distance(truth, state);
    }
    if (best == truth) return;
    tally.grantham[sequence] += grantham_distance(truth, best);
    tally.true_sum[sequence] += tally.true_probability.emplace_back(distribution[truth]);
    tally.smp_sum[sequence] += tally.smp_probability.emplace_back(distribution[best]);
    tally.entropy_sum[sequence] += tally.entropy.emplace_back(entropy);
}

void tally_counts(Tally& tally, MistakeAnalysis& analysis, int sequence, const MistakeCounts& counts) {
    tally.mistakes[sequence] = counts.made;
    tally.expected[sequence] = counts.predicted.mean;
    tally.variance[sequence] = counts.predicted.variance;
    tally.tail[sequence] = counts.predicted.at_least(counts.made);
    tally.sampled[sequence] = counts.sampled.mean;
    tally.sampled_variance[sequence] = counts.sampled.variance;
    tally.sample_wins[sequence] = counts.sampled.below(counts.made);

    const Values& predicted = counts.predicted.probability;
    const std::size_t size = std::max({analysis.expected_sequences.size(), std::size_t{1} + counts.made,
                                       counts.predicted.first + predicted.size()});
    analysis.expected_sequences.resize(size);
    analysis.observed_sequences.resize(size);
    ++analysis.observed_sequences[counts.made];
    for (std::size_t k = 0; k < predicted.size(); ++k) {
        analysis.expected_sequences[counts.predicted.first + k] += predicted[k];
    }
}

Statistic summed(const char* name, const Values& values) { return {name, sum_of(values), values}; }

Statistic divided(const char* name, const Values& numerator, const Values& denominator) {
    Statistic statistic{name, ratio_or_undefined(sum_of(numerator), sum_of(denominator))};
    for (std::size_t row = 0; row < numerator.size(); ++row) {
        statistic.by_sequence.push_back(ratio_or_undefined(numerator[row], denominator[row]));
    }
    return statistic;
}

Statistic deviation(const char* name, const Values& variances) {
    return {name, std::sqrt(sum_of(variances)), vector_of(variances, [](double v) { return std::sqrt(v); })};
}

Statistics count_statistics(const Tally& tally) {
    return {
        summed("mistakes", tally.mistakes),
        summed("expected_mistakes", tally.expected),
        deviation("expected_mistakes_sd", tally.variance),
        {"mistakes_tail_probability", kUndefined, tally.tail},
        summed("sample_mistakes", tally.sampled),
        deviation("sample_mistakes_sd", tally.sampled_variance),
        {"samples_beating_smp", kUndefined, tally.sample_wins},
        divided("true_probability_at_mistakes", tally.true_sum, tally.mistakes),
        divided("smp_probability_at_mistakes", tally.smp_sum, tally.mistakes),
        divided("entropy_at_mistakes", tally.entropy_sum, tally.mistakes),
        {"entropy_at_mistakes_median", median_of(tally.entropy)},
        {"entropy_at_mistakes_skew", skewness_of(tally.entropy)},
    };
}

Statistics grantham_statistics(const Tally& tally) {
    return {
        summed("grantham", tally.grantham),
        summed("expected_grantham", tally.expected_grantham),
        divided("grantham_per_mistake", tally.grantham, tally.mistakes),
        divided("expected_grantham_per_mistake", tally.expected_grantham, tally.sampled),
    };
}

void add_line(Statistics& statistics, const Statistics& basic, const std::string& y, const std::string& x) {
    // Sums over no residue are 0, which is no point of the line.
    Values xs = find_statistic(basic, x).by_sequence;
    const Values& residues = find_statistic(basic, "residues").by_sequence;
    for (std::size_t row = 0; row < xs.size(); ++row) xs[row] = residues[row] > 0 ? xs[row] : kUndefined;
    const Line line = least_squares(xs, find_statistic(basic, y).by_sequence);
    statistics.insert(statistics.end(), {{y + "_slope", line.slope},
                                         {y + "_slope_se", line.slope_error},
                                         {y + "_intercept", line.intercept}});
}

}  // namespace

std::vector<double> column_entropies(const Alignment& alignment) {
    std::vector<StateVector> counts(alignment.columns());
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        for (int column = 0; column < alignment.columns(); ++column) {
            const int state = alignment.state(sequence, column);
            if (state >= 0) ++counts[column][state];
        }
    }
    Values entropies;
    for (const StateVector& column : counts) {
        const double total = sum_of(column);
        double& entropy = entropies.emplace_back();
        for (const double count : column) entropy += count > 0 ? count / total * std::log(total / count) : 0;
    }
    return entropies;
}

MistakeCounts count_mistakes(std::span<const ScoredResidue> residues) {
    int made = 0;
    Values predicted;
    Values sampled;
    for (const auto& [distribution, column, truth, best] : residues) {
        made += best == truth ? 0 : 1;
        predicted.push_back(chance_of_missing(distribution[best]));
        sampled.push_back(chance_of_missing(distribution[truth]));
    }
    return {made, poisson_binomial(predicted), poisson_binomial(sampled)};
}

MistakeAnalysis analyse_mistakes(const Alignment& alignment, const SchemeResults& results,
                                 const Statistics& basic) {
    const Values entropies = column_entropies(alignment);
    MistakeAnalysis analysis;
    Tally tally(alignment.sequences());
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        const std::vector<ScoredResidue> residues = scored_residues(alignment, results, sequence);
        for (const ScoredResidue& residue : residues)
            tally_cell(tally, analysis, sequence, residue, entropies[residue.column]);
        tally.tail[sequence] = tally.sample_wins[sequence] = kUndefined;
        if (!residues.empty()) tally_counts(tally, analysis, sequence, count_mistakes(residues));
    }
    while (!analysis.observed_sequences.empty() && analysis.observed_sequences.back() == 0 &&
           analysis.expected_sequences.back() < 1e-6) {
        analysis.observed_sequences.pop_back();
        analysis.expected_sequences.pop_back();
    }
    take_means(analysis.most_probable);
    take_means(analysis.all_states);
    analysis.true_probability = histogram(tally.true_probability, kHistogramBins, 1);
    analysis.smp_probability = histogram(tally.smp_probability, kHistogramBins, 1);
    analysis.entropy = histogram(tally.entropy, kHistogramBins, kEntropyTop);

    analysis.statistics = count_statistics(tally);
    if (alignment.alphabet == Alphabet::protein) {
        std::ranges::move(grantham_statistics(tally), std::back_inserter(analysis.statistics));
    }
    add_line(analysis.statistics, basic, "fraction_correct", "average_probability");
    add_line(analysis.statistics, basic, "true_lnp", "expected_lnp");
    return analysis;
}

}  // namespace esr::inline analysis
