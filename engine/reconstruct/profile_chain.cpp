#include "engine/reconstruct/profile_chain.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <sstream>
#include <tuple>
#include <utility>

#include "engine/core/parts.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/fit/branches.hpp"
#include "engine/fit/frequencies.hpp"
#include "engine/likelihood/columns.hpp"
#include "engine/numeric/dense.hpp"
#include "engine/numeric/variates.hpp"
#include "engine/reconstruct/mapping.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

constexpr std::uint64_t kSeed = 0x70726f66696c65;
/// On simulated families, three times the burn-in raises the likely mistakes by a few per cent.
constexpr int kChains = 2, kBurnIn = 200, kKeptSweeps = kProfileSweeps - kBurnIn;
/// A task takes a chain so much further.
constexpr int kSweepsPerTask = 20;
/// A chain sheds substitutions that the data rule out far sooner than it finds hidden ones, so it starts
/// fast.
constexpr double kFirstRate = 4;
/// Columns fall into groups with a concentration each. Group k takes its classes from family k % `kFamilies`.
constexpr int kFamilies = 3;
constexpr std::array kFirstConcentrations{20.0, 20.0, 20.0, 2.0, 2.0, 2.0};
constexpr double kLeastConcentration = 0.1, kMostConcentration = 2000;
/// The last family has, for each residue, what becomes of it over these lengths.
constexpr std::array kNeighbourhoods{0.1, 0.5};
/// Profiles that scatter around the alignment's frequencies are much as the prior has them, and so count for
/// little in the sharpness.
constexpr double kFirstClassWeight = 0.15;
/// The prior of a branch is a gamma of this shape around the mean length, as real trees have many short ones.
constexpr double kLengthShape = 0.5;

using PairValues = std::array<StateVector, kStates>;

/// The classes of columns, in three families: the alignment's frequencies, C60's profiles, and profiles of
/// one residue with its usual replacements. Under 3Di the second is the first again.
struct Classes {
    PairValues exchangeabilities{};  ///< The prior's means.
    std::vector<StateVector> profiles;
    std::vector<double> flows;
    std::array<int, kFamilies + 1> first{};  ///< By family, and one more.
    std::array<Vector, kFamilies> weights;   ///< Within each family.

    explicit Classes(const Problem& problem) {
        const bool protein = problem.alignment.alphabet == Alphabet::protein;
        const SubstitutionClass matrix =
            protein ? find_matrix("LG").value_or(SubstitutionClass()) : problem.model().classes.front();
        const double least = 1e-3 * sum_of(matrix.exchangeabilities) / kStatePairs;
        for (int a = 0; a < kStates; ++a)
            for (int b = 0; b < a; ++b)
                exchangeabilities[a][b] = exchangeabilities[b][a] =
                    std::max(matrix.exchangeabilities[pair_index(a, b)], least);
        StateVector counts = matrix.frequencies;
        for (const auto& [states, count] : count_states(problem.alignment))
            if (single_state(states) != kNone) counts[single_state(states)] += count;
        const std::vector<Profile> plain{{normalised(counts)}};
        add(0, plain);
        add(1, protein ? find_profiles("C60") : plain);
        std::vector<Profile> conserved;
        for (const double length : kNeighbourhoods) {
            const StateMatrix change = transition_matrix(decompose(matrix), length);
            for (int a = 0; a < kStates; ++a)
                std::copy_n(&change[a * kStates], kStates,
                            conserved.emplace_back(Profile{{}, matrix.frequencies[a]}).frequencies.begin());
        }
        add(2, conserved);
    }

    void add(int family, const std::vector<Profile>& members) {
        for (auto [profile, weight] : members) {
            for (double& frequency : profile) frequency = std::max(frequency, 1e-4);
            double flow = 0;
            for (int a = 0; a < kStates; ++a)
                for (int b = 0; b < kStates; ++b) flow += profile[a] * exchangeabilities[a][b] * profile[b];
            profiles.push_back(profile);
            // A column of the last family changes the less, the more it keeps to its residue.
            flows.push_back(family == 2 ? flows.front() : flow);
            weights.at(family).push_back(weight);
        }
        first.at(family + 1) = static_cast<int>(profiles.size());
    }

    int draw(Random& random, int family) const {
        return first.at(family) + draw_weighted(random, weights.at(family));
    }
};

struct Site {
    int kind = 0;   ///< Its class.
    int group = 0;  ///< It gives the concentration.
    double rate = 1;
    StateVector profile{};  ///< g.

    // Of its last history.
    std::array<int, kStates> arrivals{};  ///< Substitutions to each residue, and one for the root's.
    int substitutions = 0;
    StateVector exposure{};  ///< By residue b: the sum over a of S(a, b) times the length spent in a.
    /// The root's probability is g(root) / sum(g). An exponential variable u with rate sum(g) makes that
    /// g(root) exp(-u sum(g)), which is conjugate.
    double root_exposure = 0;
};

/// ln of x (x + 1) ... (x + n - 1).
double log_rising(double x, int n) {
    double product = 1, sum = 0;
    for (int i = 0; i < n; ++i) {
        product *= x + i;
        if (product > 1e200) sum += std::log(std::exchange(product, 1));
    }
    return sum + std::log(product);
}

class Chain {
public:
    Chain(const Problem& problem, int number)
        : problem_(problem),
          classes_(problem),
          random_(random_stream(kSeed, number)),
          mapper_(problem.tree),
          lengths_(vector_of(problem.tree.length, [](double t) { return t > kMinLength ? t : kMinLength; })),
          mean_length_(sum_of(lengths_) / problem.tree.size()),
          process_{classes_.exchangeabilities},
          branches_(free_branches(problem.tree, columns_across(problem.alignment, problem.tree))),
          columns_(columns_of(problem.alignment, problem.partition)),
          sites_(columns_.size(), {0, 0, kFirstRate, classes_.profiles[0]}) {}

    [[nodiscard]] Bytes save() const {
        std::ostringstream generator;
        generator << random_;
        return to_bytes(generator.str(), std::tuple(lengths_, process_, sites_, alpha_, beta_, shares_,
                                                    concentration_, matrix_concentration_));
    }

    void restore(const Bytes& state) {
        const auto restore_to = [&]<class... Members>(Members&... members) {
            auto [generator, values] = from_bytes<std::pair<std::string, std::tuple<Members...>>>(state);
            std::istringstream(generator) >> random_;
            std::tie(members...) = std::move(values);
        };
        restore_to(lengths_, process_, sites_, alpha_, beta_, shares_, concentration_, matrix_concentration_);
    }

    /// Draws every column's history, which `record(column, mapping)` sees, and then some parameters.
    template <class Record>
    void sweep(int number, const Record& record) {
        // Each group is drawn given the others, and so from histories of its own.
        const bool of_lengths = number % 8 == 3 && !problem_.fixed_branches, of_matrix = number % 8 == 7;
        Vector counts(lengths_.size()), pressure(lengths_.size());
        PairValues exchanges{}, chances{};
        for (std::size_t j = 0; j < sites_.size(); ++j) {
            Site& site = sites_[j];
            for (int a = 0; a < kStates; ++a)
                process_.weights[a] = site.profile[a] * site.rate / classes_.flows[site.kind];
            const Mapping& mapping = mapper_.draw(columns_[j], process_, lengths_, random_);
            record(j, mapping);
            for (const auto [node, from, to] : mapping.substitutions) {
                ++counts[node];
                ++exchanges[from][to];
            }
            if (of_lengths) {
                add_scaled(pressure, 1, mapping.pressure);
            } else if (of_matrix) {
                for (int a = 0; a < kStates; ++a)
                    for (int b = 0; b < kStates; ++b) chances[a][b] += mapping.dwell[a] * process_.weights[b];
            } else {
                summarise(mapping, site);
            }
        }
        if (of_lengths) {
            draw_lengths(counts, pressure);
        } else if (of_matrix) {
            draw_matrix(exchanges, chances);
        } else {
            draw_sites();
        }
    }

    [[nodiscard]] double sharpness() const {
        double sum = 0;
        for (const Site& site : sites_)
            sum += (site.kind == 0 ? kFirstClassWeight : 1) / (1 + concentration_[site.group]);
        return sum / static_cast<double>(sites_.size());
    }

private:
    void summarise(const Mapping& mapping, Site& site) {
        site.arrivals = {};
        for (const Mapping::Substitution& one : mapping.substitutions) ++site.arrivals[one.to];
        site.substitutions = static_cast<int>(mapping.substitutions.size());
        site.exposure = {};
        for (int a = 0; a < kStates; ++a)
            for (int b = 0; b < kStates; ++b)
                site.exposure[b] += mapping.dwell[a] * process_.exchangeabilities[a][b];
        if (mapping.states.back() == kNone) return;
        ++site.arrivals[mapping.states.back()];
        site.root_exposure = draw_exponential(random_) / sum_of(site.profile);
    }

    /// Of a site's history, with its profile integrated out, up to a constant.
    [[nodiscard]] double log_evidence(const Site& site, int kind, double rate, double concentration) const {
        const double speed = rate / classes_.flows[kind];
        double sum = site.substitutions * std::log(speed);
        for (int a = 0; a < kStates; ++a) {
            const double shape = concentration * classes_.profiles[kind][a];
            const double exposure = speed * site.exposure[a] + site.root_exposure;
            sum -= (shape + site.arrivals[a]) * std::log(1 + exposure / concentration);
            if (site.arrivals[a] > 0)
                sum += log_rising(shape, site.arrivals[a]) - site.arrivals[a] * std::log(concentration);
        }
        return sum;
    }

    bool accepts(double log_ratio) { return log_ratio > -draw_exponential(random_); }

    /// A step of Metropolis's on the logarithm of a value, whose prior is flat there between two bounds.
    template <class LogLikelihood>
    void walk(double& value, double step, double least, double most, const LogLikelihood& log_likelihood) {
        const double other = value * std::exp(step * draw_normal(random_));
        if (other > least && other < most && accepts(log_likelihood(other) - log_likelihood(value)))
            value = other;
    }

    void draw_class_and_rate(Site& site) {
        double now = log_evidence(site, site.kind, site.rate, concentration_[site.group]);
        const auto offer = [&](int group, int kind, double rate, double log_odds) {
            const double then = log_evidence(site, kind, rate, concentration_[group]);
            if (accepts(then - now + log_odds))
                std::tie(site.group, site.kind, site.rate, now) = std::tuple(group, kind, rate, then);
        };
        for (int attempt = 0; attempt < 4; ++attempt) {
            const int group = draw_weighted(random_, shares_);
            // Between two groups of one family, a site keeps its class in its first attempt.
            const bool keeps = attempt == 0 && group % kFamilies == site.group % kFamilies;
            offer(group, keeps ? site.kind : classes_.draw(random_, group % kFamilies), site.rate, 0);
        }
        const double step = 2 * draw_normal(random_) /
                            std::sqrt(alpha_ + site.substitutions / (1 + site.substitutions / 5.0));
        const double rate = site.rate * std::exp(step);
        if (rate > 1e-8) offer(site.group, site.kind, rate, alpha_ * step - beta_ * (rate - site.rate));
    }

    void draw_sites() {
        for (Site& site : sites_) draw_class_and_rate(site);
        const auto count = static_cast<double>(sites_.size());
        for (int group = 0; group < std::ssize(shares_); ++group) {
            const auto members = static_cast<double>(std::ranges::count(sites_, group, &Site::group));
            const double step = 4 / std::sqrt(4 + members) * std::exp(draw_normal(random_));
            walk(concentration_[group], step, kLeastConcentration, kMostConcentration, [&](double value) {
                double sum = 0;
                for (const Site& site : sites_)
                    if (site.group == group) sum += log_evidence(site, site.kind, site.rate, value);
                return sum;
            });
            shares_[group] = draw_gamma(random_, 0.5 + members, 1);
        }
        double rates = 0, logs = 0;
        for (Site& site : sites_) {
            const double speed = site.rate / classes_.flows[site.kind], c = concentration_[site.group];
            for (int a = 0; a < kStates; ++a) {
                site.profile[a] =
                    1e-9 + draw_gamma(random_, c * classes_.profiles[site.kind][a] + site.arrivals[a],
                                      c + speed * site.exposure[a] + site.root_exposure);
            }
            rates += site.rate;
            logs += std::log(site.rate);
        }
        // The mean rate, alpha / beta, has a weak prior around 1.
        const double mean = alpha_ / beta_;
        walk(alpha_, 3 / std::sqrt(count), 0.1, 50, [&](double alpha) {
            int sign = 0;
            return count * (alpha * std::log(alpha / mean) - lgamma_r(alpha, &sign)) +
                   alpha * (logs - rates / mean);
        });
        beta_ = alpha_ * draw_gamma(random_, 2 + count * alpha_, 2 + alpha_ * rates);
    }

    /// The two branches at the root keep their proportions, which the data cannot tell.
    void draw_lengths(const Vector& counts, Vector pressure) {
        std::ranges::transform(pressure, branches_.share, pressure.begin(), std::multiplies());
        Vector totals = branch_parameters(branches_, counts);
        const Vector exposures = branch_parameters(branches_, pressure);

        for (std::size_t b = 0; b < totals.size(); ++b)
            totals[b] = std::max(
                draw_gamma(random_, kLengthShape + totals[b], kLengthShape / mean_length_ + exposures[b]),
                kMinLength);
        lengths_ = node_lengths(branches_, totals);
    }

    void draw_matrix(const PairValues& exchanges, const PairValues& chances) {
        // The prior is on the exchangeabilities' proportions, and leaves their common scale to the data.
        double seen = 1, wanted = 1;
        for (int a = 0; a < kStates; ++a) {
            seen += sum_of(exchanges[a]);
            for (int b = 0; b < kStates; ++b) wanted += chances[a][b] * classes_.exchangeabilities[a][b];
        }
        const double scale = seen / wanted;
        const auto each_pair = [&](const auto& visit) {
            for (int a = 0; a < kStates; ++a)
                for (int b = 0; b < a; ++b)
                    visit(a, b, exchanges[a][b] + exchanges[b][a],
                          (chances[a][b] + chances[b][a]) * scale * classes_.exchangeabilities[a][b]);
        };
        for (int attempt = 0; attempt < 4; ++attempt) {
            walk(matrix_concentration_, 0.5, 1, 1000, [&](double c) {
                double sum = 0;
                each_pair([&](int, int, double count, double expected) {
                    sum += log_rising(c, static_cast<int>(count)) - count * std::log(c + expected) -
                           c * std::log1p(expected / c);
                });
                return sum;
            });
        }
        each_pair([&](int a, int b, double count, double expected) {
            const double factor =
                draw_gamma(random_, matrix_concentration_ + count, matrix_concentration_ + expected);
            process_.exchangeabilities[a][b] = process_.exchangeabilities[b][a] =
                (factor + 1e-3) * scale * classes_.exchangeabilities[a][b];
        });
    }

    const Problem& problem_;
    Classes classes_;
    Random random_;
    Mapper mapper_;
    Vector lengths_;
    double mean_length_;
    ColumnProcess process_;
    Branches branches_;
    std::vector<Column> columns_;
    std::vector<Site> sites_;
    double alpha_ = 1, beta_ = 1 / kFirstRate;
    Vector shares_ = Vector(kFirstConcentrations.size(), 1);  ///< Of the groups, up to a factor.
    std::array<double, kFirstConcentrations.size()> concentration_ = kFirstConcentrations;
    double matrix_concentration_ = 50;
};

/// How often each ancestor had each residue: [(column * ancestors + ancestor) * kStates + residue].
using Counts = std::vector<std::uint8_t>;
static_assert(kKeptSweeps <= UINT8_MAX);

/// Most counts are 0. This gives pairs of the distance from the last count that is listed, and the count.
Counts packed(const Counts& counts) {
    Counts pairs;
    for (std::size_t i = 0, last = 0; i < counts.size(); ++i) {
        if (counts[i] == 0 && i - last < UINT8_MAX) continue;
        pairs.push_back(static_cast<std::uint8_t>(i - std::exchange(last, i)));
        pairs.push_back(counts[i]);
    }
    return pairs;
}

template <class Visit>
void unpack(const Counts& pairs, const Visit& visit) {
    for (std::size_t k = 0, i = 0; k < pairs.size(); k += 2) visit(i += pairs[k], pairs[k + 1]);
}

/// A chain between two tasks.
struct Draws {
    int number = 0;
    int sweeps = 0;
    Bytes state;
    Counts counts;  ///< Packed.
    double sharpness = 0;
};

Draws run_chain(const Draws& before, const Problem& problem) {
    const std::vector<int> ancestors = internal_nodes(problem.tree);
    Draws draws{before.number, before.sweeps + kSweepsPerTask, {}, {}, before.sharpness};
    Counts counts(draws.sweeps > kBurnIn ? ancestors.size() * problem.alignment.columns() * kStates : 0);
    unpack(before.counts, [&](std::size_t i, std::uint8_t count) { counts[i] = count; });
    Chain chain(problem, draws.number);
    if (before.sweeps > 0) chain.restore(before.state);
    for (int sweep = before.sweeps; sweep < draws.sweeps; ++sweep) {
        throw_if_stopped();
        chain.sweep(sweep, [&](std::size_t j, const Mapping& mapping) {
            if (sweep < kBurnIn) return;
            for (std::size_t k = 0; k < ancestors.size(); ++k) {
                if (const int state = mapping.states[ancestors[k]]; state != kNone)
                    ++counts[(j * ancestors.size() + k) * kStates + state];
            }
        });
        if (sweep >= kBurnIn) draws.sharpness += chain.sharpness() / kKeptSweeps;
    }
    draws.state = chain.save();
    draws.counts = packed(counts);
    return draws;
}

const TaskKind kProfileChains("chains over the columns' profiles", run_chain);

std::vector<Draws> run_chains(Executor& executor, const Problem& fitted, const FitCheckpoint& checkpoint) {
    std::vector<Draws> chains = checkpoint.resume.empty()
                                    ? vector_of(counting(kChains), [](int number) { return Draws{number}; })
                                    : from_bytes<std::vector<Draws>>(checkpoint.resume);
    const auto job = kProfileChains.open(executor, fitted);
    while (chains.front().sweeps < kProfileSweeps) {
        job.run(
            kChains, [&](std::size_t chain) { return std::move(chains[chain]); },
            [&](std::size_t chain, Draws draws) { chains[chain] = std::move(draws); });
        if (checkpoint.save) checkpoint.save(to_bytes(chains), {.iterations = chains.front().sweeps});
    }
    return chains;
}

std::vector<Reconstruction> blank_ancestors(const Tree& tree, int columns) {
    return vector_of(counting(tree.size()),
                     [&](int node) { return Reconstruction(tree.is_tip(node) ? 0 : columns); });
}

/// Each column has its own rate and profile in a chain, so linked parts need only one between them.
ProfilePosterior posterior_of_parts(Executor& executor, const Problem& fitted,
                                    const FitCheckpoint& checkpoint) {
    const auto& [alignment, tree, partition, fixed_branches] = fitted;
    // By the first block of each chain. 3Di states beside amino acids are in no sequence, and need none.
    std::map<int, std::vector<int>> chains;
    double columns = 0;
    for (int column = 0; column < alignment.columns(); ++column) {
        if (alignment.alphabet_of(column) != alignment.alphabet) continue;
        const bool is_own = partition.is_unlinked() || chains.empty();
        chains[is_own ? partition.block_of(column) : chains.begin()->first].push_back(column);
        ++columns;
    }
    ProfilePosterior whole{blank_ancestors(tree, alignment.columns())};
    for (const auto& [first, own] : chains) {
        Block block = partition.blocks[first];
        const auto speed = [&](int column) {
            return fitted.partition.blocks[fitted.partition.block_of(column)].speed;
        };
        block.speed = sum_of(vector_of(own, speed)) / static_cast<double>(own.size());
        const ProfilePosterior part =
            profile_posterior(executor,
                              {select_columns(alignment, own), block_tree(tree, block),
                               partition.models[block.model], fixed_branches},
                              chains.size() == 1 ? checkpoint : FitCheckpoint());
        for (const int node : internal_nodes(tree)) scatter_columns(part.nodes[node], own, whole.nodes[node]);
        whole.sharpness += part.sharpness * static_cast<double>(own.size()) / columns;
    }
    return whole;
}

}  // namespace

ProfilePosterior profile_posterior(Executor& executor, const Problem& fitted,
                                   const FitCheckpoint& checkpoint) {
    if (fitted.partition.has_parts()) return posterior_of_parts(executor, fitted, checkpoint);
    const std::vector<Draws> chains = run_chains(executor, fitted, checkpoint);
    const std::vector<int> ancestors = internal_nodes(fitted.tree);
    std::vector<Reconstruction> nodes = blank_ancestors(fitted.tree, fitted.alignment.columns());
    for (const Draws& draws : chains) {
        unpack(draws.counts, [&](std::size_t i, std::uint8_t count) {
            const std::size_t cell = i / kStates;
            nodes[ancestors[cell % ancestors.size()]][cell / ancestors.size()][i % kStates] += count;
        });
    }
    for (Reconstruction& node : nodes) {
        for (Distribution& site : node) {
            const float draws = std::max(std::reduce(site.begin(), site.end()), 1.0F);
            for (float& share : site) share /= draws;
        }
    }
    return {std::move(nodes), sum_of(vector_of(chains, &Draws::sharpness)) / kChains};
}

}  // namespace esr::inline reconstruct
