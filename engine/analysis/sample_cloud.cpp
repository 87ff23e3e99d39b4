#include "engine/analysis/sample_cloud.hpp"

#include <algorithm>
#include <cmath>

#include "engine/reconstruct/sequences.hpp"
#include "models/vectors.hpp"

namespace esr::inline analysis {
namespace {

constexpr int kTemperatures = 60;

}  // namespace

SampleCloud sample_cloud(const Alignment& alignment, const SchemeResults& results, int sequence, int samples,
                         std::uint64_t seed) {
    const std::vector<ScoredResidue> residues = scored_residues(alignment, results, sequence);
    std::vector<float> scored(alignment.columns());
    for (const ScoredResidue& residue : residues) scored[residue.column] = 1;
    const NodeView node{results.row(sequence), scored};
    const ScoredSequence best = most_probable(node);
    const ScoredSequence truth = score_sequence(node, alignment.rows[sequence]);
    const auto point = [&](const ScoredSequence& candidate) {
        const double mistakes = count_differences(candidate.aligned, truth.aligned);
        const double differences = count_differences(candidate.aligned, best.aligned);
        return CloudPoint{candidate.log_probability, differences, mistakes, candidate.average_probability(),
                          1 - mistakes / truth.length};
    };

    SampleCloud cloud{.sequence = sequence,
                      .most_probable = point(best),
                      .truth = point(truth),
                      .counts = count_mistakes(residues)};
    cloud.expected = {expected_log_probability(node), best.expected_mistakes, cloud.counts.sampled.mean,
                      kUndefined, truth.average_probability()};
    Random random = random_stream(seed, sequence);
    for (const ScoredSequence& sample : sample_sequences(node, {}, samples, random)) {
        cloud.samples.push_back(point(sample));
    }
    for (int step = 0; step < kTemperatures; ++step) {
        const Sampling tempering{.temperature =
                                     0.5 * std::pow(100.0, static_cast<double>(step) / kTemperatures)};
        cloud.tempered.push_back(point(sample_sequences(node, tempering, 1, random).front()));
    }
    return cloud;
}

std::vector<int> spanning_sequences(const Statistics& basic) {
    const std::vector<double>& residues = find_statistic(basic, "residues").by_sequence;
    const std::vector<double>& probability = find_statistic(basic, "average_probability").by_sequence;
    const double least = std::max(1.0, median_of(residues) / 2);
    auto rows = indices_where<int>(residues.size(), [&](int row) { return residues[row] >= least; });
    if (rows.empty()) return rows;
    std::ranges::stable_sort(rows, {}, [&](int row) { return probability[row]; });
    std::vector<int> chosen{rows[rows.size() * 3 / 4], rows[rows.size() / 4], rows.front()};
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    return chosen;
}

}  // namespace esr::inline analysis
