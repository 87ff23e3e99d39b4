#include "io/store/reader.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "engine/core/error.hpp"
#include "io/store/ownership.hpp"

namespace esr::inline store {

using hdf5::Handle;

bool is_hdf5_file(const std::string& path) {
    std::error_code unknown;
    if (!std::filesystem::is_regular_file(path, unknown)) return false;
    std::string signature(8, '\0');
    std::ifstream(path, std::ios::binary)
        .read(signature.data(), static_cast<std::streamsize>(signature.size()));
    return signature == "\211HDF\r\n\032\n";
}

struct StoreReader::File {
    const StoreReader& store;
    Handle id;

    explicit File(const StoreReader& reader) : store(reader) {}
    ~File() {
        const auto held = hdf5::lock();
        id = Handle();
    }
    void require(bool good, const std::string& object) const {
        if (!good) store.fail_damaged("cannot read " + object);
    }
    [[nodiscard]] Handle dataset(const std::string& name) const {
        Handle found(H5Dopen2(id, name.c_str(), H5P_DEFAULT));
        require(found >= 0, name);
        return found;
    }
};

StoreReader::StoreReader(const std::string& path) : path_(path), file_(std::make_unique<File>(*this)) {
    if (access(path.c_str(), R_OK) != 0) throw InputError(fmt::format("{}: {}", path, std::strerror(errno)));
    if (!std::filesystem::is_regular_file(path)) {
        throw InputError(fmt::format("{}: not a file, so not an esr store", path));
    }
    const auto held = hdf5::lock();
    file_->id = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, hdf5::file_access()));
    if (file_->id < 0) fail_damaged("it is not HDF5, or is cut off or damaged");
    const htri_t has_format = H5Aexists(file_->id, "format");
    file_->require(has_format >= 0, "its root group");
    if (has_format == 0 || attribute("/", "format") != "esr") {
        throw InputError(fmt::format("{}: an HDF5 file, but not an esr store", path));
    }
    const Handle stored(H5Aopen(file_->id, "format_version", H5P_DEFAULT));
    int version = 0;
    file_->require(H5Sget_simple_extent_npoints(Handle(H5Aget_space(stored))) == 1 &&
                       H5Aread(stored, H5T_NATIVE_INT, &version) >= 0 && version >= 1,
                   "format_version");
    if (version > kFormatVersion) {
        throw InputError(
            fmt::format("{}: the store has format version {}, and this esr reads up to {}; use a newer esr",
                        path, version, kFormatVersion));
    }
}

StoreReader::~StoreReader() = default;

void StoreReader::fail_damaged(const std::string& cause) const {
    throw InputError(fmt::format("{}: not a whole esr store: {}", path_, cause));
}

bool StoreReader::has(const std::string& path) const {
    const auto held = hdf5::lock();
    return Handle(H5Oopen(file_->id, path.c_str(), H5P_DEFAULT)) >= 0;
}

std::vector<std::string> StoreReader::list(const std::string& group) const {
    const auto held = hdf5::lock();
    std::vector<std::string> names;
    if (H5Lexists(file_->id, group.c_str(), H5P_DEFAULT) <= 0) return names;
    file_->require(hdf5::list_links(Handle(H5Gopen2(file_->id, group.c_str(), H5P_DEFAULT)), names), group);
    return names;
}

std::vector<std::string> StoreReader::list_own(const std::string& group) const {
    const auto held = hdf5::lock();
    std::vector<std::string> names = list(group);
    std::erase_if(names, [&](const std::string& name) {
        const hdf5::Inventory own = hdf5::own_objects(file_->id, group + "/" + name);
        return own.datasets.empty() && own.damaged.empty();
    });
    return names;
}

bool StoreReader::has_attribute(const std::string& object, const std::string& name) const {
    const auto held = hdf5::lock();
    return H5Aexists_by_name(file_->id, object.c_str(), name.c_str(), H5P_DEFAULT) > 0;
}

std::string StoreReader::attribute(const std::string& object, const std::string& name) const {
    const auto held = hdf5::lock();
    const Handle stored(H5Aopen_by_name(file_->id, object.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
    if (const std::optional<std::string> text = hdf5::read_text_attribute(stored)) return *text;
    fail_damaged(fmt::format("cannot read the attribute {} of {}", name, object));
}

std::vector<std::size_t> StoreReader::shape(const std::string& dataset) const {
    const auto held = hdf5::lock();
    std::vector<hsize_t> sizes(H5S_MAX_RANK);
    const int rank =
        H5Sget_simple_extent_dims(Handle(H5Dget_space(file_->dataset(dataset))), sizes.data(), nullptr);
    file_->require(rank >= 0, dataset);
    return {sizes.begin(), sizes.begin() + rank};
}

std::size_t StoreReader::size_as(const std::string& dataset, ElementType type,
                                 std::optional<std::size_t> rows) const {
    const auto held = hdf5::lock();
    std::vector<std::size_t> sizes = shape(dataset);
    if (rows && !sizes.empty()) sizes.front() = *rows;
    std::size_t bytes = H5Tget_size(hdf5::number_type(type));
    for (const std::size_t size : sizes) bytes *= size;
    return bytes;
}

void StoreReader::read_into(const std::string& dataset, ElementType type, void* values,
                            std::size_t bytes) const {
    const auto held = hdf5::lock();
    file_->require(size_as(dataset, type) == bytes, dataset);
    if (bytes == 0) return;
    file_->require(
        H5Dread(file_->dataset(dataset), hdf5::number_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0,
        dataset);
}

void StoreReader::read_rows_into(const std::string& dataset, ElementType type, void* values,
                                 std::size_t first, std::size_t count) const {
    const auto held = hdf5::lock();
    const std::vector<std::size_t> whole = shape(dataset);
    file_->require(!whole.empty() && first + count <= whole.front(), dataset);
    if (count == 0) return;
    std::vector<hsize_t> start(whole.size()), sizes(whole.begin(), whole.end());
    start.front() = first;
    sizes.front() = count;
    const Handle opened = file_->dataset(dataset);
    const Handle stored(H5Dget_space(opened));
    const Handle wanted(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
    file_->require(
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr, sizes.data(), nullptr) >= 0 &&
            H5Dread(opened, hdf5::number_type(type), wanted, stored, H5P_DEFAULT, values) >= 0,
        dataset);
}

Bytes StoreReader::raw(const std::string& dataset) const {
    const auto held = hdf5::lock();
    const Handle opened = file_->dataset(dataset);
    const Handle type(H5Dget_type(opened));
    file_->require(H5Tis_variable_str(type) == 0, dataset);
    Bytes bytes(H5Tget_size(type) * H5Sget_simple_extent_npoints(Handle(H5Dget_space(opened))));
    file_->require(bytes.empty() || H5Dread(opened, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) >= 0,
                   dataset);
    return bytes;
}

std::vector<std::string> StoreReader::texts(const std::string& dataset) const {
    const auto held = hdf5::lock();
    const Handle type(H5Dget_type(file_->dataset(dataset)));
    file_->require(H5Tget_class(type) == H5T_STRING, dataset);
    const std::size_t width = H5Tget_size(type);
    const Bytes bytes = raw(dataset);
    std::vector<std::string> values;
    for (std::size_t start = 0; start < bytes.size(); start += width) {
        values.emplace_back(&bytes[start], strnlen(&bytes[start], width));
    }
    return values;
}

std::string StoreReader::text(const std::string& dataset) const {
    const std::vector<std::string> values = texts(dataset);
    file_->require(values.size() == 1, dataset);
    return values.front();
}

bool StoreReader::matches_checksum(const std::string& group, std::vector<std::string> datasets) const {
    std::ranges::sort(datasets);
    std::uint32_t sum = 0;
    for (const std::string& path : datasets) {
        if (path == group + "/complete" || path == group + "/checksum") continue;
        const Bytes values = raw(path);
        sum = checksum(values.data(), values.size(), sum);
    }
    return sum == scalar<std::uint32_t>(group + "/checksum");
}

bool StoreReader::has_record(const std::string& group) const {
    const auto held = hdf5::lock();
    try {
        if (!has(group + "/complete") || scalar<std::uint8_t>(group + "/complete") != 1) return false;
        hdf5::Inventory found = hdf5::own_objects(file_->id, group);
        if (!found.damaged.empty()) return false;
        if (matches_checksum(group, found.datasets)) return true;
        // A tool that rewrites datasets keeps their values, but not the signs that they are esr's.
        found.datasets.insert(found.datasets.end(), found.others.begin(), found.others.end());
        return !found.others.empty() && matches_checksum(group, found.datasets);
    } catch (const InputError&) {
        return false;
    }
}

StoreReader::Extent StoreReader::extent(const std::string& dataset) const {
    const auto held = hdf5::lock();
    const Handle opened = file_->dataset(dataset);
    const haddr_t offset = H5Dget_offset(opened);
    if (offset == HADDR_UNDEF) {
        throw InputError(
            fmt::format("{}: {} was repacked, so the store can be read but not continued", path_, dataset));
    }
    return {offset, H5Dget_storage_size(opened)};
}

}  // namespace esr::inline store
