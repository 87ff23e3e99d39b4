#include "io/store/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <system_error>

#include "engine/core/error.hpp"
#include "io/store/appender.hpp"
#include "io/store/posix_file.hpp"
#include "io/store/structure.hpp"

namespace esr::inline store {
namespace {

namespace fs = std::filesystem;

/// Elements this close are written as one span, up to the longest.
constexpr std::size_t kLargestGap = 1 << 12;
constexpr std::size_t kLongestSpan = 1 << 20;

std::unique_ptr<FileLock> lock_store(const std::string& path, const std::string& name) {
    return std::make_unique<FileLock>(
        path + ".esr-lock",
        name + ": another job is writing to this store; wait for it to end, or choose another name");
}

/// Gives a failure of the system the store's name, and says what is left.
template <class Action>
void explaining_failure(const std::string& store, const Action& action) {
    try {
        action();
    } catch (const std::system_error& error) {
        std::error_code unknown;
        throw std::runtime_error(fmt::format(
            "{}: cannot write the store: {}{}", store, error.code().message(),
            fs::exists(store, unknown) ? ". What it holds is safe; mend this and repeat the command to go on"
                                       : ""));
    }
}

void write_patch(const PosixFile& file, StoreReader::Extent extent, const Patch& patch) {
    const std::size_t size = patch.element_size;
    const std::vector<std::size_t>& indices = patch.indices;
    if (patch.values.size() != indices.size() * size || !std::ranges::is_sorted(indices) ||
        (indices.back() + 1) * size > extent.bytes) {
        throw std::logic_error(patch.dataset + ": a patch does not fit its dataset");
    }
    const auto is_next = [](std::size_t index, std::size_t next) { return next == index + 1; };
    Bytes span;
    for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
        while (last + 1 < indices.size() && (indices[last + 1] - indices[last]) * size <= kLargestGap &&
               (indices[last + 1] - indices[first]) * size <= kLongestSpan) {
            ++last;
        }
        const std::uint64_t offset = extent.offset + indices[first] * size;
        if (std::adjacent_find(&indices[first], &indices[last] + 1, std::not_fn(is_next)) ==
            &indices[last] + 1) {
            file.write(offset, &patch.values[first * size], (last - first + 1) * size);
            continue;
        }
        // What lies between the elements is written back unchanged, so a kill cannot harm it.
        span.resize((indices[last] - indices[first] + 1) * size);
        file.read(offset, span.data(), span.size());
        for (std::size_t k = first; k <= last; ++k) {
            std::copy_n(&patch.values[k * size], size, &span[(indices[k] - indices[first]) * size]);
        }
        file.write(offset, span.data(), span.size());
    }
}

Dataset record_checksum(const std::string& group, std::uint32_t sum) {
    return scalar_dataset(group + "/checksum", sum,
                          "CRC-32 of the record's other datasets, in the order of their paths");
}

Dataset record_mark(const std::string& group, std::uint8_t complete) {
    return scalar_dataset(group + "/complete", complete, "1 once the group is safely on disk");
}

void append_record(Datasets& datasets, const std::string& group, Datasets members, std::uint32_t sum,
                   std::uint8_t complete) {
    Dataset listing = record_checksum(group, sum);
    for (const Dataset& member : members) listing.members += member.path.substr(group.size() + 1) + "\n";
    append(datasets, std::move(members));
    append(datasets, {std::move(listing), record_mark(group, complete)});
}

Patch whole(const Dataset& dataset) { return {dataset.path, dataset.values.size(), {0}, dataset.values}; }

}  // namespace

void reserve_record(Datasets& datasets, const std::string& group, Datasets members) {
    append_record(datasets, group, std::move(members), 0, 0);
}

void add_record(Datasets& datasets, const std::string& group, Datasets members) {
    const std::uint32_t sum = checksum(members);
    append_record(datasets, group, std::move(members), sum, 1);
}

struct StoreWriter::State {
    std::string name;  ///< As the user gave it.
    fs::path path;     ///< With links resolved, so that all names of one store share one lock.
    std::unique_ptr<FileLock> lock;
    std::unique_ptr<PosixFile> file;  ///< The store, or the file that it is to replace.
    std::unique_ptr<Appender> appender;
    std::shared_ptr<const StoreReader> reader;
    mutable std::mutex mutex;

    [[nodiscard]] std::string draft() const { return path.string() + ".esr-new"; }

    void open(Appender::Margin margin) {
        reader = std::make_shared<StoreReader>(name);
        auto opened = std::make_unique<PosixFile>(path, O_RDWR);
        appender = std::make_unique<Appender>(path, draft(), *opened, margin);
        file = std::move(opened);
    }

    void write_draft(const Restructuring& change, bool mend) const {
        const PosixFile copy(draft(), O_RDWR | O_CREAT | O_EXCL);
        copy.copy_permissions(path);
        if (reader) copy.copy_from(*file, bytes_in_use(*file));
        if (mend) mend_groups(draft(), change);
        change_structure(draft(), !reader, change);
        copy.allocate(0, copy.size());
        add_margin(copy);
        copy.sync();
    }

    void replace(const Restructuring& change) {
        try {
            write_draft(change, false);
        } catch (const std::system_error& error) {
            // Damage shows as a failure of HDF5 with no cause in the system, and may leave half a change.
            if (!reader || error.code() != std::errc::io_error) throw;
            fs::remove(draft());
            write_draft(change, true);
        }
        if (fs::exists(path) && !(file && file->is_at(path))) {
            throw std::runtime_error(
                name + ": another file took the store's place during the run, and is left as it is");
        }
        fs::rename(draft(), path);
        PosixFile(path.parent_path(), O_RDONLY | O_DIRECTORY).sync();
        open(Appender::Margin::blank);
    }

    void restructure(const Restructuring& change) {
        if (appender && appender->append(change)) {
            reader = std::make_shared<StoreReader>(name);
        } else {
            replace(change);
        }
    }
};

StoreWriter::StoreWriter(const std::string& path, Existing existing) : state_(std::make_unique<State>()) {
    state_->name = path;
    explaining_failure(path, [&] {
        state_->path = fs::weakly_canonical(fs::absolute(path.empty() ? "." : path));
        if (!fs::is_directory(state_->path.parent_path())) {
            throw InputError(
                fmt::format("{}: the folder {} does not exist", path, state_->path.parent_path().string()));
        }
        // A file that is no store is refused before anything is put beside it.
        const bool replacing = existing == Existing::replace && fs::is_regular_file(state_->path);
        if (!replacing && fs::exists(fs::symlink_status(state_->path))) static_cast<void>(StoreReader(path));
        state_->lock = lock_store(state_->path, path);
        const bool had_draft = unlink(state_->draft().c_str()) == 0;
        if (replacing) {
            state_->file = std::make_unique<PosixFile>(state_->path, O_RDWR);
        } else if (fs::exists(state_->path)) {
            state_->open(Appender::Margin::unknown);
            // A killed job leaves one. But where locks fail, its job may still be appending to this file.
            if (had_draft) state_->appender.reset();
        }
    });
}

void require_idle_store(const std::string& path) { lock_store(path, path); }

StoreWriter::~StoreWriter() = default;

std::shared_ptr<const StoreReader> StoreWriter::reader() const {
    const std::lock_guard held(state_->mutex);
    return state_->reader;
}

void StoreWriter::restructure(const Restructuring& change) {
    const std::lock_guard held(state_->mutex);
    try {
        explaining_failure(state_->name, [&] { state_->restructure(change); });
    } catch (...) {
        unlink(state_->draft().c_str());
        throw;
    }
}

void StoreWriter::discard() {
    const std::lock_guard held(state_->mutex);
    if (state_->reader && state_->file->is_at(state_->path)) fs::remove(state_->path);
}

void StoreWriter::require_room(double bytes) const {
    std::error_code unknown;
    const fs::space_info space = fs::space(state_->path.parent_path(), unknown);
    if (unknown || space.capacity == 0 || static_cast<double>(space.available) >= bytes) return;
    throw std::runtime_error(
        fmt::format("{}: no space left on the disk: it has {:.1f} MB free, and the store needs "
                    "{:.1f} MB more",
                    state_->name, space.available / 1e6, (bytes - space.available) / 1e6));
}

void StoreWriter::fill(const std::string& group, const Datasets& members) {
    const auto has_room = [store = reader()](const Dataset& dataset) {
        try {
            return dataset.bytes() == 0 || store->extent(dataset.path).bytes == dataset.values.size();
        } catch (const InputError&) {
            return false;
        }
    };
    const Dataset sum = record_checksum(group, checksum(members));
    const Dataset mark = record_mark(group, 1);
    if (std::ranges::all_of(members, has_room) && has_room(sum) && has_room(mark)) {
        explaining_failure(state_->name, [&] {
            const std::lock_guard held(state_->mutex);
            for (const Dataset& member : members) {
                if (member.bytes() == 0) continue;
                state_->file->write(state_->reader->extent(member.path).offset, member.values.data(),
                                    member.values.size());
            }
        });
        write({whole(sum)});
        write({whole(mark)});
        if (reader()->has_record(group)) return;
    }
    Restructuring change{{group}};
    add_record(change.add, group, members);
    restructure(change);
}

void StoreWriter::write(const std::vector<Patch>& patches) {
    const std::lock_guard held(state_->mutex);
    explaining_failure(state_->name, [&] {
        for (const Patch& patch : patches) {
            if (!patch.indices.empty())
                write_patch(*state_->file, state_->reader->extent(patch.dataset), patch);
        }
        state_->file->sync();
    });
}

}  // namespace esr::inline store
