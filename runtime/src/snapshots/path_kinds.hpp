#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tenter/tools/git.hpp>

namespace tenter {

/// Tells which paths git ignores, and which lie in a dependency or build folder. It reads only the
/// rules on the way to the paths that it is asked about. Its functions block.
class PathKinds {
 public:
  struct Kind {
    bool ignored = false;
    /// The absolute path of the dependency or build folder has this length; 0 if there is none.
    std::size_t generated = 0;
  };
  /// Where the file with this absolute path is to be read.
  using View = std::function<std::string(const std::string&)>;

  explicit PathKinds(std::string workspace, View view = {});

  /// Takes an absolute path.
  Kind of(const std::string& path, bool is_folder);

 private:
  struct Rule {
    /// One for a name at any depth, and else the parts of a path.
    std::vector<std::string> parts;
    bool is_anchored = false;
    bool is_negated = false;
    bool only_folders = false;
  };
  struct Folder {
    std::string path;
    Kind kind;
    std::vector<Rule> rules;
    /// Null at the top of a working tree.
    const Folder* parent = nullptr;
  };

  const Folder& folder_at(const std::string& path);
  [[nodiscard]] bool has(const std::string& path) const;
  void add_rules(Folder& folder, const std::string& file) const;
  static bool is_ignored_in(const Folder& folder, const std::string& path, bool is_folder);
  bool is_generated(const Folder& parent, const std::string& path, bool is_ignored);
  bool is_tracked(const Folder& folder, std::string_view path);
  static const std::string& top_of(const Folder& folder);
  /// Of the working tree that `folder` lies in, with `path` made relative to that.
  const GitIndex& index_for(const Folder& folder, std::string_view& path);

  std::string workspace_;
  View view_;
  std::map<std::string, Folder> folders_;
  std::map<std::string, GitIndex> indexes_;
  /// The first few files are looked for without parsing the index.
  int quick_looks_left_ = 4;
};

}  // namespace tenter
