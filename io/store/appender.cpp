#include "io/store/appender.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "io/store/new_groups.hpp"
#include "io/store/overlay.hpp"
#include "io/store/structure.hpp"

namespace esr::inline store {
namespace {

using namespace hdf5;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t kMargin = 8 << 20;
/// How long a reader may take between noting the file's size and reading its superblock.
constexpr std::chrono::milliseconds kReadersDelay{200};

/// A file that only one process can have made.
class Token {
public:
    explicit Token(const std::string& path) : path_(path), file_(path, O_RDWR | O_CREAT | O_EXCL) {}
    ~Token() {
        if (file_.is_at(path_)) unlink(path_.c_str());
    }
    Token(const Token&) = delete;
    Token& operator=(const Token&) = delete;

private:
    std::string path_;
    PosixFile file_;
};

void try_to_lengthen(const PosixFile& file, std::uint64_t size) {
    try {
        file.resize(size);
    } catch (const std::system_error&) {
        return;  // A limit on the size of files. The store itself may still fit.
    }
}

/// Writes the changed store's new parts behind the old, and gives the superblock that would make it current.
std::optional<Superblock> write_behind(const std::string& path, const PosixFile& file, const Superblock& old,
                                       hid_t store, const GroupPlan& plan, const Restructuring& change) {
    // HDF5 counts the new links in the headers of the objects that stay. Those changes are dropped, since
    // each new link takes the place of an old one.
    std::uint64_t root = 0;
    Superblock regrouped = edit_through_overlay(path, file, old, old.end(), [&](hid_t edited) {
                               root = make_new_groups(store, edited, plan);
                           }).superblock;
    regrouped.set_root(root);
    const OverlayOutcome added = edit_through_overlay(path, file, regrouped, old.end(), [&](hid_t edited) {
        check_new_groups(store, edited, plan);
        add_objects(edited, change);
    });
    if (added.withheld_changes) return std::nullopt;
    return added.superblock;
}

}  // namespace

void add_margin(const PosixFile& file) { try_to_lengthen(file, file.size() + kMargin); }

std::uint64_t bytes_in_use(const PosixFile& file) {
    const std::optional<Superblock> superblock = Superblock::read(file);
    return superblock ? superblock->end() : file.size();
}

Appender::Appender(std::string path, std::string token, const PosixFile& file, Margin margin)
    : path_(std::move(path)),
      token_(std::move(token)),
      file_(file),
      superblock_(Superblock::read(file)),
      margin_(margin),
      settled_size_(file.size()) {}

Appender::~Appender() {
    if (margin_ != Margin::blank) return;
    try {
        const Token token(token_);
        if (is_as_left()) cut_margin();
    } catch (const std::system_error&) {
        return;  // The store is whole with its margin too.
    }
}

bool Appender::is_as_left() const {
    const std::optional<Superblock> now = Superblock::read(file_);
    return now && superblock_ && now->bytes == superblock_->bytes && now->is_plain() &&
           now->end() <= file_.size();
}

void Appender::cut_margin() {
    settled_size_ = superblock_.value().end();
    if (file_.size() > settled_size_) file_.resize(settled_size_);
}

bool Appender::append(const Restructuring& change) {
    const Token token(token_);
    if (!is_as_left() || !file_.is_at(path_)) return false;
    const Superblock old = superblock_.value();
    std::optional<Superblock> next;
    std::uint64_t size_before = 0;
    try {
        const auto held = hdf5::lock();
        errno = 0;
        const Handle store = open_file(path_, H5F_ACC_RDONLY);
        const std::optional<GroupPlan> plan = plan_new_groups(store, change);
        if (!plan) return false;
        // Users may not change a store while it is being written, so one look is enough.
        if (!has_references_) has_references_ = has_users_references(store);
        if (*has_references_) return false;

        // Large datasets are not filled, so they need zeros under them.
        if (margin_ == Margin::unknown) cut_margin();
        margin_ = Margin::unknown;
        size_before = file_.size();
        next = write_behind(path_, file_, old, store, *plan, change);
        if (next) file_.allocate(old.end(), next->end());
    } catch (const std::system_error& error) {
        if (size_before > 0) cut_margin();
        // A copy can mend what HDF5 stumbles over, but would find no more room than this did.
        if (dynamic_cast<const WriteError*>(&error) != nullptr) throw;
        return false;
    }
    if (!next || !file_.is_at(path_)) {
        cut_margin();
        return false;
    }
    if (file_.size() < next->end() + kMargin / 2) try_to_lengthen(file_, next->end() + kMargin);
    if (file_.size() > size_before) grown_ = Clock::now();
    file_.sync();
    await_readers(next->end());
    file_.write(0, next->bytes.data(), next->bytes.size());
    superblock_ = next;
    margin_ = Margin::blank;
    file_.sync();
    return true;
}

void Appender::await_readers(std::uint64_t end) {
    if (end > settled_size_) std::this_thread::sleep_until(grown_ + kReadersDelay);
    if (Clock::now() >= grown_ + kReadersDelay) settled_size_ = file_.size();
}

}  // namespace esr::inline store
