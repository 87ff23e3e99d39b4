// The steps at a node under few components, as in a profile mixture, where each class has a pass of its own.
// The general steps would spend most of their time between the products, so here a few rows go through a
// whole step in registers. Included once for each instruction set.
#if defined(ESR_NARROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ESR_NARROW_INL
#undef ESR_NARROW_INL
#else
#define ESR_NARROW_INL
#endif

#include <array>

#include "engine/likelihood/node-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace esr::inline likelihood::kernel::HWY_NAMESPACE {

/// With more, the general steps are as fast.
constexpr int kFewComponents = 4;
constexpr int kNarrowRows = std::min(kRowsAtOnce, 4);

/// The message of a subtree of gaps.
constexpr Row kOnes = [] {
    Row row{};
    row.at.fill(1);
    return row;
}();

/// A row on the left of a product. No store to it spans two cache lines.
struct alignas(64) Operand {
    Row row;
};

/// sums[r] += in[r] * matrix.
template <int Count>
HWY_INLINE void add_products(Operand (&in)[Count], const StateMatrix& matrix, Pack (&sums)[Count]) {
    // Left to itself, the compiler shuffles the entries out of registers, which is slower than loading them.
    asm("" : "+m"(in));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // Two rows of the matrix are five whole cache lines, and the middle one holds four entries of each.
    const Wide d;
    hn::Vec<Wide> lines[Count][5];
#pragma GCC unroll 10
    for (int k = 0; k < kStates; k += 2) {
        hn::Vec<Wide> entries[5];
#pragma GCC unroll 5
        for (int i = 0; i < 5; ++i) {
            entries[i] = hn::Load(d, row_of(matrix, k) + i * kWideLanes);
            // Or it would be loaded again for each row.
            if constexpr (Count > 1) asm("" : "+v"(entries[i].raw));
        }
#pragma GCC unroll 4
        for (int r = 0; r < Count; ++r) {
            const auto even = hn::Set(d, in[r].row.at[k]), odd = hn::Set(d, in[r].row.at[k + 1]);
            const hn::Vec<Wide> factors[5]{even, even, hn::IfThenElse(hn::FirstN(d, 4), even, odd), odd, odd};
#pragma GCC unroll 5
            for (int i = 0; i < 5; ++i)
                lines[r][i] = k > 0   ? hn::MulAdd(factors[i], entries[i], lines[r][i])
                              : i < 2 ? hn::MulAdd(factors[i], entries[i], sums[r].wide[i])
                                      : hn::Mul(factors[i], entries[i]);
        }
    }
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) {
        const auto& line = lines[r];
        sums[r].wide[0] = hn::Add(line[0], hn::ConcatLowerUpper(d, line[3], line[2]));
        sums[r].wide[1] = hn::Add(line[1], hn::ConcatLowerUpper(d, line[4], line[3]));
        sums[r].narrow[0] = hn::Add(hn::Add(sums[r].narrow[0], hn::LowerHalf(Narrow(), line[2])),
                                    hn::UpperHalf(Narrow(), line[4]));
    }
#else
#pragma GCC unroll 4
    for (int k = 0; k < kStates; ++k) {
        const Pack row = load(row_of(matrix, k));
#pragma GCC unroll 4
        for (int r = 0; r < Count; ++r) sums[r] = mul_add(all(in[r].row.at[k]), row, sums[r]);
    }
#endif
}

/// Whether these steps serve a node.
HWY_INLINE bool is_narrow(const Buffers& buffers, const Step& step) {
    return buffers.components <= kFewComponents && (step.degree == 0 || step.degree == 2) &&
           !builds_matrix(buffers, step) && &step != &buffers.schedule->steps.back();
}

/// A row among a node's.
struct Place {
    int row = 0;
    int pattern = 0;
    int component = 0;

    /// Returns itself and the rows after it, and moves past them.
    template <int Count>
    HWY_INLINE std::array<Place, Count> take(int components) {
        std::array<Place, Count> places;
#pragma GCC unroll 4
        for (Place& place : places) {
            place = *this;
            const bool wraps = component + 1 == components;
            *this = {row + 1, wraps ? pattern + 1 : pattern, wraps ? 0 : component + 1};
        }
        return places;
    }
};

/// What a row of a fork has from one child.
struct Input {
    HWY_INLINE Input(const Buffers& buffers, const Step& child, int source, int component) {
        if (source == Schedule::kBlank) return;
        const int row = (child.slot + source) * buffers.components + component;
        message = buffers.messages + row;
        exponent = buffers.exponents[row];
        adjoint = buffers.adjoints + (child.adjoint_slot + source) * buffers.components + component;
    }

    const Row* message = &kOnes;
    int exponent = 0;
    Row* adjoint = nullptr;
};

HWY_INLINE std::pair<Input, Input> inputs_of(const Buffers& buffers, const Fork& fork, Place place) {
    return {{buffers, fork.left, fork.sources[2 * place.pattern], place.component},
            {buffers, fork.right, fork.sources[2 * place.pattern + 1], place.component}};
}

/// Asks for the rows that a pass in this direction will soon reach.
HWY_INLINE void fetch_rows(const Buffers& buffers, int first, int rows, int direction) {
    const int ahead =
        std::clamp(first + direction * kBlockRows, 0, buffers.schedule->slots * buffers.components - rows);
    Upcoming{buffers.coordinates + ahead, buffers.messages + ahead}.fetch(0, rows);
}

template <int Count>
HWY_INLINE void rows_up(const Buffers& buffers, int node, const std::array<Place, Count>& places) {
    const Schedule& schedule = *buffers.schedule;
    const Step& step = schedule.steps[node];
    const Eigensystem& system = *buffers.system;
    const int first = step.slot * buffers.components + places[0].row;
    fetch_rows(buffers, first, Count, 1);
    Operand states[Count], decayed[Count];
    Pack sums[Count];
    if (step.degree == 0) {
#pragma GCC unroll 4
        for (int r = 0; r < Count; ++r) {
            sums[r] = tip_coordinates(buffers, step, places[r].pattern, states[r].row);
            buffers.exponents[first + r] = 0;
        }
    } else {
        const Fork fork(schedule, step);
#pragma GCC unroll 4
        for (int r = 0; r < Count; ++r) {
            const auto [left, right] = inputs_of(buffers, fork, places[r]);
            const Pack product = mul(load(*left.message), load(*right.message));
            store(product, states[r].row);
            int exponent = left.exponent + right.exponent;
            if (HWY_UNLIKELY(all_below(product, kRescaleBelow))) exponent += rescale(states[r].row);
            buffers.exponents[first + r] = exponent;
        }
#pragma GCC unroll 4
        for (Pack& sum : sums) sum = all(0);
        add_products(states, system.left_transposed, sums);
    }
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) {
        store(mul(sums[r], load(buffers.decay[node * buffers.components + places[r].component])),
              decayed[r].row);
        store(sums[r], buffers.coordinates[first + r]);
        sums[r] = load(states[r].row);
    }
    add_products(decayed, system.right_transposed, sums);
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) store(at_least(sums[r], 0), buffers.messages[first + r]);
}

/// Adds a fork's adjoint, times one child's message, to the other child's. A lone pattern has those to
/// itself, so they need not have been cleared.
HWY_INLINE void pass_on(const Fork& fork, const Pack& adjoint, const Input& to, const Input& other) {
    if (to.adjoint == nullptr) return;
    const Pack share = mul(adjoint, load(*other.message));
    store(fork.own.patterns == 1 ? share : add(share, load(*to.adjoint)), *to.adjoint);
}

template <int Count>
HWY_INLINE void rows_down(const Buffers& buffers, int node, const std::array<Place, Count>& places,
                          const Sums& wanted) {
    const Step& step = buffers.schedule->steps[node];
    const Eigensystem& system = *buffers.system;
    const int first = step.slot * buffers.components + places[0].row;
    fetch_rows(buffers, first, Count, -1);
    Operand above[Count], decayed[Count];
    Pack sums[Count];
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) {
        store(load(buffers.adjoints[step.adjoint_slot * buffers.components + places[r].row]), above[r].row);
        sums[r] = all(0);
    }
    add_products(above, system.right, sums);
    Pack by_length = all(0);
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) {
        const int c = places[r].component;
        const Pack change = mul(sums[r], load(buffers.decay[node * buffers.components + c]));
        store(change, decayed[r].row);
        if (wanted.by_length == nullptr) continue;
        const Pack terms = mul(add(sums[r], change), load(buffers.coordinates[first + r]));
        by_length = mul_add(terms, all(buffers.rates[c]), by_length);
        if (wanted.by_component != nullptr)
            wanted.by_component[c][node] = buffers.rates[c] * sum(mul(terms, load(system.values.data())));
        store(mul_add(terms, all(buffers.lengths[node]), load(wanted.diagonal[c])), wanted.diagonal[c]);
    }
    if (wanted.by_length != nullptr)
        wanted.by_length[node] += sum(mul(by_length, load(system.values.data())));
    if (step.degree == 0 && wanted.tip_adjoints == nullptr) return;
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) sums[r] = load(above[r].row);
    add_products(decayed, system.left, sums);
    if (step.degree == 0) {
#pragma GCC unroll 4
        for (int r = 0; r < Count; ++r) store(sums[r], wanted.tip_adjoints[first + r]);
        return;
    }
    const Fork fork(*buffers.schedule, step);
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) {
        const auto [left, right] = inputs_of(buffers, fork, places[r]);
        const int own = buffers.exponents[first + r] - left.exponent - right.exponent;
        if (HWY_UNLIKELY(own != 0)) sums[r] = mul(sums[r], all(std::bit_cast<double>((1023LL + own) << 52)));
        pass_on(fork, sums[r], left, right);
        pass_on(fork, sums[r], right, left);
    }
}

/// Takes a node's rows from `next` on, `Count` at a time, and then the rest at once.
template <int Count = kNarrowRows>
HWY_INLINE void narrow_step_up(const Buffers& buffers, int node, int rows, Place next = {}) {
    while (rows - next.row >= Count) rows_up<Count>(buffers, node, next.take<Count>(buffers.components));
    if constexpr (Count > 1) narrow_step_up<Count - 1>(buffers, node, rows, next);
}

/// The same, for any sums but the outer products.
template <int Count = kNarrowRows>
HWY_INLINE void narrow_step_down(const Buffers& buffers, int node, const Sums& sums, int rows,
                                 Place next = {}) {
    while (rows - next.row >= Count)
        rows_down<Count>(buffers, node, next.take<Count>(buffers.components), sums);
    if constexpr (Count > 1) narrow_step_down<Count - 1>(buffers, node, sums, rows, next);
}

}  // namespace esr::inline likelihood::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
