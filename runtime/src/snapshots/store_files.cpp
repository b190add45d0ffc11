#include "snapshots/store_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/format.h>

#include "posix/regular_file.hpp"

// Both kinds of file are fields that each end in a NUL, the one byte that no path holds. The first
// field names the format, and the last is "end".

namespace tenter {
namespace {

namespace fs = std::filesystem;

// Each is followed by the format's number.
constexpr std::string_view manifest_format = "tenter manifest ";
constexpr std::string_view change_set_format = "tenter changes ";
constexpr std::size_t max_file_bytes = std::size_t{1} << 30U;

class FieldWriter {
 public:
  explicit FieldWriter(std::string_view format) : bytes_{format} { write(2); }

  template <class... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  void save(const fs::path& file) {
    write("end");
    const fs::path draft = fs::path{file} += ".draft";
    const Descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (!out) throw_errno(draft.string());
    try {
      std::string_view unwritten = bytes_;
      out.write_all(unwritten);
      if (::fsync(out.get()) != 0) throw_errno("cannot flush");
    } catch (const std::system_error& error) {
      ::unlink(draft.c_str());
      throw_errno("cannot write in " + file.parent_path().string(), error.code().value());
    }
    fs::rename(draft, file);
  }

 private:
  void write(std::string_view text) { (bytes_ += text) += '\0'; }
  void write(std::integral auto number) { write(fmt::format_int{+number}.c_str()); }
  void write(const FileState& state) { (*this)(state.mode, state.content, state.size); }
  void write(const Stamp& stamp) { (*this)(stamp.mode, stamp.inode, stamp.size, stamp.modified); }
  void write(const Author& author) { (*this)(author.session, author.step, author.call); }

  std::string bytes_;
};

class FieldReader {
 public:
  FieldReader(const fs::path& file, std::string_view format) : file_{file} {
    const Descriptor in{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!in) throw_errno(file.string());
    bytes_ = in.read_all(max_file_bytes);
    const std::string_view name = next();
    is_format_1 = name == std::string{format} + '1';
    if (!is_format_1 && name != std::string{format} + '2') reject();
  }

  bool is_format_1 = false;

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
  void read(Stamp& stamp) { (*this)(stamp.mode, stamp.inode, stamp.size, stamp.modified); }
  void read(Author& author) { (*this)(author.session, author.step, author.call); }
  void read(std::integral auto& number) {
    const std::string_view text = next();
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) reject();
  }

  fs::path file_;
  std::string bytes_;
  std::size_t at_ = 0;
};

void read_list(FieldReader& read, std::vector<std::string>& list) {
  std::size_t size = 0;
  read(size);
  while (list.size() < size) read(list.emplace_back());
}

void write_list(FieldWriter& write, const std::vector<std::string>& list) {
  write(list.size());
  for (const std::string& item : list) write(item);
}

}  // namespace

Manifest load_manifest(const fs::path& store) {
  try {
    FieldReader read{store / "manifest", manifest_format};
    Manifest manifest{.is_complete = !read.is_format_1};
    bool is_open = false;
    read(is_open);
    if (is_open) {
      Manifest::Open& open = manifest.open.emplace(Manifest::Open{});
      read(open.author, open.number, open.since);
      read_list(read, open.excluded);
      if (read.is_format_1) {
        open.roots = {"."};
      } else {
        read_list(read, open.roots);
      }
    }
    while (!read.at_end()) {
      Manifest::Entry& entry = manifest.entries.emplace_back();
      read(entry.path, entry.state, entry.inode, entry.changed, entry.ignored);
    }
    return manifest;
  } catch (const std::runtime_error&) {
    return {};
  }
}

bool is_manifest_open(const fs::path& store) {
  const std::size_t place = manifest_format.size() + 2;
  const std::string start = read_regular_file(store / "manifest", place);
  return start.size() > place && start[place] == '1';
}

void save_manifest(const fs::path& store, const Manifest& manifest) {
  FieldWriter write{manifest_format};
  write(manifest.open.has_value());
  if (const auto& open = manifest.open) {
    write(open->author, open->number, open->since);
    write_list(write, open->excluded);
    write_list(write, open->roots);
  }
  for (const Manifest::Entry& entry : manifest.entries) {
    write(entry.path, entry.state, entry.inode, entry.changed, entry.ignored);
  }
  write.save(store / "manifest");
}

void discard_manifest(const fs::path& store) {
  std::error_code ignored;
  fs::remove(store / "manifest", ignored);
}

ChangeSet load_change_set(const fs::path& file) {
  FieldReader read{file, change_set_format};
  ChangeSet set;
  read(set.author);
  while (!read.at_end()) {
    FileChange& change = set.changes.emplace_back();
    read(change.path, change.before, change.after, change.late);
    if (read.is_format_1) continue;
    read(change.ignored, change.generated, change.seen, change.modified, change.in_place,
         change.link_to);
  }
  return set;
}

void save_change_set(const fs::path& file, const ChangeSet& set) {
  FieldWriter write{change_set_format};
  write(set.author);
  for (const FileChange& change : set.changes) {
    write(change.path, change.before, change.after, change.late, change.ignored, change.generated,
          change.seen, change.modified, change.in_place, change.link_to);
  }
  write.save(file);
}

fs::path session_folder(const fs::path& store, const char* kind, const std::string& session) {
  if (session.empty() || session.find_first_of("/.") != std::string::npos) {
    throw std::invalid_argument{fmt::format("\"{}\" is not a session's id", session)};
  }
  return store / kind / session;
}

fs::path held_folder(const fs::path& store, const Author& author) {
  const fs::path own = session_folder(store, "held", author.session);
  return author.call < Author::subagents ? own : own / std::to_string(author.call);
}

fs::path rolled_back_file(const fs::path& store, const Author& author, const std::string& path) {
  return session_folder(store, "rolled-back", author.session) /
         fmt::format("{}-{}", author.step, author.call) /
         ("/" / fs::path{path}).lexically_normal().relative_path();
}

std::map<int, fs::path> change_set_files(const fs::path& store, const std::string& session) {
  const fs::path folder = session_folder(store, "changes", session);
  std::map<int, fs::path> files;
  if (std::error_code missing; !exists(folder, missing)) return files;
  for (const fs::path& file : fs::directory_iterator{folder}) {
    const std::string name = file.filename();
    int number = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end) files.emplace(number, file);
  }
  return files;
}

std::vector<ChangeSet> load_change_sets(const fs::path& store, const std::string& session) {
  std::vector<ChangeSet> sets;
  for (const auto& [number, file] : change_set_files(store, session))
    sets.push_back(load_change_set(file));
  return sets;
}

int next_change_set_number(const fs::path& store, const std::string& session, int last) {
  const fs::path folder = session_folder(store, "changes", session);
  if (exists(folder / std::to_string(last)) && !exists(folder / std::to_string(last + 1)))
    return last + 1;
  const auto files = change_set_files(store, session);
  return files.empty() ? 1 : files.rbegin()->first + 1;
}

fs::path change_set_file(const fs::path& store, const std::string& session, int number) {
  const fs::path folder = session_folder(store, "changes", session);
  create_private_folders(folder);
  return folder / std::to_string(number);
}

}  // namespace tenter
