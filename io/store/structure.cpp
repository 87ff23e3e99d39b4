#include "io/store/structure.hpp"

#include <hdf5_hl.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "io/store/hdf5_handle.hpp"

namespace esr {
namespace {

using hdf5::Handle;

/// Room below this size may be cut from space that HDF5 has used before, so it is zeroed. Larger room comes
/// from the end of the file, which reads as zeros without a write.
constexpr std::size_t kZeroedBytes = 1 << 16;

void check(hid_t status, const std::string& object) {
    if (status < 0) throw std::system_error(errno != 0 ? errno : EIO, std::generic_category(), object);
    errno = 0;
}

/// Without times in them, two stores of one run differ only in their command lines.
Handle creation_properties(hid_t kind) {
    Handle properties(H5Pcreate(kind));
    H5Pset_obj_track_times(properties, false);
    return properties;
}

Handle utf8_names() {
    Handle properties(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_char_encoding(properties, H5T_CSET_UTF8);
    return properties;
}

void write_attribute(hid_t object, const std::string& name, hid_t type, const void* value) {
    if (H5Aexists(object, name.c_str()) > 0) check(H5Adelete(object, name.c_str()), name);
    const Handle attribute(
        H5Acreate2(object, name.c_str(), type, Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(attribute, type, value), name);
}

void write_text_attribute(hid_t object, const std::string& name, const std::string& value) {
    const char* text = value.c_str();
    write_attribute(object, name, hdf5::text_type(H5T_VARIABLE), static_cast<const void*>(&text));
}

void make_parents(hid_t file, const std::string& path) {
    for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
        const std::string group = path.substr(0, end);
        if (H5Lexists(file, group.c_str(), H5P_DEFAULT) > 0) continue;
        const Handle properties = creation_properties(H5P_GROUP_CREATE);
        H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
        check(Handle(H5Gcreate2(file, group.c_str(), utf8_names(), properties, H5P_DEFAULT)), group);
    }
}

void add_dataset(hid_t file, const Dataset& dataset) {
    if (!dataset.values.empty() && dataset.values.size() != dataset.bytes()) {
        throw std::logic_error(dataset.path + ": the values do not match the axes");
    }
    make_parents(file, dataset.path);
    std::vector<hsize_t> sizes;
    for (const Axis& axis : dataset.axes) sizes.push_back(axis.size);
    const Handle space(sizes.empty()
                           ? H5Screate(H5S_SCALAR)
                           : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
    const Handle type = dataset.type == ElementType::text ? hdf5::text_type(dataset.element_size)
                                                          : Handle(H5Tcopy(hdf5::number_type(dataset.type)));
    const Handle properties = creation_properties(H5P_DATASET_CREATE);
    H5Pset_layout(properties, H5D_CONTIGUOUS);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    Handle made(H5Dcreate2(file, dataset.path.c_str(), type, space, utf8_names(), properties, H5P_DEFAULT));
    check(made, dataset.path);

    const Bytes zeros(dataset.bytes() < kZeroedBytes ? dataset.bytes() : 0);
    const Bytes& values = dataset.values.empty() ? zeros : dataset.values;
    if (!values.empty())
        check(H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), dataset.path);
    write_text_attribute(made, "description", dataset.description);
    if (!dataset.units.empty()) write_text_attribute(made, "units", dataset.units);
    for (unsigned axis = 0; axis < sizes.size(); ++axis) {
        check(H5DSset_label(made, axis, dataset.axes[axis].label.c_str()), dataset.path);
    }
    check(H5Dclose(made.release()), dataset.path);
}

void attach_scales(hid_t file, const Dataset& dataset) {
    for (unsigned index = 0; index < dataset.axes.size(); ++index) {
        const Axis& axis = dataset.axes[index];
        if (axis.scale.empty() || axis.scale == dataset.path) continue;
        const Handle scale(H5Dopen2(file, axis.scale.c_str(), H5P_DEFAULT));
        check(scale, axis.scale);
        if (H5DSis_scale(scale) <= 0) check(H5DSset_scale(scale, axis.label.c_str()), axis.scale);
        check(H5DSattach_scale(Handle(H5Dopen2(file, dataset.path.c_str(), H5P_DEFAULT)), scale, index),
              dataset.path);
    }
}

/// A scale lists its datasets, and HDF5 does not take a deleted one off that list.
void detach_scales(hid_t object) {
    if (H5Iget_type(object) == H5I_GROUP) {
        H5G_info_t info{};
        H5Gget_info(object, &info);
        for (hsize_t link = 0; link < info.nlinks; ++link) {
            detach_scales(Handle(H5Oopen_by_idx(object, ".", H5_INDEX_NAME, H5_ITER_INC, link, H5P_DEFAULT)));
        }
        return;
    }
    const int rank = H5Sget_simple_extent_ndims(Handle(H5Dget_space(object)));
    for (int axis = 0; axis < rank; ++axis) {
        std::vector<Handle> scales;
        const auto collect = [](hid_t, unsigned, hid_t scale, void* found) -> herr_t {
            static_cast<std::vector<Handle>*>(found)->emplace_back(H5Oopen(scale, ".", H5P_DEFAULT));
            return 0;
        };
        H5DSiterate_scales(object, axis, nullptr, collect, &scales);
        for (const Handle& scale : scales) check(H5DSdetach_scale(object, scale, axis), "a dimension scale");
    }
}

Handle open_file(const std::string& path) {
    Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, hdf5::file_access()));
    check(file, path);
    return file;
}

Handle create_file(const std::string& path) {
    Handle file(
        H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_properties(H5P_FILE_CREATE), hdf5::file_access()));
    check(file, path);
    write_text_attribute(file, "format", "esr");
    write_attribute(file, "format_version", H5T_STD_I32LE, &kFormatVersion);
    return file;
}

}  // namespace

void change_structure(const std::string& path, bool create, const Restructuring& change) {
    const auto held = hdf5::lock();
    errno = 0;
    // HDF5 forgets free space on closing, so after this no new dataset can land on a removed one's bytes.
    if (!create && !change.remove.empty()) {
        Handle file = open_file(path);
        for (const std::string& object : change.remove) {
            if (H5Lexists(file, object.c_str(), H5P_DEFAULT) <= 0) continue;
            detach_scales(Handle(H5Oopen(file, object.c_str(), H5P_DEFAULT)));
            check(H5Ldelete(file, object.c_str(), H5P_DEFAULT), object);
        }
        check(H5Fclose(file.release()), path);
    }
    Handle file = create ? create_file(path) : open_file(path);
    for (const Dataset& dataset : change.add) add_dataset(file, dataset);
    for (const Dataset& dataset : change.add) attach_scales(file, dataset);
    for (const Attribute& attribute : change.attributes) {
        write_text_attribute(Handle(H5Oopen(file, attribute.object.c_str(), H5P_DEFAULT)), attribute.name,
                             attribute.value);
    }
    check(H5Fclose(file.release()), path);
}

}  // namespace esr
