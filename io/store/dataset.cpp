#include "io/store/dataset.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <map>

#include "models/alphabet.hpp"

namespace esr::inline store {

static_assert(std::endian::native == std::endian::little, "values go to the store as they lie in memory");

namespace {

constexpr std::size_t kSlice = 16;

/// [k][byte]: the remainder of that byte followed by k zeros.
constexpr auto kRemainders = [] {
    constexpr std::uint32_t kPolynomial = 0xedb88320;
    std::array<std::array<std::uint32_t, 256>, kSlice> tables{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        std::uint32_t rest = byte;
        for (auto& table : tables) {
            for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1) ^ ((rest & 1) != 0 ? kPolynomial : 0);
            table[byte] = rest;
        }
    }
    return tables;
}();

/// CRC-32 by slicing. zlib takes a message as short as a cell mostly byte by byte, at a third of this speed.
std::uint32_t short_checksum(const std::uint8_t* data, std::size_t bytes, std::uint32_t so_far) {
    std::uint32_t rest = ~so_far;
    for (; bytes >= kSlice; bytes -= kSlice, data += kSlice) {
        std::uint32_t next = 0;
#pragma GCC unroll 16
        for (std::size_t k = kSlice; k-- > 0;)
            next ^= kRemainders[kSlice - 1 - k][data[k] ^ (k < sizeof rest ? rest >> (8 * k) & 0xff : 0)];
        rest = next;
    }
    for (; bytes > 0; --bytes) rest = (rest >> 8) ^ kRemainders[0][(rest ^ *data++) & 0xff];
    return ~rest;
}

}  // namespace

Axis sequence_axis(std::size_t sequences) { return {"sequence", sequences, "/alignment/names"}; }
Axis column_axis(std::size_t columns) { return {"column", columns, "/alignment/columns"}; }
Axis state_axis() { return {"state", kStates, "/alignment/states"}; }

std::size_t Dataset::bytes() const {
    std::size_t total = element_size;
    for (const Axis& axis : axes) total *= axis.size;
    return total;
}

Dataset text_dataset(std::string path, Axes axes, const std::vector<std::string>& values,
                     std::string description, std::size_t width) {
    width = std::max<std::size_t>(width, 1);
    for (const std::string& value : values) width = std::max(width, value.size());
    Bytes bytes(width * values.size());
    for (std::size_t row = 0; row < values.size(); ++row) std::ranges::copy(values[row], &bytes[row * width]);
    return {std::move(path), ElementType::text, width, std::move(axes), std::move(description), "",
            std::move(bytes)};
}

void append(Datasets& datasets, Datasets more) { std::ranges::move(more, std::back_inserter(datasets)); }

std::uint32_t checksum(const void* data, std::size_t bytes, std::uint32_t so_far) {
    constexpr std::size_t kShort = 256;
    const auto* first = static_cast<const std::uint8_t*>(data);
    return bytes < kShort ? short_checksum(first, bytes, so_far) : crc32_z(so_far, first, bytes);
}

std::uint32_t checksum(const Datasets& datasets) {
    std::map<std::string, const Bytes*> by_path;
    for (const Dataset& dataset : datasets) by_path[dataset.path] = &dataset.values;
    std::uint32_t sum = 0;
    for (const auto& [path, values] : by_path) sum = checksum(values->data(), values->size(), sum);
    return sum;
}

}  // namespace esr::inline store
