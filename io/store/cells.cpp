#include "io/store/cells.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <exception>
#include <mutex>
#include <numeric>
#include <utility>

#include "models/vectors.hpp"

namespace esr::inline store {
namespace {

/// The index is part of the sum, so that neither zeros nor another cell's bytes can pass.
std::uint32_t cell_checksum(Scheme scheme, std::uint64_t index, const Distribution& probabilities,
                            std::int32_t steps, float error_estimate, std::uint8_t converged,
                            std::uint8_t uninformed_tip, double column_log_likelihood) {
    std::array<char, 128> bytes{};
    std::size_t size = 0;
    const auto put = [&](const auto&... values) {
        ((std::memcpy(&bytes[size], &values, sizeof values), size += sizeof values), ...);
    };
    put(index, probabilities, steps, error_estimate, converged, uninformed_tip);
    if (scheme == Scheme::column) put(column_log_likelihood);
    return checksum(bytes.data(), size);
}

/// What is sorted in a prediction's stead.
struct Entry {
    Cell cell;
    const Prediction* prediction = nullptr;
};

/// A stable counting sort by sequence or by column.
std::vector<Entry> sorted_by(const std::vector<Entry>& entries, int Cell::*key) {
    std::vector<std::size_t> starts;
    for (const Entry& entry : entries) {
        if (entry.cell.*key >= std::ssize(starts)) starts.resize(entry.cell.*key + 1);
        ++starts[entry.cell.*key];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
    std::vector<Entry> sorted(entries.size());
    for (const Entry& entry : entries) sorted[starts[entry.cell.*key]++] = entry;
    return sorted;
}

template <class T>
Patch blank_patch(std::string dataset, const std::vector<std::size_t>& indices) {
    return {std::move(dataset), sizeof(T), indices, Bytes(indices.size() * sizeof(T))};
}

template <class T>
void set(Patch& patch, std::size_t k, const T& value) {
    std::memcpy(&patch.values[k * sizeof(T)], &value, sizeof(T));
}

void add_patches(const std::string& group, Scheme scheme, int columns, const std::deque<Prediction>& batch,
                 std::vector<Patch>& values, std::vector<Patch>& marks) {
    auto sorted = vector_of(batch, [](const Prediction& one) { return Entry{one.cell, &one}; });
    for (const auto key : {&Cell::column, &Cell::sequence}) sorted = sorted_by(sorted, key);
    const auto indices = vector_of(sorted, [&](const Entry& entry) {
        return static_cast<std::size_t>(entry.cell.sequence) * columns + entry.cell.column;
    });

    const bool by_column = scheme == Scheme::column;
    Patch probabilities = blank_patch<Distribution>(group + "/probabilities", indices);
    Patch steps = blank_patch<std::int32_t>(group + "/steps", indices);
    Patch errors = blank_patch<float>(group + "/error_estimate", indices);
    Patch converged = blank_patch<bool>(group + "/converged", indices);
    Patch uninformed = blank_patch<bool>(group + "/uninformed_tip", indices);
    Patch sums = blank_patch<std::uint32_t>(group + "/checksums", indices);
    Patch held_out = by_column ? blank_patch<double>(group + "/column_log_likelihood", indices) : Patch();
    // Cells arrive by column and are stored by sequence, so each is a miss in the cache unless fetched ahead.
    constexpr std::size_t kAhead = 16;
    for (std::size_t k = 0; k < sorted.size(); ++k) {
        const Prediction* later = sorted[std::min(k + kAhead, sorted.size() - 1)].prediction;
        __builtin_prefetch(later);
        __builtin_prefetch(&later->probabilities[kStates / 2]);
        __builtin_prefetch(&later->column_log_likelihood);
        const Prediction& cell = *sorted[k].prediction;
        set(probabilities, k, cell.probabilities);
        set(steps, k, cell.steps);
        set(errors, k, cell.error_estimate);
        set(converged, k, cell.converged);
        set(uninformed, k, cell.uninformed_tip);
        if (by_column) set(held_out, k, cell.column_log_likelihood);
        set(sums, k,
            cell_checksum(scheme, indices[k], cell.probabilities, cell.steps, cell.error_estimate,
                          cell.converged ? 1 : 0, cell.uninformed_tip ? 1 : 0, cell.column_log_likelihood));
    }
    for (Patch* patch : {&probabilities, &steps, &errors, &converged, &uninformed, &held_out, &sums})
        values.push_back(std::move(*patch));
    marks.push_back(done_patch(group, indices, true));
}

constexpr std::chrono::milliseconds kInterval{500};
/// About 120 MB.
constexpr std::size_t kMostWaiting = 1 << 20;

}  // namespace

Datasets cell_datasets(const std::string& label, Scheme scheme, const Alignment& alignment) {
    const std::string group = scheme_group(label, scheme);
    const Axes cells{sequence_axis(alignment.sequences()), column_axis(alignment.columns())};
    Datasets datasets{
        array_dataset<float>(group + "/probabilities", {cells[0], cells[1], state_axis()}, {},
                             "Each cell's predicted distribution; valid where done is 1", "probability"),
        array_dataset<std::uint8_t>(group + "/done", cells, {},
                                    "1 once the cell is safely on disk; read this first"),
        array_dataset<std::int32_t>(group + "/steps", cells, {}, "Optimiser steps of the cell's fold"),
        array_dataset<float>(group + "/error_estimate", cells, {},
                             "Estimated error of ln p(true residue), against a refit to convergence", "nats"),
        array_dataset<std::uint8_t>(group + "/converged", cells, {}, "1 if the cell's fold converged"),
        array_dataset<std::uint8_t>(
            group + "/uninformed_tip", cells, {},
            "1 if the sequence had no residue in the training data, and took a fixed length"),
        array_dataset<std::uint32_t>(group + "/checksums", cells, {},
                                     "CRC-32 of the cell's index and values")};
    if (scheme == Scheme::column) {
        datasets.push_back(
            array_dataset<double>(group + "/column_log_likelihood", cells, {},
                                  "Log-likelihood of the cell's column under the fit without it", "nats"));
    }
    return datasets;
}

void write_cells(StoreWriter& store, int columns, const CellBatches& batches) {
    std::vector<Patch> values;
    std::vector<Patch> marks;
    for (const auto& [key, batch] : batches)
        add_patches(scheme_group(key.first, key.second), key.second, columns, batch, values, marks);
    store.write(values);
    store.write(marks);
}

SchemeResults read_results(const StoreReader& store, const std::string& label, Scheme scheme) {
    return read_results(store, label, scheme, 0, store.shape("/alignment/residues").at(0));
}

SchemeResults read_results(const StoreReader& store, const std::string& label, Scheme scheme,
                           std::size_t first, std::size_t count) {
    const std::string group = scheme_group(label, scheme);
    const std::vector<std::size_t> shape = store.shape("/alignment/residues");
    const auto read = [&]<class T>(const char* name, std::vector<T>& values) {
        values = store.read_rows<T>(group + name, first, count);
        if (values.size() != count * shape.at(1) || store.shape(group + name).at(0) != shape.at(0))
            store.fail_damaged(group + name + " has the wrong shape");
    };
    SchemeResults results{scheme, static_cast<int>(shape.at(1))};
    std::vector<std::uint32_t> checksums;
    read("/done", results.done);  // First, since a running job marks a cell last.
    read("/probabilities", results.probabilities);
    read("/steps", results.steps);
    read("/error_estimate", results.error_estimate);
    read("/converged", results.converged);
    read("/uninformed_tip", results.uninformed_tip);
    read("/checksums", checksums);
    if (scheme == Scheme::column) read("/column_log_likelihood", results.column_log_likelihood);

    for (std::size_t cell = 0; cell < results.done.size(); ++cell) {
        if (results.done[cell] == 0) continue;
        const std::uint32_t sum = cell_checksum(
            scheme, first * shape.at(1) + cell, results.probabilities[cell], results.steps[cell],
            results.error_estimate[cell], results.converged[cell], results.uninformed_tip[cell],
            scheme == Scheme::column ? results.column_log_likelihood[cell] : 0);
        if (results.done[cell] == 1 && sum == checksums[cell]) continue;
        results.done[cell] = 0;
        ++results.damaged;
    }
    return results;
}

std::vector<std::size_t> damaged_cells(const StoreReader& store, const std::string& label,
                                       const SchemeResults& results) {
    const auto marks = store.read<std::uint8_t>(scheme_group(label, results.scheme) + "/done");
    return indices_where(marks.size(), [&](std::size_t cell) { return marks[cell] != results.done[cell]; });
}

void unmark_cells(StoreWriter& store, const std::string& label, Scheme scheme,
                  const std::vector<std::size_t>& cells) {
    store.write({done_patch(scheme_group(label, scheme), cells, false)});
}

CellQueue::CellQueue(StoreWriter& store, int columns)
    : store_(store), columns_(columns), thread_([this] { write_until_closed(); }) {}

CellQueue::~CellQueue() { join(); }

void CellQueue::add(const std::string& label, Scheme scheme, const std::vector<Prediction>& finished) {
    std::unique_lock held(mutex_);
    changed_.wait(held, [&] { return waiting_cells_ < kMostWaiting || failure_; });
    if (failure_) std::rethrow_exception(failure_);
    std::deque<Prediction>& batch = waiting_[{label, scheme}];
    batch.insert(batch.end(), finished.begin(), finished.end());
    waiting_cells_ += finished.size();
    if (waiting_cells_ >= kMostWaiting) changed_.notify_all();
}

void CellQueue::close() {
    join();
    if (failure_) std::rethrow_exception(failure_);
}

void CellQueue::join() {
    {
        const std::lock_guard held(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) thread_.join();
}

void CellQueue::write_until_closed() {
    try {
        auto due = std::chrono::steady_clock::now() + kInterval;
        for (bool last = false; !last;) {
            std::unique_lock held(mutex_);
            changed_.wait_until(held, due, [&] { return closing_ || waiting_cells_ >= kMostWaiting; });
            due = std::chrono::steady_clock::now() + kInterval;
            last = closing_;
            const CellBatches batches = std::exchange(waiting_, {});
            waiting_cells_ = 0;
            held.unlock();
            changed_.notify_all();
            if (!batches.empty()) write_cells(store_, columns_, batches);
        }
    } catch (...) {
        const std::lock_guard held(mutex_);
        failure_ = std::current_exception();
        changed_.notify_all();
        stop_.request();  // Nothing that is computed from now on could be kept.
    }
}

}  // namespace esr::inline store
