#include "io/store/superblock.hpp"

#include <bit>
#include <cstring>
#include <string_view>

namespace esr::inline store {
namespace {

/// The places of the fields, after the signature.
enum Field : std::uint8_t {
    kVersion = 8,
    kAddressSize = 9,
    kLengthSize = 10,
    kFlags = 11,
    kBase = 12,
    kExtension = 20,
    kEnd = 28,
    kRoot = 36,
    kChecksum = 44,
};

template <class Number>
Number number_at(const Superblock& block, std::size_t place) {
    Number value = 0;
    std::memcpy(&value, &block.bytes[place], sizeof value);
    return value;
}

/// Bob Jenkins's lookup3 hash, as the specification prescribes, of the 11 words before the checksum. It adds
/// three words at a time to its state, and mixes that, in another way after the last.
std::uint32_t lookup3(const Superblock& block) {
    std::array<std::uint32_t, 3> state{};
    state.fill(0xdeadbeef + kChecksum);
    const auto word = [&](std::size_t index) -> std::uint32_t& { return state[index % 3]; };
    for (std::size_t index = 0; 4 * index < kChecksum; ++index) {
        word(index) += number_at<std::uint32_t>(block, 4 * index);
        if (index % 3 != 2) continue;
        for (std::size_t step = 0; const int bits : {4, 6, 8, 16, 19, 4}) {
            word(step) = (word(step) - word(step + 2)) ^ std::rotl(word(step + 2), bits);
            word(step + 2) += word(step + 1);
            ++step;
        }
    }
    for (std::size_t step = 0; const int bits : {14, 11, 25, 16, 4, 14, 24}) {
        word(step + 2) = (word(step + 2) ^ word(step + 1)) - std::rotl(word(step + 1), bits);
        ++step;
    }
    return state[2];
}

}  // namespace

std::optional<Superblock> Superblock::read(const PosixFile& file) {
    Superblock block;
    if (file.size() < block.bytes.size()) return std::nullopt;
    file.read(0, block.bytes.data(), block.bytes.size());
    const auto& bytes = block.bytes;
    if (std::string_view(bytes.data(), kVersion) != "\211HDF\r\n\032\n" ||
        (bytes[kVersion] != 2 && bytes[kVersion] != 3) || bytes[kAddressSize] != 8 ||
        bytes[kLengthSize] != 8 || number_at<std::uint64_t>(block, kBase) != 0 ||
        number_at<std::uint32_t>(block, kChecksum) != lookup3(block)) {
        return std::nullopt;
    }
    return block;
}

bool Superblock::is_plain() const {
    constexpr std::uint64_t kUndefinedAddress = ~std::uint64_t{0};
    return bytes[kFlags] == 0 && number_at<std::uint64_t>(*this, kExtension) == kUndefinedAddress;
}

std::uint64_t Superblock::end() const { return number_at<std::uint64_t>(*this, kEnd); }

void Superblock::set_root(std::uint64_t address) {
    std::memcpy(&bytes[kRoot], &address, sizeof address);
    const std::uint32_t sum = lookup3(*this);
    std::memcpy(&bytes[kChecksum], &sum, sizeof sum);
}

}  // namespace esr::inline store
