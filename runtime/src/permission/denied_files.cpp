#include "permission/denied_files.hpp"

#include <set>

#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/git.hpp>

#include "async/blocking.hpp"
#include "git/git_use.hpp"
#include "snapshots/path_kinds.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Each takes a mount.
constexpr std::size_t max_masks = 1'000;

bool is_fenced(const Invocation& call) {
  const auto& directory = call.effects().directory;
  return directory && directory->fenced;
}

/// Whether all that it prints comes from git, in a form that can be redacted.
bool runs_only_git(const Invocation& call) {
  const shell::Analysis& analysis = call.parsed_command();
  const auto is_git = [](const shell::Command& command) { return command.program == "git"; };
  const auto is_plain = [&](const shell::Command& command) {
    return is_git(command) || shell::one_of(command.program, "cd|echo|true|cat|head|tail|wc");
  };
  const auto is_gits = [&](const shell::FileUse& use) {
    return use.access != shell::Access::read ||
           (use.command != shell::no_command && is_git(analysis.commands[use.command]));
  };
  return GitUse{call}.is_only_git && std::ranges::any_of(analysis.commands, is_git) &&
         std::ranges::all_of(analysis.commands, is_plain) &&
         std::ranges::all_of(analysis.files, is_gits);
}

}  // namespace

DeniedFiles::DeniedFiles(std::vector<PathPattern> patterns, std::size_t operators_count)
    : patterns_{std::move(patterns)},
      operators_count_{operators_count},
      picks_{[patterns = patterns_](const fs::path& path, const fs::path& workspace) {
        return std::ranges::any_of(
            patterns, [&](const PathPattern& pattern) { return pattern.catches(path, workspace); });
      }},
      finder_{picks_} {}

FileFinder::Found DeniedFiles::find(const Invocation& call) const {
  const fs::path workspace = call.workspace();
  const fs::path top =
      is_fenced(call) ? workspace : repository_above(workspace).value_or(workspace);
  FileFinder::Found found = finder_.find(top, workspace);
  // A rule can also spell out a place that the search passes over, or one elsewhere.
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    fs::path start = patterns_[i].start_in(workspace);
    std::error_code missing;
    // The number of matches must tell a tenant nothing of a place that it has chosen.
    const bool is_tenants_choice =
        is_fenced(call) &&
        (i >= operators_count_ || shell::is_within(start.native(), workspace.native()));
    if (!is_ascii(start.native()) && !exists(start, missing))
      start = resolve_path(workspace, start.native(), is_tenants_choice, Accents::any_form).real;
    if (is_tenants_choice &&
        !shell::is_within(canonical(start, missing).native(), workspace.native()))
      continue;
    if (shell::is_within(top.native(), start.native()) ||
        shell::is_within(home_folder(), start.native()) || !exists(start, missing))
      continue;
    const std::vector more =
        picks_(start, workspace) ? std::vector{start} : finder_.find(start, workspace).paths;
    found.paths.insert(found.paths.end(), more.begin(), more.end());
  }
  std::ranges::sort(found.paths);
  found.paths.erase(std::ranges::unique(found.paths).begin(), found.paths.end());
  return found;
}

std::vector<MaskedFile> DeniedFiles::masks_for(const Invocation& call) const {
  const auto [paths, is_complete, searched] = find(call);
  if (!is_complete || paths.size() > max_masks) {
    throw std::runtime_error{
        "the Read deny rules cover over 1,000 single files, or the workspace has over 200,000 "
        "folders to search for them. Ask the user to deny whole folders, or to work in a smaller "
        "one"};
  }
  // Git cannot stage or compare the working tree without the files that it tracks or might.
  const bool is_for_git = runs_only_git(call);
  PathKinds kinds{call.workspace()};
  std::vector<MaskedFile> masks;
  for (const fs::path& path : paths) {
    std::error_code missing;
    const bool is_gits =
        !working_tree_of(path).empty() && !kinds.of(path, is_directory(path, missing)).ignored;
    if (!is_gits || !is_for_git) masks.push_back({path, !is_gits && holds_secrets(path.native())});
  }
  return masks;
}

std::vector<fs::path> DeniedFiles::files_to_redact(const Invocation& call) const {
  std::vector<fs::path> paths = find(call).paths;
  const fs::path workspace = call.workspace();
  PathKinds kinds{workspace};
  std::erase_if(paths, [&](const fs::path& path) {
    std::error_code missing;
    // Generated files are full of common lines. A tenant learns nothing of files that are not its
    // own.
    return kinds.of(path, is_directory(path, missing)).generated > 0 ||
           (is_fenced(call) &&
            !shell::is_within(canonical(path, missing).native(), workspace.native()));
  });
  return paths;
}

Task<std::string> DeniedFiles::redact(const Invocation& call, std::string_view output) const {
  const FileRedactor older = co_await history_.redactor_for(call);
  const auto work = [&] {
    return FileRedactor{FileRedactor::Part::every_line, files_to_redact(call), picks_,
                        call.workspace(), older}
        .redact(output);
  };
  co_return co_await slow_blocking(work);
}

}  // namespace tenter
