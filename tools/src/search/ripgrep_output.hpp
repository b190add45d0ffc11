#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/process.hpp>

// Readers of ripgrep's output, in bounded memory. Their paths are relative to the workspace, and a
// callback that returns false stops the search.

namespace tenter {

/// For `--files` and `--files-with-matches`.
OutputSink read_file_names(std::function<bool(std::string_view)> on_file);

struct FoundLine {
  std::string file;
  /// 0 if `text` is a notice that the file is binary.
  std::size_t number = 0;
  /// Of a long line, the part around its first match.
  std::string text;
  bool is_context = false;
};

/// The arguments whose output `read_found_lines` takes.
std::vector<std::string> found_line_arguments();
OutputSink read_found_lines(std::function<bool(const FoundLine&)> on_line);

}  // namespace tenter
