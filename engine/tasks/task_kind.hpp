#pragma once

// Typed tasks. This brings in cereal, so include it from source files only.

#include <tuple>

#include "engine/tasks/record.hpp"
#include "engine/tasks/serialise.hpp"

namespace esr::inline tasks {

template <class Input, class Result>
using Task = std::function<Result(const Input&)>;

/// An open `Job`, with types.
template <class Input, class Result>
struct TypedJob {
    using Make = std::function<Input(std::size_t index)>;

    Job job;

    /// As `Job::run`.
    void run(std::size_t count, const Make& make,
             const std::function<void(std::size_t, Result)>& reduce) const {
        job.run(
            count, [&](std::size_t index) { return to_bytes(make(index)); },
            [&](std::size_t index, const Bytes& bytes) { reduce(index, from_bytes<Result>(bytes)); });
    }

    /// The one way to resume: runs those of the tasks that the record lacks. What has finished is kept,
    /// however the run ends.
    void run_missing(TaskRecord<Result>& record, std::vector<std::size_t> tasks, const Make& make) const {
        std::erase_if(tasks, [&](std::size_t task) { return record.results.at(task).has_value(); });
        try {
            run(
                tasks.size(), [&](std::size_t k) { return make(tasks[k]); },
                [&](std::size_t k, Result result) { record.put(tasks[k], std::move(result)); });
        } catch (...) {
            record.flush();
            throw;
        }
        record.flush();
    }
};

/// A kind of task, as one object with static storage. The `Shared` values go to each process once, and each
/// task then sends only its `Input`.
template <class Input, class Result, class... Shared>
class TaskKind {
public:
    /// For tasks that share some work on those values. `prepare` takes each by value, or by reference.
    template <class... Taken>
    TaskKind(const std::string& name, Task<Input, Result> (*prepare)(Taken...))
        : kind_(name, untyped(prepare)) {}

    TaskKind(const std::string& name, Result (*work)(const Input&, const Shared&...))
        : kind_(name, untyped([work](Shared... shared) -> Task<Input, Result> {
                    return [work, ... values = std::move(shared)](const Input& input) {
                        return work(input, values...);
                    };
                })) {}

    [[nodiscard]] TypedJob<Input, Result> open(Executor& executor, const Shared&... shared) const {
        return {executor.open(kind_, to_bytes(shared...))};
    }

private:
    static JobKind::Prepare untyped(std::function<Task<Input, Result>(Shared...)> prepare) {
        return [prepare = std::move(prepare)](const Bytes& context) -> TaskFunction {
            return [task = std::apply(prepare, from_bytes<std::tuple<Shared...>>(context))](
                       const Bytes& input) { return to_bytes(task(from_bytes<Input>(input))); };
        };
    }

    JobKind kind_;
};

template <class Input, class Result, class... Taken>
TaskKind(const std::string&, Task<Input, Result> (*)(Taken...))
    -> TaskKind<Input, Result, std::decay_t<Taken>...>;

}  // namespace esr::inline tasks
