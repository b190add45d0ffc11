#include <algorithm>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "core/invocation_data.hpp"
#include "paths/user_folders.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/sandbox_state.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_named_paths = 100;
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

/// The absolute paths that the command and its output name.
std::vector<std::string> named_paths(const Invocation& call, std::string_view output) {
  std::vector<std::string> paths;
  for (const shell::FileUse& use : call.parsed_command().files) {
    if (!use.remote && use.real.starts_with('/') &&
        shell::holds(output, shell::base_name(use.real)))
      paths.push_back(use.real);
  }
  static const RE2 path{R"((?:^|[\s'"`]|unix://)(/[\w.+@-]+/[\w.+@/-]*\w))"};
  re2::StringPiece rest{output.data(), output.size()};
  for (std::string found;
       paths.size() < max_named_paths && RE2::FindAndConsume(&rest, path, &found);) {
    if (shell::fits(found, "*/.npm/_logs/*")) continue;
    if (shell::one_of(found, "/run/*|/var/*|/mnt/*|/srv/*") ||
        shell::is_within(found, home_folder()))
      paths.push_back(found);
  }
  return paths;
}

/// One of those that the sandbox does not show; or nothing.
std::string unseen_path(const detail::SandboxState& state, const Invocation& call,
                        std::string_view output) {
  const SandboxOptions& options = state.options;
  std::vector<fs::path> shown{system_folders.begin(), system_folders.end()};
  shown.insert(shown.end(), {"/dev", "/proc", user_cache_folder()});
  const auto toolchains = state.known_toolchains();
  for (const Toolchain& toolchain : *toolchains) {
    if (!shell::is_within(home_folder(), toolchain.route.end.native()))
      shown.push_back(toolchain.route.end);
  }
  const std::vector<fs::path> hidden = hidden_paths(options);
  for (const std::string& path : named_paths(call, output)) {
    if (shell::is_within(path, call.workspace().native()) || lies_in(path, options.readable) ||
        lies_in(path, options.writable))
      continue;
    if (!lies_in(path, shown) || lies_in(path, hidden)) return shell::shown(path);
  }
  return {};
}

std::string advice_on(const std::string& unseen) {
  if (unseen.empty()) return {};
  std::string advice = fmt::format(
      "[The sandbox does not show this machine's {}. If that is needed, ask the user to add it to "
      "sandbox.readable, or to sandbox.writable for a change.]",
      unseen);
  if (unseen.starts_with("/tmp/") && !shell::is_within(unseen, home_folder())) {
    append_line(advice,
                "[If an earlier command made that file, make it again: the sandbox's own /tmp "
                "is emptied when Tenter restarts.]");
  }
  return advice;
}

std::string network_advice(const SandboxOptions& options) {
  if (options.network == false) {
    return "[This command ran in a sandbox with no network, not even this machine's own ports. If "
           "it needs one, ask the user to change sandbox.network.]";
  }
  return "[In the sandbox, only programs that follow HTTPS_PROXY reach other machines, so use "
         "HTTPS and not SSH. Its localhost is its own: start a server with background, or for a "
         "port of the user's machine ask them to add \"localhost:PORT\" to sandbox.network.allow.]";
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
  const bool was_refused = shell::holds(output, "[The sandbox refused the connection");
  if (options.network != true && !was_refused &&
      (mentions(output, network_errors) ||
       (failed && uses_network(analysis) && (options.network == false || output.empty()))))
    append_line(advice, network_advice(options));
  if (mentions(output, "gpg failed to sign|Couldn't load public key|No private key found")) {
    append_line(advice,
                "[The sandbox hides the user's signing key. Run git commit in a call of its own, "
                "and it commits unsigned.]");
  }
  const auto context = detail::InvocationData::of(call).command_context.lock();
  if (context && !context->masked.empty() &&
      mentions(output, "Permission denied|permission denied|EACCES")) {
    append_line(
        advice,
        "[Commands cannot read the files that a Read rule denies. If git stumbles over one, "
        "run git in a call of its own.]");
  }
  if (mentions(output, "File too large|File size limit exceeded|EFBIG")) {
    append_line(advice,
                "[No file may be larger than the limit on what a command writes. The user can "
                "raise sandbox.limits.writtenMiB.]");
  }
  if (mentions(output,
               "could not write config file|could not lock config file|Device or resource busy") ||
      (mentions(output, "Read-only file system") &&
       mentions(output, ".git/hooks|.git/config|/settings."))) {
    append_line(
        advice,
        "[This command could not write to settings, or to git's hooks or config. Run git in "
        "a call of its own and not in the background, use git -c NAME=VALUE, or ask the "
        "user to make the change.]");
  } else if (mentions(output, "Read-only file system|read-only file system|EROFS")) {
    append_line(
        advice,
        "[The sandbox lets commands write only in the workspace, /tmp and package caches, and a "
        "background command not in protected files. In a subfolder of a repository, run an install "
        "in a call of its own. If another folder is needed, ask the user to "
        "add it to sandbox.writable.]");
  }
  if (mentions(output,
               "No such file|no such file|not found|ENOENT|Permission denied|Cannot connect")) {
    append_line(advice, advice_on(unseen_path(*state, call, output)));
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
