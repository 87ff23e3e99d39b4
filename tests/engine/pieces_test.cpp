// The likelihood in single precision, and the search of a large tree in pieces.

#include "engine/search/pieces.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "engine/likelihood/float_likelihood.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/sweeps.hpp"
#include "io/formats/model/model_string.hpp"
#include "tests/support/searches.hpp"

namespace esr {
namespace {

using test::related_sequences;

/// The same random move on both, after which their rough scores must agree.
void move_both(Random& random, MessageTree& single, MessageTree& exact, double tolerance) {
    const Topology& tree = exact.topology();
    const int end = tree.tips + draw_index(random, tree.ends() - tree.tips);
    if (draw_index(random, 3) == 0) {
        const double length = std::array{0.0, 1e-4, 0.1, 10.0}[draw_index(random, 4)];
        for (MessageTree* one : {&single, &exact}) one->join(end, tree.across[end], length);
        return;
    }
    int target = exact.prune(end);
    single.prune(end);
    for (int step = draw_index(random, 6); step > 0 && !tree.is_tip(target); --step) {
        target = tree.across[draw_index(random, 2) == 0 ? tree.next(target) : tree.previous(target)];
        EXPECT_NEAR(single.rough_graft(end, target), exact.rough_graft(end, target), tolerance);
    }
    for (MessageTree* one : {&single, &exact}) one->graft(end, target);
}

void compare_precisions(const SitePatterns& data, const Topology& start) {
    Random random = random_stream(2);
    FloatLikelihood single(data, start);
    IncrementalLikelihood exact(data, start);
    const double tolerance = 1e-6 * std::sqrt(start.tips) * static_cast<double>(data.pattern_of.size());
    for (int move = 0; move < 15; ++move) {
        move_both(random, single, exact, tolerance);
        const int end = draw_index(random, start.ends());
        ASSERT_NEAR(single.log_likelihood(end), exact.log_likelihood(end), tolerance);
        const std::vector<double> rough = single.pattern_log_likelihoods(end),
                                  fine = exact.pattern_log_likelihoods(end);
        for (std::size_t p = 0; p < fine.size(); ++p) ASSERT_NEAR(rough[p], fine[p], tolerance);
        // Each may stop short of the peak by Newton's tolerance.
        ASSERT_NEAR(single.optimise(end), exact.optimise(end), tolerance + 2e-4);
        single.assign(exact.topology());
    }
}

TEST(FloatLikelihood, FollowsTheDoubleOneOnEveryInstructionSet) {
    Random random = random_stream(1);
    for (const auto& [name, tips] : {std::pair{"Poisson", 4},
                                     {"LG+I{0.2}+G4{0.1}", 200},
                                     {"LG+G12{0.5}", 20},
                                     {"LG4X", 12},
                                     {"WAG+C10+R2", 9}}) {
        Alignment alignment = test::random_alignment(random, tips, 37, "ARNDCQWYBZ--");
        for (std::string& row : alignment.rows) row += row.substr(0, 1) + "A-";
        const Tree tree = to_tree(to_topology(test::random_tree(random, tips, true)));
        const Model model = parse_model(name);
        for (const SitePatterns& data :
             {exact_patterns(alignment, model), likely_patterns(alignment, model, tree, kRough)}) {
            for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
                SCOPED_TRACE(std::string(name) + " " + hwy::TargetName(targets & -targets));
                hwy::SetSupportedTargetsForTest(targets & -targets);
                compare_precisions(data, to_topology(tree));
                hwy::SetSupportedTargetsForTest(0);
            }
        }
    }
}

Topology ladder(int tips) {
    Topology topology(tips);
    int loose = 0;
    for (int tip = 1, node = tips; tip + 1 < tips; ++tip, node += 3) {
        topology.join(loose, node, 0.1);
        topology.join(tip, node + 1, 0.2);
        loose = node + 2;
    }
    topology.join(loose, tips - 1, 0.1);
    return topology;
}

TEST(Pieces, HoldEachNodeOnceAndJoinToTheSameTree) {
    Random random = random_stream(3);
    for (const Topology& whole :
         {ladder(3), ladder(9), ladder(200), to_topology(test::random_tree(random, 300, true))}) {
        for (const int most : {8, 30}) {
            const std::vector<Piece> pieces = cut_into_pieces(whole, most, random);
            std::vector<int> uses(whole.ends());
            std::vector<Topology> renumbered;
            for (const Piece& piece : pieces) {
                EXPECT_LE(piece.topology.tips, most);
                for (int end = piece.subtrees; end < piece.topology.ends(); ++end) ++uses[piece.ends[end]];
                renumbered.push_back(to_topology(to_tree(piece.topology)));
            }
            EXPECT_EQ(uses, std::vector(whole.ends(), 1));
            EXPECT_LE(pieces.size(), 1 + whole.tips / ((most - 2) / 4));
            EXPECT_EQ(split_lengths(to_tree(with_pieces(whole, pieces, renumbered))),
                      split_lengths(to_tree(whole)));
        }
    }
}

TEST(Pieces, GainWhatTheWholeTreeGains) {
    Random random = random_stream(4);
    Alignment alignment = related_sequences(random, 60, 35, 0.3);
    // Columns that most pieces leave out.
    for (int row = 0; row < 60; ++row) alignment.rows[row] += std::string(row < 3 ? "W" : "-") + "-";
    const Topology whole = parsimony_start(alignment, random);
    for (const char* name : {"LG+I{0.1}+G4{0.6}", "LG+C10"}) {
        const Model model = parse_model(name);
        const std::vector<Piece> pieces = cut_into_pieces(whole, 16, random);
        const PiecePass pass(inline_executor(), alignment, model, whole, pieces, kRough);
        const SitePatterns all = likely_patterns(alignment, model, to_tree(whole), kRough);
        const double before = exact_log_likelihood(all, to_tree(whole));
        EXPECT_NEAR(pass.log_likelihood(), before, 1e-3);
        for (std::size_t k = 0; k < pieces.size(); ++k) {
            Climber climber(piece_patterns(pass.data(k), expand(model)), pieces[k].topology);
            const double start = climber.log_likelihood();
            climber.climb();
            std::vector<Topology> arranged = vector_of(pieces, &Piece::topology);
            arranged[k] = climber.topology();
            EXPECT_NEAR(
                IncrementalLikelihood(all, with_pieces(whole, pieces, arranged)).log_likelihood(0) - before,
                climber.log_likelihood() - start, 1e-3)
                << name;
        }
    }
}

TEST(Pieces, SlowSweepsMatchAWholeClimbAndResumeToTheSameBits) {
    Random random = random_stream(5);
    const Alignment alignment = related_sequences(random, 2 * kPieceTips, 160, 0.25);
    const Model model = parse_model("LG");
    const Problem problem{alignment, to_tree(parsimony_start(alignment, random)), model};
    test::KeptRecords kept;
    const ScoredTree found = search_in_pieces(inline_executor(), problem, {.starts = 3}, kept.opener());
    const SitePatterns data = exact_patterns(alignment, model);
    EXPECT_NEAR(found.log_likelihood, exact_log_likelihood(data, found.tree), 1e-2);
    EXPECT_GT(found.log_likelihood, exact_log_likelihood(data, climbed(data, to_topology(problem.tree))));

    const auto lost = kept.lose_every(5);
    const ScoredTree again = search_in_pieces(*thread_executor(3), problem, {.starts = 3}, kept.opener());
    EXPECT_EQ(split_lengths(again.tree), split_lengths(found.tree));
    EXPECT_EQ(kept.saved, lost);
}

}  // namespace
}  // namespace esr
