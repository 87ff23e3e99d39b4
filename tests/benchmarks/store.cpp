// The reducer's highest rate: cells go through the real queue into a real store, a column at a time as
// cross-validation delivers them. Usage: bench_store SCRATCH.h5 [SEQUENCES COLUMNS]

#include <fmt/core.h>

#include <chrono>
#include <ctime>
#include <exception>
#include <filesystem>

#include "io/formats/tree/newick.hpp"
#include "io/store/cells.hpp"

namespace {

void measure(const std::string& path, int sequences, int columns) {
    using namespace esr;
    const Alignment alignment{std::vector<std::string>(sequences, "s"),
                              std::vector<std::string>(sequences, std::string(columns, 'A'))};
    Datasets datasets = input_datasets({alignment, parse_newick("(a,b,c);")});
    append(datasets, cell_datasets("M", Scheme::site, alignment));
    StoreWriter store(path);
    store.restructure({{}, datasets});

    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    CellQueue queue(store, columns);
    std::vector<Prediction> batch(sequences);
    for (int step = 0; step < columns; ++step) {
        // Columns come in order of cost, not of position; a large prime visits each once.
        const int column = static_cast<int>(step * 1'000'003LL % columns);
        for (int sequence = 0; sequence < sequences; ++sequence) batch[sequence].cell = {sequence, column};
        queue.add("M", Scheme::site, batch);
    }
    queue.close();
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    const double cpu = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    const double cells = static_cast<double>(sequences) * columns;
    fmt::print("{} x {}: {:.0f} cells a second with syncs, {:.0f} a CPU second\n", sequences, columns,
               cells / wall.count(), cells / cpu);
    store.discard();
}

}  // namespace

int main(int argc, char** argv) try {
    if ((argc != 2 && argc != 4) || std::filesystem::exists(argv[1])) {
        std::fputs("usage: bench_store SCRATCH.h5 [SEQUENCES COLUMNS], where SCRATCH.h5 does not exist\n",
                   stderr);
        return 2;
    }
    measure(argv[1], argc == 4 ? std::stoi(argv[2]) : 10000, argc == 4 ? std::stoi(argv[3]) : 400);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
