#include "engine/likelihood/message_kernel.hpp"

#include <algorithm>
#include <array>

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

MessageSteps all_steps() {
    return {meet, to_eigenbasis, carry, branch_terms, branch_slopes, root_at, rough_graft};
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
