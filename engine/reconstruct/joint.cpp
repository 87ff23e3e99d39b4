// Under one component the best history is a max-product pass (Pupko et al. 2000). A sum over components does
// not factor over the tree, but the sum of each component's own maximum bounds it (Pupko et al. 2002). A
// second pass gives that bound for every state of every node at once, which rules out most states before any
// branching.

#include "engine/reconstruct/joint.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <tuple>

#include "engine/core/parts.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/expansion.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

/// The logarithm of zero, kept finite so that it can be subtracted.
constexpr double kImpossible = -1e12;
constexpr double kLowest = -std::numeric_limits<double>::infinity();
/// A history must be better by this share to count as better.
constexpr double kTie = 1e-10;
/// A component this far below the best history, in ln, cannot move any sum by `kTie`.
constexpr double kNegligible = -32;

double safe_log(double probability) { return probability > 0 ? std::log(probability) : kImpossible; }

template <class Visit>
void for_each_state(StateSet states, Visit visit) {
    for (; states != 0; states &= states - 1) visit(std::countr_zero(states));
}

/// What all columns share. Internal nodes are numbered among themselves, in postorder.
struct Tables {
    Alignment alignment;
    Tree tree;
    int budget = 0;
    std::vector<int> inner;                            ///< The tree's node for each internal one.
    std::vector<int> parent;                           ///< By tree node: the parent's internal number.
    std::vector<StateVector> log_prior;                ///< By component, with its weight.
    std::vector<std::vector<StateMatrix>> log_change;  ///< By component and tree node.
};

StateMatrix log_transitions(const Eigensystem& system, double distance) {
    StateMatrix matrix = transition_matrix(system, distance);
    // Rounding must not forbid a change on a branch that has a length.
    const double least = distance > 0 ? std::numeric_limits<double>::min() : 0;
    for (double& entry : matrix) entry = safe_log(std::max(entry, least));
    return matrix;
}

Tables make_tables(Alignment alignment, Tree given, const Mixture& mixture, int budget) {
    Tables tables{std::move(alignment), std::move(given), budget};
    const Tree& tree = tables.tree;
    tables.inner = internal_nodes(tree);
    std::ranges::reverse(tables.inner);
    for (int node = 0; node < tree.root(); ++node)
        tables.parent.push_back(std::ranges::lower_bound(tables.inner, tree.parent[node]) -
                                tables.inner.begin());

    for (const Component& component : mixture.components) {
        const Eigensystem& system = *mixture.systems[component.system];
        StateVector& prior = tables.log_prior.emplace_back();
        for (int state = 0; state < kStates; ++state) {
            prior[state] = safe_log(component.weight * system.frequencies[state]);
        }
        std::vector<StateMatrix>& change = tables.log_change.emplace_back();
        change.reserve(tree.root());
        for (int node = 0; node < tree.root(); ++node) {
            change.push_back(log_transitions(system, component.rate * tree.length[node]));
        }
    }
    return tables;
}

/// The inner nodes' states, their log-probability, and whether they are proven the best.
using BestHistory = std::tuple<std::vector<int>, double, bool>;

/// Branch and bound over the histories of one column.
class ColumnSearch {
public:
    ColumnSearch(const Tables& tables, int column)
        : tables_(tables),
          size_(static_cast<int>(tables.inner.size())),
          inside_(size_),
          message_(size_),
          bound_(size_),
          history_(size_) {
        for (std::size_t component = 0; component < tables.log_prior.size(); ++component) {
            local_.push_back(local_terms(component, column));
        }
    }

    BestHistory run() {
        std::vector<Region> stack{{std::vector(size_, kAnyState), counting(local_.size())}};
        for (int spent = 0; !stack.empty(); ++spent) {
            if (spent >= tables_.budget && !best_.empty()) return {best_, best_score_, false};
            throw_if_stopped();
            Region region = std::move(stack.back());
            stack.pop_back();
            if (!narrow(region)) continue;
            const auto [node, state] = branching_choice(region);
            if (node == kNone) continue;
            stack.push_back(region);
            stack.back().allowed[node] &= ~(StateSet{1} << state);
            region.allowed[node] = StateSet{1} << state;
            stack.push_back(std::move(region));
        }
        return {best_, best_score_, true};
    }

private:
    /// The histories still to be searched, and the components that can matter to them.
    struct Region {
        std::vector<StateSet> allowed;
        std::vector<int> components;
    };

    [[nodiscard]] int parent(int node) const { return tables_.parent[tables_.inner[node]]; }
    [[nodiscard]] const StateMatrix& change(int component, int node) const {
        return tables_.log_change[component][tables_.inner[node]];
    }

    /// The terms that depend on one ancestor alone: its tips, and at the root the prior.
    [[nodiscard]] std::vector<StateVector> local_terms(std::size_t component, int column) const {
        std::vector<StateVector> terms(size_);
        terms.back() = tables_.log_prior[component];
        const Tree& tree = tables_.tree;
        for (int tip = 0; tip < tree.root(); ++tip) {
            if (!tree.is_tip(tip)) continue;
            const StateSet seen = tables_.alignment.states(tree.sequence[tip], column);
            if (seen == kAnyState) continue;
            const int residue = single_state(seen);
            for (int from = 0; from < kStates; ++from) {
                const double* row = &tables_.log_change[component][tip][from * kStates];
                double sum = 0;
                if (residue < 0) for_each_state(seen, [&](int to) { sum += std::exp(row[to]); });
                terms[tables_.parent[tip]][from] += residue < 0 ? safe_log(sum) : row[residue];
            }
        }
        return terms;
    }

    /// Fills `inside_` and `message_`, and returns the component's best value in the region.
    double pass_up(int component, const std::vector<StateSet>& allowed) {
        for (int node = 0; node < size_; ++node) {
            for_each_state(allowed[node],
                           [&](int own) { inside_[node][own] = local_[component][node][own]; });
        }
        for (int node = 0; node + 1 < size_; ++node) {
            const StateMatrix& step = change(component, node);
            for_each_state(allowed[parent(node)], [&](int from) {
                double most = kLowest;
                for_each_state(allowed[node], [&](int to) {
                    most = std::max(most, step[from * kStates + to] + inside_[node][to]);
                });
                message_[node][from] = most;
                inside_[parent(node)][from] += most;
            });
        }
        double most = kLowest;
        for_each_state(allowed.back(), [&](int own) { most = std::max(most, inside_.back()[own]); });
        return most;
    }

    /// Puts the component's best history in `history_`.
    void trace_back(int component, const std::vector<StateSet>& allowed) {
        for (int node = size_ - 1; node >= 0; --node) {
            const double* step =
                node + 1 == size_ ? nullptr : &change(component, node)[history_[parent(node)] * kStates];
            double most = kLowest;
            for_each_state(allowed[node], [&](int own) {
                const double value = inside_[node][own] + (step == nullptr ? 0 : step[own]);
                if (value <= most) return;
                most = value;
                history_[node] = own;
            });
        }
    }

    /// Turns `inside_` into the best value of a whole history with each state at each node.
    void pass_down(int component, const std::vector<StateSet>& allowed) {
        for (int node = size_ - 2; node >= 0; --node) {
            const StateMatrix& step = change(component, node);
            const StateVector& above = inside_[parent(node)];
            for_each_state(allowed[node], [&](int to) {
                double most = kLowest;
                for_each_state(allowed[parent(node)], [&](int from) {
                    most = std::max(most, above[from] - message_[node][from] + step[from * kStates + to]);
                });
                inside_[node][to] += most;
            });
        }
    }

    /// Scores `history_` under the whole model, and keeps it if it is the best so far.
    void keep_if_best() {
        if (history_ == last_scored_) return;
        last_scored_ = history_;
        std::vector<double> scores(local_.size());
        for (int component = 0; component < std::ssize(local_); ++component) {
            for (int node = 0; node < size_; ++node) {
                scores[component] += local_[component][node][history_[node]];
                if (node + 1 == size_) break;
                scores[component] +=
                    change(component, node)[history_[parent(node)] * kStates + history_[node]];
            }
        }
        const double most = std::ranges::max(scores);
        double sum = 0;
        for (const double score : scores) sum += std::exp(score - most);
        const double score = most + std::log(sum);
        if (score <= best_score_ + kTie) return;
        // Bounds are held as multiples of the best history's probability.
        const double rescale = std::exp(best_score_ - score);
        for (StateVector& node : bound_) {
            for (double& value : node) value *= rescale;
        }
        best_score_ = score;
        best_ = history_;
    }

    /// Takes from the region all that cannot beat the best history. Returns whether anything is left.
    bool narrow(Region& region) {
        std::ranges::fill(bound_, StateVector{});
        std::erase_if(region.components, [&](int component) {
            if (pass_up(component, region.allowed) < best_score_ + kNegligible) return true;
            trace_back(component, region.allowed);
            keep_if_best();
            pass_down(component, region.allowed);
            for (int node = 0; node < size_; ++node) {
                for_each_state(region.allowed[node], [&](int own) {
                    const double relative = inside_[node][own] - best_score_;
                    if (relative > kNegligible) bound_[node][own] += std::exp(relative);
                });
            }
            return false;
        });
        for (int node = 0; node < size_; ++node) {
            for_each_state(region.allowed[node], [&](int own) {
                if (bound_[node][own] <= 1 + 2 * kTie) region.allowed[node] &= ~(StateSet{1} << own);
            });
            if (region.allowed[node] == 0) return false;
        }
        return true;
    }

    /// Of the nodes with several states left, the one whose best state has the lowest bound, and that state:
    /// there the components disagree most. With no such node, the one history that is left is scored.
    std::pair<int, int> branching_choice(const Region& region) {
        std::pair<int, int> choice{kNone, 0};
        double lowest = std::numeric_limits<double>::infinity();
        for (int node = 0; node < size_; ++node) {
            history_[node] = static_cast<int>(std::ranges::max_element(bound_[node]) - bound_[node].begin());
            if (std::has_single_bit(region.allowed[node]) || bound_[node][history_[node]] >= lowest) continue;
            lowest = bound_[node][history_[node]];
            choice = {node, history_[node]};
        }
        if (choice.first == kNone) keep_if_best();
        return choice;
    }

    const Tables& tables_;
    int size_;
    std::vector<std::vector<StateVector>> local_;
    std::vector<StateVector> inside_;
    std::vector<StateVector> message_;
    std::vector<StateVector> bound_;
    std::vector<int> history_;
    std::vector<int> last_scored_;
    std::vector<int> best_;
    double best_score_ = kLowest;
};

Task<std::size_t, BestHistory> prepare_columns(Alignment alignment, Tree tree, Model model, int budget) {
    const auto tables = std::make_shared<const Tables>(
        make_tables(std::move(alignment), std::move(tree), expand(std::move(model)), budget));
    return [tables](std::size_t column) { return ColumnSearch(*tables, static_cast<int>(column)).run(); };
}

const TaskKind kColumns("joint-reconstruction", prepare_columns);

}  // namespace

JointReconstruction joint_reconstruction(Executor& executor, const Alignment& alignment, const Tree& tree,
                                         const Partition& partition, int budget) {
    JointReconstruction result{.sequences = std::vector<std::string>(tree.size()),
                               .log_probability = std::vector<double>(alignment.columns())};
    std::vector<int> inner = internal_nodes(tree);
    std::ranges::reverse(inner);
    for (const int node : inner) result.sequences[node].resize(alignment.columns());
    if (inner.empty()) return result;

    const auto reduce = [&](std::size_t column, const BestHistory& best) {
        const auto& [history, score, proven] = best;
        result.log_probability[column] = score;
        for (std::size_t index = 0; index < inner.size(); ++index) {
            result.sequences[inner[index]][column] = kLetters[history[index]];
        }
        if (!proven) result.unproven.push_back(static_cast<int>(column));
    };
    for (int block = 0; block < std::ssize(partition.blocks); ++block) {
        const Block& part = partition.blocks[block];
        const std::vector<int> columns = block_columns(partition, block, alignment.columns());
        kColumns.open(executor, alignment, block_tree(tree, part), partition.models[part.model], budget)
            .run(
                columns.size(), [&](std::size_t task) { return static_cast<std::size_t>(columns[task]); },
                [&](std::size_t task, const BestHistory& best) { reduce(columns[task], best); });
    }
    std::ranges::sort(result.unproven);
    return result;
}

double joint_memory(const Tree& tree, const Partition& partition, int threads) {
    const auto count = [](const Model& model) { return static_cast<double>(components(model).size()); };
    return std::ranges::max(vector_of(partition.models, count)) * tree.size() *
           static_cast<double>(sizeof(StateMatrix) + threads * sizeof(StateVector));
}

}  // namespace esr::inline reconstruct
