#include "snapshots/restore.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ranges>

#include <tenter/tools/files.hpp>

#include "async/blocking.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// How much is read from the store at a time.
constexpr std::uint64_t batch_bytes = std::uint64_t{32} << 20U;

void check(int result) {
  if (result != 0) throw_errno("it cannot be changed");
}

void set_mode(const ResolvedPath& path, unsigned mode) {
  check(::fchmodat(open_parent(path, Missing::fail).get(), path.real.filename().c_str(),
                   mode & ALLPERMS, AT_SYMLINK_NOFOLLOW));
}

/// Its functions block.
class Restorer {
 public:
  Restorer(const fs::path& workspace, UndoReport& report)
      : workspace_{workspace}, report_{report} {}

  /// A call may have made a folder read-only. Parents go first.
  void open_folders(std::span<const FileChange> changes) {
    for (const FileChange& change : changes) {
      if (!change.after.is_folder() || (change.after.mode & S_IRWXU) == S_IRWXU) continue;
      attempt(change,
              [&](const ResolvedPath& path) { set_mode(path, change.after.mode | S_IRWXU); });
    }
  }

  /// Removes what should not be there, or is of the wrong kind. Children go before their folders.
  void clear(std::span<const FileChange> changes) {
    for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
      const bool is_replaced_in_one_step =
          S_ISREG(change->after.mode) && S_ISREG(change->before.mode);
      const bool stays_folder = change->after.is_folder() && change->before.is_folder();
      if (!change->after.exists() || is_replaced_in_one_step || stays_folder) continue;
      attempt(*change, [&](const ResolvedPath& path) {
        const Descriptor folder = open_parent(path, Missing::fail);
        const int result = ::unlinkat(folder.get(), path.real.filename().c_str(),
                                      change->after.is_folder() ? AT_REMOVEDIR : 0);
        // A folder that still holds something, such as ignored files, simply stays.
        if (result != 0 && errno == ENOTEMPTY) return;
        check(result);
        if (!change->before.exists() && !change->after.is_folder())
          report_.removed.push_back(change->path);
      });
    }
  }

  /// `contents` has the bytes of each change that needs some, in order.
  void put_back(std::span<const FileChange> changes, std::span<const std::string> contents) {
    for (auto content = contents.begin(); const FileChange& change : changes) {
      const FileState& wanted = change.before;
      const std::string_view bytes = wanted.has_object() ? *content++ : std::string_view{};
      if (!wanted.exists() || (wanted.is_folder() && change.after.is_folder())) continue;
      attempt(change, [&](const ResolvedPath& path) {
        if (wanted.has_object()) {
          write_atomically(path, bytes, wanted.mode & ALLPERMS);
        } else {
          const Descriptor folder = open_parent(path, Missing::create);
          const std::string name = path.real.filename();
          check(wanted.is_folder()
                    ? ::mkdirat(folder.get(), name.c_str(), 0700)
                    : ::symlinkat(wanted.content.c_str(), folder.get(), name.c_str()));
        }
        if (!wanted.is_folder()) report_.restored.push_back(change.path);
      });
    }
  }

  /// Last, because a folder's own mode may forbid writing into it.
  void set_folder_modes(std::span<const FileChange> changes) {
    for (const FileChange& change : changes | std::views::reverse) {
      if (!change.before.is_folder()) continue;
      attempt(change, [&](const ResolvedPath& path) {
        set_mode(path, change.before.mode);
        if (change.after.is_folder()) report_.restored.push_back(change.path + '/');
      });
    }
  }

 private:
  template <class Action>
  void attempt(const FileChange& change, Action action) {
    try {
      action(ResolvedPath{workspace_, (workspace_ / change.path).lexically_normal()});
    } catch (const std::runtime_error& error) {
      // What follows the first sentence is advice for a model.
      const std::string_view text = error.what();
      report_.failed.push_back({change.path, std::string{text.substr(0, text.find(". "))}});
    }
  }

  const fs::path& workspace_;
  UndoReport& report_;
};

}  // namespace

Task<> restore(const Git& git, const fs::path& workspace, std::span<const FileChange> changes,
               UndoReport& report) {
  Restorer restorer{workspace, report};
  co_await blocking([&] {
    restorer.open_folders(changes);
    restorer.clear(changes);
  });
  for (auto rest = changes; !rest.empty();) {
    std::vector<std::string> ids;
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; count < rest.size() && bytes < batch_bytes; ++count) {
      const FileState& wanted = rest[count].before;
      if (wanted.has_object()) ids.push_back(wanted.content);
      bytes += wanted.size;
    }
    std::vector<std::string> contents;
    try {
      if (!ids.empty()) contents = co_await git.load(ids);
      co_await blocking([&] { restorer.put_back(rest.first(count), contents); });
    } catch (const std::runtime_error& error) {
      for (const FileChange& change : rest.first(count)) {
        if (change.before.exists()) report.failed.push_back({change.path, error.what()});
      }
    }
    rest = rest.subspan(count);
  }
  co_await blocking([&] { restorer.set_folder_modes(changes); });
}

}  // namespace tenter
