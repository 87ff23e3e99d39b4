// The workflows as a program other than esr uses them.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "engine/core/error.hpp"
#include "engine/tasks/task_kind.hpp"
#include "workflows/cross_validate.hpp"
#include "workflows/export.hpp"
#include "workflows/fit.hpp"
#include "workflows/reconstruct.hpp"
#include "workflows/resume.hpp"
#include "workflows/search.hpp"
#include "workflows/simulate.hpp"
#include "workflows/study_store.hpp"

namespace esr::workflows {
namespace {

namespace fs = std::filesystem;

class Library : public testing::Test {
protected:
    Library() { fs::create_directory(folder); }
    ~Library() override { fs::remove_all(folder); }

    [[nodiscard]] CvOptions cv_options(const std::string& name) const {
        return {.output = {folder / name}, .cells = {.columns = {"1-24"}}};
    }

    [[nodiscard]] std::vector<Distribution> cells(const std::string& name) const {
        return read_results(StoreReader(folder / name), "LG", Scheme::site).probabilities;
    }

    fs::path folder = fs::temp_directory_path() / fmt::format("esr-library-{}", getpid());
    std::unique_ptr<Executor> threads = thread_executor(2);
    Context context{*threads};
    Inputs demo = read_inputs(
        context, {{ESR_SOURCE_DIR "/examples/demo.fasta", ESR_SOURCE_DIR "/examples/demo.treefile"}, {"LG"}});
};

/// Stops its own context once some cells are done.
void stop_midway(Context& context) {
    context.progress = [&context](const ProgressReport& report) {
        if (report.unit == "cells" && report.done > 0) context.stop.request();
    };
}

TEST_F(Library, AStoppedWorkflowGoesOnInTheSameProcess) {
    const CrossValidation whole = cross_validate(context, demo, cv_options("whole.h5"));
    stop_midway(context);
    EXPECT_THROW(cross_validate(context, demo, cv_options("stopped.h5")), Stopped);
    const double done = summarise(StoreReader(folder / "stopped.h5"))
                            .summary.models[0]
                            .find(Scheme::site)
                            ->total("cells_done");
    EXPECT_GT(done, 0);
    EXPECT_LT(done, 12 * 24);

    std::string said;
    const Context again{*threads, {}, [&](std::string_view line) { said += line; }};
    const CrossValidation resumed = cross_validate(again, demo, cv_options("stopped.h5"));
    EXPECT_TRUE(said.starts_with("to do: 0 full fits")) << said;
    EXPECT_EQ(cells("stopped.h5"), cells("whole.h5"));
    EXPECT_EQ(resumed.verdict.ranking.models[0].log_probability,
              whole.verdict.ranking.models[0].log_probability);
}

TEST_F(Library, StoppingOneOfTwoLeavesTheOther) {
    cross_validate(context, demo, cv_options("alone.h5"));
    Context stopped{*threads};
    stop_midway(stopped);
    auto first =
        std::async(std::launch::async, [&] { cross_validate(stopped, demo, cv_options("stopped.h5")); });
    auto second =
        std::async(std::launch::async, [&] { cross_validate(context, demo, cv_options("beside.h5")); });
    EXPECT_THROW(first.get(), Stopped);
    second.get();
    EXPECT_EQ(cells("beside.h5"), cells("alone.h5"));
}

TEST_F(Library, AFailureDoesNotStopTheCallersContext) {
    Model impossible = demo.only_model();
    impossible.name = "impossible";
    impossible.classes[0].exchangeabilities.fill(0);
    impossible.classes[0].exchangeabilities[0] = 1;
    Inputs both = demo;
    both.models.push_back(impossible);
    EXPECT_THROW(cross_validate(context, both, cv_options("failed.h5")), InputError);
    EXPECT_FALSE(context.stop.requested());
    EXPECT_TRUE(fit(context, demo).convergence.converged);
}

TEST_F(Library, WithoutAPathNothingIsWritten) {
    const fs::path before = fs::current_path();
    fs::current_path(folder);
    const AncestralResults ancestors =
        reconstruct(context, demo, {.nodes = {.midpoint = true}, .parsimony = true});
    const SearchResults tree = search(context, demo, {.replicates = 2});
    fs::current_path(before);
    EXPECT_TRUE(fs::is_empty(folder));
    EXPECT_EQ(ancestors.fit.log_likelihood, fit(context, demo).log_likelihood);
    EXPECT_EQ(ancestors.ancestors.tree.label.back(), "Root");
    EXPECT_EQ(tree.bootstrap.value().trees.size(), 2);
}

TEST_F(Library, NotEvenRedoReplacesAnInput) {
    fs::copy(ESR_SOURCE_DIR "/examples/demo.treefile", folder);
    const Inputs inputs =
        read_inputs(context, {{ESR_SOURCE_DIR "/examples/demo.fasta", folder / "demo.treefile"}, {"LG"}});
    EXPECT_THROW(fit(context, inputs, {{folder / "demo", true}}), InputError);
    EXPECT_THROW(cross_validate(context, inputs, {{folder / "demo.treefile", true}}), InputError);
    cross_validate(context, inputs, cv_options("run.h5"));
    EXPECT_THROW(write_report(context, folder / "run.h5", {{folder / "run.h5", true}}), InputError);
}

TEST_F(Library, AStoresFitIsSimulatedWithItsFittedValues) {
    demo.models = {parse_model("LG+G4")};
    const CrossValidation run =
        cross_validate(context, demo, {.output = {folder / "run.h5"}, .schemes = {Scheme::sequence}});
    const double alpha = run.summary.run.models[0].fit.value().model().site_rates.alpha;
    EXPECT_NE(alpha, demo.only_model().site_rates.alpha);
    EXPECT_EQ(
        simulate(context, read_fitted(context, folder / "run.h5", ""), {}).partition.model().site_rates.alpha,
        alpha);
    EXPECT_THROW(test_models(context, demo, {}), InputError);
}

TEST_F(Library, AStudyGoesByAModelsValuesAndNotItsName) {
    Inputs process{tip_names(demo.tree), demo.tree, {parse_model("LG+G4{0.5}")}};
    const SimulateOptions options{
        .output = {folder / "study.h5"}, .columns = 20, .replicates = 2, .refits = {"Poisson"}};
    const RecoveryResults first = test_models(context, process, options);
    int tasks = 0;
    context.progress = [&](const ProgressReport& report) { tasks += report.ended ? 0 : 1; };
    process.models[0].name = "moved/elsewhere.paml+G4{0.5}";
    EXPECT_EQ(test_models(context, process, options).by_model[0][1].log_likelihood,
              first.by_model[0][1].log_likelihood);
    EXPECT_EQ(tasks, 0);
    process.models[0].model().site_rates.alpha = 0.6;
    EXPECT_THROW(test_models(context, process, options), InputError);
}

// Stores hold these sums. The values are those of Python's zlib.crc32 over the documented bytes.
TEST(Fingerprint, IsTheChecksumOfTheValuesInOrder) {
    Fingerprint add(Fingerprint::kVersion);
    add(7, true, std::string("ab"), std::array{0.5, 2.0}, std::vector{3});
    EXPECT_EQ(add.sum, 0x72d55cd7U);
}

int tenfold_unless_three(const std::size_t& task, const int& factor) {
    if (task == 3) throw InputError("three");
    return factor * static_cast<int>(task);
}

const TaskKind kTenfold("tenfold", tenfold_unless_three);

TEST_F(Library, TasksThatEndedBeforeAFailureAreKept) {
    StoreWriter store(folder / "tasks.h5");
    const RowFormat<int> format{"One number", [](RowCursor& row, int& value) { row(value); }};
    const auto open = [&] {
        return stored_record(context, &store, format, format.layout("trial", "", 5), {});
    };
    TaskRecord record = open();
    EXPECT_THROW(kTenfold.open(inline_executor(), 10).run_missing(record, task_range(0, 5), std::identity()),
                 InputError);
    record = open();
    kTenfold.open(inline_executor(), -1).run_missing(record, {1, 2, 4}, std::identity());
    EXPECT_EQ(open().results, (std::vector<std::optional<int>>{0, 10, 20, {}, -4}));
}

TEST(StopToken, ReachesItsChildrenAndNotItsParent) {
    const StopToken parent, other;
    const StopToken first = parent.child(), second = parent.child();
    first.request();
    parent.request_after(1000);
    EXPECT_TRUE(first.requested());
    EXPECT_FALSE(parent.requested() || second.requested());
    parent.request_after(0);
    parent.request_after(1000);
    EXPECT_TRUE(second.requested());
    EXPECT_FALSE(other.requested());
}

TEST(Labels, AreAsTypedUnlessTheyHoldAPathOrAList) {
    Model model = parse_model("LG+G4");
    const auto label = [&](const std::string& text, const std::vector<RunModel>& known = {}) {
        model.name = text;
        return label_for("run.h5", known, model);
    };
    EXPECT_EQ(label("LG+I{0.1}+G4{0.5}"), "LG+I{0.1}+G4{0.5}");
    EXPECT_TRUE(label("LG+R2{0.5/1/0.5/2}+I").starts_with("LG+R2+I-"));
    const std::string first = label("/data/my.paml+G4");
    EXPECT_TRUE(first.starts_with("my.paml+G4-"));

    const std::vector<RunModel> known{{first, model}};
    EXPECT_EQ(label("../moved.paml+G4", known), first);
    model.classes[0].exchangeabilities[5] *= 2;
    EXPECT_NE(label("/other/my.paml+G4", known), first);
    EXPECT_THROW(label("/data/my.paml+G4", known), InputError);
}

}  // namespace
}  // namespace esr::workflows
