#pragma once

#include <functional>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

namespace esr::inline models {

/// `function` of each item, in order. It may be a pointer to a member.
template <class Items, class Function>
auto vector_of(Items&& items, const Function& function) {
    std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> values;
    values.reserve(std::size(items));
    for (auto&& item : items) values.push_back(std::invoke(function, item));
    return values;
}

/// `first` and the next numbers, `count` in all.
template <class Number = int>
std::vector<Number> counting(std::size_t count, Number first = 0) {
    std::vector<Number> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

/// Those from 0 to `count` - 1 that pass a test.
template <class Index, class Test>
std::vector<Index> indices_where(Index count, const Test& test) {
    std::vector<Index> indices;
    for (Index index = 0; index < count; ++index)
        if (test(index)) indices.push_back(index);
    return indices;
}

/// From the first to the last.
inline double sum_of(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
}

/// Scaled to sum to 1. Without a positive sum, each becomes `otherwise`.
template <class Values>
Values normalised(Values values, double otherwise = 0) {
    const double sum = sum_of(values);
    for (double& value : values) value = sum > 0 ? value / sum : otherwise;
    return values;
}

}  // namespace esr::inline models
