#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/parsimony/fitch.hpp"
#include "io/cli/fit.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/iqtree_flags.hpp"
#include "io/cli/node_options.hpp"
#include "io/cli/output_files.hpp"
#include "io/cli/resources.hpp"
#include "io/cli/scratch_search.hpp"
#include "io/cli/table.hpp"
#include "io/cli/tree_search.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/formats/newick.hpp"
#include "io/formats/state_file.hpp"
#include "io/store/analyses.hpp"
#include "io/store/verdict.hpp"

namespace esr {
namespace {

constexpr int kMostSamples = 100'000;

/// What to fit and, if a store has it already, the fit.
struct Start {
    Problem problem;
    std::optional<Fit> fit;
};

std::vector<int> internal_nodes(const Tree& tree) {
    std::vector<int> nodes;
    for (int node = tree.root(); node >= 0; --node) {
        if (!tree.is_tip(node)) nodes.push_back(node);
    }
    return nodes;
}

std::string node_table(const Ancestors& ancestors, const std::vector<int>& nodes, double threshold) {
    const std::vector<int> tips = tip_counts(ancestors.tree);
    const auto best = [&](auto value) {
        return
            [&ancestors, value](int node) { return std::invoke(value, most_probable(ancestors.view(node))); };
    };
    const auto doubts = [&](auto in_doubt) {
        return [&, in_doubt](int node) {
            const NodeView view = ancestors.view(node);
            int count = 0;
            for (int column = 0; column < view.columns(); ++column)
                count += in_doubt(view, column, threshold) ? 1 : 0;
            return count;
        };
    };
    return format_table(
        {field_of({"", "node"}, nodes, [&](int node) { return ancestors.tree.label[node]; }),
         field_of({"", "tips", "", {}, 0}, nodes, [&](int node) { return tips[node]; }),
         field_of({"", "length", "", {}, 0}, nodes, best(&ScoredSequence::length)),
         field_of({"", "SMP LnP", "", {}, 2}, nodes, best(&ScoredSequence::log_probability)),
         field_of({"", "avg. prob."}, nodes, best(&ScoredSequence::average_probability)),
         field_of({"", "exp. mistakes", "", {}, 1}, nodes, best(&ScoredSequence::expected_mistakes)),
         field_of({"", "doubtful residues", "", {}, 0}, nodes, doubts(residue_in_doubt)),
         field_of({"", "doubtful gaps", "", {}, 0}, nodes, doubts(presence_in_doubt))});
}

class AsrCommand : public Command {
public:
    void declare(Options& options) override {
        options.push_back({"store", &store_, "RUN.h5",
                           "Take the family and the fit from this store, in place of -s and -t"});
        input_.declare(options);
        for (Option& option : options) option.required = false;
        options.push_back({"-o,--output", &prefix_, "PREFIX",
                           "Write PREFIX.state, PREFIX.treefile, PREFIX.smp.fasta and more", true});
        nodes_.declare(options);
        options.push_back({"--reference", &reference_, "NAME",
                           "Number doubtful sites by this sequence (default: the first)"});
        options.push_back({"--threshold", &threshold_, "P",
                           "An alternative above it enters AltAll, and makes a site doubtful"});
        options.push_back({"--samples", &samples_, "N", "Draw so many sequences for each node"});
        options.push_back(
            {"--sample-threshold", &sampling_.threshold, "P", "Draw only residues above this probability"});
        options.push_back({"--temperature", &sampling_.temperature, "T", "Draw in proportion to p^(1/T)"});
        options.push_back({"--seed", &seed_, "N", "For the tree search, samples, and ties in parsimony"});
        declare_search(options, search_, false);
        options.push_back({"--joint", &joint_, "", "Also write the joint reconstruction"});
        options.push_back({"--parsimony", &parsimony_, "", "Also write a Fitch parsimony reconstruction"});
        run_.declare(options);
        rule_.declare(options, "asr");
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        check_options();
        OutputFiles files(rule_, {prefix_, paths(), paths(true)});
        ScratchSearch search(rule_, prefix_);
        const Start start = store_.empty() ? read_files(executor, search) : read_store();
        const Problem& problem = start.problem;
        const Alignment& alignment = problem.alignment;
        nodes_.check(alignment, problem.tree);
        const int reference = reference_row(alignment);
        plan_memory(executor, {problem}, master_bytes(executor, problem));

        const Fit fitted = start.fit ? *start.fit : fit_with_progress(executor, problem);
        const Ancestors ancestors =
            reconstruct_ancestors(executor, alignment, nodes_.rooted(alignment, fitted.tree), fitted.model);
        const Tree& tree = ancestors.tree;
        const std::vector<int> chosen = nodes_.chosen(alignment, tree);
        const std::vector<int> wanted = chosen.empty() ? internal_nodes(tree) : chosen;

        std::vector<std::string> findings{
            fmt::format("Model {}, log-likelihood {:.4f}.", fitted.model.name, fitted.log_likelihood),
            nodes_.describe_root(tree, problem.fixed_branches), gap_sentence(ancestors.presence.validation),
            fmt::format("Doubtful sites are numbered by {}.", alignment.names[reference])};
        write_distributions(files, ancestors, chosen, findings);
        write_doubtful_sites(files.open(prefix_ + ".doubtful.tsv"), ancestors, wanted,
                             alignment.rows[reference], threshold_);
        write_marginal_sequences(files, ancestors, wanted);
        if (joint_)
            findings.push_back(write_joint(files, ancestors, wanted,
                                           joint_reconstruction(executor, alignment, tree, fitted.model)));
        if (parsimony_) {
            const Parsimony parsimony = fitch_reconstruction(alignment, tree, seed_);
            write_history(files, "parsimony", ancestors, wanted, parsimony.sequences);
            findings.push_back(fmt::format("Parsimony needs {} changes.", parsimony.changes));
        }
        files.commit();
        search.finish();

        for (const std::string& finding : findings) std::cout << printable(finding) << '\n';
        std::cout << '\n'
                  << node_table(ancestors, chosen.empty() ? std::vector{tree.root()} : chosen, threshold_);
        note(fmt::format("wrote {} files, from {}.state on; the most probable sequences are in {}.smp.fasta",
                         paths().size(), prefix_, prefix_));
    }

private:
    void check_options() const {
        const FamilyOptions& family = input_.family;
        if (store_.empty() && family.alignment_path.empty())
            throw InputError("give an alignment with -s, or a store; see esr asr --help");
        if (!store_.empty() &&
            (!family.alignment_path.empty() || !family.tree_path.empty() || family.tree_number ||
             family.common_names || input_.fixed_branches || input_.model_options.hold_imported ||
             !input_.model_options.definitions_path.empty())) {
            throw InputError(
                "a store has its own alignment, tree and fit: give either the store, or -s and -t with their "
                "options");
        }
        if (input_.models.size() > 1) throw InputError("this command takes one -m; esr cv compares several");
        check_prefix(prefix_);
        if (!(threshold_ >= 0 && threshold_ < 0.5))
            throw InputError("--threshold must be at least 0 and under 0.5");
        if (samples_ < 0 || samples_ > kMostSamples)
            throw InputError(fmt::format("--samples must be from 0 to {}", kMostSamples));
        if (!(sampling_.threshold >= 0 && sampling_.threshold < 1))
            throw InputError("--sample-threshold must be at least 0 and under 1");
        if (!(sampling_.temperature > 0)) throw InputError("--temperature must be above 0");
        if (samples_ == 0 && (sampling_.threshold != 0 || sampling_.temperature != 1)) {
            throw InputError("--sample-threshold and --temperature need --samples");
        }
    }

    /// Each method has a pair of FASTA files, if it is asked for.
    [[nodiscard]] std::vector<std::pair<std::string, bool>> methods() const {
        return {{"smp", true},
                {"altall", true},
                {"samples", samples_ > 0},
                {"joint", joint_},
                {"parsimony", parsimony_}};
    }
    [[nodiscard]] std::string fasta_path(const std::string& method, bool aligned) const {
        return fmt::format("{}.{}{}.fasta", prefix_, method, aligned ? ".aligned" : "");
    }

    [[nodiscard]] std::vector<std::string> paths(bool every_method = false) const {
        std::vector<std::string> all;
        for (const char* ending :
             {".state", ".treefile", ".nex", ".presence.tsv", ".doubtful.tsv", ".sequences.tsv"})
            all.push_back(prefix_ + ending);
        for (const auto& [method, asked] : methods()) {
            if (asked || every_method)
                all.insert(all.end(), {fasta_path(method, false), fasta_path(method, true)});
        }
        if (joint_ || every_method) all.push_back(prefix_ + ".joint.tsv");
        return all;
    }

    [[nodiscard]] Start read_files(Executor& executor, ScratchSearch& search) const {
        const Problem given = input_.read_problem(OwnTree::optional);
        refuse_outgroup_as_output(prefix_, given.alignment);
        // A mistyped name should not wait for the end of a search.
        for (const auto& names : {nodes_.outgroup, nodes_.clades}) select_sequences(given.alignment, names);
        std::ignore = reference_row(given.alignment);
        return {search.complete(executor, given, input_.model_options, {seed_, search_.starts})};
    }

    [[nodiscard]] Start read_store() const {
        const Summary summary = summarise(StoreReader(store_));
        const StoredRun& run = summary.run;
        refuse_outgroup_as_output(prefix_, run.alignment);
        const StoredModel& model =
            run.models[choose_model(summary, input_.models.empty() ? "" : input_.models.front())];
        if (input_.models.empty() && run.models.size() > 1) note(choice_note(summary));
        if (run.searched && !model.fit)
            throw InputError(store_ + ": the fit of " + model.label +
                             " is unfinished; repeat its esr cv first");
        return {{run.alignment, model.fit ? model.fit->tree : run.tree, model.start, run.fixed_branches},
                model.fit};
    }

    [[nodiscard]] int reference_row(const Alignment& alignment) const {
        if (reference_.empty()) return 0;
        const std::vector<int> rows = select_sequences(alignment, {reference_});
        if (rows.size() > 1) throw InputError("--reference takes one name");
        return rows.front();
    }

    [[nodiscard]] double master_bytes(const Executor& executor, const Problem& problem) const {
        const double columns = problem.alignment.columns();
        return columns * (problem.tree.size() * (sizeof(Distribution) + 16.0) + samples_) +
               (joint_ ? joint_memory(problem.tree, problem.model, executor.workers()) : 0);
    }

    /// These cover every ancestor whatever is chosen, and any chosen tip.
    void write_distributions(OutputFiles& files, const Ancestors& ancestors, const std::vector<int>& chosen,
                             const std::vector<std::string>& findings) const {
        const Tree& tree = ancestors.tree;
        std::vector<int> nodes = internal_nodes(tree);
        std::ranges::copy_if(chosen, std::back_inserter(nodes), [&](int node) { return tree.is_tip(node); });
        std::ostream& state = files.open(prefix_ + ".state");
        write_state_header(state, {"Marginal ancestral reconstruction. " + findings[0], findings[1],
                                   "State is the most probable residue; p_X is the probability of X, given "
                                   "that a residue is present"});
        for (const int node : nodes) {
            throw_if_stopped();
            write_state_rows(state, tree.label[node], ancestors.residues[node]);
        }
        write_presence(files.open(prefix_ + ".presence.tsv"), ancestors, nodes);
        files.open(prefix_ + ".treefile") << format_newick(tree) << '\n';
        write_annotated_tree(files.open(prefix_ + ".nex"), ancestors);
    }

    void write_sequence(OutputFiles& files, const std::string& method, const std::string& node,
                        const ScoredSequence& candidate, const std::string& suffix = "") const {
        throw_if_stopped();
        for (const bool aligned : {false, true})
            write_candidate(files.open(fasta_path(method, aligned)), node + suffix, candidate, aligned);
        write_candidate_line(files.open(prefix_ + ".sequences.tsv"), node, method, node + suffix, candidate);
    }

    void write_marginal_sequences(OutputFiles& files, const Ancestors& ancestors,
                                  const std::vector<int>& nodes) const {
        write_candidate_header(files.open(prefix_ + ".sequences.tsv"));
        for (const int node : nodes) {
            const std::string& name = ancestors.tree.label[node];
            const NodeView view = ancestors.view(node);
            write_sequence(files, "smp", name, most_probable(view));
            write_sequence(files, "altall", name, alt_all(view, threshold_));
            if (samples_ == 0) continue;
            Random random = random_stream(seed_, node);
            int number = 0;
            for (const ScoredSequence& sample : sample_sequences(view, sampling_, samples_, random)) {
                write_sequence(files, "samples", name, sample, fmt::format("_sample{}", ++number));
            }
        }
    }

    void write_history(OutputFiles& files, const std::string& method, const Ancestors& ancestors,
                       const std::vector<int>& nodes, const std::vector<std::string>& sequences) const {
        for (const int node : nodes) {
            if (ancestors.tree.is_tip(node)) continue;
            write_sequence(files, method, ancestors.tree.label[node],
                           score_sequence(ancestors.view(node), sequences[node]));
        }
    }

    std::string write_joint(OutputFiles& files, const Ancestors& ancestors, const std::vector<int>& nodes,
                            const JointReconstruction& joint) const {
        write_history(files, "joint", ancestors, nodes, joint.sequences);
        write_joint_columns(files.open(prefix_ + ".joint.tsv"), joint);
        const std::size_t columns = joint.log_probability.size();
        if (joint.unproven.empty())
            return fmt::format("The joint reconstruction is exact in all {} columns.", columns);
        return fmt::format(
            "The joint search gave up in {} of {} columns, which keep the best history found: see "
            "{}.joint.tsv.",
            joint.unproven.size(), columns, prefix_);
    }

    std::string store_;
    InputOptions input_;
    NodeOptions nodes_;
    SearchSettings search_;
    RunOptions run_;
    OutputRule rule_;
    std::string prefix_;
    std::string reference_;
    double threshold_ = kAltAllThreshold;
    int samples_ = 0;
    Sampling sampling_;
    std::uint64_t seed_ = 1;
    bool joint_ = false;
    bool parsimony_ = false;
};

}  // namespace

std::unique_ptr<Command> asr_command() { return std::make_unique<AsrCommand>(); }

}  // namespace esr
