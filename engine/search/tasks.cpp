#include "engine/search/tasks.hpp"

#include <algorithm>
#include <numeric>

#include "engine/core/serialise.hpp"

namespace esr {

template <class Archive>
void serialize(Archive& archive, Assignment& assignment) {
    archive(assignment.index, assignment.seed, assignment.model, assignment.trees, assignment.fixed_branches,
            assignment.share.part, assignment.share.parts);
}

void TaskRecord::put(std::size_t task, Numbers row) {
    if (save) save(task, row);
    rows.at(task) = std::move(row);
}

TaskFunction prepare_work(const Bytes& context, Work work) {
    Alignment alignment;
    from_bytes(context, alignment);
    return [alignment, work](const Bytes& task) {
        Assignment assignment;
        from_bytes(task, assignment);
        return to_bytes(work(alignment, assignment));
    };
}

void run_missing(Executor& executor, const JobKind& kind, const Alignment& alignment,
                 std::span<const std::size_t> tasks, const std::function<Assignment(std::size_t)>& assign,
                 TaskRecord& record) {
    std::vector<std::size_t> missing(tasks.begin(), tasks.end());
    std::erase_if(missing, [&](std::size_t task) { return !record.rows.at(task).empty(); });
    if (missing.empty()) return;
    const auto make_task = [&](std::size_t k) {
        Assignment assignment = assign(missing[k]);
        assignment.index = missing[k];
        return to_bytes(assignment);
    };
    executor.open(kind, to_bytes(alignment))
        ->run(missing.size(), make_task, [&](std::size_t k, const Bytes& result) {
            Numbers row;
            from_bytes(result, row);
            record.put(missing[k], std::move(row));
        });
}

std::vector<std::size_t> task_range(std::size_t first, std::size_t count) {
    std::vector<std::size_t> tasks(count);
    std::iota(tasks.begin(), tasks.end(), first);
    return tasks;
}

Numbers tree_row(double log_likelihood, const Tree& tree) {
    Numbers row{log_likelihood};
    std::ranges::copy(tree.parent, std::back_inserter(row));
    std::ranges::copy(tree.sequence, std::back_inserter(row));
    std::ranges::copy(tree.length, std::back_inserter(row));
    return row;
}

Numbers scored_row(const SearchData& data, const Tree& tree) {
    return tree_row(exact_log_likelihood(data, tree), tree);
}

Tree row_tree(const Numbers& row) {
    const std::size_t nodes = row.size() / 3;
    Tree tree;
    tree.label.resize(nodes);
    for (std::size_t node = 0; node < nodes; ++node) {
        tree.parent.push_back(static_cast<int>(row[1 + node]));
        tree.sequence.push_back(static_cast<int>(row[1 + nodes + node]));
        tree.length.push_back(row[1 + 2 * nodes + node]);
    }
    return tree;
}

std::size_t tree_row_width(int sequences) { return 1 + 3 * (2 * static_cast<std::size_t>(sequences) - 2); }

}  // namespace esr
