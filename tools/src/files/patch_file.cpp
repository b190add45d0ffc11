#include <algorithm>

#include <fmt/format.h>

#include <tenter/tools/files.hpp>

#include "core/calls.hpp"
#include "core/redaction_marker.hpp"
#include "files/file_tools.hpp"
#include "files/reply_patches.hpp"
#include "files/text_file.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

bool mixes_encodings(std::string_view content, std::string_view new_text) {
  return std::ranges::any_of(new_text, [](unsigned char c) { return c >= 0x80; }) &&
         !is_utf8(content);
}

ToolResult patch_file(const Invocation& call) {
  const ResolvedPath& path = call.effects().writes.front();
  const auto lock = lock_for_editing(path);
  const TextFile file{read_whole_file(path)};
  const std::string& content = file.text();
  if (holds_redaction_marker(call.string_arg("old_string")) && !holds_redaction_marker(content)) {
    throw std::invalid_argument{
        "old_string holds a redaction marker, where the file holds the real secret. Patch the text "
        "around it, and leave the secret as it is."};
  }
  PatchedText patched = apply_patch_of(call, content, max_edited_file_bytes);
  write_for(call, path, file.bytes_for(patched.content));

  const std::string name = path.shown();
  std::string report = patched.replacements == 1
                           ? fmt::format("Patched {} at line {}.", name, patched.first_line)
                           : fmt::format("Patched {} in {} places.", name, patched.replacements);
  if (mixes_encodings(content, call.string_arg("new_string"))) {
    report += " The file is not UTF-8 but the new text is, so check the encoding with iconv.";
  }
  remember_edit(call, {content, std::move(patched.content)});
  return ToolResult::ok(std::move(report));
}

}  // namespace

Tool patch_file_tool(const Workspace& workspace) {
  return {"patch_file",
          "Replace exact text in a file. old_string must occur once, unless replace_all is set. "
          "Line ends are matched and kept for you.",
          arguments_schema(R"({
            "path": {"type": "string", "minLength": 1, "description": "Relative to the workspace"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"}
          })",
                           {"path", "old_string", "new_string"}),
          blocking_handler(patch_file), writes_path(workspace)};
}

}  // namespace tenter
