#include "files/proposed_diff.hpp"

#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>

#include "core/calls.hpp"
#include "files/line_diff.hpp"
#include "files/replacement.hpp"
#include "files/reply_patches.hpp"
#include "files/text_file.hpp"

namespace tenter {
namespace {

FileEdit edit_proposed_by(const Invocation& call) {
  const ResolvedPath& path = call.effects().writes.at(0);
  FileEdit edit{.creates_file = !exists(path.real)};
  if (!edit.creates_file) {
    std::string bytes = open_for_reading(path).read_all(2 * max_remembered_file_bytes);
    if (bytes.size() > 2 * max_remembered_file_bytes) throw std::length_error{"too large to show"};
    edit.before = TextFile{std::move(bytes)}.text();
  }
  edit.after = call.tool() == "write_file"
                   ? replacement_for(edit.before, call.string_arg("content")).content
                   : apply_patch_of(call, edit.before, max_remembered_file_bytes).content;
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
