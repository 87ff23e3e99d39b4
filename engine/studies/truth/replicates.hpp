#pragma once

// What the studies with a known truth share: tasks that each give a row of numbers, and their means.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/executor.hpp"
#include "engine/studies/descriptive.hpp"

namespace esr {

using TaskRow = std::vector<double>;

struct TaskTable {
    std::string name;
    std::size_t count = 0;
    std::size_t width = 0;
    std::string description;  ///< What the numbers of a row are.
};

/// Gives the row of every task, in order. It may have some from an earlier run.
using RunTasks = std::function<std::vector<TaskRow>(Job&, const TaskTable&, const Job::MakeTask&)>;

/// A `RunTasks` that remembers nothing.
std::vector<TaskRow> run_all_tasks(Job& job, const TaskTable& table, const Job::MakeTask& make_task);

/// A task's result, and back.
Bytes row_bytes(const TaskRow& row);
TaskRow row_of(const Bytes& bytes);

struct Estimate {
    double mean = kUndefined;
    double low = kUndefined;
    double high = kUndefined;
};

/// The mean of the values that are defined, with Student's 95% interval where there are two or more.
Estimate estimate_mean(std::span<const double> values);

}  // namespace esr
