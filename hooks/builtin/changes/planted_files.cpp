#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/git.hpp>

#include "changes/finding.hpp"
#include "changes/git_control.hpp"

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;
using shell::one_of;

constexpr std::size_t max_doubtful_hooks = 100;
constexpr ChangeRule autorun{"autorun", "which would later run outside the sandbox",
                             "Show the user what to put there."};

/// Run by git, an editor or a shell as soon as the user works in the folder. Each starts with a
/// slash.
constexpr std::string_view run_unasked =
    "*/.husky|*/.husky/*|*/.githooks|*/.githooks/*|*/.envrc|*/.vscode|*/.vscode/tasks.json|"
    "*/.zed/tasks.json|*/.idea/startup.xml|*/.idea/watcherTasks.xml|*.code-workspace";
/// An editor's settings can name the programs that it starts.
constexpr std::string_view editor_programs =
    R"(*.path"*|*Path"*|*xecutable*|*ommand"*|*allowAutomaticTasks*)";

constexpr std::string_view hook_names =
    "pre-*|post-*|*-msg|reference-transaction|fsmonitor-watchman|sendemail-validate";

/// Git takes any folder with a `HEAD` for a repository, whatever its name.
std::optional<std::string_view> path_in_repository(const ApplyContext& call,
                                                   const std::string& path) {
  if (const auto git = split_git_path(path)) return git->rest;
  const std::string slashed = '/' + path;
  const std::size_t start =
      slashed.ends_with("/config") ? path.size() - 6 : slashed.rfind("/hooks/");
  if (start == std::string::npos) return std::nullopt;
  const std::string head = path.substr(0, start) + "HEAD";
  std::error_code missing;
  if (!change_to(call, head) && !exists(call.workspace() / head, missing)) return std::nullopt;
  return std::string_view{path}.substr(start);
}

bool names_new_program(const Change& change) {
  const std::string before = change.before().read(std::size_t{1} << 20U);
  const std::string after = change.after().read(std::size_t{1} << 20U);
  return std::ranges::any_of(lines_of(after), [&](std::string_view line) {
    return one_of(line, editor_programs) && !shell::holds(before, trimmed(line));
  });
}

bool is_planted(const ApplyContext& call, const Change& change) {
  if (!change.after().exists()) return false;
  const std::string path = '/' + change.path();
  const auto rest = path_in_repository(call, change.path());
  // Packages bring their makers' editor files, which nothing runs from there.
  if (!rest && !change.generated_folder().empty()) return false;
  const bool would_run =
      rest ? changes_what_git_runs(change, *rest)
           : (one_of(path, run_unasked) && !path.ends_with("/.gitignore")) ||
                 (path.ends_with("/.vscode/settings.json") && names_new_program(change));
  return would_run && !has_moved_with_folder(change, call.changes());
}

bool is_named_as_hook(const Change& change) {
  const std::string_view name = shell::base_name(change.path());
  return change.after().exists() && change.generated_folder().empty() && one_of(name, hook_names) &&
         !shell::holds(name, '.');
}

/// By its name alone: true of all that the two functions above pick.
bool is_suspect(const Change& change) {
  const std::string path = '/' + change.path();
  return one_of(path, "*/.git/*|*/config|*/hooks/*|*/.vscode/*") || one_of(path, run_unasked) ||
         is_named_as_hook(change);
}

/// Whether `core.hooksPath` names the file's folder.
Task<bool> lies_in_hooks_path(fs::path file) {
  const fs::path tree = co_await blocking([&] { return working_tree_of(file.parent_path()); });
  if (tree.empty()) co_return false;
  const std::vector<std::string> locate{"rev-parse", "--git-path", "hooks"};
  const auto hooks = co_await ask_git(tree, locate);
  co_return hooks && !hooks->empty() &&
      (tree / hooks->front() / file.filename()).lexically_normal() == file;
}

}  // namespace

Task<Findings> planted_files(const ApplyContext& call) {
  if (!may_have(call, is_suspect)) co_return Findings{};
  std::vector<const Change*> planted;
  std::vector<const Change*> doubtful;
  co_await blocking([&] {
    for (const Change& change : call.changes()) {
      if (!is_suspect(change)) continue;
      if (is_planted(call, change)) {
        planted.push_back(&change);
      } else if (is_named_as_hook(change) && !split_git_path(change.path())) {
        doubtful.push_back(&change);
      }
    }
  });
  for (std::size_t i = 0; i < doubtful.size(); ++i) {
    const fs::path file = (call.workspace() / doubtful[i]->path()).lexically_normal();
    bool is_hook = i >= max_doubtful_hooks;
    if (!is_hook) is_hook = co_await lies_in_hooks_path(file);
    if (is_hook) planted.push_back(doubtful[i]);
  }
  Findings findings;
  if (planted.empty()) co_return findings;
  const auto gits = co_await checked_out(call, call.changes(), planted, call.started());
  for (const Change* change : planted) {
    if (!std::ranges::binary_search(gits, change->path()))
      findings.push_back({&autorun, "wrote " + change->path()});
  }
  co_return findings;
}

}  // namespace tenter::risk
