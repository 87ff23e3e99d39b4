#pragma once

// What searches, model screens and bootstraps share: tasks whose results are rows of numbers.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/search/search_data.hpp"

namespace esr {

using Numbers = std::vector<double>;

/// The results of a study, with those of earlier runs.
struct TaskRecord {
    std::vector<Numbers> rows;                                       ///< Empty where the task is not done.
    std::function<void(std::size_t task, const Numbers& row)> save;  ///< May be empty.

    void put(std::size_t task, Numbers row);
};

/// One of the parts into which several tasks divide some work.
struct Share {
    int part = 0;
    int parts = 1;
};

/// All that a task needs beside the alignment.
struct Assignment {
    std::uint64_t index = 0;  ///< Of its row, and of its random stream.
    std::uint64_t seed = 0;
    Model model;
    std::vector<Tree> trees;
    bool fixed_branches = false;
    Share share;
};

using Work = Numbers (*)(const Alignment& alignment, const Assignment& assignment);

TaskFunction prepare_work(const Bytes& context, Work work);

/// For the `JobKind` of one function.
template <Work Function>
TaskFunction prepare(const Bytes& context) {
    return prepare_work(context, Function);
}

/// Runs those of the tasks that the record lacks. `assign` need not set the index.
void run_missing(Executor& executor, const JobKind& kind, const Alignment& alignment,
                 std::span<const std::size_t> tasks, const std::function<Assignment(std::size_t)>& assign,
                 TaskRecord& record);

/// `first` and the next ones.
std::vector<std::size_t> task_range(std::size_t first, std::size_t count);

/// A log-likelihood, then each node's parent, each node's sequence and each node's length.
Numbers tree_row(double log_likelihood, const Tree& tree);
/// With its exact log-likelihood.
Numbers scored_row(const SearchData& data, const Tree& tree);
Tree row_tree(const Numbers& row);
/// For an unrooted binary tree.
std::size_t tree_row_width(int sequences);

}  // namespace esr
