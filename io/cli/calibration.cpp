#include "io/cli/calibration.hpp"

#include <fmt/core.h>

#include "io/cli/command.hpp"
#include "io/cli/progress.hpp"
#include "io/store/analyses.hpp"
#include "io/store/calibration_layout.hpp"
#include "io/store/verdict.hpp"

namespace esr {

void complete_calibration(Executor& executor, StoreWriter& store, Summary& summary) {
    const std::optional<Scheme> ranked = ranking_scheme(summary);
    if (!ranked) return;
    const StoredRun& run = summary.run;
    const std::size_t first = first_ranked(summary);
    const StoredModel& model = run.models[first];
    const SchemeSummary& scheme = *find_scheme(summary.models[first], *ranked);
    if (read_calibration(*store.reader(), run, model, scheme)) return;

    if (store.reader()->has(kSummaryGroup)) store.restructure({summary_groups(run)});
    const TaskLayout layout = calibration_layout(model, scheme);
    rearrange_task_rows(store, layout, {});
    TaskRows rows(&store, layout, command_line());
    Progress progress("testing the calibration of " + model.label);
    const Fit& fitted = model.fit.value();
    rows.saving([&] {
        for (const std::size_t row : rows.missing()) {
            if (settle_calibration(rows.rows(), run, scheme)) break;
            rows.put(row, {row == 0 ? excess_without_refits(executor, run.alignment, fitted, scheme.scored)
                                    : simulated_excess(executor, run.alignment, fitted, run.fixed_branches,
                                                       scheme.scored, static_cast<int>(row))});
            progress.status(fmt::format("{} simulated families", row));
        }
    });
    summary.sections.clear();
    add_run_analyses(summary, *store.reader());
}

}  // namespace esr
