#include "engine/fit/count_peaks.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "engine/fit/local_likelihood.hpp"
#include "engine/fit/tiles.hpp"
#include "engine/fit/tuning.hpp"
#include "engine/likelihood/scores.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

/// A climb with one parameter held may end once the gain left is under the first share of its depth, if its
/// bend is over the second.
constexpr double kPlainGain = 0.01, kPlainBend = 0.6;

/// A parameter to hold at a value, and a neighbouring edge that takes over the length that it loses.
struct Restart {
    int held = 0;
    double value = 0;
    int recipient = kNone;
    double substitutions = 1;  ///< The least that each of the other parameters starts from.
    bool past_valley = false;  ///< Whether the way there may be convex in part, whatever its ends show.
};

struct End {
    Vector values;
    double depth = 0;
    bool on_ridge = false;
};

double log_remainder(double lost) { return std::log(std::max(1 - lost, 1e-4)); }

/// The slope back to a peak times the distance, less the depth. On a parabola it equals the depth.
double bend_between(const Point& peak, const Point& end) {
    return dot(end.gradient, difference(peak.x, end.x)) - (peak.value - end.value);
}

/// A column's likelihood is close to linear in a length t. So t times its score, its "share", is the chance
/// that the column has a substitution on the edge, and 1 minus that is what remains when the edge is shut.
/// A closed edge hides every explanation that needs it, so shares are taken with all edges open. All this
/// holds for an exchangeability too.
class CountSearch {
public:
    CountSearch(const CountSurface& surface, double window)
        : surface_(surface),
          space_(surface.space),
          values_(space_.values()),
          window_(window),
          most_columns_(most_search_columns(surface.tree, space_.setting().partition, surface.columns)),
          opened_(space_.opened()),
          open_setting_(space_.at(opened_)),
          shares_(space_.size() * surface.columns.size()) {
        const std::size_t columns = surface.columns.size();
        if (space_.size() == space_.edges().count()) {
            // More at once would share more patterns, but the new memory would cost more than that saves.
            const std::size_t width = std::min<std::size_t>(most_columns_, 80);
            for (std::size_t first = 0; first < columns; first += width)
                add_edge_shares(first, std::min(width, columns - first));
            return;
        }
        // An exchangeability's share takes a pass for each column.
        for (std::size_t j = 0; j < columns; ++j) {
            const Vector column = column_shares(surface.columns[j]);
            for (int i = 0; i < space_.size(); ++i) shares_[i * columns + j] = static_cast<float>(column[i]);
        }
    }

    /// Whether the hidden cell's column may or may not use a parameter that has few substitutions.
    [[nodiscard]] bool is_undecided(int i) const {
        const double share = shares(i)[surface_.hidden.column];
        return share > 0.1 && share < 0.95 && has_few(i);
    }

    void try_parameter(int i) {
        double substitutions = 0;
        double loss = 0;
        for (const float share : shares(i)) {
            substitutions += std::max(share, 0.0F);
            loss -= log_remainder(std::max(share, 0.0F));
        }
        const double value = opened_[i];
        if (values_[i] < kClosedShare * value) {
            // Where the slope is all but level, several substitutions may pay although one does not.
            const bool level = space_.is_edge(i) && slope(i) > -kLevel;
            const bool flattens = (level || substitutions > 0.5) && is_concentrated(i) && hold({i, value});
            if (level && flattens) hold({.held = i, .value = kSeveral * value, .past_valley = true});
        } else if (const int recipient = best_recipient(i);
                   recipient != kNone || (loss - substitutions < 2 && is_concentrated(i))) {
            hold({i, space_.lower(i), recipient});
        }
        // Towards saturation the likelihood levels off, and may rise again.
        if (space_.is_edge(i) && information(i) < 10 && (value > 1 || space_.exposure(i) <= 25)) {
            if (value < kMaxLength / 2) hold({i, kMaxLength});
            if (value > 2) hold({i, 0.5});
        }
    }

    /// A column may have parallel substitutions on two branches, or a substitution and its reversal on two
    /// others. Several such columns make a peak of each choice, and no share shows the way from one to the
    /// other. No one residue makes such a peak, so a search with only some columns leaves them out.
    void try_several(int i) {
        if (!space_.is_edge(i) || !has_few(i) || !is_concentrated(i)) return;
        const std::vector<std::size_t> own = columns_using(i, 0.02);
        const auto shared_with = [&](int other) {
            double sum = 0;
            for (const std::size_t j : own) sum += std::max(std::min(shares(i)[j], shares(other)[j]), 0.0F);
            return sum;
        };
        const double substitutions = shared_with(i);
        const auto is_partner = [&](int other) {
            return other != i && has_few(other) && shared_with(other) > 0.5 * substitutions;
        };
        if (std::ranges::none_of(surface_.junctions.around({i}, 4), is_partner)) return;
        if (values_[i] < kClosedShare * opened_[i]) {
            hold({i, kSeveral * opened_[i], kNone, kSeveral});
        } else if (substitutions > 1.5) {
            hold({i, space_.lower(i)});
        }
    }

    /// The letters that opening the parameters makes much likelier may have peaks of their own.
    void try_letters() {
        const int j = surface_.hidden.column;
        Column column = surface_.columns[j];
        const StateVector now = hidden_distribution(column, space_.setting());
        const StateVector open = hidden_distribution(column, open_setting_);
        for (int letter = 0; letter < kStates; ++letter) {
            if (open[letter] < kLikelyLetter || open[letter] < kLetterRise * now[letter]) continue;
            column[surface_.hidden.sequence] = StateSet{1} << letter;
            const Vector with_letter = column_shares(column);
            const auto is_used = [&](int i) { return std::max<double>(with_letter[i], shares(i)[j]) > 0.05; };
            const std::vector<int> free = indices_where(space_.size(), is_used);
            if (free.empty()) continue;
            std::vector<std::size_t> chosen = informative_columns(free, 0);
            std::erase(chosen, j);
            chosen.push_back(j);
            Vector data(chosen.size(), 1);
            data.push_back(0);
            Vector guided = data;
            std::swap(guided[chosen.size() - 1], guided.back());
            const LocalLikelihood local = local_likelihood(free, chosen, data, column);
            const Point guess = local.climb(local.part(opened_), local.bounds(), guided);
            const Point peak = local.climb(guess.x, local.bounds(), data);
            if (!apart(local.whole(peak.x), values_)) continue;
            const Point home = local.climb(local.origin(), local.bounds(), data);
            add({local.whole(peak.x), home.value - peak.value - kPeakError, false});
        }
    }

    void try_start(const Vector& start) {
        std::vector<int> free;
        double reach = 0;
        for (int i = 0; i < space_.size(); ++i) {
            if (std::abs(start[i] - values_[i]) < 0.02 * space_.unit(i) + 0.001 * values_[i]) continue;
            free.push_back(i);
            if (space_.is_edge(i)) reach = std::max(reach, std::abs(start[i] - values_[i]));
        }
        if (!apart(start, values_)) return;
        const std::vector<std::size_t> chosen = informative_columns(free, reach);
        const Vector data(chosen.size(), 1);
        const LocalLikelihood local = local_likelihood(free, chosen, data);
        // The parameter that moves most is held, while the others settle around it.
        const auto move = [&](int i) {
            return std::abs(start[i] - values_[i]) / (start[i] + values_[i] + space_.unit(i));
        };
        const auto most = std::ranges::max_element(free, {}, move);
        Bounds held = local.bounds();
        held.lower[most - free.begin()] = held.upper[most - free.begin()] = start[*most];
        const Point home = local.climb(local.origin(), local.bounds(), data);
        conclude(local, chosen, home, local.climb(local.part(start), held, data), {*most});
    }

    [[nodiscard]] std::vector<Alternative> found() const {
        std::vector<Alternative> result;
        for (const End& end : found_) result.push_back({space_.changes(end.values), end.depth, end.on_ridge});
        std::ranges::stable_sort(result, {}, &Alternative::depth);
        return result;
    }

private:
    void add_edge_shares(std::size_t first, std::size_t width) {
        const Schedule schedule = shared_schedule(surface_.tree, surface_.columns.subspan(first, width));
        const Vector scores =
            scores_of_columns(schedule, open_setting_.mixture, open_setting_.lengths, kUnsearchedShare)
                .lengths;
        const Branches& edges = space_.edges();
        for (std::size_t node = 0; node < edges.parameter.size(); ++node) {
            const int i = edges.parameter[node];
            for (std::size_t j = 0; i != kNone && j < width; ++j)
                shares_[i * surface_.columns.size() + first + j] +=
                    static_cast<float>(opened_[i] * edges.share[node] * scores[node * width + j]);
        }
    }

    [[nodiscard]] Vector column_shares(const Column& column) const {
        const Schedule schedule = shared_schedule(surface_.tree, std::span(&column, 1));
        thread_likelihood().evaluate(schedule, open_setting_.mixture, open_setting_.lengths);
        Vector result = space_.gradient(thread_likelihood(), open_setting_, true);
        for (int i = 0; i < space_.size(); ++i) result[i] *= opened_[i];
        return result;
    }

    [[nodiscard]] StateVector hidden_distribution(Column column, const Setting& setting) const {
        const Tree& tree = surface_.tree;
        column[surface_.hidden.sequence] = kHidden;
        const Schedule schedule = shared_schedule(tree, std::span(&column, 1));
        const int tip = tips_by_sequence(tree)[surface_.hidden.sequence];
        thread_likelihood().evaluate(schedule, setting.mixture, setting.lengths);
        thread_likelihood().distribute(path_to_root(tree, tip));
        return thread_likelihood().distribution(tip, 0);
    }

    [[nodiscard]] std::span<const float> shares(int i) const {
        return std::span(shares_).subspan(i * surface_.columns.size(), surface_.columns.size());
    }

    [[nodiscard]] std::vector<std::size_t> columns_using(int i, double least_share) const {
        return indices_where(shares(i).size(), [&](std::size_t j) { return shares(i)[j] > least_share; });
    }

    /// For one substitution.
    [[nodiscard]] double slope(int i) const {
        return surface_.gradient[space_.parameter(i)] / space_.exposure(i);
    }

    [[nodiscard]] bool has_few(int i) const { return values_[i] * space_.exposure(i) < kFewSubstitutions; }

    /// Whether some column leans on a parameter. A sum of many small shares has one smooth peak.
    [[nodiscard]] bool is_concentrated(int i) const {
        return std::ranges::max(shares(i)) > (space_.is_edge(i) ? kEdgeShare : kPairShare) &&
               (space_.is_edge(i) || has_few(i));
    }

    /// Fisher's information about a parameter's logarithm.
    [[nodiscard]] double information(int i) const {
        double sum = 0;
        for (const float share : shares(i)) sum += share * share;
        return sum;
    }

    [[nodiscard]] std::vector<int> adjacent(int i) const {
        return space_.is_edge(i) ? surface_.junctions.adjacent(i) : std::vector<int>();
    }

    /// The neighbour that could take over an edge's length at little cost, if any.
    [[nodiscard]] int best_recipient(int i) const {
        int recipient = kNone;
        double least = 1;
        for (const int other : adjacent(i)) {
            double loss = 0;
            for (std::size_t j = 0; j < surface_.columns.size(); ++j)
                loss -= log_remainder(values_[i] *
                                      (shares(i)[j] / opened_[i] - shares(other)[j] / opened_[other]));
            if (loss < least) std::tie(least, recipient) = std::pair(loss, other);
        }
        return recipient;
    }

    /// A parameter first, then its neighbours, and the others that one of its columns may or may not use.
    [[nodiscard]] std::vector<int> linked(int i) const {
        std::vector<int> result = adjacent(i);
        result.insert(result.begin(), i);
        // The two ends of a closed edge are one junction.
        for (const int next : adjacent(i)) {
            for (const int other :
                 values_[next] < 0.1 * space_.unit(next) ? adjacent(next) : std::vector<int>())
                if (std::ranges::count(result, other) == 0) result.push_back(other);
        }
        const std::vector<std::size_t> own = has_few(i) ? columns_using(i, 0.1) : std::vector<std::size_t>();
        std::vector<int> others = space_.is_edge(i) ? surface_.junctions.around({i}, 8) : std::vector<int>();
        for (int other = space_.is_edge(i) ? space_.edges().count() : 0; other < space_.size(); ++other)
            others.push_back(other);
        // By how far one column can move each: a share near 0 or 1 will stay there, and so will a large
        // count.
        std::vector<std::pair<double, int>> ranked;
        for (const int other : others) {
            double open = 0;
            for (const std::size_t j : own)
                open = std::max<double>(open, std::min(shares(other)[j], 1 - shares(other)[j]));
            if (open > 0.04 && std::ranges::count(result, other) == 0)
                ranked.emplace_back(open * space_.unit(other) / opened_[other], other);
        }
        std::ranges::sort(ranked, std::greater());
        for (const auto& [move, other] : ranked)
            if (result.size() < kMostLinked && move > 0.01) result.push_back(other);
        return result;
    }

    /// The columns that some parameters change most, when each moves by `reach` or by one substitution.
    [[nodiscard]] std::vector<std::size_t> informative_columns(const std::vector<int>& free,
                                                               double reach) const {
        std::vector<std::pair<double, std::size_t>> changes;
        for (std::size_t j = 0; j < surface_.columns.size(); ++j) {
            double change = 0;
            for (const int i : free) {
                const double move = std::max(space_.is_edge(i) ? reach : 0, space_.unit(i));
                change = std::max(change, std::min(move / opened_[i], kSeveral) * std::abs(shares(i)[j]));
            }
            if (change > kInformativeChange || changes.empty()) changes.emplace_back(change, j);
        }
        std::ranges::sort(changes, std::greater());
        changes.resize(std::min(changes.size(), most_columns_));
        return vector_of(changes, [](const auto& change) { return change.second; });
    }

    /// About how far the columns that are not computed could bend the log-likelihood over a move. One without
    /// a substitution changes by the length moved, and is convex by a fraction of that squared.
    [[nodiscard]] double likely_error(const Vector& values, const std::vector<std::size_t>& chosen) const {
        double error = 0.003;
        for (int i = 0; i < space_.size(); ++i) {
            const double move = values[i] - values_[i];
            if (move == 0) continue;
            if (space_.is_edge(i))
                error += 0.4 * move * move *
                         std::max(space_.exposure(i) - static_cast<double>(chosen.size()), 0.0);
            error += 0.3 * std::pow(move / opened_[i], 2) * other_information(i, chosen);
        }
        return std::min(error, 0.1);
    }

    /// A column without a substitution has a negative share, and its logarithm is all but straight.
    [[nodiscard]] double other_information(int i, const std::vector<std::size_t>& chosen) const {
        double sum = surface_.other_information ? surface_.other_information(space_.parameter(i)) : 0;
        for (const float share : shares(i)) sum += std::pow(std::max(share, 0.0F), 2);
        for (const std::size_t j : chosen) sum -= std::pow(std::max(shares(i)[j], 0.0F), 2);
        return std::max(sum, 0.0);
    }

    [[nodiscard]] LocalLikelihood local_likelihood(const std::vector<int>& free,
                                                   const std::vector<std::size_t>& chosen,
                                                   const Vector& weights,
                                                   const std::optional<Column>& extra = {}) const {
        auto columns = vector_of(chosen, [&](std::size_t j) { return surface_.columns[j]; });
        if (extra) columns.push_back(*extra);
        auto parameters = vector_of(free, [&](int i) {
            return LocalLikelihood::Free{i, surface_.gradient[space_.parameter(i)],
                                         other_information(i, chosen)};
        });
        return {surface_.tree, space_, std::move(parameters), columns, weights};
    }

    /// As `conclude`.
    bool hold(const Restart& restart) {
        const int i = restart.held;
        const std::vector<int> free = linked(i);
        const double move = restart.value - values_[i];
        const std::vector<std::size_t> chosen =
            informative_columns(free, space_.is_edge(i) ? std::abs(move) : 0);
        const Vector data(chosen.size(), 1);
        const LocalLikelihood local = local_likelihood(free, chosen, data);
        Bounds held = local.bounds();
        held.lower[0] = held.upper[0] = restart.value;
        Vector start = opened_;
        for (const int other : free)
            if (values_[other] < kClosedShare * opened_[other]) start[other] *= restart.substitutions;
        if (restart.recipient != kNone) start[restart.recipient] = values_[restart.recipient] - move;
        const Point home = local.climb(local.origin(), local.bounds(), data);
        // Most ends are plainly on the slope of the peak in hand, and `conclude` drops them however exact
        // they are.
        const auto is_plain = [&](const Point& end, double gain) {
            const double depth = home.value - end.value;
            const Vector there = local.whole(end.x);
            return !restart.past_valley && gain < kPlainGain * depth &&
                   bend_between(home, end) > likely_error(there, chosen) + kPlainBend * depth &&
                   !opens_other(there, i, restart.recipient);
        };
        return conclude(local, chosen, home, local.climb(local.part(start), held, data, is_plain), restart);
    }

    /// Keeps what lies beyond a point where one parameter was held, unless that is the peak in hand.
    /// Returns whether the slope down from that peak has eased by then.
    bool conclude(const LocalLikelihood& local, const std::vector<std::size_t>& chosen, const Point& home,
                  const Point& end, const Restart& restart) {
        const Vector data(chosen.size(), 1);
        const Vector there = local.whole(end.x);
        const double depth = home.value - end.value;
        const double error = likely_error(there, chosen);
        // If the bend is beyond the error the way is uphill all along, unless others have opened.
        const double bend = bend_between(home, end);
        const bool eases = bend < 0.1 * depth;
        const bool concave = !restart.past_valley && depth > 0 && bend > std::max(error, 0.2 * depth);
        if (!(depth < window_ + 1.5) || (concave && !opens_other(there, restart.held, restart.recipient)))
            return eases;
        const Point peak = local.climb(end, local.bounds(), data);
        const bool returns = !apart(local.whole(peak.x), values_);
        if (returns && (depth > (concave ? kPeakError : kDeepestSlope) || !apart(there, values_)))
            return eases;
        // Even if the climb returns, the end may be a peak for all that the estimate can tell, or lead to one
        // when more is free.
        const Point& kept = returns ? end : peak;
        const bool on_ridge = (returns && concave) || (std::abs(depth) < 0.1 && std::abs(bend) < 0.1);
        const double gain_when_free = !on_ridge ? kPeakError : returns ? 0 : kRidgeEndError;
        add({local.whole(kept.x), home.value - kept.value - error - gain_when_free, on_ridge});
        return eases;
    }

    [[nodiscard]] bool opens_other(const Vector& values, int held, int recipient) const {
        for (int i = 0; i < space_.size(); ++i) {
            if (i != held && i != recipient && values_[i] < 0.1 * space_.unit(i) &&
                values[i] > 0.3 * space_.unit(i))
                return true;
        }
        return false;
    }

    [[nodiscard]] bool apart(const Vector& a, const Vector& b) const {
        for (int i = 0; i < space_.size(); ++i) {
            if (std::abs(a[i] - b[i]) > kOtherEnd * (a[i] + b[i] + space_.unit(i))) return true;
        }
        return false;
    }

    void add(End end) {
        const auto is_new = [&](const End& other) { return apart(end.values, other.values); };
        if (end.depth < window_ && std::ranges::all_of(found_, is_new)) found_.push_back(std::move(end));
    }

    const CountSurface& surface_;
    const CountSpace& space_;
    const Vector& values_;
    double window_;
    std::size_t most_columns_;
    Vector opened_;
    Setting open_setting_;
    std::vector<float> shares_;  ///< [parameter * columns + column].
    std::vector<End> found_;
};

}  // namespace

Vector changed(Vector x, const Alternative& alternative) {
    for (const auto& [parameter, value] : alternative.changes) x[parameter] = value;
    return x;
}

std::vector<Alternative> other_explanations(const CountSurface& surface, std::vector<int> wanted,
                                            double window, std::span<const Vector> starts) {
    if (surface.space.size() == 0 || surface.columns.empty()) return {};
    CountSearch search(surface, window);
    if (surface.hidden.column != kNone) {
        for (int i = 0; i < surface.space.size(); ++i)
            if (search.is_undecided(i)) wanted.push_back(i);
    }
    std::ranges::sort(wanted);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    for (const Vector& start : starts) search.try_start(start);
    for (const int i : wanted) search.try_parameter(i);
    for (int i = 0; !surface.other_information && i < surface.space.size(); ++i) search.try_several(i);
    // Last, so that a ridge that they find again is still known for one.
    if (surface.hidden.column != kNone) search.try_letters();
    return search.found();
}

int most_search_columns(const Tree& tree, const Partition& partition, std::span<const Column> columns) {
    const double bytes = column_bytes(tree, partition, vector_of(columns, &Column::components));
    return static_cast<int>(std::min(1 + 2e8 / bytes, 200.0));
}

}  // namespace esr::inline fit
