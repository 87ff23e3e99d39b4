#include "engine/likelihood/message_kernel.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "engine/likelihood/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/likelihood/message_kernel.cpp"
#include <hwy/foreach_target.h>

#include "engine/likelihood/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace esr::inline likelihood::kernel::HWY_NAMESPACE {
namespace {

HWY_INLINE Pack speeds(const Run& run) { return mul(load(run.system->values.data()), all(run.rate)); }

void meet(const Partial& a, const Partial& b, Partial& out) {
    static_assert(kScaleBits == 128);
    const std::size_t count = a.rows.size();
    for (std::size_t r = 0; r < count; ++r) {
        Pack product = mul(load(a.rows[r]), load(b.rows[r]));
        int scale = a.scales[r] + b.scales[r];
        // A row of the invariable class can be all zeros, so the loop needs an end of its own.
        for (int k = 0; k < 3 && all_below(product, 0x1p-128); ++k, ++scale)
            product = mul(product, all(0x1p128));
        store(product, out.rows[r]);
        out.scales[r] = scale;
    }
}

void to_eigenbasis(Runs runs, const Row* x, Row* coordinates) {
    for (const Run& run : runs) {
        const Row* in = x + run.first;
        Row* out = coordinates + run.first;
        multiply<Onto::zero>(in, run.count, run.system->left_transposed, in, out, {in, out});
    }
}

void carry(Runs runs, const Row* x, const Row* coordinates, double length, Row* message) {
    std::array<Row, kBlockRows> decayed;
    for (const Run& run : runs) {
        const Pack decay = decay_over(*run.system, run.rate * length);
        for (int first = run.first, end = first + run.count; first < end; first += kBlockRows) {
            const int count = std::min(kBlockRows, end - first);
            for (int r = 0; r < count; ++r) store(mul(load(coordinates[first + r]), decay), decayed[r]);
            const int ahead = first + 2 * count <= end ? first + count : first;
            multiply<Onto::probabilities>(decayed.data(), count, run.system->right_transposed, x + first,
                                          message + first, {x + ahead, message + ahead});
        }
    }
}

void branch_terms(Runs runs, const Row* a, const Row* a_coordinates, const Row* b, const Row* b_coordinates,
                  double* at_zero, Row* terms) {
    for (const Run& run : runs) {
        const Pack frequencies = load(run.system->frequencies.data());
        for (int r = run.first; r < run.first + run.count; ++r) {
            at_zero[r] = sum(mul(mul(load(a[r]), load(b[r])), frequencies));
            store(mul(load(a_coordinates[r]), load(b_coordinates[r])), terms[r]);
        }
    }
}

void branch_slopes(Runs runs, const double* at_zero, const Row* terms, double length, Slopes* out) {
    for (const Run& run : runs) {
        const Pack speed = speeds(run);
        const Pack decay = decay_over(*run.system, run.rate * length);
        const Pack first = mul_add(speed, decay, speed);
        const Pack second = mul(first, speed);
        for (int r = run.first; r < run.first + run.count; ++r) {
            const Pack row = load(terms[r]);
            out[r] = {at_zero[r] + sum(mul(row, decay)), sum(mul(row, first)), sum(mul(row, second))};
        }
    }
}

void root_at(Runs runs, const Row* a, const Row* b, Slopes* out) {
    for (const Run& run : runs) {
        const Pack frequencies = load(run.system->frequencies.data());
        for (int r = run.first; r < run.first + run.count; ++r)
            out[r] = {sum(mul(mul(load(a[r]), load(b[r])), frequencies)), 0, 0};
    }
}

void rough_graft(Runs runs, const Row* graft, const Row* a, const Row* from_a, const Row* b,
                 const Row* from_b, Slopes* out) {
    for (const Run& run : runs) {
        const Pack weights = mul(load(run.system->frequencies.data()), all(0.25));
        for (int r = run.first; r < run.first + run.count; ++r) {
            const Pack middle = mul(add(load(a[r]), load(from_a[r])), add(load(b[r]), load(from_b[r])));
            out[r] = {sum(mul(middle, mul(load(graft[r]), weights))), 0, 0};
        }
    }
}

void rough_grafts(Runs runs, const Row* graft, const Row* a, const Row* from_a, const Row* b,
                  const Row* from_b, Slopes* out) {
    for (const Run& run : runs) {
        const Pack frequencies = load(run.system->frequencies.data());
        for (int r = run.first; r < run.first + run.count; ++r) {
            const Pack weights = mul(load(graft[r]), frequencies);
            const Pack at_a = mul(load(a[r]), weights), at_b = mul(load(from_a[r]), weights);
            out[r] = {sum(mul(at_a, load(from_b[r]))),
                      sum(mul_add(at_a, load(b[r]), mul(at_b, load(from_b[r])))), sum(mul(at_b, load(b[r])))};
        }
    }
}

void grid_decay(Runs runs, const Grid& lengths, GridDecay* out) {
    GridDecay by_length;
    for (const Run& run : runs) {
        for (int j = 0; j < kStates; ++j) store(decay_over(*run.system, run.rate * lengths[j]), by_length[j]);
        for (int k = 0; k < kStates; ++k)
            for (int j = 0; j < kStates; ++j) (*out)[k].at[j] = by_length[j].at[k];
        ++out;
    }
}

void add_grids(Runs runs, const GridDecay* decay, const double* at_zero, const Row* terms,
               const double* factors, const int* patterns, Row* sums) {
    std::array<Row, kBlockRows> changes;
    for (const Run& run : runs) {
        for (int first = run.first, end = first + run.count; first < end; first += kBlockRows) {
            const int count = std::min(kBlockRows, end - first);
            multiply<Onto::zero>(terms + first, count, static_cast<const Row*>(decay->data()), terms + first,
                                 changes.data(), {terms + first, terms + first});
            for (int r = first; r < first + count; ++r) {
                const Pack likelihoods = add(load(changes[r - first]), all(at_zero[r]));
                store(mul_add(likelihoods, all(factors[r]), load(sums[patterns[r]])), sums[patterns[r]]);
            }
        }
        ++decay;
    }
}

/// A logarithm for each pattern would cost more than all the rest, so the likelihoods are multiplied.
template <class Likelihoods>
HWY_INLINE Grid logs_of_product(std::span<const double> counts, const Likelihoods& likelihoods) {
    WidePack product{all(1), all(0)};
    for (std::size_t p = 0; p < counts.size(); ++p) {
        const Pack floored = at_least(likelihoods(p), kLeastLikelihood);
        for (int left = static_cast<int>(counts[p]); left > 0; --left) product.multiply_by(floored);
    }
    Row mantissas, exponents;
    store(product.mantissas, mantissas);
    store(product.exponents, exponents);
    Grid logs;
    for (int j = 0; j < kStates; ++j)
        logs[j] = std::log(mantissas.at[j]) + std::numbers::ln2 * exponents.at[j];
    return logs;
}

Grid sum_logs(std::span<const double> counts, const Row* likelihoods) {
    return logs_of_product(counts, [=](std::size_t p) HWY_ATTR { return load(likelihoods[p]); });
}

Grid sum_graft_logs(std::span<const double> counts, const Slopes* coefficients, const Grid& shares) {
    const Pack x = load(shares.data()), rest = add(all(1), negated(x));
    const Pack near = mul(rest, rest), middle = mul(x, rest), far = mul(x, x);
    return logs_of_product(counts, [&](std::size_t p) HWY_ATTR {
        const Slopes& by = coefficients[p];
        return mul_add(all(by.value), near, mul_add(all(by.first), middle, mul(all(by.second), far)));
    });
}

void set_tip(Runs runs, const StateSet* states, Row* x, Row* coordinates) {
    for (const Run& run : runs) {
        const auto sum_over = [](StateSet set, const auto& matrix) HWY_ATTR {
            Pack total = all(0);
            for (; set != 0; set &= set - 1) total = add(total, load(row_of(matrix, std::countr_zero(set))));
            return total;
        };
        const Pack gap = sum_over(kAnyState, run.system->left_transposed);
        for (int r = run.first; r < run.first + run.count; ++r) {
            const bool any = states[r] == kAnyState;
            store(any ? all(1) : sum_over(states[r], kIdentity.data()), x[r]);
            store(any ? gap : sum_over(states[r], run.system->left_transposed), coordinates[r]);
        }
    }
}

MessageSteps all_steps() {
    return {meet,         to_eigenbasis, carry,     branch_terms, branch_slopes,  root_at, rough_graft,
            rough_grafts, grid_decay,    add_grids, sum_logs,     sum_graft_logs, set_tip};
}

}  // namespace
}  // namespace esr::inline likelihood::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace esr::inline likelihood::kernel {

HWY_EXPORT(all_steps);

MessageSteps message_steps() { return HWY_DYNAMIC_DISPATCH(all_steps)(); }

}  // namespace esr::inline likelihood::kernel
#endif
