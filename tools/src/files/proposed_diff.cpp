#include "files/proposed_diff.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>

#include "core/calls.hpp"
#include "files/line_diff.hpp"
#include "files/patch.hpp"
#include "files/replacement.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

FileEdit edit_proposed_by(const Invocation& call) {
  const ResolvedPath& path = call.effects().writes.at(0);
  FileEdit edit{.creates_file = !exists(path.real)};
  if (!edit.creates_file) edit.before = open_for_reading(path).read_all(max_remembered_file_bytes);
  const Patch patch{call.string_arg("old_string"), call.string_arg("new_string"),
                    flag_in(call.args(), "replace_all")};
  edit.after = call.tool() == "write_file"
                   ? replacement_for(edit.before, call.string_arg("content")).content
                   : apply_patch(edit.before, patch, max_remembered_file_bytes).content;
  return edit;
}

}  // namespace

std::optional<FileEdit> proposed_edit(const Invocation& call) {
  if (call.tool() != "write_file" && call.tool() != "patch_file") return {};
  FileEdit edit;
  try {
    edit = edit_proposed_by(call);
  } catch (const std::exception&) {
    return {};  // The tool will say what is wrong.
  }
  if (std::max(edit.before.size(), edit.after.size()) > max_remembered_file_bytes) return {};
  return edit;
}

std::string diff_of(const FileEdit& edit) {
  std::string diff;
  for (const Hunk& hunk : hunks_between(edit.before, edit.after)) {
    // A side with no lines is numbered by the line before it.
    diff += fmt::format("@@ -{},{} +{},{} @@\n{}\n", hunk.old_start - (hunk.old_lines == 0 ? 1 : 0),
                        hunk.old_lines, hunk.new_start - (hunk.new_lines == 0 ? 1 : 0),
                        hunk.new_lines, fmt::join(hunk.lines, "\n"));
  }
  return to_utf8(std::move(diff));
}

}  // namespace tenter
