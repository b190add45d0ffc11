#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/redacted_diff.hpp>
#include <tenter/shell/secrets.hpp>

#include "core/redaction_marker.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// Of a line that starts with one of `signs`, only a variable's name is kept.
void append_masked(std::string& shown, std::string_view line, std::string_view signs) {
  if (line.size() <= 1 || signs.find(line.front()) == std::string_view::npos) {
    shown.append(line) += '\n';
    return;
  }
  // In base64, the only equals signs are the last characters.
  const auto equals = line.substr(0, line.find_last_not_of("=\r")).find('=');
  shown += line.substr(0, equals == std::string_view::npos ? 1 : equals + 1);
  shown += redaction_marker("value") + '\n';
}

}  // namespace

std::string redacted_hunks(std::string_view hunks, std::string_view file,
                           const HookManager& hooks) {
  if (!hooks.redacts() || !holds_secrets(file)) return hooks.redacted(hunks);
  std::string shown;
  for (const std::string_view line : lines_of(hunks)) append_masked(shown, line, "- ");
  return hooks.redacted(shown);
}

std::string redacted_patch(std::string_view patch, const HookManager& hooks) {
  if (!hooks.redacts()) return std::string{patch};
  std::string shown;
  bool is_secret = false;
  bool is_in_hunk = false;
  for (std::string_view line : lines_of(patch)) {
    if (line.starts_with("diff ")) is_secret = is_in_hunk = false;
    if (!is_in_hunk && (line.starts_with("--- ") || line.starts_with("+++ "))) {
      const std::string_view name = line.substr(0, line.find_last_not_of("\"\t") + 1);
      is_secret |= holds_secrets(name.substr(std::min(name.find('/'), name.size())));
    }
    if (line.starts_with("@@")) {
      is_in_hunk = true;
      if (is_secret) line = line.substr(0, line.find("@@", 2) + 2);  // Git quotes a line there.
    }
    append_masked(shown, line, is_secret && is_in_hunk ? "+- " : "");
  }
  return hooks.redacted(shown);
}

}  // namespace tenter
