#include "search/file_filters.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/private_files.hpp"
#include "core/tool_parts.hpp"

namespace tenter {

FileFilter::FileFilter(std::string_view pattern, const ResolvedPath& start)
    : start_{start.relative().string() + '/'} {
  if (const std::string root = start.root.string() + '/'; pattern.starts_with(root))
    pattern.remove_prefix(root.size() - 1);
  pattern_ = pattern;
  if (!pattern.empty()) glob_.emplace(pattern, Glob::Brackets::also_literal);
}

bool FileFilter::accepts(std::string_view file) const {
  if (!glob_) return true;
  // Models write globs relative to the workspace as often as relative to `path`.
  const bool matches = glob_->matches(file) ||
                       (file.starts_with(start_) && glob_->matches(file.substr(start_.size())));
  return matches != glob_->negated();
}

std::string FileFilter::syntax_problem() const {
  try {
    if (glob_) std::ignore = Glob{pattern_};
    return {};
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

HiddenFileFilter::HiddenFileFilter(const Invocation& call, bool shows_content)
    : root_{call.effects().reads.front().root},
      rules_{hidden_files_of(call)},
      shows_content_{shows_content} {}

bool HiddenFileFilter::hides(std::string_view file) {
  if (file.ends_with(login_file_extension) || file.ends_with(signing_key_extension)) return true;
  if (rules_.empty() || file == last_file_) return hides_last_;
  last_file_ = file;
  const auto rule = std::ranges::find_if(rules_, [&](const HiddenFiles& candidate) {
    return (shows_content_ || !candidate.content_only) && candidate.matches(root_ / file);
  });
  hides_last_ = rule != rules_.end();
  if (hides_last_) reasons_.insert(rule->reason);
  return hides_last_;
}

ToolResult HiddenFileFilter::noted_in(ToolResult result) const {
  for (const std::string& reason : reasons_)
    add_note(result, fmt::format("[Some files are left out, because {}.]", reason));
  return result;
}

}  // namespace tenter
