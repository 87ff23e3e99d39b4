#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "io/store/reader.hpp"

namespace esr::inline store {

/// Ends the refusal of a store that does not fit the command.
inline constexpr const char* kOtherNameOrRedo =
    "choose another name with -o, or give --redo to start it again";

struct Attribute {
    std::string object;
    std::string name;
    std::string value;
};

/// A change to what the store is made of.
struct Restructuring {
    /// Groups or datasets; those that are absent are skipped. What users have added stays, with its groups.
    std::vector<std::string> remove;
    /// Groups are made as needed. An object that has the name of one is renamed NAME.kept.
    Datasets add;
    std::vector<Attribute> attributes;

    [[nodiscard]] bool empty() const { return remove.empty() && add.empty() && attributes.empty(); }
};

/// Adds the room for a record: a group whose datasets `StoreWriter::fill` writes once, as a whole.
/// Their values here are placeholders, and may be empty.
void reserve_record(Datasets& datasets, const std::string& group, Datasets members);

/// Adds a record whose values are already known.
void add_record(Datasets& datasets, const std::string& group, Datasets members);

/// Scattered elements of one dataset.
struct Patch {
    std::string dataset;
    std::size_t element_size = 0;
    std::vector<std::size_t> indices;  ///< Ascending.
    Bytes values;
};

/// Sets these elements of GROUP/done.
inline Patch done_patch(const std::string& group, const std::vector<std::size_t>& indices, bool done) {
    return {group + "/done", 1, indices, Bytes(indices.size(), done ? 1 : 0)};
}

/// The one writer of a store, for any study. HDF5 never changes a byte that the live file uses: a new
/// structure is appended and then made current, or else a finished copy is renamed over the file. Values go
/// to fixed offsets, data before done marks. So the file is whole after a kill at any moment. Any thread may
/// call any member.
class StoreWriter {
public:
    enum class Existing : std::uint8_t { resume, replace };

    /// Takes the lock, and opens the store if there is one. The first `restructure` creates it otherwise.
    /// A file that is to be replaced, store or not, stays as it is until then.
    explicit StoreWriter(const std::string& path, Existing existing = Existing::resume);
    ~StoreWriter();

    /// The store as it now stands, or null before its creation.
    [[nodiscard]] std::shared_ptr<const StoreReader> reader() const;

    /// Datasets on the alignment's axes come and go at the cost of a copy of the store, so a run declares
    /// them at its start. appender.hpp has the other such cases.
    void restructure(const Restructuring& change);

    /// Deletes a store that holds nothing worth keeping. Nothing may be written afterwards.
    void discard();

    /// Throws unless the disk has this much room beside the store.
    void require_room(double bytes) const;

    /// Writes every dataset of a reserved record, then its checksum, then its `complete` mark. Where the
    /// room is missing or damaged, the record is made anew.
    void fill(const std::string& group, const Datasets& members);

    /// Returns once the patches are on the disk.
    void write(const std::vector<Patch>& patches);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Throws if a job is writing to this store. `path` has its links resolved.
void require_idle_store(const std::string& path);

}  // namespace esr::inline store
