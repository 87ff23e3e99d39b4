#include "workflows/reconstruct.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/parts.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/formats/state_file.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/formats/tsv.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "workflows/candidates.hpp"
#include "workflows/family_search.hpp"
#include "workflows/fit.hpp"
#include "workflows/output/files.hpp"
#include "workflows/parts/partitions.hpp"
#include "workflows/resources.hpp"

namespace esr::workflows {
namespace {

constexpr int kMostSamples = 100'000;
constexpr const char* kStateLegend =
    "State is the most probable residue; p_X is the probability of X, given that a residue is present";

void check_options(const ReconstructOptions& options) {
    const Sampling& sampling = options.sampling;
    if (!(options.threshold >= 0 && options.threshold < 0.5))
        throw InputError("--threshold must be at least 0 and under 0.5");
    require_range("--samples", options.samples, 0, kMostSamples);
    if (!(sampling.threshold >= 0 && sampling.threshold < 1))
        throw InputError("--sample-threshold must be at least 0 and under 1");
    if (!(sampling.temperature > 0)) throw InputError("--temperature must be above 0");
    if (options.samples == 0 && (sampling.threshold != 0 || sampling.temperature != 1))
        throw InputError("--sample-threshold and --temperature need --samples");
}

int reference_row(const Context& context, const Alignment& alignment, const std::string& name) {
    if (name.empty()) return 0;
    const std::vector<int> rows = find_sequences(context, alignment, {name});
    if (rows.size() > 1) throw InputError("--reference takes one name");
    return rows.front();
}

FragmentChoice fragment_choice(const Context& context, const Alignment& alignment,
                               const ReconstructOptions& options) {
    FragmentChoice choice{find_sequences(context, alignment, options.fragments),
                          find_sequences(context, alignment, options.complete)};
    // So that --complete '*' can go with a list of the only fragments.
    std::erase_if(choice.complete,
                  [&](int row) { return std::ranges::binary_search(choice.fragments, row); });
    return choice;
}

/// A name may itself hold a comma.
NodePair find_pair(const Alignment& alignment, const Tree& tree, const RootChoice& root,
                   const std::string& value) {
    for (std::size_t comma = value.find(','); comma != std::string::npos;
         comma = value.find(',', comma + 1)) {
        const std::string from(trim(value.substr(0, comma))), to(trim(value.substr(comma + 1)));
        const bool both = node_named(alignment, tree, root, from) != kNone &&
                          node_named(alignment, tree, root, to) != kNone;
        if (!both && std::ranges::count(value, ',') > 1) continue;
        return {require_node(alignment, tree, root, from, "--changes"),
                require_node(alignment, tree, root, to, "--changes")};
    }
    throw InputError(
        fmt::format("--changes takes the names of two nodes, as FROM,TO, and not {}", quote(value)));
}

/// Finds the nodes that the options name.
void choose_nodes(AncestralResults& results, const Tree& tree, const RootChoice& root,
                  const ReconstructOptions& options) {
    const Alignment& alignment = results.problem.alignment;
    const auto add = [](auto& list, auto item) {
        if (std::ranges::count(list, item) == 0) list.push_back(item);
    };
    results.chosen = options.nodes.chosen(alignment, tree, root);
    for (const NamedClade& clade : root.clades) add(results.named, ancestor_of_rows(tree, clade.rows));
    for (const std::string& value : options.changes)
        add(results.pairs, find_pair(alignment, tree, root, value));
}

std::vector<NodePair> with_branches(std::vector<NodePair> pairs, const Tree& tree) {
    const auto named = std::ssize(pairs);
    for (int node = tree.root() - 1; node >= 0; --node) {
        const NodePair branch{tree.parent[node], node};
        if (std::count(pairs.begin(), pairs.begin() + named, branch) == 0) pairs.push_back(branch);
    }
    return pairs;
}

std::string fasta_path(const std::string& prefix, const std::string& method, bool aligned) {
    return fmt::format("{}.{}{}.fasta", prefix, method, aligned ? ".aligned" : "");
}

/// Each method has a pair of FASTA files, if it is asked for.
std::vector<std::string> result_paths(const ReconstructOptions& options, const Variations& variations,
                                      bool every_method) {
    const std::string& prefix = options.output.path;
    std::vector<std::string> all;
    if (prefix.empty()) return all;
    for (const char* ending : {".state", ".treefile", ".nex", ".presence.tsv", ".doubtful.tsv", ".indels.tsv",
                               ".fragments.tsv", ".sequences.tsv"})
        all.push_back(prefix + ending);
    for (const auto& [method, asked] : {std::pair{"smp", true},
                                        {"altall", true},
                                        {"samples", options.samples > 0},
                                        {"joint", options.joint},
                                        {"parsimony", options.parsimony}}) {
        if (asked || every_method)
            all.insert(all.end(), {fasta_path(prefix, method, false), fasta_path(prefix, method, true)});
    }
    if (options.joint || every_method) all.push_back(prefix + ".joint.tsv");
    if (options.branch_changes || !options.changes.empty() || every_method)
        all.push_back(prefix + ".changes.tsv");
    if (!variations.empty() || every_method)
        all.insert(all.end(), {prefix + ".robustness.tsv", prefix + ".sensitive.tsv"});
    if (!variations.trees.empty() || every_method) all.push_back(prefix + ".averaged.state");
    return all;
}

void write_distributions(OutputFiles& files, const std::string& prefix, const AncestralResults& results) {
    const Ancestors& ancestors = results.ancestors;
    const Tree& tree = ancestors.tree;
    const std::vector<int> nodes = distributed_nodes(results);
    const Texts findings = ancestral_sentences(results);
    std::ostream& state = files.open(prefix + ".state");
    const Partition& partition = results.fit.partition;
    write_state_header(state,
                       {"Marginal ancestral reconstruction. " + findings[0], findings[1], kStateLegend},
                       partition.has_parts());
    for (const int node : nodes) {
        throw_if_stopped();
        write_part_rows(state, tree.label[node], ancestors.residues[node], partition, ancestors.others[node]);
    }
    write_presence(files.open(prefix + ".presence.tsv"), ancestors, nodes);
    files.open(prefix + ".treefile") << format_newick(tree) << '\n';
    write_annotated_tree(files.open(prefix + ".nex"), ancestors);
}

void write_averaged(OutputFiles& files, const ReconstructOptions& options, const AncestralResults& results) {
    const std::string& prefix = options.output.path;
    const Ancestors& ancestors = results.ancestors;
    const Robustness& robustness = results.robustness;
    std::ostream& state = files.open(prefix + ".averaged.state");
    write_state_header(
        state,
        {fmt::format("Marginal ancestral reconstruction under {}, averaged over {} trees",
                     robustness.sampled_under.empty() ? results.fit.partition.name : robustness.sampled_under,
                     robustness.trees_reconstructed),
         "On each tree, a node is the common ancestor of its sequences", kStateLegend},
        results.fit.partition.has_parts());
    for (const NodeRobustness& node : robustness.nodes)
        write_part_rows(state, ancestors.tree.label[node.node], node.averaged, results.fit.partition,
                        ancestors.others[node.node]);
}

/// Fits the problem's model. Where none was named it fits the mixture too, and makes the better one the
/// problem's.
void fit_best(KeptFits& fits, AncestralResults& results, const std::optional<Problem>& mixture) {
    results.fit = fits.reported(results.problem);
    if (!mixture) return;
    Fit other = fits.reported(*mixture);
    if (aic(other) < aic(results.fit)) {
        std::swap(other, results.fit);
        results.problem = *mixture;
    }
    results.rejected = std::move(other);
}

void write_candidates(OutputFiles& files, const ReconstructOptions& options,
                      const AncestralResults& results) {
    const std::string& prefix = options.output.path;
    const Ancestors& ancestors = results.ancestors;
    TsvWriter table(files.open(prefix + ".sequences.tsv"),
                    "node method name length lnp expected_mistakes average_probability doubtful_indels "
                    "added_methionine support likely_mistakes likely_low likely_high overconfident",
                    5);
    for_each_candidate(results, options, [&](const Candidate& candidate) {
        const auto& [node, method, name, one, aligned, likely, indels] = candidate;
        for (const bool is_aligned : {false, true})
            files.open(fasta_path(prefix, method, is_aligned))
                << candidate_header(name, one, likely, indels) << '\n'
                << (is_aligned ? aligned : one.protein()) << '\n';
        const std::string& support = ancestors.tree.support[node];
        const auto count = [&](int value) {
            return candidate.likely.is_known() ? std::to_string(value) : "NA";
        };
        table.row(ancestors.tree.label[node], method, name, one.length, one.log_probability,
                  one.expected_mistakes, one.average_probability(), indels, one.added_methionine,
                  is_support(support) ? support : "NA", likely.mean, count(likely.low), count(likely.high),
                  count(is_overconfident(one, likely) ? 1 : 0));
    });
}

}  // namespace

AncestralResults reconstruct(const Context& context, const Inputs& inputs,
                             const ReconstructOptions& options) {
    const StopScope scope(context.stop);
    const Alignment& alignment = inputs.alignment;
    const NodeOptions& nodes = options.nodes;
    const std::string& prefix = options.output.path;
    if (inputs.models.empty()) throw InputError("ancestors need a model");
    const Output output = options.output.sparing(inputs.sources)
                              .sparing(nodes.outgroup, InputKind::file)
                              .sparing(options.fragments, InputKind::file)
                              .sparing(options.complete, InputKind::file)
                              .sparing(options.variations.tree_files, InputKind::file)
                              .sparing(options.variations.alignment_files, InputKind::file);
    check_options(options);
    const Variations variations = read_variations(context, inputs, options.variations);
    const std::vector<std::string> paths = result_paths(options, variations, false);
    OutputFiles files(context, output, {"asr", paths, result_paths(options, variations, true)});
    // A mistyped name should not wait for the end of a search.
    const RootChoice root = nodes.choice(context, alignment, inputs.root);
    nodes.check(root, inputs.tree);
    const FragmentChoice fragments = fragment_choice(context, alignment, options);
    AncestralResults results{.rooting = root.rooting,
                             .reference = reference_row(context, alignment, options.reference)};
    ScratchSearch search(context, output);
    Inputs first = inputs;
    first.models.resize(1);
    const Problem& problem = results.problem = search.complete(std::move(first), options.search);
    results.searched = inputs.searched || inputs.tree.size() == 0;
    std::optional<Problem> mixture;
    if (inputs.leaves_model_open())
        mixture = {alignment, problem.tree, with_default_mixture(problem.partition), problem.fixed_branches};
    if (!inputs.fit) {
        // Nor for the end of a fit.
        AncestralResults trial{problem};
        choose_nodes(trial, outline(problem.tree, root), root, options);
    }
    std::vector<Problem> problems{problem};
    if (mixture) problems.push_back(*mixture);
    for (const Partition& other : variations.models)
        problems.push_back({alignment, problem.tree, other, problem.fixed_branches});
    // The ancestors, the chains' counts and their sum; and for a variation, its ancestors and the trees'
    // tallies.
    double bytes =
        alignment.columns() * (problem.tree.size() * (variations.empty() ? 190.0 : 600.0) + options.samples);
    if (options.joint)
        bytes += joint_memory(problem.tree, mixture.value_or(problem).partition, context.executor.workers());
    plan_memory(context.executor, problems, bytes,
                variations.trees.empty() ? Work::one_fit : Work::many_fits);
    if (inputs.fit) {
        results.fit = *inputs.fit;
    } else {
        fit_best(search.fits(), results, mixture);
    }
    const Tree tree = rooted_tree(context, results.fit.tree, root, inputs.first_model);
    const Partition model = carried_over(results.fit.partition, results.fit.tree, tree);
    results.root_is_fixed =
        problem.fixed_branches &&
        std::ranges::equal(std::span(tree.length).first(tree.root()),
                           std::span(results.fit.tree.length).first(results.fit.tree.root()));
    choose_nodes(results, tree, root, options);
    results.ancestors = reconstruct_ancestors(context.executor, alignment, tree, model, fragments);
    if (!options.no_likely_mistakes)
        results.posterior = search.fits().judge({alignment, tree, model, problem.fixed_branches});
    if (!variations.empty()) {
        results.robustness = test_robustness(context, results, variations, root, fragments);
        results.ancestors.dissent = dissent_of(results.robustness, tree.size());
    }
    const Alignment& proteins = results.problem.alignment = without_3di(alignment);
    results.changes =
        find_changes(context.executor, proteins, results.ancestors, model,
                     options.branch_changes ? with_branches(results.pairs, tree) : results.pairs);
    if (options.joint) results.joint = joint_reconstruction(context.executor, alignment, tree, model);
    if (options.parsimony) results.parsimony = fitch_reconstruction(proteins, tree, options.search.seed);
    if (prefix.empty()) {
        search.finish();
        return results;
    }
    write_distributions(files, prefix, results);
    write_candidates(files, options, results);
    write_site_tables(results, options, [&](const std::string& name) -> std::ostream& {
        return files.open(fmt::format("{}.{}.tsv", prefix, name));
    });
    if (results.robustness.trees > 0) write_averaged(files, options, results);
    files.commit();
    search.finish();
    context.note(
        fmt::format("wrote {0} files, from {1}.state on; the most probable sequences are in {1}.smp.fasta",
                    paths.size(), prefix));
    return results;
}

}  // namespace esr::workflows
