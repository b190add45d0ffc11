#include "snapshots/placement.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <ranges>
#include <set>

#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

void check(int result) {
  if (result < 0) throw_errno("it cannot be changed");
}

class Placer {
 public:
  Placer(const Store& store, std::span<const FileChange> changes, const Drafts& drafts,
         OnPlacementFailure on_failure)
      : store_{store}, changes_{changes}, drafts_{drafts}, on_failure_{on_failure} {}

  std::vector<PlacementFailure> run() && {
    for (const FileChange& change : changes_ | std::views::reverse) {
      const bool is_in_the_way = change.before.is_folder() != change.after.is_folder();
      if (change.before.exists() && (!change.after.exists() || is_in_the_way))
        attempt(change, &Placer::remove);
    }
    for (const FileChange& change : changes_) {
      if (change.after.exists() && !has_moved_with_folder(change)) attempt(change, &Placer::add);
    }
    // Last, because a folder's own mode may forbid writing into it.
    for (const auto& [folder, mode] : opened_ | std::views::reverse) ::chmod(folder.c_str(), mode);
    opened_.clear();
    is_setting_modes_ = true;
    for (const FileChange& change : changes_ | std::views::reverse) {
      if (needs_mode(change)) attempt(change, &Placer::set_mode);
    }
    flush_paths({touched_.begin(), touched_.end()});
    return std::move(failures_);
  }

 private:
  void attempt(const FileChange& change, void (Placer::*action)(const FileChange&)) {
    if (failed_.contains(change.path) ||
        (on_failure_ == OnPlacementFailure::stop && !failures_.empty()))
      return;
    try {
      real_ = store_.real_path(change.path);
      name_ = shell::base_name(real_);
      enter(std::string{parent_of(real_)}, change.after.exists());
      (this->*action)(change);
    } catch (const std::runtime_error& error) {
      // What follows the first sentence is advice for a model.
      const std::string_view text = error.what();
      failures_.push_back({change.path, std::string{text.substr(0, text.find(". "))}});
      failed_.insert(change.path);
    }
  }

  void enter(std::string folder, bool creates) {
    if (folder == entered_) return;
    folder_ = open_parent({"/", real_}, creates ? Missing::create : Missing::fail);
    entered_ = std::move(folder);
    touched_.insert(entered_);
    struct stat status{};
    check(::fstat(folder_.get(), &status));
    if (is_setting_modes_ || (status.st_mode & S_IRWXU) == S_IRWXU) return;
    opened_.emplace(entered_, status.st_mode & ALLPERMS);
    ::chmod(entered_.c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
  }

  /// Gives what is there now.
  [[nodiscard]] struct stat require_unchanged(const FileChange& change) const {
    struct stat status{};
    if (::fstatat(folder_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
    if (change.generated == 0 && !is_git_object(change.path) && Stamp::of(status) != change.seen)
      throw std::runtime_error{changed_by_another};
    return status;
  }

  void remove(const FileChange& change) {
    if (require_unchanged(change).st_mode == 0) return;
    const int result =
        ::unlinkat(folder_.get(), name_.c_str(), change.before.is_folder() ? AT_REMOVEDIR : 0);
    // A folder that still holds something, such as a file of the user's, simply stays.
    if (result == 0 || errno != ENOTEMPTY || change.after.exists()) check(result);
    if (result == 0) opened_.erase(real_);
  }

  void add(const FileChange& change) {
    const std::string draft = drafts_.folder.empty() ? "" : drafts_.of(real_);
    if (change.after.is_folder()) return add_folder(change, draft);
    const struct stat present = require_unchanged(change);
    if (change.in_place && S_ISREG(present.st_mode)) return overwrite(change, draft);
    if (change.link_to.empty() && drafts_.may_move &&
        ::renameat(AT_FDCWD, draft.c_str(), folder_.get(), name_.c_str()) == 0)
      return;
    ::unlinkat(folder_.get(), placement_draft, 0);
    try {
      write_beside(change, draft, present);
      check(::renameat(folder_.get(), placement_draft, folder_.get(), name_.c_str()));
    } catch (const std::runtime_error&) {
      ::unlinkat(folder_.get(), placement_draft, 0);
      throw;
    }
  }

  void add_folder(const FileChange& change, const std::string& draft) {
    if (change.before.is_folder()) return;
    if (drafts_.are_exact &&
        ::renameat2(AT_FDCWD, draft.c_str(), folder_.get(), name_.c_str(), RENAME_NOREPLACE) == 0) {
      moved_.insert(change.path);
    } else if (::mkdirat(folder_.get(), name_.c_str(), 0700) != 0 && errno != EEXIST) {
      check(-1);
    }
  }

  [[nodiscard]] Descriptor open_source(const FileChange& change, const std::string& draft) const {
    Descriptor source = open_regular_file(draft);
    if (!source) source = open_regular_file(store_.file_of(change.after));
    if (!source) throw std::runtime_error{"its content is not in " + store_.folder().string()};
    return source;
  }

  void write_beside(const FileChange& change, const std::string& draft,
                    const struct stat& present) {
    const FileState& wanted = change.after;
    if (wanted.is_symlink())
      return check(::symlinkat(wanted.content.c_str(), folder_.get(), placement_draft));
    if (!wanted.is_file()) return check(::mknodat(folder_.get(), placement_draft, wanted.mode, 0));
    if (!change.link_to.empty() && ::linkat(AT_FDCWD, store_.real_path(change.link_to).c_str(),
                                            folder_.get(), placement_draft, 0) == 0)
      return;
    const Descriptor file{
        ::openat(folder_.get(), placement_draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    check(file.get());
    // Only root may give a file away; for others it is right to become its owner.
    if (present.st_mode != 0) std::ignore = ::fchown(file.get(), present.st_uid, present.st_gid);
    if (S_ISREG(present.st_mode)) copy_attributes(folder_, name_, file);
    fill(file, open_source(change, draft), change);
  }

  void overwrite(const FileChange& change, const std::string& draft) {
    const Descriptor source = open_source(change, draft);
    const Descriptor file{
        ::openat(folder_.get(), name_.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    check(file.get());
    fill(file, source, change);
  }

  void fill(const Descriptor& file, const Descriptor& source, const FileChange& change) {
    copy_bytes(source, file);
    if (change.in_place) check(::ftruncate(file.get(), ::lseek(source.get(), 0, SEEK_END)));
    check(::fchmod(file.get(), change.after.mode & ALLPERMS));
    set_modified_time(file, change.modified != 0 ? change.modified : Store::time_of(change.after));
    if (changes_.size() <= max_single_flushes) {
      check(::fsync(file.get()));
    } else {
      touched_.insert(real_);
    }
  }

  [[nodiscard]] bool has_moved_with_folder(const FileChange& change) const {
    for (auto above = parent_of(change.path); !moved_.empty() && !above.empty();
         above = parent_of(above)) {
      if (moved_.contains(above)) return true;
    }
    return false;
  }

  /// A draft has been opened up, so that it could be read.
  [[nodiscard]] bool needs_mode(const FileChange& change) const {
    const FileState& wanted = change.after;
    if (!wanted.is_folder()) return wanted.is_file() && (wanted.mode & S_IRUSR) == 0;
    return (wanted.mode & S_IRWXU) != S_IRWXU || !has_moved_with_folder(change);
  }

  void set_mode(const FileChange& change) {
    check(::fchmodat(folder_.get(), name_.c_str(), change.after.mode & ALLPERMS,
                     AT_SYMLINK_NOFOLLOW));
  }

  const Store& store_;
  std::span<const FileChange> changes_;
  const Drafts& drafts_;
  OnPlacementFailure on_failure_;

  // Of the change at hand.
  std::string real_;
  std::string name_;
  std::string entered_;
  Descriptor folder_;

  bool is_setting_modes_ = false;
  /// Read-only folders that had to be opened up, with their modes.
  std::map<std::string, unsigned> opened_;
  std::set<std::string> touched_;
  std::set<std::string_view> moved_;
  std::set<std::string_view> failed_;
  std::vector<PlacementFailure> failures_;
};

}  // namespace

std::vector<PlacementFailure> place(const Store& store, std::span<const FileChange> changes,
                                    const Drafts& drafts, OnPlacementFailure on_failure) {
  return Placer{store, changes, drafts, on_failure}.run();
}

}  // namespace tenter
