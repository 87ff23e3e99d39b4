#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/core/tree_edit.hpp"
#include "engine/parsimony/fitch.hpp"
#include "engine/reconstruct/changes.hpp"
#include "engine/reconstruct/gap_extension.hpp"
#include "engine/reconstruct/joint.hpp"
#include "engine/reconstruct/pairs.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/verdict_text.hpp"
#include "models/categories.hpp"
#include "models/expansion.hpp"
#include "models/vectors.hpp"
#include "tests/support/small_cases.hpp"

namespace esr {
namespace {

/// p(history and tips), straight from its definition.
class HistoryOracle {
public:
    HistoryOracle(const Alignment& alignment, const Tree& tree, const Model& model)
        : alignment_(alignment), tree_(tree), mixture_(expand(model)) {
        for (const Component& component : mixture_.components) {
            auto& matrices = change_.emplace_back();
            for (int node = 0; node < tree.root(); ++node) {
                matrices.push_back(transition_matrix(*mixture_.systems[component.system],
                                                     component.rate * tree.length[node]));
            }
        }
    }

    [[nodiscard]] double probability(const std::vector<int>& history, int column) const {
        double sum = 0;
        for (std::size_t k = 0; k < change_.size(); ++k) {
            const Component& component = mixture_.components[k];
            double product =
                component.weight * mixture_.systems[component.system]->frequencies[history.back()];
            for (int node = 0; node < tree_.root(); ++node) {
                StateSet states = tree_.is_tip(node) ? alignment_.states(tree_.sequence[node], column)
                                                     : StateSet{1} << history[node];
                double branch = 0;
                for (; states != 0; states &= states - 1) {
                    branch +=
                        change_[k][node][history[tree_.parent[node]] * kStates + std::countr_zero(states)];
                }
                product *= branch;
            }
            sum += product;
        }
        return sum;
    }

private:
    const Alignment& alignment_;
    const Tree& tree_;
    Mixture mixture_;
    std::vector<std::vector<StateMatrix>> change_;
};

Tree tree_with(Random& random, int tips, int internal) {
    for (;;) {
        Tree tree = test::random_tree(random, tips, true);
        if (test::internal_count(tree) == internal) return tree;
    }
}

void check_against_enumeration(const Alignment& alignment, const Tree& tree, const Model& model) {
    const HistoryOracle oracle(alignment, tree, model);
    const JointReconstruction joint = joint_reconstruction(inline_executor(), alignment, tree, model);
    const auto marginal = marginal_reconstructions(inline_executor(), alignment, tree, model);
    EXPECT_TRUE(joint.unproven.empty());
    for (int column = 0; column < alignment.columns(); ++column) {
        double best = 0;
        double total = 0;
        std::vector<StateVector> sums(tree.size());
        test::for_each_history(tree, kStates, [&](const std::vector<int>& history) {
            const double probability = oracle.probability(history, column);
            best = std::max(best, probability);
            total += probability;
            for (int node = 0; node < tree.size(); ++node) sums[node][history[node]] += probability;
        });
        std::vector<int> found(tree.size());
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node)) continue;
            found[node] = static_cast<int>(kLetters.find(joint.sequences[node][column]));
            for (int state = 0; state < kStates; ++state) {
                EXPECT_NEAR(marginal[node][column][state], sums[node][state] / total, 1e-6);
            }
        }
        EXPECT_NEAR(std::log(oracle.probability(found, column)), std::log(best), 1e-9) << model.name;
        EXPECT_NEAR(joint.log_probability[column], std::log(best), 1e-9) << model.name;
    }
}

TEST(Reconstruction, JointAndMarginalEqualEnumeration) {
    Random random = random_stream(4);
    for (const char* name : {"Poisson", "LG", "LG+G4{0.3}", "WAG+I{0.3}+G4{0.8}",
                             "JTT+R3{0.5,0.1,0.3,1,0.2,5}", "LG4M", "LG+C10+G2{0.5}"}) {
        for (int round = 0; round < 4; ++round) {
            Tree tree = tree_with(random, 4 + round % 2, 3);
            for (double& length : tree.length) length *= 1 + round;
            Alignment alignment = test::random_alignment(random, 4 + round % 2, 8, "AAWWDDILKBZ-");
            for (std::string& row : alignment.rows) row[0] = 'C';
            check_against_enumeration(alignment, tree, parse_model(name));
        }
    }
    check_against_enumeration(test::random_alignment(random, 6, 6, "ACDW-"), tree_with(random, 6, 4),
                              parse_model("LG+G4{0.4}"));
}

TEST(Reconstruction, JointIsExactWhereTheComponentsDisagree) {
    Random random = random_stream(9);
    const Model model = parse_model("LG+C10+G2{0.5}");
    int improved = 0;
    for (int round = 0; round < 6; ++round) {
        Tree tree = tree_with(random, 5, 3);
        for (double& length : tree.length) length *= 3;
        const Alignment all = test::random_alignment(random, 5, 400, std::string(kLetters));
        const JointReconstruction cut = joint_reconstruction(inline_executor(), all, tree, model, 1);
        const JointReconstruction full = joint_reconstruction(inline_executor(), all, tree, model);
        Alignment hard{all.names, std::vector<std::string>(5)};
        for (int column = 0; column < all.columns(); ++column) {
            const bool flagged = std::ranges::count(cut.unproven, column) > 0;
            const bool better = full.log_probability[column] > cut.log_probability[column] + 1e-9;
            EXPECT_TRUE(flagged || !better);
            improved += better ? 1 : 0;
            if (!better && (!flagged || hard.columns() >= 10)) continue;
            for (int row = 0; row < 5; ++row) hard.rows[row] += all.rows[row][column];
        }
        check_against_enumeration(hard, tree, model);
    }
    EXPECT_GT(improved, 0) << "some best history must be no single component's best";
}

/// Over all histories of a column, the probability of each pair of states at two nodes. A tip has its
/// residue.
std::vector<StateVector> enumerate_pairs(const Alignment& alignment, const Tree& tree, const Model& model,
                                         const Change& change) {
    const HistoryOracle oracle(alignment, tree, model);
    std::vector<StateVector> joint(kStates);
    double total = 0;
    test::for_each_history(tree, kStates, [&](const std::vector<int>& history) {
        const auto state = [&](int node) {
            return tree.is_tip(node) ? alignment.state(tree.sequence[node], change.first_column)
                                     : history[node];
        };
        const double probability = oracle.probability(history, change.first_column);
        joint[state(change.nodes.from)][state(change.nodes.to)] += probability;
        total += probability;
    });
    for (StateVector& row : joint) {
        for (double& value : row) value /= total;
    }
    return joint;
}

TEST(Changes, EqualEnumeration) {
    Random random = random_stream(12);
    int between_ancestors = 0;
    for (const char* name : {"LG", "WAG+I{0.3}+G2{0.8}", "LG4M"}) {
        const Model model = parse_model(name);
        const Tree tree = tree_with(random, 5, 3);
        Alignment alignment = test::random_alignment(random, 5, 6, "AAWWDDILKB-");
        alignment.rows[0] = "CAWDKI";
        const Ancestors ancestors = reconstruct_ancestors(inline_executor(), alignment, tree, model);
        const std::vector<int> inner = internal_nodes(tree);
        const std::vector<NodePair> pairs{{inner[0], inner[1]},
                                          {inner[2], inner[0]},
                                          {inner[1], inner[2]},
                                          {inner[0], tips_by_sequence(tree)[0]}};
        for (const Change& change : find_changes(inline_executor(), alignment, ancestors, model, pairs)) {
            if (change.kind != ChangeKind::substitution) continue;
            between_ancestors += tree.is_tip(change.nodes.to) ? 0 : 1;
            const std::vector<StateVector> joint = enumerate_pairs(alignment, tree, model, change);
            double same = 0;
            for (int state = 0; state < kStates; ++state) same += joint[state][state];
            EXPECT_NEAR(change.probability, joint[kLetters.find(change.before)][kLetters.find(change.after)],
                        1e-10)
                << name;
            EXPECT_NEAR(change.any_change, 1 - same, 1e-10) << name;
        }
    }
    EXPECT_GT(between_ancestors, 5);
}

int changes_in(const Alignment& alignment, const Tree& tree, int column, const std::vector<int>& history) {
    int changes = 0;
    for (int node = 0; node < tree.root(); ++node) {
        const StateSet own =
            tree.is_tip(node) ? alignment.states(tree.sequence[node], column) : StateSet{1} << history[node];
        changes += (own >> history[tree.parent[node]] & 1) != 0 ? 0 : 1;
    }
    return changes;
}

TEST(Parsimony, EqualsEnumeration) {
    Random random = random_stream(5);
    for (int round = 0; round < 300; ++round) {
        const Tree tree = tree_with(random, 7, 2 + round % 4);
        // The first four states, and B for two of them.
        Alignment alignment = test::random_alignment(random, 7, 1, "AARNDB-");
        alignment.rows[0] = "A";
        int least = tree.size();
        std::vector<StateSet> possible(tree.size());
        test::for_each_history(tree, 5, [&](const std::vector<int>& history) {
            const int changes = changes_in(alignment, tree, 0, history);
            if (changes > least) return;
            if (changes < least) std::ranges::fill(possible, 0);
            least = changes;
            for (int node = 0; node < tree.size(); ++node) possible[node] |= StateSet{1} << history[node];
        });
        const ColumnParsimony found = fitch_column(alignment, tree, 0, random);
        EXPECT_EQ(found.changes, least);
        EXPECT_EQ(changes_in(alignment, tree, 0, found.state), least);
        for (int node = 0; node < tree.size(); ++node) {
            EXPECT_TRUE(tree.is_tip(node) || (found.possible[node] & 31) == possible[node]);
        }
    }
}

/// The likelihood of a column of tips, and its part with a residue at each internal node.
std::pair<double, std::vector<double>> enumerate_gaps(
    const Tree& tree, const GapModel& model, const std::vector<Occupancy>& tips,
    const std::function<bool(const std::vector<int>&)>& keep = [](const auto&) { return true; }) {
    const std::array<double, 2> frequency{1 - model.residue_frequency, model.residue_frequency};
    double total = 0;
    std::vector<double> present(tree.size());
    for (const double rate :
         gamma_rates({.kind = RateKind::gamma_mean, .categories = 4, .alpha = model.alpha})) {
        test::for_each_history(tree, 2, [&](const std::vector<int>& history) {
            const double root_odds = model.root_excess * frequency[1] / frequency[0];
            double product = (history.back() == 1 ? root_odds : 1) / (1 + root_odds) / 4;
            if (!keep(history)) return;
            for (int node = 0; node < tree.root(); ++node) {
                const int own =
                    tree.is_tip(node) ? static_cast<int>(tips[tree.sequence[node]]) : history[node];
                if (own == static_cast<int>(Occupancy::unknown)) continue;
                const double kept = std::exp(-model.rate * rate * tree.length[node]) *
                                    (tree.is_tip(node) ? 1 - model.tip_noise : 1);
                product *= (own == history[tree.parent[node]] ? kept : 0) + (1 - kept) * frequency[own];
            }
            total += product;
            for (int node = 0; node < tree.size(); ++node) present[node] += history[node] * product;
        });
    }
    return {total, present};
}

TEST(Presence, EqualsEnumeration) {
    Random random = random_stream(6);
    for (int round = 0; round < 20; ++round) {
        const GapModel model{0.7, 0.9, 0.6, 0.02, 1.0 + round % 3};
        const Tree tree = test::random_tree(random, 6, true);
        Alignment alignment = test::random_alignment(random, 6, 12, "AAX--?");
        for (std::string& row : alignment.rows) row[0] = 'A';
        const auto tips = occupancies(alignment);
        PresenceLikelihood likelihood(tips, tree);
        likelihood.evaluate(model);
        const double observable = 1 - enumerate_gaps(tree, model, std::vector(6, Occupancy::gap)).first;
        for (int column = 0; column < alignment.columns(); ++column) {
            std::vector<Occupancy> seen(6);
            for (int row = 0; row < 6; ++row) seen[row] = tips[row][column];
            const auto [total, present] = enumerate_gaps(tree, model, seen);
            EXPECT_NEAR(likelihood.column_log_likelihood(column), std::log(total / observable), 1e-10);
            const std::vector<double> found = likelihood.presence(column);
            for (int node = 0; node < tree.size(); ++node) {
                const auto given = [&](Occupancy state) {
                    std::vector<Occupancy> changed = seen;
                    changed[tree.sequence[node]] = state;
                    return enumerate_gaps(tree, model, changed).first;
                };
                EXPECT_NEAR(found[node],
                            tree.is_tip(node) ? given(Occupancy::residue) / given(Occupancy::unknown)
                                              : present[node] / total,
                            1e-10);
            }
        }
    }
}

TEST(Pairs, OfGapsEqualEnumeration) {
    Random random = random_stream(10);
    const GapModel model{0.3, 0.9, 0.6, 0.02, 1.7};
    for (int round = 0; round < 40; ++round) {
        const Tree tree = test::random_tree(random, 7, true);
        const Occupancies tips = occupancies(test::random_alignment(random, 7, 12, "AAX--?"));
        const std::vector<int> inner = internal_nodes(tree);
        const auto any_ancestor = [&] { return inner[draw_index(random, static_cast<int>(inner.size()))]; };
        const StatePair pair{round % 12, any_ancestor(), round % 2, any_ancestor(), round / 2 % 2};
        const auto seen = vector_of(tips, [&](const auto& row) { return row[pair.column]; });
        const auto share = [&](const auto& keep) {
            return enumerate_gaps(tree, model, seen, keep).first / enumerate_gaps(tree, model, seen).first;
        };
        const PairProbability found = presence_pairs(tips, tree, model, {&pair, 1}).front();
        EXPECT_NEAR(found.pair, share([&](const auto& history) {
                        return history[pair.from] == pair.from_state && history[pair.to] == pair.to_state;
                    }),
                    1e-10);
        EXPECT_NEAR(found.different,
                    share([&](const auto& history) { return history[pair.from] != history[pair.to]; }),
                    1e-10);
    }
}

TEST(GapExtension, LeavesAGapWithoutNeighboursAsTheColumnModelHasIt) {
    Random random = random_stream(11);
    const Tree tree = test::random_tree(random, 9, true);
    Alignment alignment = test::random_alignment(random, 9, 60, "AAA-");
    for (std::string& row : alignment.rows) {
        for (int column = 0; column < 60; column += 3)
            row.replace(column, 2, std::string{'A', row[column + 2]});
    }
    const Occupancies tips = occupancies(alignment);
    const Presence alone = infer_presence(tips, tree, {.rooted = true});
    auto extended = alone.probability;
    extend_gaps(extended, tips, tree, alone.model);
    for (int node = 0; node < tree.size(); ++node) {
        for (int column = 0; column < 60; ++column)
            EXPECT_NEAR(extended[node][column], alone.probability[node][column], 1e-6);
    }
}

TEST(Presence, RecoversTheModelThatMadeTheGapsAndIsCalibrated) {
    Random random = random_stream(7);
    const Tree tree = test::random_tree(random, 40);
    const GapModel truth{0.6, 0.3, 1, 0.03};
    const auto rates = gamma_rates({.kind = RateKind::gamma_mean, .categories = 4, .alpha = truth.alpha});
    Alignment alignment = test::random_alignment(random, 40, 1500, "-");
    for (int column = 0; column < alignment.columns(); ++column) {
        std::vector<char> state(tree.size());
        for (int node = tree.root(); node >= 0; --node) {
            const double kept = std::exp(-truth.rate * rates[column % 4] * tree.length[node]) *
                                (tree.is_tip(node) ? 1 - truth.tip_noise : 1);
            const bool inherits = node != tree.root() && draw_uniform(random) < kept;
            state[node] =
                inherits ? state[tree.parent[node]] : "-A"[draw_uniform(random) < truth.residue_frequency];
            if (tree.is_tip(node)) alignment.rows[tree.sequence[node]][column] = state[node];
        }
    }
    const Presence found = infer_presence(occupancies(alignment), tree);
    EXPECT_NEAR(found.model.residue_frequency, truth.residue_frequency, 0.04);
    EXPECT_NEAR(found.model.rate, truth.rate, 0.04);
    EXPECT_NEAR(found.model.tip_noise, truth.tip_noise, 0.015);
    const GapValidation& calls = found.validation;
    const double correct = calls.residues_correct + calls.gaps_correct;
    EXPECT_NEAR(correct / calls.expected_correct, 1, 0.01);
    EXPECT_GT(correct, calls.majority_correct);
    EXPECT_EQ(calls.unconverged_fits, 0);
    EXPECT_EQ(gap_sentence(calls).find("converge"), std::string::npos);

    const GapValidation cut_short =
        infer_presence(occupancies(alignment), tree, {.iterations = 1}).validation;
    EXPECT_EQ(cut_short.unconverged_fits, 1 + kGapFolds);
    EXPECT_TRUE(gap_sentence(cut_short).starts_with("The gap model did not converge in 6 of its 6 fits"));
}

TEST(Presence, SurvivesAWidePolytomy) {
    // A run of gaps takes a residue's likelihood past any double, and a longer run of residues brings it
    // back.
    constexpr int kTips = 5000;
    Tree star{std::vector(kTips + 1, kTips), std::vector(kTips + 1, 0.01),
              std::vector<std::string>(kTips + 1), std::vector<int>(kTips + 1)};
    std::iota(star.sequence.begin(), star.sequence.end(), 0);
    star.parent.back() = star.sequence.back() = kNone;
    std::vector tips(kTips, std::vector{Occupancy::residue});
    std::fill_n(tips.begin(), 2000, std::vector{Occupancy::gap});
    PresenceLikelihood likelihood(tips, star);
    likelihood.evaluate({0.5, 1, 1, 0});
    EXPECT_NEAR(likelihood.presence(0).back(), 1, 1e-9);
}

Distribution with(std::initializer_list<std::pair<char, float>> entries) {
    Distribution distribution{};
    for (const auto& [letter, probability] : entries) distribution[kLetters.find(letter)] = probability;
    return distribution;
}

TEST(Sequences, FollowTheirDefinitions) {
    const Reconstruction residues{with({{'W', 0.6F}, {'F', 0.3F}, {'Y', 0.1F}}), with({{'A', 1}}),
                                  with({{'K', 0.85F}, {'R', 0.15F}})};
    const std::vector<float> presence{1, 0.3F, 0.9F};
    const NodeView node{residues, presence};
    const ScoredSequence best = most_probable(node);
    EXPECT_EQ(best.aligned, "W-K");
    EXPECT_NEAR(best.log_probability, std::log(0.6 * 0.85), 1e-6);
    EXPECT_NEAR(best.expected_mistakes, 0.55, 1e-6);
    EXPECT_EQ(alt_all(node).aligned, "F-K");
    EXPECT_EQ(alt_all(node, 0.1).aligned, "F-R");
    EXPECT_TRUE(residue_in_doubt(node, 0) && presence_in_doubt(node, 1));
    EXPECT_FALSE(residue_in_doubt(node, 2) || presence_in_doubt(node, 2));

    Random random = random_stream(8);
    const auto share_of_f = [&](const Sampling& sampling) {
        const auto samples = sample_sequences(node, sampling, 20000, random);
        return std::ranges::count(samples, 'F',
                                  [](const ScoredSequence& sample) { return sample.aligned[0]; }) /
               20000.0;
    };
    EXPECT_NEAR(share_of_f({}), 0.3, 0.01);
    EXPECT_NEAR(share_of_f({.threshold = 0.2}), 1.0 / 3, 0.01);
    EXPECT_EQ(share_of_f({.threshold = 0.9}), 0);
    EXPECT_NEAR(share_of_f({.temperature = 0.5}), 0.09 / 0.46, 0.01);
    EXPECT_EQ(reference_numbering("-A--C"), (std::vector<std::string>{"0+1", "1", "1+1", "1+2", "2"}));
}

TEST(Sequences, TakeEachEventWhole) {
    Reconstruction residues;
    for (const char letter : std::string("ACDEFGH")) residues.push_back(with({{letter, 1}}));
    const std::vector<float> presence{1, 0.6F, 0.3F, 0.6F, 1, 0.25F, 0.1F};
    const std::vector<IndelEvent> events{{{1, 3}, 0.6F}, {{2}, 0.3F, 0}, {{5}, 0.25F}, {{6}, 0.1F}};
    const NodeView node{residues, presence, events};
    EXPECT_EQ(most_probable(node).aligned, "AC-EF--");
    // The event within another cannot stay when that one goes.
    EXPECT_EQ(alt_all(node).aligned, "A---FG-");
    EXPECT_EQ(doubtful_indels(node).size(), 3U);

    Random random = random_stream(13);
    const auto samples = sample_sequences(node, {}, 20000, random);
    for (int column = 0; column < node.columns(); ++column) {
        const auto has_it = [&](const ScoredSequence& sample) { return sample.aligned[column] != '-'; };
        EXPECT_NEAR(std::ranges::count_if(samples, has_it) / 20000.0, presence[column], 0.01);
    }
    for (const ScoredSequence& sample : samples)
        ASSERT_TRUE(sample.aligned.starts_with("A---") || sample.aligned.starts_with("AC-E") ||
                    sample.aligned.starts_with("ACDE"));
}

TEST(Sequences, BeginWithOneMethionine) {
    const Reconstruction residues{with({{'M', 1}}), with({{'M', 0.7F}, {'L', 0.3F}}),
                                  with({{'K', 0.6F}, {'M', 0.4F}}), with({{'V', 1}})};
    const auto view = [&](const std::vector<float>& presence, bool repeated = false) {
        return NodeView{residues, presence, {}, {}, {true, repeated}};
    };
    EXPECT_EQ(most_probable(view({0.6F, 1, 1, 1})).aligned, "-MKV");
    EXPECT_EQ(most_probable(view({0.6F, 1, 1, 1}, true)).aligned, "MMKV");
    EXPECT_EQ(alt_all(view({1, 0, 1, 1})).aligned, "M-KV");
    EXPECT_EQ(alt_all(view({0, 1, 1, 1})).protein(), "MLMV");
    EXPECT_FALSE(most_probable(view({0, 1, 1, 1})).added_methionine);

    const ScoredSequence in_column = most_probable(view({0.3F, 0.1F, 1, 1}));
    EXPECT_TRUE(in_column.aligned == "M-KV" && in_column.added_methionine);
    const ScoredSequence before_all = most_probable(view({0, 0, 1, 1}));
    EXPECT_TRUE(before_all.aligned == "--KV" && before_all.protein() == "MKV" && before_all.length == 3);
    EXPECT_EQ(own_numbering(view({0, 0, 1, 1}))[2], "2");
}

}  // namespace
}  // namespace esr
