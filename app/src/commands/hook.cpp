#include <cstdlib>
#include <sstream>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "commands/command_loop.hpp"
#include "commands/exit_code.hpp"
#include "commands/policy_commands.hpp"
#include "settings/field.hpp"
#include "settings/folders.hpp"
#include "settings/json_file.hpp"
#include "setup/policy.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_event_bytes = std::size_t{64} << 20U;
constexpr std::size_t max_patched_files = 10'000;

fs::path project_around(const fs::path& folder) {
  if (const char* named = std::getenv("CLAUDE_PROJECT_DIR"); named && *named == '/') return named;
  return repository_around(folder);
}

/// Those that a patch in Codex's format names. Codex trims Unicode's white space off such a line.
std::vector<std::string> files_in_patch(const std::string& patch) {
  static const RE2 marker{R"([\s\v\x85\pZ]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): )"
                          R"((.*?)[\s\v\x85\pZ]*)"};
  std::vector<std::string> files;
  std::istringstream lines{patch};
  for (std::string line; std::getline(lines, line);) {
    if (std::string file; RE2::FullMatch(line, marker, &file)) files.push_back(std::move(file));
    if (files.size() > max_patched_files)
      throw UsageError{"the patch names over 10,000 files; apply it in parts"};
  }
  return files;
}

Invocation call_in(const Field& event, const Workspace& workspace, const fs::path& folder) {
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
  } else if (tool == "apply_patch" && input.find("command")) {
    for (const std::string& file : files_in_patch(input.at("command").text()))
      effects.writes.push_back(resolved(file));
  } else {
    effects.unknown = true;
  }
  return {tool, input.value().is_object() ? input.object() : json::object{}, std::move(effects)};
}

int answer(const HookRequest& request) {
  const json::value document = parse_json(read_text(stdin, "stdin", max_event_bytes), "stdin");
  const Field event{document, "stdin"};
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
  const Settings settings = load_settings(request.settings, workspace);
  HookManager hooks;
  hooks.register_hook(protection_of(settings));
  if (settings.risk_guard) hooks.register_hook(risk_guard_hook(settings.risk_options));

  const Invocation call = call_in(event, workspace, folder);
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
    return exit_usage;
  }
}

}  // namespace tenter::app
