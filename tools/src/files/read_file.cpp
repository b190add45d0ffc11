#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>

#include "files/change_tracking.hpp"
#include "files/file_tools.hpp"
#include "image/formats.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::int64_t default_line_limit = 2000;
/// Work off the loop cannot be cancelled, so it has to be short.
constexpr std::size_t max_scanned_bytes = std::size_t{512} << 20U;

/// Gives a file's lines in bounded memory, however long they are.
class LineReader {
 public:
  explicit LineReader(Descriptor file) : file_{std::move(file)} {
    unread_ = file_.read_some(buffer_);
    is_binary_ = unread_.substr(0, 8000).find('\0') != std::string_view::npos;  // as git decides
    is_image_ = is_binary_ && !image_type_of(unread_).empty();
    unread_ = without_bom(unread_);
  }

  [[nodiscard]] bool is_binary() const { return is_binary_; }
  [[nodiscard]] bool is_image() const { return is_image_; }

  bool at_end() {
    if (unread_.empty()) unread_ = file_.read_some(buffer_);
    return unread_.empty();
  }

  /// The next line with its line end; or, if it is longer, just over `max_bytes` of it.
  std::string next(std::size_t max_bytes) {
    std::string line;
    for (bool ended = false; !ended && !at_end();) {
      const auto newline = unread_.find('\n');
      ended = newline != std::string_view::npos;
      const std::string_view part = unread_.substr(0, ended ? newline + 1 : unread_.size());
      unread_.remove_prefix(part.size());
      line += part.substr(0, max_bytes + 1 - line.size());
      scanned_ += part.size();
      if (scanned_ > max_scanned_bytes) {
        throw std::runtime_error{"That lies past the first 512 MiB. Use run_command with tail."};
      }
    }
    return line;
  }

 private:
  Descriptor file_;
  std::array<char, 65'536> buffer_;
  std::string_view unread_;
  std::size_t scanned_ = 0;
  bool is_binary_ = false;
  bool is_image_ = false;
};

/// That a file is missing is something seen too: the user may yet create it.
Descriptor open_tracked(const ResolvedPath& path, const TrackedRead& read) {
  try {
    return open_for_reading(path);
  } catch (const std::runtime_error&) {
    read.shows_rest();
    throw;
  }
}

ToolResult read_image(const ResolvedPath& path) {
  const std::string name = to_utf8(path.shown().string());
  try {
    Image image{open_for_reading(path).read_all(max_image_file_bytes)};
    return {.text = fmt::format("[{} is an image: {}.]", name, to_string(image)),
            .images = {std::move(image)}};
  } catch (const std::invalid_argument& error) {
    return ToolResult::error(fmt::format("{} cannot be shown: {}.", name, error.what()));
  }
}

ToolResult read_file(const Invocation& call) {
  const ResolvedPath& path = call.effects().reads.front();
  const std::int64_t first =
      std::max<std::int64_t>(integer_in(call.args(), "offset").value_or(1), 1);
  const std::int64_t limit = integer_in(call.args(), "limit").value_or(default_line_limit);

  const TrackedRead read{call, path};
  LineReader lines{open_tracked(path, read)};
  if (lines.is_binary() || lines.at_end()) read.shows_rest();
  if (lines.is_image()) return read_image(path);
  if (lines.is_binary()) {
    return ToolResult::ok(
        fmt::format("[{} is a binary file of {} bytes. To see into it, use run_command with "
                    "file, od or iconv.]",
                    path.shown().string(), file_size(path.real)));
  }
  if (lines.at_end()) return only_note("[The file is empty.]");

  std::int64_t number = 1;
  for (; number < first && !lines.at_end(); ++number) lines.next(0);
  if (lines.at_end()) {
    throw std::runtime_error{
        fmt::format("The file has {} lines. Use a smaller offset.", number - 1)};
  }

  std::string text;
  bool full = false;
  for (; number - first < limit && !lines.at_end(); ++number) {
    const std::string line = lines.next(max_shown_bytes);
    full = number > first && text.size() + line.size() > max_shown_bytes;
    if (full) break;
    text += head_of(line, max_shown_bytes);
    if (line.size() > max_shown_bytes) {
      text += fmt::format(
          "\n[Line {} is cut here. To see more of it, use run_command with cut -b.]\n", number);
    }
  }
  ToolResult result = ToolResult::ok(to_utf8(std::move(text)));
  if (full || !lines.at_end()) {
    result.details.truncated = true;
    result.details.note = fmt::format("\n[Shown: lines {} to {}. For more, use offset {}.]", first,
                                      number - 1, number);
    result.text += result.details.note;
    read.shows_part(first, number);
  } else {
    read.shows_rest(first);
  }
  return result;
}

}  // namespace

Tool read_file_tool(const Workspace& workspace) {
  return {"read_file",
          "Read a text file or view an image (PNG, JPEG, GIF, WebP) in the workspace. A long file "
          "is cut, with a note on how to go on.",
          arguments_schema(R"({
            "path": {"type": "string", "minLength": 1, "description": "Relative to the workspace"},
            "offset": {"type": "integer", "minimum": 0, "description": "First line, counted from 1"},
            "limit": {"type": "integer", "minimum": 1, "description": "Number of lines"}
          })",
                           {"path"}),
          blocking_handler(read_file), reads_path(workspace)};
}

}  // namespace tenter
