#include "workflows/resources.hpp"

#include <gtest/gtest.h>

#include "engine/core/error.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"

namespace esr::workflows {
namespace {

/// A roomy master, and a second host with the given memory.
class Cluster : public Executor {
public:
    explicit Cluster(double bytes) : bytes_(bytes) {}
    Job open(const JobKind& /*kind*/, Bytes /*context*/) override { return {}; }
    [[nodiscard]] int workers() const override { return 9; }
    [[nodiscard]] std::vector<Host> hosts() const override {
        return {{"first", 1, 1, 1e12}, {"second", 2, 8, bytes_}};
    }

private:
    double bytes_;
};

TEST(Memory, RunsFewerModelsAtOnceAndRefusesWhatCannotFit) {
    Problem problem{{{"a", "b", "c"}, {"AR", "AN", "CN"}}, parse_newick("(a,b,c);"), parse_model("LG+G4")};
    problem.tree.sequence = {0, 1, 2, kNone};
    const std::vector<Problem> problems(3, problem);
    const double for_one = 2 * plan_memory(Cluster(1e12), {problem}, 0).bytes_per_rank;

    EXPECT_EQ(plan_memory(Cluster(3 * for_one), problems, 0).side_by_side, 3);
    EXPECT_EQ(plan_memory(Cluster(for_one), problems, 0).side_by_side, 1);
    EXPECT_THROW(plan_memory(Cluster(1e12), problems, 1e12), InputError);
    try {
        plan_memory(Cluster(0.99 * for_one), problems, 0);
        ADD_FAILURE() << "not refused";
    } catch (const InputError& error) {
        EXPECT_NE(std::string(error.what()).find("memory on second"), std::string::npos);
    }
}

}  // namespace
}  // namespace esr::workflows
