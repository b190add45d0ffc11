#include "protection/protection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/cached_path.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/path.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_rules_checked_on_loop = 64;
constexpr std::string_view control_file_advice =
    "Settings, and git's hooks and config, decide what runs outside the sandbox. Ask the user to "
    "make the change.";

std::string refusal(const fs::path& file, const fs::path& root, std::string_view advice) {
  const bool is_inside = shell::is_within(file.native(), root.native());
  return fmt::format("{} is protected and may not be edited directly. {}",
                     (is_inside ? file.lexically_relative(root) : file).string(), advice);
}

/// Whether the call's workspace is fenced, or that cannot be told. The repository around a fenced
/// one is somebody else's.
bool may_be_fenced(const Invocation& call) {
  const Effects& effects = call.effects();
  if (effects.directory) return effects.directory->fenced;
  return effects.writes.empty() || effects.writes.front().fenced;
}

CachedPath look_up_in(std::string_view folder, std::string_view name) {
  return look_up_cached(fmt::format("{}/{}", folder, name));
}

/// It stops where `repository_above` does, since nothing brings the names above into the cache.
bool has_no_repository_above(std::string_view folder) {
  const std::string home = home_folder();
  for (folder = folder.substr(0, folder.rfind('/')); !folder.empty() && folder != "/tmp";
       folder = folder.substr(0, folder.rfind('/'))) {
    if (shell::is_within(home, folder) && !shell::holds(home, "/..") &&
        look_up_cached(home) == CachedPath::found)
      break;
    if (look_up_in(folder, ".git") != CachedPath::missing) return false;
  }
  return true;
}

}  // namespace

bool Protection::Rule::excepts(const Invocation& call) const {
  if (exceptions.empty() || call.effects().commands.empty() || call.effects().unknown) return false;
  std::vector<const CommandPattern*> patterns;
  patterns.reserve(exceptions.size());
  for (const CommandPattern& command : exceptions) patterns.push_back(&command);
  const auto needed = patterns_allowing(patterns, call.parsed_command(), call.workspace().native());
  return needed && !needed->empty() && !call.parsed_command().redirects_blindly();
}

Protection::Protection(const std::vector<ProtectedPath>& paths, ProtectionOptions options)
    : options_{std::move(options)} {
  for (const ProtectedPath& path : paths) {
    std::string_view literal = trimmed(path.pattern);
    if (literal.find_first_of("!*?[{\\") != std::string_view::npos) literal = {};
    Rule& rule = rules_.emplace_back(path.pattern, Glob{path.pattern, Glob::Brackets::also_literal},
                                     fs::path{literal}.relative_path(), path.advice, path.folder);
    if (rule.advice.empty()) rule.advice = "Leave it as it is, or ask the user.";
    for (std::string_view command : path.except_commands) {
      command = trimmed(command);
      if (shell::fits(command, "Bash(*)")) command = command.substr(5, command.size() - 6);
      if (command.empty())
        throw std::invalid_argument{"an exception is empty; write one such as \"npm install *\""};
      rule.exceptions.emplace_back(command);
    }
  }
}

fs::path Protection::project_of(const fs::path& root) const {
  fs::path project = root;
  for (const Rule& rule : rules_) {
    if (shell::is_within(project.native(), rule.start_in(root).native()))
      project = rule.start_in(root);
  }
  return project;
}

const Protection::Rule* Protection::rule_for(const fs::path& file, const fs::path& root) const {
  const auto rule = std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& candidate) {
    return candidate.glob.matches(file, candidate.folder.empty() ? root : candidate.folder);
  });
  return rule == rules_.rend() || rule->glob.negated() ? nullptr : &*rule;
}

std::vector<fs::path> Protection::links_to(const fs::path& file, const fs::path& root) const {
  std::vector<fs::path> names;
  for (const Rule& rule : rules_) {
    if (rule.literal.empty()) continue;
    for (const fs::path& link :
         {rule.start_in(root) / rule.literal, file.parent_path() / rule.literal}) {
      std::error_code broken;
      const fs::path destination = fs::canonical(link, broken);
      const fs::path rest = file.lexically_relative(destination);
      if (broken || rest.empty() || *rest.begin() == "..") continue;
      names.push_back((rest == "." ? link : link / rest).lexically_normal());
    }
  }
  return names;
}

std::vector<fs::path> Protection::all_names(const shell::FileUse& use, const fs::path& root) const {
  std::vector<fs::path> names = names_of(use);
  for (const ResolvedPath& file : use.found) {
    // Again, because a call outside a session comes with its symlinks unresolved.
    const bool is_declared = use.command == shell::no_command;
    const ResolvedPath now =
        is_declared ? resolve_path(root, file.real.native(), file.fenced) : file;
    names.insert(names.end(), now.aliases.begin(), now.aliases.end());
    names.push_back(now.real);
    std::ranges::move(links_to(now.real, root), std::back_inserter(names));
  }
  // A folder that goes as a whole matches a pattern for what it holds.
  if (use.recursive) names.push_back(names.front() / "");
  return names;
}

std::vector<fs::path> Protection::control_files(const Invocation& call) const {
  const fs::path root = call.workspace();
  std::vector<fs::path> paths =
      may_be_fenced(call) ? control_paths(root) : reachable_control_paths(root);
  paths.insert(paths.end(), options_.settings_files.begin(), options_.settings_files.end());
  for (const fs::path& path : std::vector{paths}) {
    if (fs::path real = resolve_path(root, path.native()).real; real != path)
      paths.push_back(std::move(real));
  }
  return paths;
}

std::vector<fs::path> Protection::paths_outside(const Invocation& call) const {
  const fs::path root = call.workspace();
  std::vector<fs::path> paths = control_files(call);
  if (!may_be_fenced(call)) paths.push_back(project_of(root));
  std::erase_if(paths, [&](const fs::path& path) {
    std::error_code missing;
    return shell::is_within(path.native(), root.native()) ||
           weakly_canonical(path, missing) != path;
  });
  return paths;
}

bool Protection::has_plain_control_files(const std::string& root, bool is_fenced) const {
  const auto are_plain_in = [](std::string_view folder, const auto& names) {
    return std::ranges::all_of(names, [&](std::string_view name) {
      return look_up_in(folder, name) != CachedPath::unknown;
    });
  };
  const auto is_plain = [](const fs::path& file) {
    return file.is_absolute() && !shell::one_of(file.native(), "*/..*|*/./*|*//*|*/.|*/") &&
           look_up_cached(file) != CachedPath::unknown;
  };
  if (!are_plain_in(root, settings_files) ||
      !std::ranges::all_of(options_.settings_files, is_plain))
    return false;
  const CachedPath git = look_up_in(root, ".git/");
  if (git == CachedPath::missing) return is_fenced || has_no_repository_above(root);
  return git == CachedPath::found && look_up_in(root, ".git/modules") == CachedPath::missing &&
         are_plain_in(root + "/.git", git_control_files);
}

bool Protection::is_plainly_unprotected(const fs::path& file, const Invocation& call) const {
  const fs::path root = call.workspace();
  const std::string& name = file.native();
  const auto is_near = [&](const fs::path& settings) {
    return shell::is_within(name, settings.native());
  };
  // The workspace's own control files all lie under a name that starts with a dot.
  if (rules_.size() > max_rules_checked_on_loop || !shell::is_within(name, root.native()) ||
      name.size() == root.native().size() ||
      shell::holds(std::string_view{name}.substr(root.native().size()), "/.") ||
      shell::holds(name, "//") || is_control_file(name) ||
      std::ranges::any_of(options_.settings_files, is_near) || rule_for(file, root))
    return false;

  const std::string_view folder = std::string_view{name}.substr(0, name.rfind('/'));
  const auto may_be_link = [&](const Rule& rule) {
    if (rule.literal.empty()) return false;
    const std::string& start = (rule.folder.empty() ? root : rule.folder).native();
    return look_up_in(start, rule.literal.native()) == CachedPath::unknown ||
           (folder != start && look_up_in(folder, rule.literal.native()) == CachedPath::unknown);
  };
  return look_up_cached(name) != CachedPath::unknown && std::ranges::none_of(rules_, may_be_link) &&
         has_plain_control_files(root.native(), may_be_fenced(call));
}

std::string Protection::refusal_of(const Invocation& call) const {
  const fs::path root = call.workspace();
  const std::vector<fs::path> controls = control_files(call);
  const fs::path project = project_of(root);
  std::vector<bool> excepted;
  excepted.reserve(rules_.size());
  for (const Rule& rule : rules_) excepted.push_back(rule.excepts(call));

  for (const shell::FileUse& use : call.file_uses()) {
    if (!use.changes() || use.remote) continue;
    const bool is_declared = use.command == shell::no_command && !use.by_redirect;
    for (const fs::path& name : all_names(use, root)) {
      const auto holds_it = [&](const fs::path& control) {
        return shell::is_within(name.native(), control.native());
      };
      const bool is_inside = shell::is_within(name.native(), project.native());
      if ((is_control_file(name.native()) && (is_inside || !name.native().starts_with("/tmp/"))) ||
          std::ranges::any_of(controls, holds_it))
        return refusal(name, root, control_file_advice);
      const Rule* rule = is_declared || is_inside ? rule_for(name, root) : nullptr;
      if (rule && (use.by_redirect || !excepted[rule - rules_.data()]))
        return refusal(name, root, rule->advice);
    }
  }
  return {};
}

}  // namespace tenter
