#include "io/store/calibration_layout.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "engine/studies/descriptive.hpp"
#include "io/store/fit_layout.hpp"

namespace esr {
namespace {

Field number_field(const char* name, const char* description, double value, int decimals) {
    return {name, "", description, std::vector{value}, decimals};
}

Field text_field(const char* name, const char* description, const std::string& value) {
    return {name, "", description, std::vector{value}};
}

}  // namespace

TaskLayout calibration_layout(const StoredModel& model, const SchemeSummary& scheme) {
    const Fit& fitted = model.fit.value();
    const std::vector<double>& lengths = fitted.tree.length;
    return {
        "calibration/" + model.label,
        fmt::format("model {:08x}, lengths {:08x}, cells {:08x}", checksum(model_datasets("", fitted.model)),
                    checksum(lengths.data(), (lengths.size() - 1) * sizeof(double)),
                    checksum(scheme.scored.data(), scheme.scored.size())),
        1 + kMostCalibrationReplicates, 1,
        "Mistakes less expected mistakes, without refits: in the family, then in each simulated one"};
}

std::optional<Calibration> settle_calibration(const std::vector<std::vector<double>>& rows,
                                              const StoredRun& run, const SchemeSummary& scheme) {
    // Branch lengths that are fitted to the scored residues keep the deviation under that of independent
    // trials.
    const double bound = run.fixed_branches || scheme.partial
                             ? std::numeric_limits<double>::infinity()
                             : find_statistic(scheme.statistics, "expected_mistakes_sd").total;
    std::vector<double> excesses;
    for (const std::vector<double>& row : rows) {
        if (row.empty()) break;
        excesses.push_back(row.front());
        const CalibrationTest test =
            test_calibration(excesses.front(), std::span(excesses).subspan(1), bound);
        if (test.settled) return Calibration{test, excesses.front(), static_cast<int>(excesses.size()) - 1};
    }
    return std::nullopt;
}

std::optional<Calibration> read_calibration(const StoreReader& store, const StoredRun& run,
                                            const StoredModel& model, const SchemeSummary& scheme) {
    const TaskLayout layout = calibration_layout(model, scheme);
    const std::string settings = study_group(layout.name) + "/settings";
    if (!store.has(settings) || store.text(settings) != layout.settings) return std::nullopt;
    return settle_calibration(read_task_rows(store, layout.name), run, scheme);
}

// It is judged by its mistakes: in a conserved family, one point of accuracy can be half of them.
Section calibration_section(const StoreReader& store, const StoredRun& run, const StoredModel& model,
                            const SchemeSummary& scheme) {
    const auto total = [&](const char* name) { return find_statistic(scheme.statistics, name).total; };
    const double made = total("mistakes");
    const double expected = total("expected_mistakes");
    std::string text = fmt::format(
        "{} got {:.1f}% of {:.0f} residues right, and expected {:.1f}%: {:.0f} mistakes against {:.0f}. ",
        model.label, 100 * total("fraction_correct"), total("residues"), 100 * total("average_probability"),
        made, expected);

    const std::optional<Calibration> found = read_calibration(store, run, model, scheme);
    const Calibration test = found.value_or(Calibration{{kUndefined, kUndefined, kUndefined}, kUndefined});
    const double refit_cost = made - expected - test.observed;
    const double if_true = expected + refit_cost + test.mean;
    std::string judgement = "untested";
    if (!found) {
        text +=
            "That difference is not tested yet: esr cv does so at its end. Repeat its command, or wait for "
            "it.";
    } else {
        text += fmt::format(
            "If the model were true{} it would make about {:.0f}, with a standard deviation of {}{:.1f}. ",
            refit_cost >= 1 ? ", but its parameters still had to be estimated," : "", std::max(0.0, if_true),
            test.replicates == 0 ? "at most " : "", test.deviation);
        // A count between the model's own expectation and a true model's is neither fault.
        if (test.rejected && (made > if_true) == (made > expected)) {
            judgement = made > expected ? "overconfident" : "underconfident";
            text += fmt::format("It is {}{}.", std::abs(made - expected) < 0.1 * expected ? "slightly " : "",
                                judgement);
        } else {
            judgement = "consistent";
            text += test.rejected ? "Its count lies between the two." : "That difference may be chance.";
        }
    }
    return {
        "calibration",
        "",
        {text},
        {text_field("model", "The model that the verdict ranks first", model.label),
         text_field("scheme", "The scheme that it is ranked on", scheme_name(scheme.scheme)),
         number_field("mistakes", "Those of the most probable sequences", made, 0),
         number_field("expected_mistakes", "The sum of 1 - p(most probable residue)", expected, 1),
         number_field("refit_cost", "What refitting adds to the difference of those two", refit_cost, 1),
         number_field("mistakes_if_true", "The mistakes to expect if the model were true", if_true, 1),
         number_field("sd", "Their standard deviation; with no replicates, a bound on it", test.deviation, 1),
         number_field("replicates", "Families that were simulated and fitted", test.replicates, 0),
         number_field("p_value", "Two-sided", test.p_value, 4),
         text_field("judgement", "overconfident, underconfident, consistent or untested", judgement)}};
}

}  // namespace esr
