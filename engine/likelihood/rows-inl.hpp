// Twenty doubles in vector registers. Highway includes this once for each instruction set, hence the guard.
#if defined(ESR_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ESR_ROWS_INL
#undef ESR_ROWS_INL
#else
#define ESR_ROWS_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "engine/likelihood/kernel.hpp"

HWY_BEFORE_NAMESPACE();
namespace esr::kernel::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Sixteen states go in the widest vectors, and the last four in vectors of at most four lanes.
using Wide = hn::CappedTag<double, 8>;
using Narrow = hn::CappedTag<double, 4>;
constexpr int kWideLanes = hn::MaxLanes(Wide());
constexpr int kNarrowLanes = hn::MaxLanes(Narrow());
constexpr int kWideParts = 16 / kWideLanes;
constexpr int kNarrowParts = 4 / kNarrowLanes;

/// Rows whose sums fill the registers, so that the multipliers never wait.
constexpr int kRowsAtOnce = kWideLanes >= 8 ? 4 : kWideLanes >= 4 ? 2 : 1;

struct Pack {
    hn::Vec<Wide> wide[kWideParts];
    hn::Vec<Narrow> narrow[kNarrowParts];
};

/// Runs a statement for each part, with `d` its tag, `offset` its first state and `part(pack)` its vector.
#define ESR_EACH_PART(...)                                                     \
    _Pragma("GCC unroll 16") for (int i = 0; i < kWideParts; ++i) {            \
        [[maybe_unused]] const Wide d;                                         \
        [[maybe_unused]] const int offset = i * kWideLanes;                    \
        const auto part = [i](auto& pack) -> auto& { return pack.wide[i]; };   \
        __VA_ARGS__;                                                           \
    }                                                                          \
    _Pragma("GCC unroll 4") for (int i = 0; i < kNarrowParts; ++i) {           \
        [[maybe_unused]] const Narrow d;                                       \
        [[maybe_unused]] const int offset = 16 + i * kNarrowLanes;             \
        const auto part = [i](auto& pack) -> auto& { return pack.narrow[i]; }; \
        __VA_ARGS__;                                                           \
    }

HWY_INLINE Pack load(const double* from) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::LoadU(d, from + offset))
    return result;
}

HWY_INLINE Pack load(const Row& row) { return load(row.at.data()); }

HWY_INLINE void store(const Pack& a, Row& row){ESR_EACH_PART(hn::StoreU(part(a), d, row.at.data() + offset))}

HWY_INLINE Pack all(double value) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Set(d, value))
    return result;
}

HWY_INLINE Pack add(const Pack& a, const Pack& b) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Add(part(a), part(b)))
    return result;
}

HWY_INLINE Pack mul(const Pack& a, const Pack& b) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Mul(part(a), part(b)))
    return result;
}

HWY_INLINE Pack mul_add(const Pack& a, const Pack& b, const Pack& c) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::MulAdd(part(a), part(b), part(c)))
    return result;
}

HWY_INLINE Pack negated(const Pack& a) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Neg(part(a)))
    return result;
}

HWY_INLINE Pack at_least(const Pack& a, double floor) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Max(part(a), hn::Set(d, floor)))
    return result;
}

HWY_INLINE Pack exp_minus_one(const Pack& a) {
    Pack result;
    ESR_EACH_PART(part(result) = hn::Expm1(d, hn::Max(part(a), hn::Set(d, -60.0))))
    return result;
}

HWY_INLINE bool all_below(const Pack& a, double limit) {
    auto wide = a.wide[0];
    for (int i = 1; i < kWideParts; ++i) wide = hn::Max(wide, a.wide[i]);
    auto narrow = a.narrow[0];
    for (int i = 1; i < kNarrowParts; ++i) narrow = hn::Max(narrow, a.narrow[i]);
    // Both tests are made, since a branch on the first alone would be unpredictable.
    return static_cast<int>(hn::AllTrue(Wide(), hn::Lt(wide, hn::Set(Wide(), limit)))) +
               static_cast<int>(hn::AllTrue(Narrow(), hn::Lt(narrow, hn::Set(Narrow(), limit)))) ==
           2;
}

HWY_INLINE double sum(const Pack& a) {
    auto wide = a.wide[0];
    for (int i = 1; i < kWideParts; ++i) wide = hn::Add(wide, a.wide[i]);
    auto narrow = a.narrow[0];
    for (int i = 1; i < kNarrowParts; ++i) narrow = hn::Add(narrow, a.narrow[i]);
    return hn::GetLane(hn::SumOfLanes(Wide(), wide)) + hn::GetLane(hn::SumOfLanes(Narrow(), narrow));
}

#undef ESR_EACH_PART

/// What a product is added to: nothing, a row, or a row of probabilities that rounding must not make
/// negative.
enum class Onto : std::uint8_t { zero, row, probabilities };

/// out[r] = start[r] + in[r] * matrix for `Count` rows.
template <int Count, Onto Start>
HWY_INLINE void multiply_some(const Row* in, const StateMatrix& matrix, const Row* start, Row* out) {
    Pack sums[Count];
    for (int r = 0; r < Count; ++r) sums[r] = Start == Onto::zero ? all(0) : load(start[r]);
#pragma GCC unroll 4
    for (int k = 0; k < kStates; ++k) {
        const Pack row = load(&matrix[k * kStates]);
        for (int r = 0; r < Count; ++r) sums[r] = mul_add(all(in[r].at[k]), row, sums[r]);
    }
    for (int r = 0; r < Count; ++r)
        store(Start == Onto::probabilities ? at_least(sums[r], 0) : sums[r], out[r]);
}

/// Rows that will soon be needed, one beside each row of a product. The multipliers leave the memory idle,
/// while the steps between the products would do little but wait for it.
struct Upcoming {
    const Row* first;
    const Row* second;

    HWY_INLINE void fetch(int row, int rows) const {
        for (int byte = 0; byte < rows * static_cast<int>(sizeof(Row)); byte += 64) {
            __builtin_prefetch(reinterpret_cast<const char*>(first + row) + byte);
            __builtin_prefetch(reinterpret_cast<const char*>(second + row) + byte);
        }
    }
};

template <Onto Start>
HWY_NOINLINE void multiply(const Row* in, int rows, const StateMatrix& matrix, const Row* start, Row* out,
                           Upcoming upcoming) {
    int r = 0;
    for (; r + kRowsAtOnce <= rows; r += kRowsAtOnce) {
        upcoming.fetch(r, kRowsAtOnce);
        multiply_some<kRowsAtOnce, Start>(in + r, matrix, start + r, out + r);
    }
    for (; r < rows; ++r) {
        upcoming.fetch(r, 1);
        multiply_some<1, Start>(in + r, matrix, start + r, out + r);
    }
}

/// out += left^T right, where `out` has 20 rows.
HWY_NOINLINE inline void add_outer_products(const Row* left, const Row* right, int rows, Row* out) {
    for (int k = 0; k < kStates; k += kRowsAtOnce) {
        Pack sums[kRowsAtOnce];
        for (int i = 0; i < kRowsAtOnce; ++i) sums[i] = load(out[k + i]);
        for (int r = 0; r < rows; ++r) {
            const Pack row = load(right[r]);
            for (int i = 0; i < kRowsAtOnce; ++i) sums[i] = mul_add(all(left[r].at[k + i]), row, sums[i]);
        }
        for (int i = 0; i < kRowsAtOnce; ++i) store(sums[i], out[k + i]);
    }
}

}  // namespace esr::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
