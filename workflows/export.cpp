#include "workflows/export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <set>

#include "engine/core/error.hpp"
#include "io/formats/alignment/sequence_names.hpp"
#include "io/store/run.hpp"
#include "io/store/task_records.hpp"
#include "io/tables/export_formats.hpp"
#include "workflows/output/files.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {
namespace {

/// With only the models and schemes that are asked for.
Run chosen_part(Run run, const ExportOptions& options) {
    std::set<std::string> labels;
    for (const std::string& name : options.models) labels.insert(run.models[find_model(run, name)].label);
    std::vector<Scheme> missing = options.schemes;
    for (RunModel& model : run.models) {
        if (!labels.empty() && !labels.contains(model.label)) model.schemes.clear();
        std::erase_if(model.schemes, [&](Scheme scheme) {
            return !options.schemes.empty() && std::ranges::count(options.schemes, scheme) == 0;
        });
        for (const Scheme scheme : model.schemes) std::erase(missing, scheme);
    }
    std::erase_if(run.models, [](const RunModel& model) { return model.schemes.empty(); });
    if (!missing.empty())
        throw InputError("the store has no " + scheme_name(missing.front()) + " results for these models");
    if (run.models.empty()) throw InputError("the store has no cross-validation results");
    return run;
}

}  // namespace

void export_predictions(const Context& context, const std::string& store, const ExportOptions& options,
                        std::ostream& out) {
    const StopScope scope(context.stop);
    const StoreReader reader(store);
    Export what{read_run(reader), {}, options.fill_gaps};
    if (options.format == ExportFormat::moves && !what.run.topology_refits)
        throw InputError(fmt::format(
            "{}: --format moves lists the folds that moved the tree, and this run had no --topology-refits",
            store));
    what.run = chosen_part(std::move(what.run), options);
    what.rows = select_sequences(what.run.alignment, options.sequences);
    for (int row = 0; options.sequences.empty() && row < what.run.alignment.sequences(); ++row)
        what.rows.push_back(row);
    what.read_moves = [&](const RunModel& model) { return read_topology_folds(reader, model.label); };
    what.read = [&](const RunModel& model, Scheme scheme) {
        SchemeResults results = read_results(reader, model.label, scheme);
        std::size_t done = 0;
        for (const int row : what.rows) done += std::ranges::count(results.done_in(row), 1);
        if (const std::size_t cells = what.rows.size() * results.columns; done < cells)
            context.note(fmt::format("{}, {}: partial, {} of {} cells done", model.label, scheme_name(scheme),
                                     done, cells));
        return results;
    };
    const auto format = static_cast<std::size_t>(options.format);
    if (options.format >= ExportFormat::state) {
        if (what.run.models.size() > 1 || options.schemes.size() > 1)
            throw InputError(
                fmt::format("--format {} holds one model and one scheme; choose them with -m and --scheme",
                            kExportFormats[format]));
        if (const std::vector<Scheme>& schemes = what.run.models.front().schemes; schemes.size() > 1)
            context.note("writing the scheme " + scheme_name(schemes.front()) + "; --scheme chooses another");
    }
    const auto write =
        std::array{write_residues, write_sequences, write_moves, write_state, write_fasta}.at(format);
    if (options.output.path.empty()) return write(out, what);
    const Output output =
        options.output.sparing({{store, InputKind::store}}).sparing(options.models, InputKind::model);
    OutputFiles files(context, output, {"export", {output.path}});
    write(files.open(output.path), what);
    files.commit();
}

}  // namespace esr::workflows
