// Each function reads its keywords as the command does its options, and runs the workflow. Most results go
// back as the command's JSON, whose numbers keep all their bits.

#include <map>
#include <sstream>

#include "engine/core/node_names.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "io/tables/json_output.hpp"
#include "io/tables/matrix_tables.hpp"
#include "io/tables/tree_tables.hpp"
#include "models/vectors.hpp"
#include "python/call.hpp"
#include "python/keywords.hpp"
#include "workflows/candidates.hpp"
#include "workflows/cross_validate.hpp"
#include "workflows/fit.hpp"
#include "workflows/matrix.hpp"
#include "workflows/mcmc.hpp"
#include "workflows/output/files.hpp"
#include "workflows/search.hpp"
#include "workflows/simulate.hpp"

namespace esr::python {
namespace {

using namespace py::literals;
using namespace workflows;

InputWords take_family(Keywords& keywords) {
    InputWords input;
    keywords.take(input);
    keywords.take("fixed_branches", input.files.fixed_branches);
    return input;
}

std::string run_fit(Call& call, Keywords keywords) {
    const InputWords input = take_family(keywords);
    FitOptions options;
    keywords.take(options.output);
    keywords.take("_scratch", options.output.scratch);
    keywords.take(options.search);
    keywords.finish();
    return without_gil([&] {
        const Inputs inputs = input.read(call.context(), OwnTree::optional);
        return fit_json(workflows::fit(call.context(), inputs, options), inputs.alignment);
    });
}

void run_cross_validate(Call& call, Keywords keywords) {
    InputWords input = take_family(keywords);
    CvOptions options;
    std::vector<std::string> schemes;
    bool paper_models = false;
    keywords.take(options.output);
    keywords.take("scheme", schemes);
    keywords.take("exact", options.exact);
    keywords.take("paper_models", paper_models);
    keywords.take("topology_refits", options.topology_refits);
    keywords.take("posterior", options.posteriors);
    keywords.take(options.search);
    keywords.take(options.nodes);
    keywords.take("sequences", options.cells.sequences);
    keywords.take("columns", options.cells.columns);
    keywords.take("folds", options.cells.folds);
    keywords.finish();
    const py::gil_scoped_release released;
    if (!schemes.empty()) options.schemes = parse_schemes(schemes);
    cross_validate(call.context(), read_for_cv(call.context(), input, options, paper_models), options);
}

py::dict run_search(Call& call, Keywords keywords) {
    const InputWords input = take_family(keywords);
    SearchOptions options;
    keywords.take(options.output);
    keywords.take(options.search);
    keywords.take(options.nodes);
    keywords.take("bootstrap", options.replicates);
    keywords.take("fast_bootstrap", options.fast_replicates);
    keywords.finish();
    std::vector<std::string> trees;
    std::optional<std::string> consensus;
    const std::string json = without_gil([&] {
        check_prefix(options.output.path);
        const Inputs inputs = input.read(call.context(), OwnTree::ignored);
        const SearchResults results = workflows::search(call.context(), inputs, options);
        if (results.bootstrap) {
            trees = vector_of(results.bootstrap->trees, [](const Tree& one) { return format_newick(one); });
            consensus = format_newick(results.bootstrap->consensus);
        }
        return fit_json(results.fit, inputs.alignment, search_sections(results));
    });
    return py::dict("json"_a = json, "bootstrap_trees"_a = trees, "consensus"_a = consensus);
}

ReconstructOptions take_reconstruction(Keywords& keywords) {
    ReconstructOptions options;
    keywords.take(options.output);
    keywords.take("_scratch", options.output.scratch);
    keywords.take(options.nodes);
    keywords.take("node", options.nodes.names);
    keywords.take("reference", options.reference);
    keywords.take("changes", options.changes);
    keywords.take("branch_changes", options.branch_changes);
    keywords.take("trees", options.variations.tree_files);
    keywords.take("burn_in", options.variations.burn_in);
    keywords.take("max_trees", options.variations.most_trees);
    keywords.take("alignments", options.variations.alignment_files);
    keywords.take("fragments", options.fragments);
    keywords.take("complete", options.complete);
    keywords.take("threshold", options.threshold);
    keywords.take("samples", options.samples);
    keywords.take("sample_threshold", options.sampling.threshold);
    keywords.take("temperature", options.sampling.temperature);
    keywords.take(options.search);
    keywords.take("joint", options.joint);
    keywords.take("parsimony", options.parsimony);
    keywords.take("no_likely_mistakes", options.no_likely_mistakes);
    return options;
}

/// The fields of PREFIX.sequences.tsv, and the sequences themselves.
Table candidate_table(const AncestralResults& results, const ReconstructOptions& options) {
    const Tree& tree = results.ancestors.tree;
    Table table;
    for_each_candidate(results, options, [&](const Candidate& candidate) {
        const auto& [node, method, name, one, aligned, likely, indels] = candidate;
        const double known = likely.is_known() ? 1 : kUndefined;
        table.row().text("node", "", tree.label[node]).text("method", "", method).text("name", "", name);
        table.number("length", "", one.length, 0)
            .number("likely_mistakes", "", likely.mean)
            .number("likely_low", "", known * likely.low, 0)
            .number("likely_high", "", known * likely.high, 0)
            .number("overconfident", "", is_overconfident(one, likely) ? known : 0 * known, 0)
            .number("lnp", "", one.log_probability)
            .number("expected_mistakes", "", one.expected_mistakes)
            .number("average_probability", "", one.average_probability())
            .number("doubtful_indels", "", indels, 0)
            .number("added_methionine", "", one.added_methionine ? 1 : 0, 0);
        table.text("support", "", is_support(tree.support[node]) ? tree.support[node] : "")
            .text("sequence", "", one.protein())
            .text("aligned", "", aligned);
    });
    return table;
}

Sections ancestral_sections(const AncestralResults& results, const ReconstructOptions& options) {
    Texts text = ancestral_sentences(results);
    for (Texts more : {node_sentences(results), robustness_section(results, options.threshold).text})
        std::ranges::move(more, std::back_inserter(text));
    for (const Section& section : change_sections(results)) text.push_back(section.text.front());
    return {{"nodes", "", text, node_table(results, options.threshold)},
            {"sequences", "", {}, candidate_table(results, options)}};
}

py::dict run_reconstruct(Call& call, Keywords keywords) {
    const InputWords input = take_family(keywords);
    ReconstructOptions options = take_reconstruction(keywords);
    std::string store, fit, sections;
    keywords.take("_store", store);
    keywords.finish();
    std::map<std::string, std::ostringstream> tables;
    const AncestralResults results = without_gil([&] {
        const Context& context = call.context();
        const StopScope scope(context.stop);
        if (!options.output.path.empty()) check_prefix(options.output.path);
        const Inputs inputs = read_family_or_store(context, input, store, options.variations);
        options.variations.reading = input.family();
        AncestralResults found = workflows::reconstruct(context, inputs, options);
        fit = fit_json(found.fit, inputs.alignment);
        sections = sections_json(ancestral_sections(found, options));
        write_site_tables(found, options,
                          [&](const std::string& name) -> std::ostream& { return tables[name]; });
        return found;
    });
    const Ancestors& ancestors = results.ancestors;
    const std::vector<int> nodes = distributed_nodes(results);
    const std::size_t columns = ancestors.view(0).columns();
    py::array_t<float> probabilities({nodes.size(), columns, std::size_t{kStates}});
    py::array_t<float> presence({nodes.size(), columns});
    for (std::size_t row = 0; row < nodes.size(); ++row) {
        const NodeView view = ancestors.view(nodes[row]);
        std::ranges::copy(view.presence, presence.mutable_data(row));
        for (std::size_t column = 0; column < columns; ++column)
            std::ranges::copy(view.residues[column], probabilities.mutable_data(row, column));
    }
    py::dict texts;
    for (const auto& [name, table] : tables) texts[py::str(name)] = message_text(table.str());
    return py::dict("fit"_a = fit, "sections"_a = sections, "tables"_a = texts,
                    "tree"_a = format_newick(ancestors.tree),
                    "nodes"_a = vector_of(nodes, [&](int node) { return ancestors.tree.label[node]; }),
                    "probabilities"_a = probabilities, "presence"_a = presence);
}

py::dict run_simulate(Call& call, Keywords keywords) {
    ProcessFiles process;
    PartitionPaths partitions;
    SimulateOptions options;
    keywords.take("_store", process.store);
    keywords.take("tree", process.tree_path);
    keywords.take("tree_number", process.tree_number);
    keywords.take("model", process.model);
    keywords.take("mdef", process.definitions_path);
    keywords.take(partitions);
    keywords.take("length", options.columns);
    keywords.take("profiles", options.profiles);
    keywords.take("no_gaps", options.no_gaps);
    keywords.take("replicates", options.replicates);
    keywords.take("seed", options.seed);
    keywords.take(options.nodes);
    keywords.take(options.output);
    keywords.finish();
    process.partitions = partitions.options();
    std::vector<History> histories;
    const Tree tree = without_gil([&] {
        const Context& context = call.context();
        const StopScope scope(context.stop);
        if (!options.output.path.empty()) check_prefix(options.output.path);
        const Simulation simulation = workflows::simulate(context, read_process(context, process), options);
        for (int replicate = 0; replicate < options.replicates.value_or(1); ++replicate) {
            throw_if_stopped();
            histories.push_back(simulate_replicate(simulation, replicate));
        }
        return simulation.tree;
    });
    return py::dict("tree"_a = format_newick(tree), "names"_a = tree.label, "tips"_a = tips_by_sequence(tree),
                    "ancestors"_a = internal_nodes(tree), "histories"_a = histories);
}

void run_mcmc(Call& call, Keywords keywords) {
    InputWords input;
    McmcWords words;
    McmcOptions options;
    keywords.take(input);
    keywords.take(options.output);
    keywords.take("matrices", words.matrices);
    keywords.take("length_prior", words.length_prior);
    keywords.take("consensus", words.consensus);
    keywords.take("no_data", options.no_data);
    keywords.take("runs", options.chains.runs);
    keywords.take("chains", options.chains.chains);
    keywords.take("heat", options.chains.heat);
    keywords.take("sample_every", options.chains.sample_every);
    keywords.take("seed", options.chains.seed);
    keywords.take("generations", options.generations);
    keywords.take("max_generations", options.most_generations);
    keywords.take("burn_in", options.burn_in);
    keywords.finish();
    const py::gil_scoped_release released;
    words.apply_to(options);
    sample_posterior(call.context(), input.read(call.context(), OwnTree::ignored), options);
}

py::dict run_matrix(Call& call, Keywords keywords) {
    InputWords input;
    MatrixOptions options;
    keywords.take("families", options.folder);
    keywords.take("trees", options.trees);
    keywords.take("start", options.start);
    keywords.take("rates", options.rates);
    keywords.take("rounds", options.rounds);
    keywords.take("test", options.test_folder);
    keywords.take("test_trees", options.test_trees);
    keywords.take("against", options.rivals);
    keywords.take("seed", options.seed);
    keywords.take_reading(input);
    keywords.take(options.output);
    keywords.finish();
    std::ostringstream families;
    const SubstitutionClass matrix = without_gil([&] {
        check_prefix(options.output.path);
        options.family = input.family();
        const MatrixResults results = build_matrix(call.context(), options);
        write_family_table(families, results);
        return results.estimate.matrix;
    });
    std::vector<StateVector> square(kStates);
    for (int a = 0; a < kStates; ++a)
        for (int b = 0; b < a; ++b) square[a][b] = square[b][a] = matrix.exchangeabilities[pair_index(a, b)];
    return py::dict("exchangeabilities"_a = array_of<double>(square, {kStates, kStates}),
                    "frequencies"_a = matrix.frequencies, "families"_a = message_text(families.str()));
}

py::dict tree_nodes(const std::string& newick) {
    const Tree tree = separate_supports(parse_newick(newick));
    return py::dict("parent"_a = tree.parent, "length"_a = tree.length, "name"_a = tree.label,
                    "support"_a = tree.support);
}

}  // namespace

void bind_workflows(py::module_& module) {
    const auto bind = [&]<class Result>(const char* name, Result (*run)(Call&, Keywords)) {
        module.def(name, [run](Call& call, const py::dict& given) { return run(call, Keywords(given)); });
    };
    bind("fit", run_fit);
    bind("cross_validate", run_cross_validate);
    bind("search", run_search);
    bind("reconstruct", run_reconstruct);
    bind("simulate", run_simulate);
    bind("mcmc", run_mcmc);
    bind("estimate_matrix", run_matrix);
    module.def("tree_nodes", tree_nodes);
    module.def("newick_label", newick_label);
}

}  // namespace esr::python
