#include <cstdlib>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "commands/hook_event.hpp"
#include "commands/policy_commands.hpp"
#include "input/field.hpp"
#include "policy/policy.hpp"
#include "program/command_loop.hpp"
#include "program/exit_code.hpp"
#include "settings/folders.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

/// Of a command, a path or another text that is judged; and of all the paths of a patch.
constexpr std::size_t max_judged_bytes = std::size_t{1} << 20U;
constexpr std::size_t max_arguments = 10'000;
constexpr std::size_t max_patched_files = 10'000;

fs::path project_around(const fs::path& folder) {
  if (const char* named = std::getenv("CLAUDE_PROJECT_DIR"); named && *named == '/') return named;
  return repository_around(folder);
}

/// Those that a patch in Codex's format names. Codex trims Unicode's white space off such a line.
std::vector<std::string> files_in_patch(std::string_view patch) {
  static const RE2 marker{R"([\s\v\x85\pZ]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): )"
                          R"((.*?)[\s\v\x85\pZ]*)"};
  std::vector<std::string> files;
  std::size_t bytes = 0;
  for (auto at = patch.find("*** "); at != std::string_view::npos; at = patch.find("*** ", at)) {
    const std::size_t start = patch.rfind('\n', at) + 1;
    at = std::min(patch.find('\n', at), patch.size());
    const std::string_view line = patch.substr(start, at - start);
    if (line.find(" File: ") == std::string_view::npos &&
        line.find(" to: ") == std::string_view::npos)
      continue;
    bytes += line.size();
    if (bytes > max_judged_bytes)
      throw UsageError{"the patch has over 1 MiB of file names; apply it in parts"};
    if (std::string file; RE2::FullMatch(std::string{line}, marker, &file))
      files.push_back(std::move(file));
    if (files.size() > max_patched_files)
      throw UsageError{"the patch names over 10,000 files; apply it in parts"};
  }
  return files;
}

void require_short(const Field& parent, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto field = parent.find(name);
    if (field && field->value().is_string() &&
        field->value().get_string().size() > max_judged_bytes)
      field->reject("this is longer than 1 MiB, and cannot be checked; make a smaller call");
  }
}

/// What is only passed on, such as a file's content, may be of any size.
void require_checkable(const Field& event) {
  require_short(event, {"hook_event_name", "cwd", "tool_name"});
  const auto input = event.find("tool_input");
  if (!input || !input->value().is_object()) return;
  if (input->object().size() > max_arguments)
    input->reject("this has over 10,000 keys, and cannot be checked; make a smaller call");
  require_short(*input, {"path", "file", "filename", "file_path", "filePath", "notebook_path",
                         "glob", "url"});
  if (event.at("tool_name").text() == "Bash") require_short(*input, {"command"});
}

/// Takes the arguments out of `document`, since a copy would double their memory.
Invocation call_in(json::value& document, const Workspace& workspace, const fs::path& folder) {
  const Field event{document, "stdin"};
  const std::string tool = event.at("tool_name").text();
  const Field input = event.at("tool_input");
  const auto resolved = [&](const std::string& path) {
    return workspace.resolve((folder / with_home(path)).native());
  };
  Effects effects{.directory = workspace.resolve(folder.native())};
  if (tool == "Bash") {
    effects.commands.push_back(input.at("command").text());
  } else if (tool == "Read") {
    effects.reads.push_back(resolved(input.at("file_path").text()));
  } else if (tool == "Grep" || tool == "Glob") {
    effects.reads.push_back(resolved(input.find("path") ? input.at("path").text() : ""));
  } else if (tool == "Write" || tool == "Edit" || tool == "MultiEdit" || tool == "NotebookEdit") {
    effects.writes.push_back(
        resolved(input.at(tool == "NotebookEdit" ? "notebook_path" : "file_path").text()));
  } else if (tool == "WebFetch") {
    effects.urls.push_back(input.at("url").text());
  } else if (tool == "apply_patch" && input.find("command")) {
    const Field patch = input.at("command");
    if (!patch.value().is_string()) patch.reject("this must be a string, in quotes");
    for (const std::string& file : files_in_patch(patch.value().get_string()))
      effects.writes.push_back(resolved(file));
  } else {
    effects.unknown = true;
  }
  json::object* args = document.at("tool_input").if_object();
  return {tool, args ? std::move(*args) : json::object{}, std::move(effects)};
}

int answer(const HookRequest& request) {
  json::value document = read_hook_event();
  const Field event{document, "stdin"};
  require_checkable(event);
  if (const auto name = event.find("hook_event_name"); name && name->text() != "PreToolUse") {
    report_error(fmt::format("tenter hook answers PreToolUse, not {}; register it for that event",
                             name->text()));
    return exit_failure;
  }
  const fs::path folder =
      workspace_named(event.find("cwd") ? event.at("cwd").text() : request.settings.workspace);
  const Workspace workspace{request.settings.workspace.empty()
                                ? project_around(folder)
                                : workspace_named(request.settings.workspace)};
  // Unless the workspace is named, the settings are those of a start where the agent works.
  const bool is_named = !request.settings.workspace.empty() || std::getenv("CLAUDE_PROJECT_DIR");
  const AgentOptions options = request.settings.options_in(workspace.root());
  const Settings settings =
      load_settings({SettingsScope::own_files, options.state_folder, options.settings_files,
                     options.claude_settings_files, options.trust_workspace},
                    is_named || !is_directory(folder) ? workspace : Workspace{folder});
  // No `Agent`: the other agent has the tools and the sandbox, and waits for each answer.
  HookManager hooks;
  for (const Hook& guard : guards_of(settings)) hooks.register_hook(guard);
  for (const Hook& hook : options.hooks) hooks.register_hook(hook);

  const Invocation call = call_in(document, workspace, folder);
  const Ruling ruling = PermissionGuard{PermissionMode::bypass, {}, settings.rules}.judge(
      call, CommandLoop{}.run(hooks.execute_before_tool(call)));
  if (ruling.action == Ruling::Action::allow) return exit_success;

  // Only Codex sends a turn's id, and it takes a question for a failure, and runs the call.
  const bool asks = ruling.action == Ruling::Action::ask && !request.deny && !event.find("turn_id");
  const json::object decision{{"hookEventName", "PreToolUse"},
                              {"permissionDecision", asks ? "ask" : "deny"},
                              {"permissionDecisionReason", to_utf8(ruling.reason)}};
  Screen::out().write_json({{"hookSpecificOutput", decision}});
  return exit_success;
}

}  // namespace

int hook_command(const HookRequest& request) {
  try {
    return answer(request);
  } catch (const std::exception& error) {
    // To the agent, exit code 2 blocks the call, and any other lets it run unchecked.
    report_error(error.what());
    discard_rest_of_event();
    return exit_usage;
  }
}

}  // namespace tenter::app
