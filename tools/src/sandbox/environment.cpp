#include "sandbox/environment.hpp"

#include <fcntl.h>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>

#include "paths/resolve.hpp"
#include "sandbox/mount_plan.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

/// Without the user's home folder git knows no author, unless the repository names one.
void provide_identity(const fs::path& home) {
  const Descriptor file{
      ::open((home / ".gitconfig").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  std::string_view text = "[user]\n\tname = Tenter\n\temail = tenter@localhost\n";
  if (file) file.write_all(text);
}

}  // namespace

void set_variables(Strings& environment, std::span<const std::string> entries) {
  for (const std::string& entry : entries) {
    const std::string_view start{entry.data(), entry.find('=') + 1};
    std::erase_if(environment, [&](const std::string& other) { return other.starts_with(start); });
    environment.push_back(entry);
  }
}

void adapt_environment(const SandboxOptions& options, const fs::path& temp_folder, bool has_caches,
                       Strings& environment) {
  Strings defaults;
  if (!has_caches)
    defaults = {"npm_config_cache=/tmp/.npm", "UV_CACHE_DIR=/tmp/.cache/uv",
                "GOCACHE=/tmp/.cache/go-build"};
  // These would retry for minutes.
  if (options.network == false)
    defaults.insert(defaults.end(), {"npm_config_fetch_retries=0", "PIP_RETRIES=0"});
  set_variables(defaults, environment);
  environment = std::move(defaults);
  set_variables(environment, Strings{"TMPDIR=/tmp"});
  if (!options.strict) return;
  provide_identity(temp_folder);
  set_variables(environment, Strings{"HOME=/tmp"});
  // They are the operator's, and a tenant's commits are not.
  std::erase_if(environment, [](const std::string& entry) {
    return shell::one_of(entry, "EMAIL=*|GIT_AUTHOR_*|GIT_COMMITTER_*|GIT_CONFIG_GLOBAL=*");
  });
}

void add_git_settings(Strings& environment, std::span<const std::string> settings) {
  if (settings.empty()) return;
  std::string entry = "GIT_CONFIG_PARAMETERS=";
  for (const std::string& setting : settings)
    entry += fmt::format("{}'{}'", entry.ends_with('=') ? "" : " ", setting);
  set_variables(environment, {&entry, 1});
}

Task<bool> needs_hidden_signing_key(const SandboxOptions& options, const Invocation& call) {
  const auto signs = [](const shell::Command& command) {
    return command.program == "git" && !command.only_reads &&
           shell::Arguments{command.args}.fit("commit|merge|rebase|cherry-pick|revert|am|pull|tag");
  };
  if (options.strict || std::ranges::none_of(call.parsed_command().commands, signs))
    co_return false;
  ProcessOptions query{
      .command = {"git", "config", "--get-regexp", R"(^((commit|tag)\.gpgsign|user\.signingkey)$)"},
      .directory = call.workspace(),
      .environment = allow_listed_environment()};
  const ProcessOutput settings = co_await capture_process(std::move(query));
  std::map<std::string, std::string> values;
  for (std::string_view line : lines_of(settings.out)) {
    const std::string name{take_field(line, " ")};
    values[name] = line;
  }
  const std::string key = with_home_expanded(values["user.signingkey"]);
  values.erase("user.signingkey");
  if (std::ranges::all_of(
          values, [](const auto& entry) { return shell::one_of(entry.second, "false|no|off|0"); }))
    co_return false;
  co_return co_await blocking([&] {
    const fs::path real = existing_path(key.starts_with('/') ? key : home_folder() + "/.gnupg");
    return !lies_in(real, options.readable) && !lies_in(real, options.writable) &&
           !shell::is_within(real.native(), call.workspace().native());
  });
}

}  // namespace tenter
