#include "io/store/matrix_records.hpp"

#include "engine/studies/matrix_space.hpp"

namespace esr::inline store {
namespace {

/// A list that takes `room` numbers in the row, whatever its own size.
template <class Value>
void padded(RowCursor& row, std::vector<Value>& values, std::size_t size, std::size_t room) {
    values.resize(room);
    row(values);
    values.resize(size);
}

}  // namespace

RowFormat<FamilyFit> family_fit_format(const RateModels& models, int most_nodes) {
    std::size_t most_rates = 0;
    for (const Model& model : models) most_rates = std::max(most_rates, model.site_rates.rates.size());
    return {
        "For each family whose tree needs this width: the log-likelihood; the expected substitutions; 1 if "
        "the fit converged; its rate model, from 0; the count of nodes; alpha; the invariable fraction; "
        "FreeRate's weights and rates; the parents, sequences and lengths of the nodes in postorder. Zeros "
        "pad each list",
        [=](RowCursor& row, FamilyFit& fitted) {
            Tree& tree = fitted.tree;
            int nodes = tree.size();
            row(fitted.log_likelihood, fitted.substitutions, fitted.converged, fitted.rate_model, nodes);
            SiteRates& rates = fitted.rates;
            if (tree.size() == 0) rates = models.at(fitted.rate_model).site_rates;
            row(rates.alpha, rates.invariable);
            padded(row, rates.weights, rates.weights.size(), most_rates);
            padded(row, rates.rates, rates.rates.size(), most_rates);
            padded(row, tree.parent, nodes, most_nodes);
            padded(row, tree.sequence, nodes, most_nodes);
            padded(row, tree.length, nodes, most_nodes);
            tree.label.resize(nodes);
        }};
}

RowFormat<Point> matrix_pass_format() {
    return {
        "The end of a climb of the matrix, and then each point that it tried: the objective, its 210 "
        "variables, and its gradient by those",
        [](RowCursor& row, Point& point) {
            point.x.resize(MatrixSpace::kSize);
            point.gradient.resize(MatrixSpace::kSize);
            row(point.value, point.x, point.gradient);
        }};
}

RowFormat<MatrixScore> matrix_score_format() {
    return {
        "For each test family and, within it, each matrix: the log-likelihood; the held-out residues, their "
        "LnP, and how many were right; 1 if the fits converged",
        [](RowCursor& row, MatrixScore& score) {
            row(score.log_likelihood, score.held_out, score.held_out_lnp, score.correct, score.converged);
        }};
}

}  // namespace esr::inline store
