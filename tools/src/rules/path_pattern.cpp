#include "rules/path_pattern.hpp"

#include <algorithm>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter {

namespace fs = std::filesystem;

struct PathPattern::Parts {
  fs::path base;
  std::string glob;
};

PathPattern::Parts PathPattern::parts_of(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('!'))
    throw std::invalid_argument{R"(a path starts with "!" only in deny and ask, as an exception)"};
  Parts parts;
  if (text.starts_with("//") || text.starts_with("~/")) {
    parts.base = text.starts_with('~') ? home_folder() : "/";
    text.remove_prefix(1);
  }
  for (; text.starts_with("../") || text.starts_with("/../");
       text.remove_prefix(text.find('.') + 2))
    parts.base /= "..";
  parts.glob = shell::one_of(text, ".|./|/") ? "*" : text;
  return parts;
}

PathPattern::PathPattern(std::string_view text, const fs::path& folder, Glob::Brackets brackets)
    : PathPattern{parts_of(text), folder, brackets} {}

PathPattern::PathPattern(const Parts& parts, fs::path folder, Glob::Brackets brackets)
    : folder_{std::move(folder)},
      base_{parts.base},
      literal_{parts.glob.substr(0, parts.glob.find_first_of("*?[{\\"))},
      glob_{parts.glob, brackets},
      takes_exceptions_{base_.empty() && !parts.glob.starts_with('/')},
      names_folders_{parts.glob.ends_with('/') || parts.glob.ends_with("/**")} {
  if (literal_.native().size() < parts.glob.size()) literal_ = literal_.parent_path();
  if (parts.glob.ends_with("/**") && parts.glob.find('/') == parts.glob.size() - 3 &&
      !shell::one_of(parts.glob, "./*|/*"))
    at_any_depth_.emplace("**/" + parts.glob, brackets);
}

void PathPattern::add_exception(const Glob& exception) {
  if (takes_exceptions_) exceptions_.push_back(exception);
}

fs::path PathPattern::base_in(const fs::path& root) const {
  return shell::absolute_path((folder_.empty() ? root : folder_).native(), base_.native());
}

fs::path PathPattern::start_in(const fs::path& root) const {
  return shell::absolute_path(base_in(root).native(), "./" + literal_.native());
}

bool PathPattern::excepts(const fs::path& file, const fs::path& base) const {
  if (std::ranges::none_of(exceptions_, [&](const Glob& glob) { return glob.matches(file, base); }))
    return false;
  const fs::path parent = file.parent_path();
  const Glob& glob = at_any_depth_ ? *at_any_depth_ : glob_;
  return parent == base || !glob.matches(names_folders_ ? parent / "" : parent, base);
}

bool PathPattern::catches(const fs::path& file, const fs::path& root) const {
  const fs::path base = base_in(root);
  if (file == base || (!base_.empty() && !shell::is_within(file.native(), base.native())))
    return false;
  const Glob& glob = at_any_depth_ ? *at_any_depth_ : glob_;
  // With a slash, a folder matches a pattern for what it holds.
  return (glob.matches(file, base) || glob.matches(file / "", base)) && !excepts(file, base);
}

bool PathPattern::catches(const shell::FileUse& use, const fs::path& root) const {
  return std::ranges::any_of(names_of(use),
                             [&](const fs::path& name) { return catches(name, root); });
}

bool PathPattern::allows(const shell::FileUse& use, const fs::path& root) const {
  const fs::path base = base_in(root);
  return use.located && std::ranges::all_of(names_of(use), [&](const fs::path& name) {
           return shell::is_within(name.native(), base.native()) && glob_.matches(name, base);
         });
}

}  // namespace tenter
