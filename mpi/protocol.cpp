#include "mpi/protocol.hpp"

#include <cstring>
#include <utility>

namespace esr::mpi {
namespace {

template <class Value>
void push(Bytes& bytes, const Value& value) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

template <class Value>
void pop(Bytes& bytes, Value& value) {
    std::memcpy(&value, &bytes.at(bytes.size() - sizeof value), sizeof value);
    bytes.resize(bytes.size() - sizeof value);
}

}  // namespace

Bytes pack(ResultMessage message) {
    Bytes bytes = std::move(message.bytes);
    bytes.reserve(bytes.size() + sizeof message);
    push(bytes, message.ticket);
    push(bytes, message.seconds);
    push(bytes, message.failure);
    return bytes;
}

ResultMessage unpack_result(Bytes bytes) {
    ResultMessage message;
    pop(bytes, message.failure);
    pop(bytes, message.seconds);
    pop(bytes, message.ticket);
    message.bytes = std::move(bytes);
    return message;
}

}  // namespace esr::mpi
