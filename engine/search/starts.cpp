#include "engine/search/starts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/parsimony/end_sets.hpp"
#include "engine/parsimony/growth.hpp"
#include "engine/tasks/stop.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// NaN for sequences that share no column.
double distance(const std::vector<std::int8_t>& a, const std::vector<std::int8_t>& b) {
    int shared = 0, different = 0;
    for (std::size_t j = 0; j < a.size(); ++j) {
        const int both = (a[j] | b[j]) >= 0 ? 1 : 0;
        shared += both;
        different += a[j] != b[j] ? both : 0;
    }
    if (shared == 0) return NAN;
    // Equal rates between 20 states, with a gamma shape of 2; capped where the differences saturate.
    constexpr double kSaturated = 0.95;
    const double share = std::min(static_cast<double>(different) / shared, 0.9);
    return 2 * kSaturated * (1 / std::sqrt(1 - share / kSaturated) - 1);
}

}  // namespace

Topology parsimony_start(const Alignment& alignment, Random& random) {
    const int count = alignment.sequences();
    if (count > kMostJoined) return grown_tree(alignment, random);
    Topology topology(count);
    std::vector<Sets> sets(topology.ends());
    for (int tip = 0; tip < count; ++tip)
        for (const char letter : alignment.rows[tip]) sets[tip].push_back(state_set(letter));
    const std::vector<int> weights(alignment.columns(), 1);
    // Sequence 0 stays first, since walks start from it.
    std::vector<int> tips = counting(count);
    for (int k = count - 1; k > 1; --k) std::swap(tips[k], tips[1 + draw_index(random, k)]);

    topology.join(0, tips[1], kUninformedTipLength);
    for (int k = 2, node = count; k < count; ++k, node += 3) {
        throw_if_stopped();
        const std::vector<int> order = branches_in_order(topology);
        fill_sets(topology, order, sets);
        int best = kNone, fewest = alignment.columns() + 1, ties = 0;
        for (const int end : order) {
            const int changes = added_changes(sets[end], sets[topology.across[end]], sets[tips[k]], weights);
            if (changes < fewest) ties = 0;
            fewest = std::min(fewest, changes);
            if (changes == fewest && draw_index(random, ++ties) == 0) best = end;
        }
        topology.join(node + 1, topology.across[best], kUninformedTipLength);
        topology.join(node + 2, best, kUninformedTipLength);
        topology.join(node, tips[k], kUninformedTipLength);
    }
    return topology;
}

Topology neighbour_joining(std::vector<std::vector<double>> distances) {
    int count = static_cast<int>(distances.size());
    Topology topology(count);
    const auto join = [&](int a, int b, double t) {
        topology.join(a, b, std::clamp(t, kMinLength, kMaxLength));
    };
    std::vector<int> loose = counting(count);
    std::vector<double> mean(count);
    for (int node = count; count > 2; node += 3) {
        throw_if_stopped();
        for (int a = 0; a < count; ++a)
            mean[a] = std::reduce(distances[a].begin(), distances[a].begin() + count) / (count - 2);
        int first = 0, second = 1;
        double least = INFINITY;
        for (int b = 1; b < count; ++b) {
            for (int a = 0; a < b; ++a) {
                const double criterion = distances[b][a] - mean[a] - mean[b];
                if (criterion >= least) continue;
                least = criterion;
                first = a;
                second = b;
            }
        }
        const double apart = distances[first][second];
        join(node + 1, loose[first], (apart + mean[first] - mean[second]) / 2);
        join(node + 2, loose[second], (apart - mean[first] + mean[second]) / 2);
        loose[first] = node;
        for (int k = 0; k < count; ++k) {
            if (k == first || k == second) continue;
            distances[first][k] = distances[k][first] =
                (distances[first][k] + distances[second][k] - apart) / 2;
        }
        // The last row takes the place of the one that has gone.
        --count;
        loose[second] = loose[count];
        distances[second].swap(distances[count]);
        for (int k = 0; k < count; ++k) distances[k][second] = distances[k][count];
    }
    join(loose[0], loose[1], distances[0][1]);
    return topology;
}

Topology distance_start(const Alignment& alignment) {
    const int count = alignment.sequences();
    std::vector<std::vector<std::int8_t>> states(count);
    for (int row = 0; row < count; ++row)
        for (int j = 0; j < alignment.columns(); ++j)
            states[row].push_back(static_cast<std::int8_t>(alignment.state(row, j)));
    std::vector distances(count, std::vector<double>(count));
    double sum = 0, known = 0;
    for (int a = 0; a < count; ++a) {
        throw_if_stopped();
        for (int b = 0; b < a; ++b) {
            distances[a][b] = distances[b][a] = distance(states[a], states[b]);
            if (std::isnan(distances[a][b])) continue;
            sum += distances[a][b];
            ++known;
        }
    }
    for (std::vector<double>& row : distances)
        std::ranges::replace_if(
            row, [](double d) { return std::isnan(d); }, sum / std::max(known, 1.0));
    return neighbour_joining(std::move(distances));
}

Topology starting_tree(const Alignment& alignment, const std::function<void(int)>& report) {
    if (alignment.sequences() <= kMostJoined) return distance_start(alignment);
    Random random = random_stream(0);
    return grown_tree(alignment, random, report);
}

double starting_tree_bytes(const Alignment& alignment) {
    const double count = alignment.sequences(), columns = alignment.columns();
    if (count <= kMostJoined) return count * (sizeof(double) * count + columns);
    // Two nodes' sets for each sequence, and the states of those being added; the tree, and their scores.
    return count * ((2 * sizeof(StateSet) + 1) * columns + 500);
}

}  // namespace esr::inline search
