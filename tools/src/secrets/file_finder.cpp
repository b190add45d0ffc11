#include <sys/stat.h>

#include <deque>
#include <mutex>
#include <unordered_map>

#include <tenter/io/files.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/file_redaction.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view skipped_folders =
    ".git|node_modules|bower_components|.venv|venv|site-packages|__pycache__|.tox|.nox";

struct Listing {
  /// The folder's ctime; 0 if that was too fresh to rely on.
  std::int64_t changed = 0;
  std::vector<fs::path> picked;
  std::vector<std::string> folders;
};

}  // namespace

struct FileFinder::Memory {
  FilePicker picks;
  std::mutex mutex;
  /// By the workspace and the folder.
  std::unordered_map<std::string, std::shared_ptr<const Listing>> listings;

  std::shared_ptr<const Listing> listing_of(const std::string& folder, const fs::path& workspace) {
    struct stat status{};
    ::lstat(folder.c_str(), &status);
    const std::int64_t changed = nanoseconds_of(status.st_ctim);
    const std::string key = workspace.native() + '\0' + folder;
    std::unique_lock lock{mutex};
    if (const auto known = listings.find(key);
        known != listings.end() && known->second->changed == changed)
      return known->second;
    lock.unlock();

    Listing listing{changed < file_clock_now() ? changed : 0};
    std::error_code error;
    for (fs::directory_iterator at{folder, error}, end; !error && at != end; at.increment(error)) {
      std::error_code gone;
      if (picks(at->path(), workspace)) {
        listing.picked.push_back(at->path());
      } else if (!at->is_symlink(gone) && at->is_directory(gone) &&
                 !shell::one_of(at->path().filename().native(), skipped_folders)) {
        listing.folders.push_back(at->path());
      }
    }
    lock.lock();
    if (listings.size() >= 2 * max_folders) listings.clear();
    return listings[key] = std::make_shared<const Listing>(std::move(listing));
  }
};

FileFinder::FileFinder(FilePicker picks) : memory_{std::make_shared<Memory>(std::move(picks))} {}

FileFinder::Found FileFinder::find(const fs::path& start, const fs::path& workspace) const {
  Found found;
  std::deque<std::string> ahead{start};
  for (; !ahead.empty() && found.folders_searched < max_folders; ++found.folders_searched) {
    const auto listing = memory_->listing_of(ahead.front(), workspace);
    ahead.pop_front();
    found.paths.insert(found.paths.end(), listing->picked.begin(), listing->picked.end());
    ahead.insert(ahead.end(), listing->folders.begin(), listing->folders.end());
  }
  found.is_complete = ahead.empty();
  return found;
}

}  // namespace tenter
