#include <gtest/gtest.h>
#include <unistd.h>
#include <zlib.h>

#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "engine/core/error.hpp"
#include "engine/core/random.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/store/cells.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/task_records.hpp"
#include "io/store/task_rows.hpp"

namespace esr {
namespace {

namespace fs = std::filesystem;

class Store : public testing::Test {
protected:
    void SetUp() override {
        fs::create_directories(folder);
        store = std::make_unique<StoreWriter>(path);
        store->restructure({{}, input_datasets({alignment, tree}), {{"/", "history", ""}}});
    }
    void TearDown() override {
        store.reset();
        fs::remove_all(folder);
    }
    void overwrite(const std::string& dataset, std::size_t byte, char value) {
        store->write({{dataset, 1, {byte}, {value}}});
    }

    const fs::path folder = fs::temp_directory_path() / ("esr-store-test-" + std::to_string(getpid()));
    const std::string path = folder / "run.h5";
    const Alignment alignment{{"a", "b", "c"}, {"AR-", "ARN", "CXN"}};
    const Tree tree = parse_newick("(a,b:0.25,c)top;");
    std::unique_ptr<StoreWriter> store;
};

Model random_model(Random& random) {
    Model model{.classes = std::vector<SubstitutionClass>(3),
                .estimate_class_weights = true,
                .frequency_mode = FrequencyMode::optimised};
    for (SubstitutionClass& process : model.classes) {
        for (double& value : process.exchangeabilities) value = draw_uniform(random);
        for (double& value : process.frequencies) value = draw_uniform(random);
        process.weight = draw_uniform(random);
    }
    model.site_rates = {RateKind::free_rate,       2,    draw_uniform(random), {0.3, 0.7},
                        {draw_uniform(random), 2}, true, draw_uniform(random), true};
    return model;
}

TEST_F(Store, TaskRowsResumeGrowAndDropWhatIsDamaged) {
    using Tasks = std::vector<std::size_t>;
    const auto missing = [&](const TaskLayout& of) {
        const TaskRows rows(*store, of, "esr trial");
        Tasks tasks = task_range(0, rows.rows().size());
        std::erase_if(tasks, [&](std::size_t task) { return !rows.rows()[task].empty(); });
        return tasks;
    };
    TaskLayout layout{"trial/LG", "seed 1", 4, 2, "Two numbers"};
    TaskRows first(*store, layout, "esr trial");
    for (const int task : {3, 0, 2}) first.put(task, {task + 0.5, -1});
    first.flush();
    EXPECT_EQ(missing(layout), Tasks{1});

    overwrite("/studies/trial/LG/rows", 2 * 2 * sizeof(double), 1);
    layout.count = 5;
    EXPECT_EQ(missing(layout), (Tasks{1, 2, 4}));
    layout.count = 1;
    EXPECT_EQ(missing(layout), Tasks{});
    EXPECT_EQ(read_task_rows(*store->reader(), "trial/LG").at(3), (std::vector{3.5, -1.0}));
    layout.settings = "seed 2";
    EXPECT_THROW(missing(layout), InputError);
}

TEST_F(Store, TaskRowsMakeAStoreWithoutAnAlignment) {
    StoreWriter fresh(folder / "fresh.h5");
    TaskRows rows(fresh, {"trial", "", 2, 1, "One number"}, "esr trial");
    rows.put(1, {7});
    rows.flush();
    const StoreReader reader(folder / "fresh.h5");
    EXPECT_EQ(read_task_rows(reader, "trial"), (std::vector<std::vector<double>>{{}, {7}}));
    EXPECT_EQ(reader.attribute("/", "command_line"), "esr trial");
}

TEST(RowFormat, KeepsTheDocumentedOrderAndReadsItBack) {
    const RowFormat trees = tree_format(3);
    const Tree star{{3, 3, 3, kNone}, {0.1, 0.2, 0.3, 0}, {}, {2, 0, 1, kNone}};
    const std::vector<double> row{-7.5, 3, 3, 3, -1, 2, 0, 1, -1, 0.1, 0.2, 0.3, 0};
    EXPECT_EQ(trees.write({-7.5, star}), row);
    EXPECT_EQ(trees.layout("", "", 1).width, row.size());
    const auto read = trees.read({{}, row});
    EXPECT_FALSE(read[0]);
    EXPECT_EQ(read[1].value().tree.sequence, star.sequence);

    const RowFormat families = evolution_format(2, 2);
    EXPECT_EQ(families.write({0, 0.9, {"AR", "VA"}}), (std::vector<double>{0.9, 0, 1, 19, 0}));
    EXPECT_EQ(families.write({0, 0.1}), (std::vector<double>{0.1, -1, -1, -1, -1}));
    const auto both = families.read({{0.9, 0, 1, 19, 0}, {0.1, -1, -1, -1, -1}});
    EXPECT_EQ(both[0].value().history, (History{"AR", "VA"}));
    EXPECT_TRUE(both[1].value().history.empty());
}

TEST_F(Store, AFitFillsItsPlaceholdersAndReadsBackToTheBit) {
    Random random = random_stream(1);
    Restructuring change;
    reserve_record(change.add, "/fit", fit_placeholders("/fit", {alignment, tree, random_model(random)}));
    store->restructure(change);
    EXPECT_FALSE(store->reader()->has_record("/fit"));
    EXPECT_TRUE(std::isnan(store->reader()->scalar<double>("/fit/log_likelihood")));

    Fit fitted{tree, random_model(random), -1.0 / 3, 7, {true, 4, 9, 1e-11}};
    fitted.tree.length = {1.2345678901234567e-6, 0.1 + 0.2, 10, 0};
    store->fill("/fit", fit_datasets("/fit", fitted, 3));
    ASSERT_TRUE(store->reader()->has_record("/fit"));
    const Fit read = read_fit(*store->reader(), "/fit");
    EXPECT_EQ(read.tree.length, fitted.tree.length);
    EXPECT_EQ(read.tree.label, fitted.tree.label);
    EXPECT_EQ(read.model().classes.back().exchangeabilities,
              fitted.partition.model().classes.back().exchangeabilities);
    EXPECT_EQ(read.model().site_rates.rates, fitted.partition.model().site_rates.rates);
    EXPECT_EQ(checksum(fit_datasets("/fit", read, 3)), checksum(fit_datasets("/fit", fitted, 3)));

    overwrite("/fit/nodes/length", 3, 'x');
    EXPECT_FALSE(store->reader()->has_record("/fit"));
}

TEST_F(Store, PatchesEqualWritingEachElementAlone) {
    std::vector<std::uint32_t> expected(1 << 19);
    store->restructure({{}, {array_dataset<std::uint32_t>("/array", {{"index", expected.size()}}, {}, "")}});
    Random random = random_stream(2);
    for (const int stride : {1, 3, 1500, 100000}) {
        std::vector<std::size_t> indices;
        std::vector<std::uint32_t> values;
        for (std::size_t index = draw_index(random, stride); index < expected.size();
             index += 1 + draw_index(random, stride)) {
            indices.push_back(index);
            values.push_back(expected[index] = random());
        }
        store->write({{"/array", 4, indices, array_dataset("", {}, values, "").values}});
        ASSERT_EQ(store->reader()->read<std::uint32_t>("/array"), expected);
    }
}

TEST_F(Store, ACellReachesTheDiskWithoutFurtherResults) {
    store->restructure({{}, cell_datasets("M", Scheme::column, alignment)});
    CellQueue queue(*store, alignment.columns());
    queue.add("M", Scheme::column, {{{2, 1}, {0.25F, 0.75F}, 3, 0.5F, false, true, -4.5}});
    SchemeResults results;
    for (int attempt = 0; attempt < 3000; ++attempt) {
        results = read_results(*store->reader(), "M", Scheme::column);
        if (results.done[7] != 0) break;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    EXPECT_EQ(results.done, (std::vector<std::uint8_t>{0, 0, 0, 0, 0, 0, 0, 1, 0}));
    EXPECT_EQ(results.probabilities[7][1], 0.75F);
    EXPECT_EQ(results.steps[7], 3);
    EXPECT_EQ(results.column_log_likelihood[7], -4.5);
}

TEST_F(Store, ACheckpointFallsBackOnTheOlderSlotAndGrows) {
    Checkpoint checkpoint(*store, "fit");
    for (const Bytes& state : {Bytes(10, 'a'), Bytes(20, 'b')}) {
        checkpoint.offer(state);
        checkpoint.save();
        EXPECT_EQ(Checkpoint(*store, "fit").state(), state);
    }
    overwrite("/checkpoints/fit", 30, 'x');  // The second save is in the first slot.
    EXPECT_EQ(Checkpoint(*store, "fit").state(), Bytes(10, 'a'));

    checkpoint.offer(Bytes(300000, 'c'));
    checkpoint.save();
    EXPECT_EQ(Checkpoint(*store, "fit").state(), Bytes(300000, 'c'));
}

TEST_F(Store, RemovedDatasetsLeaveNothingBehind) {
    store->restructure({{}, cell_datasets("M", Scheme::site, alignment)});
    write_cells(*store, 3, {{{"M", Scheme::site}, {{{0, 0}, {1}}}}});
    store->restructure({{"/models/M"}, cell_datasets("N", Scheme::site, alignment)});
    EXPECT_EQ(store->reader()->list("/models"), std::vector<std::string>{"N"});
    EXPECT_EQ(store->reader()->read<float>("/models/N/site/probabilities"), std::vector<float>(180));
}

TEST_F(Store, EachReaderKeepsTheStructureThatItOpened) {
    std::vector<std::shared_ptr<const StoreReader>> readers;
    for (std::int32_t value = 0; value < 20; ++value) {
        const std::string name = "/a/b/" + std::to_string(value);
        store->restructure({{"/a/latest"},
                            {scalar_dataset("/a/latest", value, ""), scalar_dataset(name, value, "")},
                            {{"/a/b", "latest", name}}});
        readers.push_back(std::make_shared<StoreReader>(path));
    }
    for (std::int32_t value = 0; value < 20; ++value) {
        EXPECT_EQ(readers[value]->scalar<std::int32_t>("/a/latest"), value);
        EXPECT_EQ(readers[value]->list("/a/b").size(), value + 1);
        EXPECT_EQ(readers[value]->attribute("/a/b", "latest"), "/a/b/" + readers[value]->list("/a/b").back());
    }
}

TEST_F(Store, AppendedRoomIsBlankWhateverAKillLeft) {
    store.reset();
    std::ofstream(path, std::ios::app) << std::string(1 << 20, 'x');
    store = std::make_unique<StoreWriter>(path);
    // The second is larger than the file's margin.
    for (const std::size_t size : {200'000, 9'000'000, 100'000}) {
        store->restructure({{"/room"}, {array_dataset<std::uint8_t>("/room", {{"byte", size}}, {}, "")}});
        EXPECT_EQ(std::ranges::count(store->reader()->read<std::uint8_t>("/room"), 0), size);
        overwrite("/room", size - 1, 1);
    }
}

TEST_F(Store, TwoWritersThatNoLockPartsNeverAppendToOneFile) {
    // A second name has a lock of its own.
    fs::create_hard_link(path, folder / "same.h5");
    StoreWriter second(folder / "same.h5");
    store->restructure({{}, {scalar_dataset("/first", 1, "")}});
    second.restructure({{}, {scalar_dataset("/second", 2, "")}});
    EXPECT_FALSE(fs::equivalent(path, folder / "same.h5"));
    EXPECT_TRUE(second.reader()->has("/first") && second.reader()->has("/second"));
    EXPECT_FALSE(StoreReader(path).has("/second"));
}

TEST(Checksum, ShortMessagesGetTheSumsOfZlib) {
    Random random = random_stream(3);
    std::vector<std::uint8_t> bytes;
    for (; bytes.size() < 300; bytes.push_back(random())) {
        const std::uint32_t so_far = random();
        EXPECT_EQ(checksum(bytes.data(), bytes.size(), so_far),
                  bytes.empty() ? so_far : crc32_z(so_far, bytes.data(), bytes.size()));
    }
}

TEST(Statistics, FloorZeroProbabilitiesAndCountEachFoldOnce) {
    const Alignment alignment{{"a", "b"}, {"AR", "AR"}};
    const Distribution half{0.5F, 0, 0.5F};
    SchemeResults results{Scheme::site,    2,
                          {1, 1, 1, 0},    {half, half, half, half},
                          {0, 0, 0, 0},    {0, 0, 0, 9},
                          {0, 0, 0, 0},    {0, 1, 0, 1},
                          {-1, -2, -1, -7}};
    const auto total = [&](const std::string& name) {
        return find_statistic(basic_statistics(alignment, results), name).total;
    };
    EXPECT_DOUBLE_EQ(total("true_lnp"), -128 * std::log(2));
    EXPECT_DOUBLE_EQ(total("expected_lnp"), -3 * std::log(2));
    EXPECT_EQ(total("largest_error_estimate"), 0);
    EXPECT_EQ(total("uninformed_tips"), 1);
    EXPECT_EQ(total("unconverged_folds"), 3);
    results.scheme = Scheme::sequence_refit;
    EXPECT_EQ(total("unconverged_folds"), 2);
    results.scheme = Scheme::column;
    results.converged = {0, 1, 0, 0};
    EXPECT_EQ(total("unconverged_folds"), 1);
    EXPECT_EQ(total("held_out_log_likelihood"), -3);
    EXPECT_EQ(sequences_with_twin(alignment), 2);
}

}  // namespace
}  // namespace esr
