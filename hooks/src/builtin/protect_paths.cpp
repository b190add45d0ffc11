#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include <tenter/hooks/builtin/protect_paths.hpp>

#include "async/blocking.hpp"
#include "paths/glob.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

class Protection {
 public:
  explicit Protection(const std::vector<ProtectedPath>& paths) {
    for (const auto& [pattern, advice] : paths) {
      std::string_view literal = trimmed(pattern);
      if (literal.find_first_of("!*?[{\\") != std::string_view::npos) literal = {};
      rules_.push_back({Glob{pattern}, fs::path{literal}.relative_path(), advice});
    }
  }

  /// Blocks.
  [[nodiscard]] Verdict judge(const Effects& effects) const {
    for (const ResolvedPath& target : effects.writes) {
      for (const fs::path& name : names_of(target)) {
        const auto rule = std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& candidate) {
          return candidate.glob.matches(name, target.root);
        });
        if (rule == rules_.rend() || rule->glob.negated()) continue;
        return Verdict::skip(fmt::format(
            "{} is protected and may not be edited directly. {}",
            name.lexically_relative(target.root).string(),
            rule->advice.empty() ? "Leave it as it is, or ask the user." : rule->advice));
      }
    }
    return Verdict::proceed();
  }

 private:
  struct Rule {
    Glob glob;
    /// The pattern as a path, if it has no wildcard.
    fs::path literal;
    std::string advice;
  };

  [[nodiscard]] std::vector<fs::path> names_of(const ResolvedPath& target) const {
    const Workspace workspace{target.root};
    // Again, because a call outside a session comes with its symlinks unresolved.
    const ResolvedPath now = workspace.resolve(target.real.native());
    std::vector<fs::path> names = target.aliases;
    names.insert(names.end(), now.aliases.begin(), now.aliases.end());
    names.push_back(now.real);

    // A protected name may itself be a symlink, and the write aimed at where it leads.
    for (const Rule& rule : rules_) {
      if (rule.literal.empty()) continue;
      for (const fs::path& link :
           {target.root / rule.literal, now.real.parent_path() / rule.literal}) {
        std::error_code broken;
        const fs::path destination = fs::canonical(link, broken);
        const fs::path rest = now.real.lexically_relative(destination);
        if (broken || *rest.begin() == "..") continue;
        names.push_back((rest == "." ? link : link / rest).lexically_normal());
      }
    }
    return names;
  }

  std::vector<Rule> rules_;
};

}  // namespace

Hook protect_paths_hook(const std::vector<ProtectedPath>& paths) {
  return before_tool(
      "protect_paths",
      [protection = Protection{paths}](const BeforeToolContext& call) -> Task<Verdict> {
        const Effects& effects = call.effects();
        if (effects.writes.empty()) co_return Verdict::proceed();
        co_return co_await blocking([&] { return protection.judge(effects); });
      },
      {.on_failure = OnFailure::block, .guard = true});
}

}  // namespace tenter
