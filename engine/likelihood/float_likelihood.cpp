#include "engine/likelihood/float_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <set>
#include <span>
#include <tuple>

#include "models/vectors.hpp"

namespace esr::inline likelihood {
namespace {

using kernel::kBandRows;
using kernel::kModes;
using kernel::RateSet;

kernel::FloatSystem to_floats(const Eigensystem& system) {
    kernel::FloatSystem floats{};
    for (int k = 0; k < kModes; ++k) {
        floats.values[k] = static_cast<float>(system.values[k]);
        floats.squares[k] = floats.values[k] * floats.values[k];
        for (int i = 0; i < kStates; ++i) {
            floats.to_modes[i][k] = static_cast<float>(system.left_transposed[i * kStates + k]);
            floats.to_states[k][i] = static_cast<float>(system.right_transposed[k * kStates + i]);
        }
    }
    std::ranges::copy(system.frequencies, floats.frequencies.begin());
    return floats;
}

/// Puts the rows into bands. The patterns go into groups of 16 that have much the same components. Where the
/// k-th terms of a group have one eigensystem and few rates, they become a band, and adding up a pattern's
/// terms then moves nothing between lanes. Other rows share bands, and have to be gathered.
class BandPlanner {
public:
    explicit BandPlanner(const SitePatterns& data) : data_(data), terms_(data.patterns.size()) {
        for (std::size_t p = 0; p < terms_.size(); ++p)
            for (int c = 0; c < std::ssize(data.mixture.components); ++c)
                if (data.patterns[p].components.factor(component(c)) != 0) terms_[p].push_back(c);
        order_ = counting(terms_.size());
        std::ranges::stable_sort(order_, {}, [&](int p) {
            return std::tuple<int, std::size_t, const std::vector<int>&>(data.patterns[p].components.block,
                                                                         terms_[p].size(), terms_[p]);
        });
        for (std::size_t first = 0; first < order_.size(); first += kBandRows) place_group(group(first));
        std::ranges::stable_sort(bands_, {}, &PlannedBand::rate_set);
    }

    /// `rows` receives the place of each term of each pattern.
    kernel::BandLayout layout(std::vector<std::vector<int>>& rows) const {
        kernel::BandLayout layout;
        for (const auto& system : data_.mixture.systems) layout.systems.push_back(to_floats(*system));
        layout.rate_sets = vector_of(sets_, [&](const std::vector<int>& set) { return rate_set(set); });
        rows = terms_;
        for (const PlannedBand& band : bands_) {
            for (int lane = 0; lane < std::ssize(band.rows); ++lane) {
                const auto [pattern, term] = band.rows[lane];
                if (pattern != kNone) rows[pattern][term] = layout.bands.size() * kBandRows + lane;
            }
            layout.bands.push_back(band_rows(band));
        }
        for (std::size_t first = 0; first < order_.size(); first += kBandRows)
            layout.groups.push_back(pattern_group(group(first), rows));
        return layout;
    }

private:
    struct PlannedRow {
        int pattern = kNone, term = 0;
    };
    struct PlannedBand {
        int rate_set;
        std::vector<PlannedRow> rows;
        bool is_term = false;  ///< Of a group.
    };

    [[nodiscard]] const Component& component(int c) const { return data_.mixture.components[c]; }

    [[nodiscard]] std::span<const int> group(std::size_t first) const {
        return std::span(order_).subspan(first, std::min<std::size_t>(kBandRows, order_.size() - first));
    }

    [[nodiscard]] int most_terms(std::span<const int> patterns) const {
        std::size_t most = 0;
        for (const int p : patterns) most = std::max(most, terms_[p].size());
        return static_cast<int>(most);
    }

    /// A set of rates that has these components of one system, or has room for them.
    int set_with(const std::set<int>& wanted) {
        for (int index = 0;; ++index) {
            if (index == std::ssize(sets_)) sets_.emplace_back(1, *wanted.begin());
            std::vector<int> joined = sets_[index];
            if (component(joined[0]).system != component(*wanted.begin()).system) continue;
            for (const int c : wanted)
                if (std::ranges::count(joined, c) == 0) joined.push_back(c);
            if (joined.size() > RateSet::kRates) continue;
            sets_[index] = joined;
            return index;
        }
    }

    void place_group(std::span<const int> patterns) {
        for (int term = 0; term < most_terms(patterns); ++term) {
            std::vector<PlannedRow> rows;
            std::set<int> components, systems;
            int used = 0;
            for (const int p : patterns) {
                rows.push_back({term < std::ssize(terms_[p]) ? p : kNone, term});
                if (rows.back().pattern == kNone) continue;
                ++used;
                components.insert(terms_[p][term]);
                systems.insert(component(terms_[p][term]).system);
            }
            if (systems.size() == 1 && components.size() <= RateSet::kRates && 2 * used > kBandRows) {
                bands_.push_back({set_with(components), rows, true});
                continue;
            }
            for (const PlannedRow& row : rows)
                if (row.pattern != kNone) share_band(row);
        }
    }

    void share_band(PlannedRow row) {
        const int c = terms_[row.pattern][row.term];
        if (!set_of_.contains(c)) set_of_[c] = set_with({c});
        const int set = set_of_[c];
        if (!shared_.contains(set) || bands_[shared_[set]].rows.size() == kBandRows) {
            shared_[set] = bands_.size();
            bands_.push_back({set});
        }
        bands_[shared_[set]].rows.push_back(row);
    }

    [[nodiscard]] RateSet rate_set(const std::vector<int>& components) const {
        RateSet set{.system = component(components[0]).system};
        for (int k = 0; k < kModes; ++k) {
            for (std::size_t r = 0; r < components.size(); ++r) {
                set.speeds[k * RateSet::kRates + r] = static_cast<float>(
                    data_.mixture.systems[set.system]->values[k] * component(components[r]).rate);
            }
        }
        return set;
    }

    [[nodiscard]] kernel::BandRows band_rows(const PlannedBand& band) const {
        kernel::BandRows rows{.rate_set = band.rate_set};
        const std::vector<int>& set = sets_[band.rate_set];
        for (std::size_t lane = 0; lane < kBandRows; ++lane) {
            constexpr std::uint32_t kFirstFloat = 0x03020100, kNextFloat = 0x04040404;
            rows.shuffle.at[lane] = kFirstFloat;
            if (lane >= band.rows.size() || band.rows[lane].pattern == kNone) continue;
            const auto [pattern, term] = band.rows[lane];
            const Component& own = component(terms_[pattern][term]);
            rows.shuffle.at[lane] +=
                kNextFloat * (std::ranges::find(set, terms_[pattern][term]) - set.begin());
            rows.rates.at[lane] = static_cast<float>(own.rate);
            rows.weights.at[lane] =
                static_cast<float>(own.weight * data_.patterns[pattern].components.factor(own));
        }
        return rows;
    }

    [[nodiscard]] kernel::PatternGroup pattern_group(std::span<const int> patterns,
                                                     const std::vector<std::vector<int>>& rows) const {
        kernel::PatternGroup group{.terms = std::vector<kernel::GroupTerm>(most_terms(patterns))};
        for (kernel::GroupTerm& term : group.terms) term.rows.at.fill(bands_.size() * kBandRows);
        for (std::size_t lane = 0; lane < patterns.size(); ++lane) {
            group.counts.at[lane] = static_cast<float>(data_.counts[patterns[lane]]);
            for (std::size_t k = 0; k < rows[patterns[lane]].size(); ++k) {
                const int row = group.terms[k].rows.at[lane] = rows[patterns[lane]][k];
                if (bands_[row / kBandRows].is_term) group.terms[k].band = row / kBandRows;
            }
        }
        return group;
    }

    const SitePatterns& data_;
    std::vector<std::vector<int>> terms_;  ///< Each pattern's components.
    std::vector<int> order_;               ///< Of the patterns.
    std::vector<std::vector<int>> sets_;   ///< The components of each set of rates.
    std::vector<PlannedBand> bands_;
    std::map<int, int> set_of_;          ///< By component, for rows that share bands.
    std::map<int, std::size_t> shared_;  ///< By set of rates, the band that they are filling.
};

}  // namespace

FloatLikelihood::FloatLikelihood(const SitePatterns& data, const Topology& topology)
    : MessageTree(kMinLength, kMaxLength), subtrees_(data.subtrees) {
    reset(topology);
    layout_ = BandPlanner(data).layout(rows_);
    const std::size_t bands = layout_.bands.size();
    memory_.resize(1 + 2 * kSlots + topology.ends() + subtrees_);
    for (auto* entries :
         {&row_values_.values, &row_values_.firsts, &row_values_.seconds, &row_values_.scales})
        entries->resize(bands + 1);
    row_values_.scales.back().at.fill(kernel::kUnusedScale);
    read_tips(data);
}

kernel::Band* FloatLikelihood::array(int index) {
    if (!memory_[index])
        memory_[index] = std::make_unique_for_overwrite<kernel::Band[]>(layout_.bands.size());
    return memory_[index].get();
}

void FloatLikelihood::read_tips(const SitePatterns& data) {
    const std::size_t bands = layout_.bands.size();
    kernel::Lanes<std::uint32_t> gaps{};
    gaps.at.fill(kAnyState);
    tip_states_.assign(topology().tips * bands, gaps);
    for (int tip = 0; tip < subtrees_; ++tip) steps_.set_tip(layout_, tip_states_.data(), subtree(tip));
    for (std::size_t p = 0; p < rows_.size(); ++p) {
        for (std::size_t term = 0; term < rows_[p].size(); ++term) {
            const int band = rows_[p][term] / kBandRows, lane = rows_[p][term] % kBandRows;
            for (int tip = subtrees_; tip < topology().tips; ++tip)
                tip_states_[tip * bands + band].at[lane] = data.patterns[p][tip];
            for (int tip = 0; tip < subtrees_; ++tip) {
                const SubtreePartial& partial = data.partials[p][term * subtrees_ + tip];
                for (int i = 0; i < kStates; ++i) subtree(tip)[band].states[i].at[lane] = partial[i];
                subtree(tip)[band].scale.at[lane] = partial.back();
            }
        }
    }
}

std::vector<std::vector<SubtreePartial>> FloatLikelihood::partials(int end) {
    const kernel::Band* bands = values(side(end, false));
    return vector_of(rows_, [&](const std::vector<int>& rows) {
        return vector_of(rows, [&](int row) {
            const kernel::Band& band = bands[row / kBandRows];
            SubtreePartial partial;
            for (int i = 0; i < kStates; ++i) partial[i] = band.states[i].at[row % kBandRows];
            partial.back() = band.scale.at[row % kBandRows];
            return partial;
        });
    });
}

bool FloatLikelihood::set_tip(int slot, int tip, bool rotated) {
    if (tip < subtrees_) {
        std::copy_n(subtree(tip), layout_.bands.size(), values(slot));
    } else {
        steps_.set_tip(layout_, &tip_states_[tip * layout_.bands.size()], values(slot));
    }
    if (rotated) rotate(slot);
    return rotated;
}

void FloatLikelihood::meet(int slot, int first, int second, bool rotated) {
    steps_.meet(layout_, message(first), message(second), values(slot),
                rotated ? coordinates(slot) : nullptr);
}

void FloatLikelihood::rotate(int slot) { steps_.rotate(layout_, values(slot), coordinates(slot)); }

void FloatLikelihood::carry(int slot, int end) {
    steps_.carry(layout_, values(slot), coordinates(slot), static_cast<float>(topology().length[end]),
                 message(end));
}

void FloatLikelihood::open_between(int first_slot, int second_slot) {
    steps_.branch_terms(layout_, values(first_slot), coordinates(first_slot), values(second_slot),
                        coordinates(second_slot), terms());
}

MessageTree::Derivatives FloatLikelihood::slopes_at(double length) {
    const kernel::LogSlopes at =
        steps_.branch_slopes(layout_, terms(), static_cast<float>(length), row_values_);
    value_ = at.value;
    return {at.first, at.second};
}

std::vector<double> FloatLikelihood::pattern_log_likelihoods(int end) {
    open_branch(end);
    slopes_at(topology().length[end]);
    const auto at = [](const std::vector<kernel::Lanes<float>>& entries, int row) {
        return entries[row / kBandRows].at[row % kBandRows];
    };
    return vector_of(rows_, [&](const std::vector<int>& rows) {
        float largest = kernel::kUnusedScale;
        for (const int row : rows) largest = std::max(largest, at(row_values_.scales, row));
        double sum = 0;
        for (const int row : rows)
            sum += at(row_values_.values, row) * std::exp2(at(row_values_.scales, row) - largest);
        return std::log(std::max<double>(sum, std::numeric_limits<float>::min())) +
               largest * std::numbers::ln2;
    });
}

double FloatLikelihood::rough_graft(int end, int target) {
    const auto [near, far] = graft_sides(end, target);
    return steps_.rough_graft(layout_, message(topology().across[end]), values(near), message(target),
                              values(far), message(topology().across[target]), row_values_);
}

}  // namespace esr::inline likelihood
