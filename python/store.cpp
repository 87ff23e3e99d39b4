// Each function opens the store anew, and so sees what a running job has done by now.

#include "io/formats/tree/newick.hpp"
#include "io/tables/json_output.hpp"
#include "models/vectors.hpp"
#include "python/bindings.hpp"
#include "workflows/option_words.hpp"
#include "workflows/query.hpp"
#include "workflows/summarise.hpp"

namespace esr::python {
namespace {

using namespace py::literals;
using namespace workflows;

using Probabilities = py::array_t<float, py::array::c_style | py::array::forcecast>;

std::optional<Scheme> scheme_named(const std::optional<std::string>& name) {
    if (!name) return std::nullopt;
    return static_cast<Scheme>(one_of("--scheme", *name, {kSchemeNames.begin(), kSchemeNames.end()}));
}

py::dict outline(const std::string& store) {
    const StoreOutline found = without_gil([&] { return outline_store(store); });
    py::dict models;
    for (const auto& [label, schemes] : found.models)
        models[py::str(label)] = vector_of(schemes, scheme_name);
    return py::dict("study"_a = found.study, "history"_a = message_text(found.history),
                    "fingerprint"_a = found.fingerprint, "names"_a = found.alignment.names,
                    "rows"_a = found.alignment.rows, "models"_a = models);
}

std::string summary(const std::string& store, bool by_sequence) {
    const py::gil_scoped_release released;
    const auto result = summarise(store);
    if (const auto* findings = std::get_if<Findings>(&result)) return findings_json(*findings);
    const auto& [cells, verdict] = std::get<CrossValidation>(result);
    return summary_json(cells, verdict, by_sequence);
}

std::pair<std::string, std::string> choose(const std::string& store, const std::string& model,
                                           const std::optional<std::string>& scheme) {
    const py::gil_scoped_release released;
    const auto [label, chosen] = choose_cells(store, model, scheme_named(scheme));
    return {label, scheme_name(chosen)};
}

py::dict cells(const std::string& store, const std::string& fingerprint, const std::string& label,
               const std::string& scheme, std::size_t first, std::size_t count) {
    const SchemeResults read = without_gil(
        [&] { return read_cells(store, fingerprint, label, scheme_named(scheme).value(), first, count); });
    const auto columns = static_cast<std::size_t>(read.columns);
    const auto by_cell = [&]<class Number>(const std::vector<Number>& values) {
        return array_of<Number>(values, {values.empty() ? 0 : count, columns});
    };
    return py::dict("probabilities"_a = array_of<float>(read.probabilities, {count, columns, kStates}),
                    "done"_a = by_cell(read.done), "steps"_a = by_cell(read.steps),
                    "error_estimate"_a = by_cell(read.error_estimate),
                    "converged"_a = by_cell(read.converged),
                    "uninformed_tip"_a = by_cell(read.uninformed_tip),
                    "column_log_likelihood"_a = by_cell(read.column_log_likelihood));
}

std::string compare(const std::string& store, const std::optional<std::string>& scheme,
                    const std::vector<std::pair<std::string, Probabilities>>& given) {
    std::vector<Predictor> predictors;
    for (const auto& [name, values] : given) {
        const auto* first = reinterpret_cast<const Distribution*>(values.data());
        predictors.push_back({name, {first, first + values.size() / kStates}});
    }
    const py::gil_scoped_release released;
    const auto [run, comparison] = compare_with_store(store, scheme_named(scheme), std::move(predictors));
    return comparison_json(run, comparison);
}

py::dict samples(const std::string& store) {
    const PosteriorSamples found = without_gil([&] { return read_samples(store); });
    return py::dict("names"_a = found.names, "rows"_a = found.rows,
                    "trees"_a = vector_of(found.trees, [](const Tree& tree) { return format_newick(tree); }));
}

}  // namespace

void bind_store(py::module_& module) {
    module.def("is_store", is_store_file);
    module.def("outline", outline);
    module.def("summary", summary);
    module.def("choose", choose);
    module.def("cells", cells);
    module.def("compare", compare);
    module.def("samples", samples);
}

}  // namespace esr::python
