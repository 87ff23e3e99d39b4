#pragma once

// The cells of one model under one scheme: their layout, their checksums and the order of their writes.
// `read_results`, in run.hpp, is the way back.

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/tasks/stop.hpp"
#include "io/store/run.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store {

/// The room for all cells, with none done.
Datasets cell_datasets(const std::string& label, Scheme scheme, const Alignment& alignment);

/// Finished cells, by model label and scheme.
using CellBatches = std::map<std::pair<std::string, Scheme>, std::deque<Prediction>>;

/// Writes the cells with their checksums, syncs, then marks them done and syncs again.
void write_cells(StoreWriter& store, int columns, const CellBatches& batches);

/// The cells, in ascending order of their index, that are marked done but that `results` found damaged.
std::vector<std::size_t> damaged_cells(const StoreReader& store, const std::string& label,
                                       const SchemeResults& results);

void unmark_cells(StoreWriter& store, const std::string& label, Scheme scheme,
                  const std::vector<std::size_t>& cells);

/// Takes finished cells from any thread, and writes them from a thread of its own twice a second. So the
/// run never waits for a sync, and no cell waits for the next result.
class CellQueue {
public:
    CellQueue(StoreWriter& store, int columns);
    /// Writes what is left, so that a failure elsewhere loses no finished cell.
    ~CellQueue();

    /// Waits only while the disk is far behind. Rethrows the failure of an earlier write.
    void add(const std::string& label, Scheme scheme, const std::vector<Prediction>& finished);
    /// Returns once every cell is on the disk. Rethrows the failure of any write.
    void close();

private:
    void write_until_closed();
    void join();

    StoreWriter& store_;
    int columns_;
    StopToken stop_ = current_stop();
    std::mutex mutex_;
    std::condition_variable changed_;
    CellBatches waiting_;
    std::size_t waiting_cells_ = 0;
    bool closing_ = false;
    std::exception_ptr failure_;
    std::thread thread_;
};

}  // namespace esr::inline store
