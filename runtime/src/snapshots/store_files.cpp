#include "snapshots/store_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_set>

#include <fmt/format.h>

#include <tenter/io/files.hpp>

// Both kinds of file are fields that each end in a NUL, the one byte that no path holds. The first
// field names the format, and the last is "end".

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view manifest_format = "tenter manifest 1";
constexpr std::string_view change_set_format = "tenter changes 1";
constexpr std::size_t max_file_bytes = std::size_t{1} << 30U;

class FieldWriter {
 public:
  explicit FieldWriter(std::string_view format) { write(format); }

  template <class... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  void save(const fs::path& file) {
    write("end");
    const fs::path draft = fs::path{file} += ".draft";
    const Descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (!out) throw_errno(draft.string());
    std::string_view unwritten = bytes_;
    out.write_all(unwritten);
    fs::rename(draft, file);
  }

 private:
  void write(std::string_view text) { (bytes_ += text) += '\0'; }
  void write(std::integral auto number) { write(fmt::format_int{+number}.c_str()); }
  void write(const FileState& state) { (*this)(state.mode, state.content, state.size); }
  void write(const Author& author) { (*this)(author.session, author.step, author.call); }

  std::string bytes_;
};

class FieldReader {
 public:
  FieldReader(const fs::path& file, std::string_view format) : file_{file} {
    const Descriptor in{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!in) throw_errno(file.string());
    bytes_ = in.read_all(max_file_bytes);
    if (next() != format) reject();
  }

  template <class... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  [[nodiscard]] bool at_end() const {
    return std::string_view{bytes_}.substr(at_) == std::string_view{"end\0", 4};
  }

 private:
  [[noreturn]] void reject() const {
    throw std::runtime_error{
        fmt::format("the snapshot {} is damaged or of a newer format; upgrade Tenter, or remove "
                    "the file to go on without it",
                    file_.string())};
  }

  std::string_view next() {
    const auto end = bytes_.find('\0', at_);
    if (end == std::string::npos) reject();
    const std::size_t start = std::exchange(at_, end + 1);
    return std::string_view{bytes_}.substr(start, end - start);
  }

  void read(std::string& text) { text = next(); }
  void read(bool& flag) { flag = next() == "1"; }
  void read(FileState& state) { (*this)(state.mode, state.content, state.size); }
  void read(Author& author) { (*this)(author.session, author.step, author.call); }
  void read(std::integral auto& number) {
    const std::string_view text = next();
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) reject();
  }

  fs::path file_;
  std::string bytes_;
  std::size_t at_ = 0;
};

fs::path folder_of(const fs::path& store, const std::string& session) {
  if (session.empty() || session.find_first_of("/.") != std::string::npos) {
    throw std::invalid_argument{fmt::format("\"{}\" is not a session's id", session)};
  }
  return store / "changes" / session;
}

std::map<int, fs::path> change_set_files(const fs::path& folder) {
  std::map<int, fs::path> files;
  if (!exists(folder)) return files;
  for (const fs::path& file : fs::directory_iterator{folder}) {
    const std::string name = file.filename();
    int number = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end) files.emplace(number, file);
  }
  return files;
}

std::unordered_set<std::string> objects_in_use(const fs::path& store, const Manifest& manifest) {
  std::unordered_set<std::string> used;
  for (const Manifest::Entry& entry : manifest.entries) used.insert(entry.state.content);
  for (const fs::path& session : fs::directory_iterator{store / "changes"}) {
    for (const ChangeSet& set : load_change_sets(store, session.filename())) {
      for (const FileChange& change : set.changes)
        used.insert({change.before.content, change.after.content});
    }
  }
  return used;
}

}  // namespace

Manifest load_manifest(const fs::path& store) {
  try {
    FieldReader read{store / "manifest", manifest_format};
    Manifest manifest;
    bool is_open = false;
    read(is_open);
    if (is_open) {
      Manifest::Open& open = manifest.open.emplace(Manifest::Open{});
      std::size_t excluded = 0;
      read(open.author, open.number, open.since, excluded);
      while (open.excluded.size() < excluded) read(open.excluded.emplace_back());
    }
    while (!read.at_end()) {
      Manifest::Entry& entry = manifest.entries.emplace_back();
      read(entry.path, entry.state, entry.inode, entry.changed, entry.pinned);
    }
    return manifest;
  } catch (const std::runtime_error&) {
    return {};
  }
}

void save_manifest(const fs::path& store, const Manifest& manifest) {
  FieldWriter write{manifest_format};
  write(manifest.open.has_value());
  if (const auto& open = manifest.open) {
    write(open->author, open->number, open->since, open->excluded.size());
    for (const std::string& path : open->excluded) write(path);
  }
  for (const Manifest::Entry& entry : manifest.entries) {
    write(entry.path, entry.state, entry.inode, entry.changed, entry.pinned);
  }
  write.save(store / "manifest");
}

void discard_manifest(const fs::path& store) {
  std::error_code ignored;
  fs::remove(store / "manifest", ignored);
}

std::vector<ChangeSet> load_change_sets(const fs::path& store, const std::string& session) {
  std::vector<ChangeSet> sets;
  for (const auto& [number, file] : change_set_files(folder_of(store, session))) {
    FieldReader read{file, change_set_format};
    ChangeSet& set = sets.emplace_back();
    read(set.author);
    while (!read.at_end()) {
      FileChange& change = set.changes.emplace_back();
      read(change.path, change.before, change.after, change.late);
    }
  }
  return sets;
}

int next_change_set_number(const fs::path& store, const std::string& session, int last) {
  const fs::path folder = folder_of(store, session);
  if (exists(folder / std::to_string(last)) && !exists(folder / std::to_string(last + 1)))
    return last + 1;
  const auto files = change_set_files(folder);
  return files.empty() ? 1 : files.rbegin()->first + 1;
}

void save_change_set(const fs::path& store, int number, const ChangeSet& set) {
  FieldWriter write{change_set_format};
  write(set.author);
  for (const FileChange& change : set.changes)
    write(change.path, change.before, change.after, change.late);
  const fs::path folder = folder_of(store, set.author.session);
  create_private_folders(folder);
  write.save(folder / std::to_string(number));
}

void drop_sessions(const fs::path& store, const std::vector<std::string>& sessions) {
  create_private_folders(store / "changes");
  for (const std::string& session : sessions) fs::remove_all(folder_of(store, session));

  Manifest manifest = load_manifest(store);
  if (manifest.open && std::ranges::count(sessions, manifest.open->author.session) > 0)
    manifest.open.reset();
  if (!manifest.open) {
    if (fs::is_empty(store / "changes")) {
      fs::remove_all(store);
      return;
    }
    // It is only a cache now, and would keep the dropped sessions' last files alive.
    std::erase_if(manifest.entries, [](const Manifest::Entry& entry) { return !entry.pinned; });
    for (Manifest::Entry& entry : manifest.entries) entry = {.path = entry.path, .pinned = true};
    save_manifest(store, manifest);
  }

  // `git hash-object` writes only loose objects, each at objects/ab/cdef….
  const auto used = objects_in_use(store, manifest);
  for (const fs::path& fan : fs::directory_iterator{store / "objects"}) {
    if (fan.filename().native().size() != 2) continue;
    for (const fs::path& object : fs::directory_iterator{fan}) {
      if (!used.contains(fan.filename().string() + object.filename().string())) fs::remove(object);
    }
  }
}

}  // namespace tenter
