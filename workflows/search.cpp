#include "workflows/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/core/error.hpp"
#include "engine/core/parts.hpp"
#include "io/formats/names.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/formats/tree/tips.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "io/tables/part_tables.hpp"
#include "io/tables/tree_tables.hpp"
#include "workflows/family_search.hpp"
#include "workflows/fit.hpp"
#include "workflows/output/files.hpp"
#include "workflows/resume.hpp"
#include "workflows/stored_ancestors.hpp"

namespace esr::workflows {
namespace {

constexpr int kMostReplicates = 100'000;

/// Whether every line is a tree of the store's sequences just as esr tree writes one. Its only inner labels
/// are supports. Its lengths are the fixed ones, or have full precision where other programs give ten
/// decimals.
bool is_written_by_tree(const std::string& path, const Run& run) {
    const std::set<std::string> names(run.alignment.names.begin(), run.alignment.names.end());
    const auto is_precise = [](double length) {
        return std::isfinite(length) && to_number(fmt::format("{:.12f}", length)) != length;
    };
    const std::string text = read_text(path);
    bool precise = false;
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = take_line(rest);
        const Tree tree = parse_newick(line);
        std::set<std::string> tips;
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node)) {
                tips.insert(tree.label[node]);
            } else if (tree.label[node].find_first_not_of("0123456789./") != std::string::npos) {
                return false;
            }
        }
        if (tips != names || format_newick(tree) != line) return false;
        const auto branches = [](const Tree& of) { return std::span(of.length).first(of.size() - 1); };
        precise = precise || std::ranges::any_of(tree.length, is_precise) ||
                  (run.fixed_branches && std::ranges::equal(branches(tree), branches(run.tree)));
    }
    return precise;
}

/// A store must resume with its own command even where the record of the files beside it is missing: they
/// were copied without it, or written by a release that kept none.
std::function<bool(const std::string&)> recogniser(const std::string& store_path) {
    Run run;
    try {
        const StoreReader store(store_path);
        if (!contains("\n" + store.attribute("/", "history"), "\nesr tree ")) return {};
        run = read_run(store);
    } catch (const InputError&) {
        return {};
    }
    return [run](const std::string& path) {
        try {
            return is_written_by_tree(path, run);
        } catch (const InputError&) {
            return false;
        }
    };
}

/// Numbers the tips by `names`, which the first tree fills.
Tree read_matched(const Context& context, const std::string& path, const std::string& first,
                  std::vector<std::string>& names) {
    const std::string text = read_text(path);
    std::vector<std::string> notes;
    Tree tree = require_tree({text, path}, {}, notes);
    for (const std::string& line : notes) context.note(line);
    const std::vector<int> nodes = find_tips(tree);
    const std::vector<std::string> tips = labels_of(tree, nodes);
    if (names.empty()) names = tips;
    const NameMatch match = match_names(names, tips);
    if (!match.ambiguity.empty()) throw InputError(fmt::format("{}: {}", path, match.ambiguity));
    const auto lacking = std::ranges::find(match.tip, kNone);
    if (lacking != match.tip.end()) {
        throw InputError(
            fmt::format("{} lacks the tip {} of {}", path, quote(names[lacking - match.tip.begin()]), first));
    }
    for (int row = 0; row < names.size(); ++row) tree.sequence[nodes[match.tip[row]]] = row;
    for (const int node : nodes) {
        if (tree.sequence[node] != kNone) continue;
        throw InputError(fmt::format("{} lacks the tip {} of {}", first, quote(tree.label[node]), path));
    }
    return tree;
}

void claim_search_store(const Context& context, StoreWriter& store, Inputs& inputs) {
    Run run = run_inputs(inputs.problem());
    if (const auto reader = store.reader()) {
        // How esr cv refits its folds in this store has no bearing on the tree.
        const Run stored = read_run(*reader);
        run.exact = stored.exact;
        run.topology_refits = stored.topology_refits;
    }
    claim_store(context, store, run);
    keep_first_readings(context, store.reader().get(), inputs.model_options, inputs.models);
}

/// Roots the tree, and names its nodes if the user has named any. The store then keeps the choice.
void apply_root(const Context& context, StoreWriter* store, const Problem& problem, const RootChoice& root,
                Tree& tree) {
    if (root == RootChoice()) return;
    const Run stored = store != nullptr ? read_run(*store->reader()) : Run();
    const auto is_first = [&](const RunModel& model) { return model.start.name == problem.partition.name; };
    tree = rooted_tree(context, std::move(tree), root,
                       first_model(stored, stored.models.empty() || is_first(stored.models.front()) ? 0 : 1));
    for (int node = 0; node < tree.size() && root.clades.empty(); ++node) {
        if (!tree.is_tip(node)) tree.label[node].clear();
    }
    if (store == nullptr || root == stored.root) return;
    Restructuring change;
    change_root(change, stored, root);
    record_command(change, store->reader().get(), context.command);
    store->restructure(change);
    store_all_ancestors(context, *store);
}

void check_bootstrap(const SearchOptions& options, const Alignment& alignment) {
    for (const auto& [flag, count] : {std::pair("-b", options.replicates), {"-B", options.fast_replicates}}) {
        require_range(flag, count, 0, kMostReplicates);
        if (count == 0 || alignment.sequences() >= kFewestToSearch) continue;
        throw InputError(fmt::format(
            "{} needs four sequences or more: a smaller tree has no inner branch to support", flag));
    }
    if (options.replicates > 0 && options.fast_replicates > 0) {
        throw InputError(
            "-b is the standard bootstrap and -B the fast one, and they write the same files: give one of "
            "them");
    }
}

/// Newick has no place for the kinds of its labels, and a store may hold both bootstraps.
void record_support_labels(StoreWriter& store, const std::string& labels) {
    constexpr const char* kName = "treefile_supports";
    if (store.reader()->has_attribute("/", kName) && store.reader()->attribute("/", kName) == labels) return;
    store.restructure({{}, {}, {{"/", kName, labels}}});
}

}  // namespace

SearchResults search(const Context& context, Inputs inputs, const SearchOptions& options) {
    const StopScope scope(context.stop);
    const Alignment& alignment = inputs.alignment;
    const std::string& prefix = options.output.path;
    inputs.require_one_model();
    const Output output =
        options.output.sparing(inputs.sources).sparing(options.nodes.outgroup, InputKind::file);
    check_search(options.search);
    check_bootstrap(options, alignment);
    const bool is_unlinked = inputs.models.front().is_unlinked();
    if (is_unlinked && options.fast_replicates > 0)
        throw InputError(
            "-B needs the parts to share their lengths: use -p or --linking scaled, or the standard "
            "bootstrap -b");
    OutputSet set{"tree"};
    if (!prefix.empty()) {
        set.paths = {prefix + ".treefile"};
        set.siblings = {prefix + ".contree", prefix + ".boottrees"};
        set.recognise = recogniser(prefix + ".h5");
        if (options.replicates > 0 || options.fast_replicates > 0)
            std::ranges::copy(set.siblings, std::back_inserter(set.paths));
        set.siblings.push_back(prefix + ".parttrees");
        if (is_unlinked) set.paths.push_back(set.siblings.back());
    }
    OutputFiles files(context, output, set);
    const std::unique_ptr<StoreWriter> store =
        prefix.empty() ? nullptr : output.open_store(context, prefix + ".h5");
    const RootChoice root = root_for_store(context, store.get(), inputs, options.nodes);
    if (store) claim_search_store(context, *store, inputs);

    FamilySearch family(context, store.get(), options.search);
    // A refusal should not wait for the end of the search.
    if (options.fast_replicates > 0) family.require_fast_bootstrap_memory(inputs.problem());
    const Problem problem = family.complete(inputs).front();
    SearchResults results{family.fits().reported(problem), family.screened()};
    Tree& best = results.fit.tree;
    if (inputs.tree.size() > 0) {
        best = with_names(best, alignment);
        add_support(best, family.support(alignment, results.fit), false);
    }
    if (options.replicates > 0)
        results.bootstrap =
            summarise_bootstrap(alignment, family.bootstrap(problem, options.replicates), best);
    if (options.fast_replicates > 0) {
        results.bootstrap = summarise_bootstrap(
            alignment, family.fast_bootstrap(problem, results.fit, options.fast_replicates), best);
        results.bootstrap->kind = BootstrapKind::fast;
    }
    const Tree unrooted = best;
    apply_root(context, store.get(), problem, root, best);
    results.fit.partition = carried_over(std::move(results.fit.partition), unrooted, best);
    if (prefix.empty()) return results;
    if (results.bootstrap) {
        files.open(prefix + ".contree") << format_newick(results.bootstrap->consensus) << '\n';
        for (const Tree& tree : results.bootstrap->trees)
            files.open(prefix + ".boottrees") << format_newick(tree) << '\n';
    }
    files.open(prefix + ".treefile") << format_newick(best) << '\n';
    if (is_unlinked) files.open(prefix + ".parttrees") << format_part_trees(results.fit);
    files.commit();
    const std::string labels = support_labels(results);
    record_support_labels(*store, labels);
    family.fits().drop_checkpoints();
    context.note(fmt::format("wrote {}.treefile, whose inner labels are {} supports", prefix, labels));
    if (results.bootstrap) {
        context.note(
            fmt::format("wrote {0}.boottrees, and {0}.contree, whose inner labels are {1} % supports", prefix,
                        bootstrap_name(results.bootstrap->kind)));
    }
    return results;
}

std::vector<ScreenedModel> screen(const Context& context, const Inputs& inputs) {
    const StopScope scope(context.stop);
    return FamilySearch(context, nullptr, {}).screen(inputs.problem());
}

TreeDistance tree_distance(const Context& context, const std::string& first, const std::string& second) {
    std::vector<std::string> names;
    const Tree tree = read_matched(context, first, first, names);
    const Tree other = read_matched(context, second, first, names);
    const int distance = robinson_foulds(tree, other);
    const StopScope scope(context.stop);
    return {distance, distance / std::max(1.0, 2.0 * names.size() - 6),
            distance == 0 ? SprDistance() : spr_distance(tree, other)};
}

}  // namespace esr::workflows
