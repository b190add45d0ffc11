#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "sandbox/confinement.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/sandbox_state.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view network_errors =
    "Could not resolve|Couldn't connect|Failed to connect|failure in name resolution|"
    "Temporary failure resolving|Name or service not known|Network is unreachable|"
    "network is unreachable|Connection refused|connection refused|EAI_AGAIN|ENOTFOUND|ENETUNREACH|"
    "ECONNREFUSED|fetch failed|dns error|no such host|(from versions: none)|UnknownHostException";

bool mentions(std::string_view output, std::string_view signs) {
  while (!signs.empty()) {
    if (shell::holds(output, take_field(signs, "|"))) return true;
  }
  return false;
}

bool lies_in(std::string_view path, const auto& folders) {
  return std::ranges::any_of(
      folders, [&](const fs::path& folder) { return shell::is_within(path, folder.native()); });
}

/// A path that the command or its output names, and that the sandbox does not show.
std::string unseen_path(const SandboxOptions& options, const Invocation& call,
                        std::string_view output) {
  const std::vector<fs::path> hidden = hidden_paths(options);
  for (const shell::FileUse& use : call.parsed_command().files) {
    const std::string& path = use.real;
    if (use.remote || !path.starts_with('/') || shell::is_within(path, call.workspace().native()) ||
        lies_in(path, options.readable) || lies_in(path, options.writable))
      continue;
    const bool is_shown =
        options.strict ? lies_in(path, system_folders) : !path.starts_with("/tmp/");
    if (!is_shown || lies_in(path, hidden)) return shell::shown(path);
  }
  const auto named = std::ranges::find_if(hidden, [&](const fs::path& path) {
    return std::ranges::any_of(
               std::string_view{" '\""},
               [&](char before) { return shell::holds(output, before + path.native() + '/'); }) ||
           shell::holds(output, "unix://" + path.native());
  });
  return named == hidden.end() ? "" : named->native();
}

bool uses_network(const shell::Analysis& analysis) {
  return std::ranges::any_of(analysis.commands, [](const shell::Command& command) {
    return shell::one_of(command.program, "curl|wget|nc|ping|ssh|scp|dig|nslookup");
  });
}

}  // namespace

std::string sandbox_advice(const Sandbox& sandbox, const Invocation& call, std::string_view output,
                           bool failed) {
  const detail::SandboxState* state = detail::SandboxState::of(sandbox);
  const shell::Analysis& analysis = call.parsed_command();
  // In the output of a mere read, an error message is somebody's text.
  if (!state || !state->is_known_to_work() || (!failed && analysis.only_reads())) return {};
  const SandboxOptions& options = state->options;

  std::string advice;
  if (!options.network &&
      (mentions(output, network_errors) || (failed && uses_network(analysis)))) {
    append_line(
        advice,
        "[This command ran in a sandbox with no network, not even this machine's own ports. "
        "If it needs one, ask the user to set sandbox.network to true.]");
  }
  if (mentions(output,
               "could not write config file|could not lock config file|Device or resource busy") ||
      (mentions(output, "Read-only file system") &&
       mentions(output, ".git/hooks|.git/config|/settings."))) {
    append_line(advice,
                "[The sandbox keeps settings, and git's hooks and config, read-only. Use git -c "
                "NAME=VALUE for one command, or ask the user to make the change.]");
  } else if (mentions(output, "Read-only file system|read-only file system|EROFS")) {
    append_line(
        advice,
        "[The sandbox lets commands write only in the workspace and /tmp. If another folder "
        "is needed, ask the user to add it to sandbox.writable.]");
  }
  if (mentions(output,
               "No such file|no such file|not found|ENOENT|Permission denied|Cannot connect")) {
    if (const std::string path = unseen_path(options, call, output); !path.empty()) {
      append_line(advice, fmt::format("[The sandbox does not show this machine's {}. If that is "
                                      "needed, ask the user to add it to sandbox.readable.]",
                                      path));
      if (path.starts_with("/tmp/")) {
        append_line(advice,
                    "[If an earlier command made that file, make it again: the sandbox's own /tmp "
                    "is emptied when Tenter restarts.]");
      }
    }
  }
  if (options.strict && mentions(output, "command not found")) {
    append_line(advice,
                "[The strict sandbox shows only the system's programs. If this one is installed "
                "elsewhere, ask the user to add its folder to sandbox.readable.]");
  }
  if (failed && mentions(output, "no new privileges|sudo: |bwrap: ")) {
    append_line(advice,
                "[The sandbox gives no privileges, and shows only some programs. Ask the user to "
                "run this, or to change sandbox.mode.]");
  }
  return advice;
}

}  // namespace tenter
