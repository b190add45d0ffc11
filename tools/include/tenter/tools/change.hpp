#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tenter {

/// Whether a path in a dependency or build `folder` is named like a file that no build makes again:
/// secrets, a database or a document, at most one level down in a folder such as `out` or `build`.
bool is_precious(std::string_view path, std::string_view folder);
/// Whether people keep such files in a dependency or build folder of this name.
bool may_hold_precious_files(std::string_view folder);

/// What a call did to one file or symlink. Folders are not listed: they follow what they hold.
class Change {
 public:
  enum class Kind { added, modified, deleted };

  /// What is at the path on one side of the change.
  struct Version {
    /// As `st_mode`; 0 if nothing is there.
    std::uint32_t mode = 0;
    std::uint64_t size = 0;
    /// A file with its bytes, to be read and not changed. It lasts while the hook runs. Empty for
    /// anything but a regular file, and for one that a scan could not keep.
    std::string file;
    /// Of a symlink.
    std::string target;

    [[nodiscard]] bool exists() const { return mode != 0; }
    /// Its first `max_bytes`; nothing if it has no `file`. Blocks.
    [[nodiscard]] std::string read(std::size_t max_bytes = std::size_t{64} << 20U) const;
    /// Whether both have a `file`, and those hold the same. Blocks.
    [[nodiscard]] bool has_bytes_of(const Version& other) const;
  };

  struct Facts {
    std::string path;
    Version before;
    Version after;
    bool ignored = false;
    /// The length of `generated_folder`.
    std::size_t generated = 0;
    bool loses_folder = false;
  };

  explicit Change(Facts facts) : facts_{std::move(facts)} {}

  /// From the workspace's root. It starts with `../` for the repository around the workspace.
  [[nodiscard]] const std::string& path() const { return facts_.path; }
  [[nodiscard]] Kind kind() const;
  [[nodiscard]] const Version& before() const { return facts_.before; }
  [[nodiscard]] const Version& after() const { return facts_.after; }
  /// By git.
  [[nodiscard]] bool ignored() const { return facts_.ignored; }
  /// The dependency or build folder that it lies in, such as `web/node_modules`; or nothing.
  [[nodiscard]] std::string_view generated_folder() const {
    return std::string_view{facts_.path}.substr(0, facts_.generated);
  }
  /// Whether it lies in such a folder, and `pattern` does not name that. A rule for `package.json`
  /// is not meant for the thousands in `node_modules`.
  [[nodiscard]] bool is_generated_beyond(std::string_view pattern) const;
  /// The folder that holds it is removed too.
  [[nodiscard]] bool loses_folder() const { return facts_.loses_folder; }
  /// Takes a gitignore pattern. Throws `std::invalid_argument` for a bad one.
  [[nodiscard]] bool matches(std::string_view pattern) const;

 private:
  Facts facts_;
};

/// The enumerator's name, as JSON spells it.
std::string_view to_string(Change::Kind kind);

/// Tells whether any of many versions has a file's bytes, as it has after a move.
class VersionSet {
 public:
  void add(Change::Version version);
  /// It reads only files of that size, and each of them about once. Blocks.
  [[nodiscard]] bool has_bytes_of(const Change::Version& version);

 private:
  struct OfSize {
    std::vector<Change::Version> unread;
    std::unordered_multimap<std::size_t, Change::Version> by_hash;
  };
  std::unordered_map<std::uint64_t, OfSize> by_size_;
};

/// What the user had at a path before the session first changed it.
struct Original {
  /// If not, the session made what is there now.
  bool existed = true;
  /// As `git hash-object` gives it; empty if that is not known.
  std::string blob;
  /// Its `file` is empty if the bytes are no longer kept.
  Change::Version version;
};

}  // namespace tenter
