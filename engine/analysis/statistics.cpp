#include "engine/analysis/statistics.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>

namespace esr::inline analysis {
namespace {

/// Sums over the done cells of one sequence, or of all.
struct Tally : TruthScore {
    double cells = 0;
    double squared_probability = 0;
    double unconverged_cells = 0;
    double uninformed_cells = 0;
    double largest_error = 0;

    void add(const Tally& other) {
        *this += other;
        cells += other.cells;
        squared_probability += other.squared_probability;
        unconverged_cells += other.unconverged_cells;
        uninformed_cells += other.uninformed_cells;
        largest_error = std::max(largest_error, other.largest_error);
    }
};

Tally tally_sequence(const Alignment& alignment, const SchemeResults& results, int sequence) {
    Tally tally;
    for (int column = 0; column < results.columns; ++column) {
        const std::size_t cell = results.index(sequence, column);
        if (results.done[cell] == 0) continue;
        tally.cells += 1;
        tally.unconverged_cells += results.converged[cell] == 0 ? 1 : 0;
        tally.uninformed_cells += results.uninformed_tip[cell];
        tally.largest_error = std::max<double>(tally.largest_error, results.error_estimate[cell]);
    }
    for (const ScoredResidue& residue : scored_residues(alignment, results, sequence)) {
        tally += score_residue(residue);
        for (const double p : residue.probability) tally.squared_probability += p * p;
    }
    return tally;
}

struct ColumnTally {
    double columns = 0;
    double unconverged = 0;
    double log_likelihood = 0;
};

/// Every done cell of a column carries the record of the same fold, so the first one stands for all.
ColumnTally tally_columns(const Alignment& alignment, const SchemeResults& results) {
    ColumnTally tally;
    for (int column = 0; column < results.columns; ++column) {
        for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
            const std::size_t cell = results.index(sequence, column);
            if (results.done[cell] == 0) continue;
            tally.unconverged += results.converged[cell] == 0 ? 1 : 0;
            // Like the other totals, these leave out any 3Di states beside the amino acids.
            if (alignment.alphabet_of(column) != alignment.alphabet) break;
            tally.columns += 1;
            tally.log_likelihood += results.column_log_likelihood[cell];
            break;
        }
    }
    return tally;
}

}  // namespace

std::vector<ScoredResidue> scored_residues(std::span<const Distribution> predicted, std::string_view truth,
                                           std::span<const std::uint8_t> done) {
    std::vector<ScoredResidue> residues;
    for (int column = 0; column < std::ssize(truth); ++column) {
        const int state = single_state(state_set(truth[column]));
        if (state < 0 || (!done.empty() && done[column] == 0)) continue;
        residues.push_back({predicted[column], column, state, most_probable_state(predicted[column])});
    }
    return residues;
}

std::vector<ScoredResidue> scored_residues(const Alignment& alignment, const SchemeResults& results,
                                           int sequence) {
    return scored_residues(results.row(sequence), alignment.rows[sequence], results.done_in(sequence));
}

TruthScore& TruthScore::operator+=(const TruthScore& other) {
    residues += other.residues;
    correct += other.correct;
    expected_correct += other.expected_correct;
    smp_lnp += other.smp_lnp;
    true_lnp += other.true_lnp;
    expected_lnp += other.expected_lnp;
    return *this;
}

TruthScore score_residue(const ScoredResidue& residue) {
    const auto& [p, column, truth, best] = residue;
    const double correct = residue.correct() ? 1 : 0;
    return {1, correct, p[best], floored_log(p[best]), floored_log(p[truth]), expected_log_probability(p)};
}

int count_differences(std::string_view letters, std::string_view reference) {
    int count = 0;
    for (std::size_t j = 0; j < reference.size(); ++j)
        count += letters[j] != reference[j] && single_state(state_set(reference[j])) >= 0 ? 1 : 0;
    return count;
}

const Statistic& find_statistic(const Statistics& statistics, const std::string& name) {
    const auto found = std::ranges::find(statistics, name, &Statistic::name);
    if (found == statistics.end()) throw std::out_of_range("no statistic is named " + name);
    return *found;
}

Statistics basic_statistics(const Alignment& alignment, const SchemeResults& results) {
    std::vector<Tally> rows;
    Tally all;
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        all.add(rows.emplace_back(tally_sequence(alignment, results, sequence)));
    }

    Statistics statistics;
    const auto add = [&](const char* name, const std::function<double(const Tally&)>& value) {
        statistics.push_back({name, value(all)});
        for (const Tally& row : rows) statistics.back().by_sequence.push_back(value(row));
    };
    const auto sequences_with = [&](double Tally::*count) {
        return static_cast<double>(
            std::ranges::count_if(rows, [&](const Tally& row) { return row.*count > 0; }));
    };

    add("cells_done", &Tally::cells);
    add("residues", &Tally::residues);
    add("correct", &Tally::correct);
    add("true_lnp", &Tally::true_lnp);
    add("smp_lnp", &Tally::smp_lnp);
    add("expected_lnp", &Tally::expected_lnp);
    add("average_probability", &Tally::average_probability);
    add("fraction_correct", &Tally::fraction_correct);
    add("expected_fraction_correct",
        [](const Tally& tally) { return ratio_or_undefined(tally.squared_probability, tally.residues); });
    add("uninformed_cells", &Tally::uninformed_cells);
    add("largest_error_estimate", &Tally::largest_error);

    double unconverged =
        results.scheme == Scheme::site ? all.unconverged_cells : sequences_with(&Tally::unconverged_cells);
    if (results.scheme == Scheme::column) {
        const ColumnTally columns = tally_columns(alignment, results);
        unconverged = columns.unconverged;
        statistics.push_back({"columns_done", columns.columns});
        statistics.push_back({"held_out_log_likelihood", columns.log_likelihood});
    }
    statistics.push_back({"unconverged_folds", unconverged});
    statistics.push_back({"uninformed_tips", sequences_with(&Tally::uninformed_cells)});
    return statistics;
}

int sequences_with_twin(const Alignment& alignment) {
    std::map<std::string_view, int> copies;
    for (const std::string& row : alignment.rows) ++copies[row];
    return static_cast<int>(
        std::ranges::count_if(alignment.rows, [&](const std::string& row) { return copies[row] > 1; }));
}

}  // namespace esr::inline analysis
