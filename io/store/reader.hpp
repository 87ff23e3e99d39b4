#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/store/dataset.hpp"

namespace esr::inline store {

inline constexpr int kFormatVersion = 1;

/// For commands that must not write their output over a store.
bool is_hdf5_file(const std::string& path);

/// A store of any study, open for reading, also while a job writes to it. It takes no lock, and any
/// thread may use it. A file that is not a whole store, or lacks what is asked for, gives `InputError`.
class StoreReader {
public:
    explicit StoreReader(const std::string& path);
    ~StoreReader();

    [[nodiscard]] const std::string& path() const { return path_; }
    /// False also for an object that is too damaged to open.
    [[nodiscard]] bool has(const std::string& path) const;
    /// The names in a group, in the order of their creation; none where the group is absent.
    [[nodiscard]] std::vector<std::string> list(const std::string& group) const;
    /// Those of them under which esr has written something.
    [[nodiscard]] std::vector<std::string> list_own(const std::string& group) const;
    /// A text attribute, such as "command_line" or "program_version" of "/".
    [[nodiscard]] std::string attribute(const std::string& object, const std::string& name) const;
    [[nodiscard]] bool has_attribute(const std::string& object, const std::string& name) const;
    [[nodiscard]] std::vector<std::size_t> shape(const std::string& dataset) const;

    /// All values, row-major. `T` is as in `array_dataset`.
    template <class T>
    [[nodiscard]] std::vector<T> read(const std::string& dataset) const {
        std::vector<T> values(size_as(dataset, element_type<T>()) / sizeof(T));
        read_into(dataset, element_type<T>(), values.data(), values.size() * sizeof(T));
        return values;
    }
    /// The same for `count` places along the first axis, from `first` on.
    template <class T>
    [[nodiscard]] std::vector<T> read_rows(const std::string& dataset, std::size_t first,
                                           std::size_t count) const {
        std::vector<T> values(size_as(dataset, element_type<T>(), count) / sizeof(T));
        read_rows_into(dataset, element_type<T>(), values.data(), first, count);
        return values;
    }
    template <class T>
    [[nodiscard]] T scalar(const std::string& dataset) const {
        T value{};
        read_into(dataset, element_type<T>(), &value, sizeof value);
        return value;
    }
    [[nodiscard]] bool flag(const std::string& dataset) const { return scalar<std::uint8_t>(dataset) != 0; }
    [[nodiscard]] std::vector<std::string> texts(const std::string& dataset) const;
    [[nodiscard]] std::string text(const std::string& dataset) const;

    /// Whether a record (see `StoreWriter::fill`) is there, is marked complete, and matches its checksum.
    /// What users have added to its group does not count.
    [[nodiscard]] bool has_record(const std::string& group) const;

    /// Where a dataset's bytes lie in the file.
    struct Extent {
        std::uint64_t offset = 0;
        std::size_t bytes = 0;
    };
    [[nodiscard]] Extent extent(const std::string& dataset) const;

    /// Throws `InputError`, which says that the store is not whole, and why.
    [[noreturn]] void fail_damaged(const std::string& cause) const;

private:
    [[nodiscard]] std::size_t size_as(const std::string& dataset, ElementType type,
                                      std::optional<std::size_t> rows = {}) const;
    [[nodiscard]] Bytes raw(const std::string& dataset) const;
    [[nodiscard]] bool matches_checksum(const std::string& group, std::vector<std::string> datasets) const;
    void read_into(const std::string& dataset, ElementType type, void* values, std::size_t bytes) const;
    void read_rows_into(const std::string& dataset, ElementType type, void* values, std::size_t first,
                        std::size_t count) const;

    std::string path_;
    struct File;
    std::unique_ptr<File> file_;
};

}  // namespace esr::inline store
