#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/vectors.hpp"

namespace esr::inline tasks {

/// The results of a study's tasks by index, with those of earlier runs. A task's result must depend on its
/// index and the study's inputs alone. By default nothing is saved.
template <class Result>
struct TaskRecord {
    std::vector<std::optional<Result>> results;
    std::function<void(std::size_t task, const Result&)> save = [](std::size_t, const Result&) {};
    /// Returns once all that was saved is safe from a kill.
    std::function<void()> flush = [] {};

    explicit TaskRecord(std::size_t tasks) : results(tasks) {}

    const Result& operator[](std::size_t task) const { return results.at(task).value(); }

    void put(std::size_t task, Result result) { save(task, results.at(task).emplace(std::move(result))); }

    /// For a task that runs on the calling thread, and deals its own work.
    const Result& get(std::size_t task, const std::function<Result()>& compute) {
        if (!results.at(task)) {
            put(task, compute());
            flush();
        }
        return (*this)[task];
    }
};

/// Gives a study the record of a named table of tasks.
template <class Result>
using OpenRecord = std::function<TaskRecord<Result>(const std::string& name, std::size_t tasks)>;

template <class Result>
TaskRecord<Result> unsaved_record(const std::string& /*name*/, std::size_t tasks) {
    return TaskRecord<Result>(tasks);
}

/// `first` and the next ones.
inline std::vector<std::size_t> task_range(std::size_t first, std::size_t count) {
    return counting(count, first);
}

}  // namespace esr::inline tasks
