#include "io/store/task_records.hpp"

namespace esr::inline store {

RowFormat<ScoredTree> tree_format(int sequences) {
    return {
        "The log-likelihood; then, for the nodes in postorder, their parents, their sequences and their "
        "lengths",
        [nodes = 2 * sequences - 2](RowCursor& row, ScoredTree& result) {
            Tree& tree = result.tree;
            tree.parent.resize(nodes);
            tree.sequence.resize(nodes);
            tree.length.resize(nodes);
            tree.label.resize(nodes);
            row(result.log_likelihood, tree.parent, tree.sequence, tree.length);
        }};
}

RowFormat<ScoredTree> piece_format() {
    return {
        "A piece of a large tree: its number of nodes; its gain in log-likelihood; then, for the nodes in "
        "postorder, their parents, their tips in the piece and their lengths, each padded with zeros",
        [](RowCursor& row, ScoredTree& result) {
            Tree& tree = result.tree;
            int nodes = tree.size();
            row(nodes);
            tree_format(kPieceTips).members(row, result);
            tree.parent.resize(nodes);
            tree.sequence.resize(nodes);
            tree.length.resize(nodes);
            tree.label.resize(nodes);
        }};
}

RowFormat<ScoredTree> fast_bootstrap_format(int sequences) {
    return {
        "A replicate of the fast bootstrap: the RELL estimate of its log-likelihood; then, for the nodes in "
        "postorder, their parents, their sequences and their lengths",
        tree_format(sequences).members};
}

RowFormat<std::vector<double>> support_format(int nodes) {
    return {"The aBayes support of the branch above each node of the search's tree",
            [nodes](RowCursor& row, std::vector<double>& supports) {
                supports.resize(nodes);
                row(supports);
            }};
}

RowFormat<CandidateFit> screen_format() {
    return {"A candidate's log-likelihood, its free parameters, and 1 if its fit converged",
            [](RowCursor& row, CandidateFit& one) {
                row(one.log_likelihood, one.free_parameters, one.converged);
            }};
}

RowFormat<TopologyFold> topology_format() {
    return {
        "Sequence and column, from 0; the tree's Robinson-Foulds move; the gain in training "
        "lnL; the change in ln p(true residue); steps; converged; the 20 probabilities",
        [](RowCursor& row, TopologyFold& fold) {
            row(fold.cell.sequence, fold.cell.column, fold.distance, fold.gain, fold.shift, fold.steps,
                fold.converged, fold.probabilities);
        }};
}

RowFormat<double> calibration_format() {
    return {"Mistakes less expected mistakes, without refits: in the family, then in each simulated one",
            [](RowCursor& row, double& excess) { row(excess); }};
}

RowFormat<Recovery> recovery_format(int nodes) {
    return {
        "For each replicate and, within it, each model: the log-likelihood; 1 if the fit converged; then "
        "residues, correct, expected correct, SMP LnP, true LnP and eLnP for each node in postorder, for ten "
        "bins of probability over the ancestors, and for ten over the tips",
        [nodes](RowCursor& row, Recovery& result) {
            result.nodes.resize(nodes);
            row(result.log_likelihood, result.converged);
            for (const auto scores :
                 std::array<std::span<TruthScore>, 3>{result.nodes, result.ancestor_bins, result.tip_bins}) {
                for (TruthScore& s : scores)
                    row(s.residues, s.correct, s.expected_correct, s.smp_lnp, s.true_lnp, s.expected_lnp);
            }
        }};
}

RowFormat<AccuracyTerms> accuracy_format() {
    return {
        "The lower and upper bounds on an accuracy; where it is simulated, the sum over a block of sites of "
        "the chance of being right, and of its square",
        [](RowCursor& row, AccuracyTerms& terms) { row(terms); }};
}

RowFormat<EvolvedFamily> evolution_format(int nodes, int residues) {
    return {
        "For each replicate: the fitness after the burn-in, then each node's sequence in "
        "postorder, as states from 0; -1 if the replicate was dropped",
        [nodes, residues](RowCursor& row, EvolvedFamily& family) {
            row(family.fitness);
            family.history.resize(nodes, std::string(residues, '-'));
            for (std::string& sequence : family.history) {
                for (char& letter : sequence) {
                    int state = single_state(state_set(letter));
                    row(state);
                    if (state != kNone) letter = kLetters.at(state);
                }
            }
            if (family.history.front().front() == '-') family.history.clear();
        }};
}

std::vector<std::optional<TopologyFold>> read_topology_folds(const StoreReader& store,
                                                             const std::string& label) {
    return topology_format().read(read_task_rows(store, topology_study(label)));
}

}  // namespace esr::inline store
