#include "files/reply_patches.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include <tenter/tools/files.hpp>

#include "core/calls.hpp"
#include "files/text_file.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

Patch patch_of(const Invocation& call) {
  return {call.string_arg("old_string"), call.string_arg("new_string"),
          flag_in(call.args(), "replace_all")};
}

std::optional<PatchedText> try_patch(const Invocation& call, std::string_view text,
                                     std::size_t max_bytes) {
  try {
    return apply_patch(text, patch_of(call), max_bytes);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

/// It starts with the size, so that the text can be recognised at the start of a longer one.
std::string digest_of(std::string_view text) {
  return fmt::format("{} {}", text.size(), sha256({text}));
}

/// Gives nothing unless `text` is as this reply's hooks left it, but for lines added at its end.
std::optional<PatchedText> patch_unformatted(const Invocation& call, std::string_view text,
                                             std::size_t max_bytes) {
  const auto& session = session_of(call);
  if (!session || call.tool() != "patch_file") return std::nullopt;
  const auto file = session->seen_files.find_unformatted(call.effects().writes.front().real);
  if (!file || file->step != call.step()) return std::nullopt;
  const std::string_view formatted = text.substr(0, std::stoull(file->digest));
  const std::string_view added = text.substr(formatted.size());
  const bool joins_alike =
      added.empty() || (formatted.ends_with('\n') && file->content.ends_with('\n'));
  if (!joins_alike || file->digest != digest_of(formatted)) return std::nullopt;
  return try_patch(call, file->content + std::string{added}, max_bytes);
}

}  // namespace

PatchedText apply_patch_of(const Invocation& call, std::string_view text, std::size_t max_bytes) {
  auto as_meant = patch_unformatted(call, text, max_bytes);
  if (!as_meant) return apply_patch(text, patch_of(call), max_bytes);
  // If it does the same to the file as it is, the formatter's work need not be undone.
  auto direct = try_patch(call, text, max_bytes);
  return std::move(direct && direct->replacements == as_meant->replacements ? *direct : *as_meant);
}

void track_formatting(const Invocation& call) {
  const FileEdit* edit = call.edit();
  if (!edit || !session_of(call)) return;
  const ResolvedPath& path = call.effects().writes.front();
  try {
    const TextFile now{open_for_reading(path).read_all(max_edited_file_bytes)};
    const auto as_meant = patch_unformatted(call, edit->before, max_remembered_file_bytes);
    if (!as_meant && edit->after == now.text()) return;
    session_of(call)->seen_files.keep_unformatted({path.real,
                                                   as_meant ? as_meant->content : edit->after,
                                                   call.step(), digest_of(now.text())});
  } catch (const std::runtime_error&) {
    return;  // A hook has removed the file, and the next patch will say so.
  }
}

}  // namespace tenter
