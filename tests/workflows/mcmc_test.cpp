#include "workflows/mcmc.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "engine/core/error.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/store/posterior.hpp"

namespace esr::workflows {
namespace {

namespace fs = std::filesystem;

class Mcmc : public testing::Test {
protected:
    Mcmc() {
        fs::create_directory(folder);
        Partition& partition = inputs.models.front();
        partition.blocks = {{0, 1, false, "a"}, {0, 1, false, "b"}};
        partition.block_by_column = {0, 0, 0, 1, 1};
        partition.linkage = Linkage::free;
    }
    ~Mcmc() override { fs::remove_all(folder); }

    fs::path folder = fs::temp_directory_path() / fmt::format("esr-mcmc-{}", getpid());
    std::string store = folder / "out.h5";
    Context context{inline_executor()};
    Inputs inputs{{{"a", "b", "c", "d"}, {"ACDEF", "ACDEY", "SCD-Y", "SCNEY"}}, {}, {parse_model("LG+F+I")}};
    McmcOptions options{.output = {folder / "out"},
                        .chains = {.seed = ~std::uint64_t{0}, .chains = 2, .heat = 0.3, .sample_every = 2},
                        .length_prior = {LengthPrior::Kind::exponential, 5},
                        .matrices = {"LG", "WAG"},
                        .generations = 120};
};

void expect_same(const Sample& a, const Sample& b) {
    EXPECT_EQ(std::tie(a.log_likelihood, a.log_prior, a.values, a.tree.sequence),
              std::tie(b.log_likelihood, b.log_prior, b.values, b.tree.sequence));
    EXPECT_EQ(format_newick(a.tree), format_newick(b.tree));
    EXPECT_EQ(a.part_lengths.at(1).at(0), b.part_lengths.at(1).at(0));
}

TEST_F(Mcmc, AStoppedRunEndsWithTheSamplesThatItsStoredPosteriorGives) {
    context.progress = [&](const ProgressReport& report) {
        if (report.done >= 60) context.stop.request();
    };
    EXPECT_THROW(sample_posterior(context, inputs, options), Stopped);
    EXPECT_TRUE(is_posterior_store(store));
    EXPECT_THROW(read_posterior(store), InputError);
    EXPECT_FALSE(is_posterior_store(folder / "absent.h5"));

    sample_posterior({inline_executor()}, inputs, options);
    const StoredPosterior all = read_posterior(store), some = read_posterior(store, 4);
    EXPECT_FALSE(all.converged);
    EXPECT_NE(all.fingerprint, some.fingerprint);
    const auto drawn = draw_samples(inline_executor(), all.posterior, all.settings, 10);
    for (int run = 0; run < 2; ++run) {
        ASSERT_EQ(all.samples[run].size(), 10);
        ASSERT_EQ(some.samples[run].size(), 4);
        for (int k = 0; k < 10; ++k) expect_same(all.samples[run][k], drawn[run][k]);
        expect_same(some.samples[run][3], drawn[run][9]);
    }
}

}  // namespace
}  // namespace esr::workflows
