#include "engine/reconstruct/marginal.hpp"

#include <algorithm>

#include "engine/core/serialise.hpp"
#include "engine/likelihood/likelihood.hpp"

namespace esr {
namespace {

constexpr int kColumnsPerTask = 16;

/// A task is a run of columns, and its result every node's distributions there, column by column.
TaskFunction prepare_marginals(const Bytes& context) {
    Alignment alignment;
    Tree tree;
    Model model;
    from_bytes(context, alignment, tree, model);
    return [alignment = std::move(alignment), tree = std::move(tree),
            mixture = expand(model)](const Bytes& task) {
        int first = 0;
        from_bytes(task, first);
        Likelihood& likelihood = thread_likelihood();
        std::vector<Distribution> result;
        for (int j = first; j < std::min(first + kColumnsPerTask, alignment.columns()); ++j) {
            const Schedule schedule = separate_schedule(tree, std::array{column_states(alignment, j)});
            likelihood.evaluate(schedule, mixture, tree.length);
            likelihood.distribute();
            for (int node = 0; node < tree.size(); ++node)
                result.push_back(to_distribution(likelihood.distribution(node, 0)));
        }
        return to_bytes(result);
    };
}

const JobKind kMarginals("marginal reconstructions", prepare_marginals);

}  // namespace

Distribution to_distribution(const StateVector& probabilities) {
    Distribution result;
    std::ranges::transform(probabilities, result.begin(), [](double p) { return static_cast<float>(p); });
    return result;
}

std::vector<Reconstruction> marginal_reconstructions(Executor& executor, const Alignment& alignment,
                                                     const Tree& tree, const Model& model) {
    std::vector<Reconstruction> nodes(tree.size(), Reconstruction(alignment.columns()));
    executor.open(kMarginals, to_bytes(alignment, tree, model))
        ->run((alignment.columns() + kColumnsPerTask - 1) / kColumnsPerTask,
              [](std::size_t task) { return to_bytes(static_cast<int>(task) * kColumnsPerTask); },
              [&](std::size_t task, const Bytes& bytes) {
                  std::vector<Distribution> result;
                  from_bytes(bytes, result);
                  for (std::size_t i = 0; i < result.size(); ++i) {
                      nodes[i % nodes.size()][task * kColumnsPerTask + i / nodes.size()] = result[i];
                  }
              });
    return nodes;
}

}  // namespace esr
