#pragma once

// The typed results of tasks as rows of a store. The order of the numbers is part of the store's format.

#include "engine/cv/topology/folds.hpp"
#include "engine/search/screen.hpp"
#include "engine/search/search.hpp"
#include "engine/studies/accuracy.hpp"
#include "engine/studies/recovery.hpp"
#include "engine/studies/stability.hpp"
#include "io/store/task_rows.hpp"

namespace esr::inline store {

/// Goes along a row of numbers, to write a result's members or to read them. One function for each type lists
/// the members, so the two directions cannot differ.
class RowCursor {
public:
    /// Reads `row`, or writes if that is empty.
    explicit RowCursor(std::vector<double> numbers = {}) : row(std::move(numbers)), reading_(!row.empty()) {}

    template <class... Members>
    void operator()(Members&... members) {
        (pass(members), ...);
    }

    std::vector<double> row;

private:
    template <class Member>
    void pass(Member& member) {
        if constexpr (!std::is_arithmetic_v<Member>) {
            for (auto& element : member) pass(element);
        } else if (reading_) {
            member = static_cast<Member>(row.at(next_++));
        } else {
            row.push_back(member);
        }
    }

    bool reading_;
    std::size_t next_ = 0;
};

/// How one type of result lies in a row.
template <class Result>
struct RowFormat {
    std::string description;
    std::function<void(RowCursor&, Result&)> members;

    [[nodiscard]] std::vector<double> write(Result result) const {
        RowCursor cursor;
        members(cursor, result);
        return std::move(cursor.row);
    }

    [[nodiscard]] std::vector<std::optional<Result>> read(
        const std::vector<std::vector<double>>& rows) const {
        std::vector<std::optional<Result>> results(rows.size());
        for (std::size_t task = 0; task < rows.size(); ++task) {
            RowCursor cursor(rows[task]);
            if (!rows[task].empty()) members(cursor, results[task].emplace());
        }
        return results;
    }

    [[nodiscard]] TaskLayout layout(std::string name, std::string settings, std::size_t count) const {
        return {std::move(name), std::move(settings), count, write({}).size(), description};
    }
};

RowFormat<ScoredTree> tree_format(int sequences);
RowFormat<ScoredTree> piece_format();
RowFormat<ScoredTree> fast_bootstrap_format(int sequences);
/// By node of such a tree.
RowFormat<std::vector<double>> support_format(int nodes);
RowFormat<CandidateFit> screen_format();
RowFormat<TopologyFold> topology_format();
/// Row 0 is the family's own excess, and the others are the replicates'.
RowFormat<double> calibration_format();
RowFormat<Recovery> recovery_format(int nodes);
RowFormat<AccuracyTerms> accuracy_format();
RowFormat<EvolvedFamily> evolution_format(int nodes, int residues);

/// The name of a model's study of contested folds.
inline std::string topology_study(const std::string& label) { return "topology/" + label; }

/// By sequence and then by column; empty where one is not settled. None if the store lacks the study.
std::vector<std::optional<TopologyFold>> read_topology_folds(const StoreReader& store,
                                                             const std::string& label);

}  // namespace esr::inline store
