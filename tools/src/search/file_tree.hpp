#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// The files of a listing, by folder, so that a long one can be shown as an overview.
class FileTree {
 public:
  /// `prefix` stands before each name. Folders that lie `depth` levels down are only counted.
  FileTree(std::string prefix, std::size_t depth) : prefix_{std::move(prefix)}, depth_{depth} {}

  /// Files come in path order. Returns false once there is no room for more.
  bool add(std::string_view file);

  [[nodiscard]] std::size_t file_count() const { return root_.files; }

  struct View {
    /// A file, or a folder with the number of its files, on each line.
    std::string text;
    /// Some folders above `depth` are only counted.
    bool is_overview = false;
    /// Not even all of the top level fits.
    bool is_cut = false;
  };
  [[nodiscard]] View view() const;

 private:
  struct Node {
    /// A folder's ends in a slash.
    std::string name;
    std::size_t files = 0;
    std::vector<Node> children;
    bool has_all_children = true;
  };
  struct Entry;

  static std::vector<Entry> entries_of(const Entry& folder);
  static bool open_folders(std::vector<Entry>& entries, std::size_t depth, std::size_t max_lines);

  std::string prefix_;
  std::size_t depth_;
  Node root_;
  std::size_t node_count_ = 0;
};

}  // namespace tenter
