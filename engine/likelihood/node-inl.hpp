// The work at one node, and first the product of its children's messages, with its adjoint. Included once for
// each instruction set.
#if defined(ESR_NODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ESR_NODE_INL
#undef ESR_NODE_INL
#else
#define ESR_NODE_INL
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/likelihood/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace esr::inline likelihood::kernel::HWY_NAMESPACE {

constexpr int kDirectDegree = 3;
constexpr double kRescaleBelow = 0x1p-100;

/// A tip's x holds ones, so its coordinates are a sum of columns of U^-1. Puts x in `states`.
HWY_INLINE Pack tip_coordinates(const Buffers& buffers, const Step& step, int pattern, Row& states) {
    Pack indicator = all(0);
    Pack coordinates = all(0);
    for (StateSet set = buffers.schedule->sources[step.first_source + pattern] & kAnyState; set != 0;
         set &= set - 1) {
        const int state = std::countr_zero(set);
        indicator = add(indicator, load(kIdentity[state]));
        coordinates = add(coordinates, load(&buffers.system->left_transposed[state * kStates]));
    }
    store(indicator, states);
    return coordinates;
}

/// The rows of a pattern's children that are not blank.
struct Inputs {
    int count = 0;
    const Row* messages[kDirectDegree];
    const int* exponents[kDirectDegree];
    Row* adjoints[kDirectDegree];
};

HWY_INLINE Inputs inputs_of(const Buffers& buffers, const Step& step, int pattern) {
    const Schedule& schedule = *buffers.schedule;
    Inputs inputs;
    for (int k = 0; k < step.degree; ++k) {
        const int source = schedule.sources[step.first_source + pattern * step.degree + k];
        if (source == Schedule::kBlank) continue;
        const Step& child = schedule.steps[schedule.children[step.first_child + k]];
        const int row = (child.slot + source) * buffers.components;
        inputs.messages[inputs.count] = buffers.messages + row;
        inputs.exponents[inputs.count] = buffers.exponents + row;
        inputs.adjoints[inputs.count++] =
            buffers.adjoints + (child.adjoint_slot + source) * buffers.components;
    }
    return inputs;
}

HWY_NOINLINE inline int rescale(Row& row) {
    const double largest = *std::max_element(row.at.begin(), row.at.end());
    if (largest == 0) return 0;
    const int shift = std::min(-std::ilogb(largest), 1000);
    store(mul(load(row), all(std::ldexp(1.0, shift))), row);
    return shift;
}

template <int Count>
HWY_INLINE void multiply_inputs(const Inputs& inputs, int components, Row* products, int* exponents) {
    for (int c = 0; c < components; ++c) {
        Pack product = Count > 0 ? load(inputs.messages[0][c]) : all(1);
        int exponent = Count > 0 ? inputs.exponents[0][c] : 0;
        for (int k = 1; k < Count; ++k) {
            product = mul(product, load(inputs.messages[k][c]));
            exponent += inputs.exponents[k][c];
        }
        store(product, products[c]);
        if (HWY_UNLIKELY(all_below(product, kRescaleBelow))) exponent += rescale(products[c]);
        exponents[c] = exponent;
    }
}

HWY_INLINE void multiply_children(const Buffers& buffers, const Step& step, int pattern, Row* products) {
    if (step.degree > kDirectDegree) return multiply_polytomy(buffers, step, pattern, products);
    const Inputs inputs = inputs_of(buffers, step, pattern);
    int* exponents = buffers.exponents + (step.slot + pattern) * buffers.components;
    switch (inputs.count) {
        case 0:
            return multiply_inputs<0>(inputs, buffers.components, products, exponents);
        case 1:
            return multiply_inputs<1>(inputs, buffers.components, products, exponents);
        case 2:
            return multiply_inputs<2>(inputs, buffers.components, products, exponents);
        default:
            return multiply_inputs<3>(inputs, buffers.components, products, exponents);
    }
}

template <int Count>
HWY_INLINE void scatter_inputs(const Inputs& inputs, int components, const Row* adjoints,
                               const int* exponents) {
    for (int c = 0; c < components; ++c) {
        Pack adjoint = load(adjoints[c]);
        int own = exponents[c];
        for (int k = 0; k < Count; ++k) own -= inputs.exponents[k][c];
        if (HWY_UNLIKELY(own != 0)) adjoint = mul(adjoint, all(std::bit_cast<double>((1023LL + own) << 52)));
        for (int k = 0; k < Count; ++k) {
            Pack share = adjoint;
            for (int other = 0; other < Count; ++other) {
                if (other != k) share = mul(share, load(inputs.messages[other][c]));
            }
            store(add(share, load(inputs.adjoints[k][c])), inputs.adjoints[k][c]);
        }
    }
}

HWY_INLINE void scatter_to_children(const Buffers& buffers, const Step& step, int pattern,
                                    const Row* adjoints) {
    if (step.degree > kDirectDegree) return scatter_polytomy(buffers, step, pattern, adjoints);
    const Inputs inputs = inputs_of(buffers, step, pattern);
    const int* exponents = buffers.exponents + (step.slot + pattern) * buffers.components;
    switch (inputs.count) {
        case 0:
            return;
        case 1:
            return scatter_inputs<1>(inputs, buffers.components, adjoints, exponents);
        case 2:
            return scatter_inputs<2>(inputs, buffers.components, adjoints, exponents);
        default:
            return scatter_inputs<3>(inputs, buffers.components, adjoints, exponents);
    }
}

/// A child's patterns are numbered as its parent first meets them, so those that the parent's patterns
/// from `first` on are the first to need come no later than that among the child's.
HWY_INLINE const Row* child_messages(const Buffers& buffers, const Step& step, int which, int first) {
    if (step.degree == 0) return buffers.scratch;
    const Step& child =
        buffers.schedule
            ->steps[buffers.schedule->children[step.first_child + std::min(which, step.degree - 1)]];
    return first < child.patterns ? buffers.messages + (child.slot + first) * buffers.components
                                  : buffers.scratch;
}

// A node's steps by its transition matrix, for one component.

HWY_INLINE bool builds_matrix(const Buffers& buffers, const Step& step) {
    return buffers.components == 1 && has_many_patterns(step) && &step != &buffers.schedule->steps.back();
}

/// A node's first and last child. With one component, finding each pattern's inputs anew would cost as much
/// as using them.
struct Fork {
    Fork(const Schedule& schedule, const Step& step)
        : own(step),
          left(schedule.steps[schedule.children[step.first_child]]),
          right(schedule.steps[schedule.children[step.first_child + step.degree - 1]]),
          sources(&schedule.sources[step.first_source]) {}

    /// Whether a pattern has just those two inputs.
    [[nodiscard]] bool is_plain(int pattern) const {
        return own.degree == 2 && (sources[2 * pattern] | sources[2 * pattern + 1]) >= 0;
    }

    Step own;
    Step left;
    Step right;
    const int* sources;
};

/// As `multiply_children`, for the patterns from `first` on.
HWY_INLINE void multiply_block(const Buffers& buffers, const Step& step, int first, int rows, Row* products) {
    const Fork fork(*buffers.schedule, step);
    const Row* messages = buffers.messages;
    int* exponents = buffers.exponents;
    for (int p = first; p < first + rows; ++p, ++products) {
        if (!fork.is_plain(p)) {
            multiply_children(buffers, step, p, products);
            continue;
        }
        const int left = fork.left.slot + fork.sources[2 * p];
        const int right = fork.right.slot + fork.sources[2 * p + 1];
        const Pack product = mul(load(messages[left]), load(messages[right]));
        store(product, *products);
        int exponent = exponents[left] + exponents[right];
        if (HWY_UNLIKELY(all_below(product, kRescaleBelow))) exponent += rescale(*products);
        exponents[fork.own.slot + p] = exponent;
    }
}

/// As `scatter_to_children`. It gives the products too, which the pass up has not kept.
HWY_INLINE void scatter_block(const Buffers& buffers, const Step& step, int first, int rows,
                              const Row* adjoints, Row* products) {
    const Fork fork(*buffers.schedule, step);
    const Row* messages = buffers.messages;
    const int* exponents = buffers.exponents;
    Row* lefts = buffers.adjoints + fork.left.adjoint_slot;
    Row* rights = buffers.adjoints + fork.right.adjoint_slot;
    for (int p = first; p < first + rows; ++p, ++products, ++adjoints) {
        const bool plain = fork.is_plain(p);
        const int l = plain ? fork.sources[2 * p] : 0;
        const int r = plain ? fork.sources[2 * p + 1] : 0;
        if (!plain ||
            exponents[fork.own.slot + p] != exponents[fork.left.slot + l] + exponents[fork.right.slot + r]) {
            multiply_children(buffers, step, p, products);
            scatter_to_children(buffers, step, p, adjoints);
            continue;
        }
        const Pack left = load(messages[fork.left.slot + l]);
        const Pack right = load(messages[fork.right.slot + r]);
        const Pack adjoint = load(*adjoints);
        store(mul(left, right), *products);
        store(mul_add(adjoint, right, load(lefts[l])), lefts[l]);
        store(mul_add(adjoint, left, load(rights[r])), rights[r]);
    }
}

/// I + first diag(m) second. Building it again on the way down is quicker than fetching it from memory.
inline void build_matrix(const Buffers& buffers, int node, const StateMatrix& first,
                         const StateMatrix& second, Row* scratch, Row* matrix) {
    const Step& step = buffers.schedule->steps[node];
    for (int a = 0; a < kStates; ++a)
        store(mul(load(row_of(first, a)), load(buffers.decay[node])), scratch[a]);
    multiply<Onto::probabilities>(scratch, kStates, second, kIdentity.data(), matrix,
                                  {child_messages(buffers, step, 0, 0), child_messages(buffers, step, 1, 0)});
}

inline void step_up_by_matrix(const Buffers& buffers, int node) {
    const Step& step = buffers.schedule->steps[node];
    Row* products = buffers.scratch;
    Row* transposed = products + kBlockRows;
    build_matrix(buffers, node, buffers.system->left_transposed, buffers.system->right_transposed, products,
                 transposed);
    for (int first = 0; first < step.patterns; first += kBlockRows) {
        const int rows = std::min(kBlockRows, step.patterns - first);
        multiply_block(buffers, step, first, rows, products);
        Row* messages = buffers.messages + step.slot + first;
        multiply<Onto::zero>(products, rows, transposed, products, messages,
                             {messages + rows, messages + rows});
    }
}

/// Adds a branch's part of each sum, from G. That is overwritten, and so are 20 rows of `half`.
inline void add_derivatives(const Buffers& buffers, int node, const Sums& sums, Row* outer, Row* half) {
    const Eigensystem& system = *buffers.system;
    const Row& decay = buffers.decay[node];
    multiply<Onto::zero>(outer, kStates, system.left_transposed, outer, half, {half, half});
    Pack terms = all(0);
    for (int a = 0; a < kStates; ++a) terms = mul_add(load(row_of(system.right, a)), load(half[a]), terms);
    terms = mul_add(terms, load(decay), terms);
    store(mul_add(terms, all(buffers.lengths[node]), load(*sums.diagonal)), *sums.diagonal);
    sums.by_length[node] += buffers.rates[0] * sum(mul(terms, load(system.values.data())));
    std::fill_n(outer, kStates, Row{});
    add_outer_products(system.right, half, kStates, outer);
    const double distance = buffers.rates[0] * buffers.lengths[node];
    for (int k = 0; k < kStates; ++k) {
        const Pack gaps = add(all(decay.at[k]), negated(load(decay)));
        store(mul_add(load(outer[k]), gaps, load(sums.outer[k])), sums.outer[k]);
        if (!system.has_close_values) continue;
        Row& limit = sums.outer[kStates + k];
        store(mul_add(load(outer[k]), all(distance * (1 + decay.at[k])), load(limit)), limit);
    }
}

/// The same for sums without `outer`, from P^T G. As P and Q commute, the derivative by the distance is the
/// sum of that times Q, entry by entry.
inline void add_length_derivative(const Buffers& buffers, int node, const Sums& sums, const Row* outer,
                                  const Row* generator) {
    Pack terms = all(0);
    for (int a = 0; a < kStates; ++a) terms = mul_add(load(generator[a]), load(outer[a]), terms);
    const double slope = sum(terms);
    sums.by_length[node] += buffers.rates[0] * slope;
    sums.diagonal->at[0] += buffers.lengths[node] * slope / buffers.system->values[0];
}

/// Takes a block of `scratch`.
inline void build_generator(const Eigensystem& system, Row* scratch, Row* generator) {
    for (int a = 0; a < kStates; ++a)
        store(mul(load(row_of(system.right, a)), load(system.values.data())), scratch[a]);
    multiply<Onto::zero>(scratch, kStates, system.left, scratch, generator, {scratch, scratch});
}

/// Takes four blocks of `scratch`. The generator Q is needed only for sums without `outer`.
inline void step_down_by_matrix(const Buffers& buffers, int node, const Sums& sums, const Row* generator,
                                Row* scratch) {
    const Step& step = buffers.schedule->steps[node];
    Row* below = scratch;
    Row* products = below + kBlockRows;
    Row* matrix = products + kBlockRows;
    Row* outer = matrix + kBlockRows;
    const Fork fork(*buffers.schedule, step);
    for (const Step* near : {&step, &fork.left, &fork.right})
        for (int p = 0; p < near->patterns; p += 16) __builtin_prefetch(buffers.exponents + near->slot + p);
    build_matrix(buffers, node, buffers.system->right, buffers.system->left, below, matrix);
    std::fill_n(outer, kStates, Row{});
    for (int first = 0; first < step.patterns; first += kBlockRows) {
        const int rows = std::min(kBlockRows, step.patterns - first);
        const Row* above = buffers.adjoints + step.adjoint_slot + first;
        multiply<Onto::zero>(
            above, rows, matrix, above, below,
            {child_messages(buffers, step, 0, first + rows), child_messages(buffers, step, 1, first + rows)});
        scatter_block(buffers, step, first, rows, below, products);
        if (sums.by_length != nullptr)
            add_outer_products<const Row*>(sums.outer != nullptr ? above : below, products, rows, outer);
    }
    if (sums.outer != nullptr) return add_derivatives(buffers, node, sums, outer, matrix);
    if (sums.by_length != nullptr) add_length_derivative(buffers, node, sums, outer, generator);
}

}  // namespace esr::inline likelihood::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
