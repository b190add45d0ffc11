#include <stdexcept>

#include <fmt/format.h>

#include <tenter/tools/files.hpp>

#include "core/calls.hpp"
#include "files/change_tracking.hpp"
#include "files/file_tools.hpp"
#include "files/replacement.hpp"
#include "files/text_file.hpp"

namespace tenter {
namespace {

std::optional<std::string> content_before(const ResolvedPath& path) {
  try {
    if (!is_regular_file(path.real)) return std::nullopt;
    return open_for_reading(path).read_all(max_edited_file_bytes);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // Whether it can be written is another matter.
  }
}

ToolResult write_file(const Invocation& call) {
  if (call.string_arg("path").ends_with('/')) {
    throw std::runtime_error{"The path names a folder. Name a file; its folders will be created."};
  }
  const ResolvedPath& path = call.effects().writes.front();
  const auto lock = lock_for_editing(path);
  require_no_unseen_change(call, path);
  auto before = content_before(path);
  const bool knows_before = before.has_value();
  const TextFile file{std::move(before).value_or("")};
  auto [text, notes] = replacement_for(file.text(), call.string_arg("content"));
  if (file.is_utf16()) notes.insert(0, " It is still UTF-16.");
  const std::string content = file.bytes_for(text);
  const bool existed = write_for(call, path, content);
  if (knows_before || !existed) remember_edit(call, {file.text(), std::move(text), !existed});
  return {.text = fmt::format("{} {} ({} bytes).{}", existed ? "Replaced" : "Created",
                              path.shown().string(), content.size(), notes),
          .details = {.replaced_file = existed}};
}

}  // namespace

Tool write_file_tool(const Workspace& workspace) {
  return {"write_file",
          "Create a file in the workspace, or replace all of one. Missing folders are created. To "
          "change part of a file, use patch_file.",
          arguments_schema(R"({
            "path": {"type": "string", "minLength": 1, "description": "Relative to the workspace"},
            "content": {"type": "string"}
          })",
                           {"path", "content"}),
          blocking_handler(write_file), writes_path(workspace)};
}

}  // namespace tenter
