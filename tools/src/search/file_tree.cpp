#include "search/file_tree.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/tool_parts.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_listed_lines = 1000;
constexpr std::size_t max_overview_lines = 300;
/// Past this, only the top level gains entries; and past twice this, nothing does.
constexpr std::size_t max_nodes = 50'000;

}  // namespace

/// One line of a view.
struct FileTree::Entry {
  const Node* node;
  std::string path;
  std::size_t level = 0;

  [[nodiscard]] bool is_folder() const { return path.ends_with('/'); }
  [[nodiscard]] std::string line() const {
    if (!is_folder()) return path + '\n';
    return fmt::format("{} ({} file{})\n", path, node->files, node->files == 1 ? "" : "s");
  }

  static std::size_t bytes_of(const std::vector<Entry>& entries) {
    std::size_t bytes = 0;
    for (const Entry& entry : entries) bytes += entry.line().size();
    return bytes;
  }
};

bool FileTree::add(std::string_view file) {
  Node* node = &root_;
  ++node->files;
  for (std::size_t level = 0; level < depth_ && !file.empty(); ++level) {
    const std::string_view name = file.substr(0, std::min(file.find('/'), file.size() - 1) + 1);
    file.remove_prefix(name.size());
    if (node->children.empty() || node->children.back().name != name) {
      if (node_count_ >= (level == 0 ? 2 : 1) * max_nodes) {
        node->has_all_children = false;
        return level > 0;
      }
      node->children.push_back({std::string{name}});
      ++node_count_;
    }
    node = &node->children.back();
    ++node->files;
  }
  return true;
}

std::vector<FileTree::Entry> FileTree::entries_of(const Entry& folder) {
  std::vector<Entry> entries;
  entries.reserve(folder.node->children.size());
  for (const Node& child : folder.node->children)
    entries.push_back({&child, folder.path + child.name, folder.level + 1});
  return entries;
}

/// Puts their entries in place of folders while those fit: the highest folders first, and of those
/// the smallest. Returns whether all did.
bool FileTree::open_folders(std::vector<Entry>& entries, std::size_t depth, std::size_t max_lines) {
  std::size_t bytes = Entry::bytes_of(entries);
  bool opened_all = true;
  for (std::size_t level = entries.front().level; level < depth; ++level) {
    std::vector<const Node*> folders;
    for (const Entry& entry : entries) {
      if (entry.level == level && entry.is_folder()) folders.push_back(entry.node);
    }
    if (folders.empty()) break;
    std::ranges::sort(folders, {}, [](const Node* node) { return node->children.size(); });
    for (const Node* folder : folders) {
      if (!folder->has_all_children || entries.size() - 1 + folder->children.size() > max_lines) {
        opened_all = false;
        continue;
      }
      const auto place = std::ranges::find(entries, folder, &Entry::node);
      const std::vector<Entry> inner = entries_of(*place);
      const std::size_t grown = bytes - place->line().size() + Entry::bytes_of(inner);
      if (grown > max_shown_bytes) {
        opened_all = false;
        continue;
      }
      bytes = grown;
      entries.insert(entries.erase(place), inner.begin(), inner.end());
    }
  }
  return opened_all;
}

FileTree::View FileTree::view() const {
  if (root_.children.empty()) return {};
  // One folder that holds everything would be no overview.
  std::vector<Entry> top = entries_of({&root_, prefix_});
  bool is_cut = !root_.has_all_children;
  while (top.size() == 1 && !top.front().node->children.empty()) {
    is_cut |= !top.front().node->has_all_children;
    top = entries_of(top.front());
  }

  std::vector<Entry> entries = top;
  View view{.is_overview = !open_folders(entries, depth_, max_listed_lines), .is_cut = is_cut};
  if (view.is_overview) {
    entries = std::move(top);
    open_folders(entries, depth_, max_overview_lines);
  }
  // Of a top level that has to be cut, the folders tell more than the files.
  if (entries.size() > max_listed_lines || Entry::bytes_of(entries) > max_shown_bytes) {
    std::ranges::sort(entries, {}, [](const Entry& entry) {
      return std::pair{!entry.is_folder(), std::string_view{entry.path}};
    });
  }
  std::size_t count = 0;
  for (const Entry& entry : entries) {
    const std::string line = entry.line();
    if (++count > max_listed_lines || view.text.size() + line.size() > max_shown_bytes) {
      view.is_cut = true;
      break;
    }
    view.text += line;
  }
  return view;
}

}  // namespace tenter
