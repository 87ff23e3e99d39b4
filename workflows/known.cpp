#include "workflows/known.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/core/error.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/study_tables.hpp"
#include "workflows/fit.hpp"
#include "workflows/resources.hpp"
#include "workflows/resume.hpp"
#include "workflows/study_store.hpp"

namespace esr::workflows {

KnownResults score_known(const Context& context, const Inputs& inputs, const KnownOptions& options) {
    const StopScope scope(context.stop);
    require_range("--samples", options.samples, 1, 100'000);
    Problem problem{inputs.alignment, inputs.tree, inputs.only_model(), inputs.fixed_branches};
    Model& model = problem.partition.model();
    const Alignment& alignment = problem.alignment;
    if (problem.tree.size() == 0) throw InputError("known ancestors need the tree that they are on");
    const History truth =
        read_known_ancestors(options.ancestors, problem.tree, alignment.columns(), context.note);
    plan_memory(context.executor, {problem},
                joint_memory(problem.tree, model, context.executor.workers()) +
                    200.0 * problem.tree.size() * alignment.columns(),
                Work::one_fit);
    StudyStore store(context, options.output.sparing(inputs.sources).sparing({{options.ancestors.path}}),
                     "known");
    store.keep_reading(model, inputs.model_options);
    const std::string gist =
        fmt::format("{}{}, {} samples, seed {}", model.name,
                    problem.fixed_branches ? " on fixed branches" : "", options.samples, options.seed);
    store.begin(gist, [&](Fingerprint& add) {
        if (add.version > 1)
            return add(problem.tree, model, problem.fixed_branches, alignment.rows, truth, options.samples,
                       options.seed);
        const std::string values = fixed_model_string(model, has_first_readings(store.reader().get()));
        const std::string text = fmt::format("{}{}{}{}\n", format_newick(problem.tree), values,
                                             fmt::join(alignment.rows, ""), fmt::join(truth, "\n"));
        add.sum = checksum(text.data(), text.size());
    });
    KnownResults results{fit_with_progress(context, problem), {}, options.samples, problem.fixed_branches};
    results.fit.tree = rooted_tree(context, std::move(results.fit.tree), {});
    results.known =
        score_known_ancestors(context.executor, alignment, results.fit, truth, options.samples, options.seed);
    store.finish(findings_of(results));
    return results;
}

}  // namespace esr::workflows
