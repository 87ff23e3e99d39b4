#include "engine/mcmc/tree_summary.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "models/vectors.hpp"

namespace esr::inline mcmc {

bool SplitSummary::is_compared() const {
    return is_inner && std::ranges::max(by_run) >= kLeastComparedFrequency;
}

SampledTrees::SampledTrees(const std::vector<std::vector<Sample>>& by_run) : runs_(by_run.size()) {
    for (int run = 0; run < std::ssize(by_run); ++run)
        for (const Sample& sample : by_run[run]) add(run, sample.tree);
}

void SampledTrees::add(int run, const Tree& tree) {
    sequences_ = std::ranges::max(tree.sequence) + 1;
    std::vector<std::pair<int, double>> branches;
    for (const auto& [split, length] : split_lengths(tree))
        branches.emplace_back(numbers_.try_emplace(split, numbers_.size()).first->second, length);
    std::ranges::sort(branches);
    runs_.at(run).push_back({vector_of(branches, &std::pair<int, double>::first),
                             vector_of(branches, &std::pair<int, double>::second)});
}

std::vector<SplitSummary> SampledTrees::frequencies(int first) const {
    const std::size_t runs = runs_.size();
    std::vector<SplitSummary> all(numbers_.size(), {.by_run = std::vector<double>(runs)});
    for (std::size_t run = 0; run < runs; ++run) {
        for (const Branches& tree : std::span(runs_[run]).subspan(first))
            for (const int number : tree.splits) ++all[number].by_run[run];
    }
    const auto samples = static_cast<double>(runs_.front().size() - first);
    for (const auto& [split, number] : numbers_) {
        SplitSummary& one = all[number];
        int tips = 0;
        for (const std::uint64_t word : split) tips += std::popcount(word);
        one.is_inner = tips >= 2 && tips <= sequences_ - 2;
        one.probability = sum_of(one.by_run) / (samples * static_cast<double>(runs));
        double squares = 0;
        for (double& share : one.by_run) {
            share /= samples;
            squares += (share - one.probability) * (share - one.probability);
        }
        one.sd = runs > 1 ? std::sqrt(squares / static_cast<double>(runs - 1)) : NAN;
    }
    return all;
}

std::vector<SplitSummary> SampledTrees::splits(int first) const {
    std::vector<std::vector<double>> lengths(numbers_.size());
    for (const std::vector<Branches>& run : runs_) {
        for (const Branches& tree : std::span(run).subspan(first))
            for (std::size_t k = 0; k < tree.splits.size(); ++k)
                lengths[tree.splits[k]].push_back(tree.lengths[k]);
    }
    std::vector<SplitSummary> all = frequencies(first), sampled;
    for (const auto& [split, number] : numbers_) {
        if (lengths[number].empty()) continue;
        all[number].split = split;
        all[number].length = marginal_of(std::move(lengths[number]));
        sampled.push_back(std::move(all[number]));
    }
    std::ranges::stable_sort(sampled, std::greater{}, &SplitSummary::probability);
    return sampled;
}

SplitAgreement SampledTrees::agreement(int first) const {
    std::vector<double> deviations;
    for (const SplitSummary& one : frequencies(first))
        if (one.is_compared()) deviations.push_back(one.sd);
    if (deviations.empty()) return {NAN, NAN};
    // The splits' numbers follow the order in which the trees came, which must not reach the sum.
    if (runs_.size() > 1) std::ranges::sort(deviations);
    return {sum_of(deviations) / static_cast<double>(deviations.size()), deviations.back()};
}

std::vector<TopologySummary> SampledTrees::topologies(int first) const {
    std::map<std::reference_wrapper<const std::vector<int>>, std::size_t, std::less<std::vector<int>>> places;
    std::vector<TopologySummary> all;
    for (int run = 0; run < std::ssize(runs_); ++run) {
        for (int sample = first; sample < std::ssize(runs_[run]); ++sample) {
            const auto [place, is_new] = places.try_emplace(runs_[run][sample].splits, all.size());
            if (is_new) all.push_back({0, run, sample});
            ++all[place->second].probability;
        }
    }
    for (TopologySummary& one : all)
        one.probability /= static_cast<double>(runs_.size() * (runs_.front().size() - first));
    std::ranges::stable_sort(all, std::greater{}, &TopologySummary::probability);
    return all;
}

Tree consensus_tree(std::span<const SplitSummary> splits, ConsensusRule rule) {
    const auto sequences = static_cast<int>(std::ranges::count(splits, false, &SplitSummary::is_inner));
    Splits kept;
    for (const SplitSummary& one : splits) {
        const auto fits = [&](const auto& entry) { return compatible(entry.first, one.split); };
        if (one.probability > 0.5 || (rule == ConsensusRule::greedy && std::ssize(kept) < 2 * sequences - 3 &&
                                      std::ranges::all_of(kept, fits)))
            kept.emplace(one.split, one.length.median);
    }
    return tree_of_splits(kept, sequences);
}

Splits split_probabilities(std::span<const SplitSummary> splits) {
    Splits probabilities;
    for (const SplitSummary& one : splits) probabilities.emplace(one.split, one.probability);
    return probabilities;
}

}  // namespace esr::inline mcmc
