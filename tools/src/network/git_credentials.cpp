#include "network/git_credentials.hpp"

#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>

#include "git/git_use.hpp"

namespace tenter {
namespace {

/// The helper may have the user sign in.
constexpr Duration helper_timeout = std::chrono::minutes{2};

std::string_view field_of(std::string_view lines, std::string_view name) {
  for (std::string_view line : lines_of(lines)) {
    if (take_field(line, "=") == name) return line;
  }
  return {};
}

}  // namespace

bool needs_git_credentials(const Invocation& call) {
  return std::ranges::any_of(call.parsed_command().commands,
                             [](const shell::Command& command) {
                               return command.program == "git" &&
                                      shell::Arguments{command.args}.fit(
                                          "push|fetch|pull|clone|ls-remote|remote|submodule");
                             }) &&
         GitUse{call}.is_only_git;
}

std::string GitCredentials::helper(std::uint16_t port,
                                   std::vector<std::string>& environment) const {
  environment.push_back(
      fmt::format("TENTER_GIT_HELPER=[ $0 = get ] && exec 3<>/dev/tcp/127.0.0.1/{} && "
                  "{{ echo token={}; cat; echo; }} >&3 && cat <&3",
                  port, token_));
  return R"(!bash -c "$TENTER_GIT_HELPER")";
}

Task<std::string> GitCredentials::answer(std::string question) {
  if (field_of(question, "token") != token_) co_return "";
  const Url url =
      Url::parse(fmt::format("{}://{}", field_of(question, "protocol"), field_of(question, "host")),
                 "the host");
  if (!router_->has_allowed({normal_host(url.host).value_or(""), url.port})) co_return "";
  std::string input =
      fmt::format("protocol={}\nhost={}\n", url.secure ? "https" : "http", url.authority());
  for (const char* name : {"username", "path"}) {
    const std::string_view value = field_of(question, name);
    if (!value.empty() && !shell::holds(value, '\r')) input += fmt::format("{}={}\n", name, value);
  }
  // Outside any repository, so that only the user's own configuration names the helper.
  ProcessOptions fill{
      .command = {"git", "credential", "fill"},
      .directory = "/",
      .environment = inherited_environment({"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS="}),
      .timeout = helper_timeout,
      .input = std::move(input)};
  const ProcessOutput filled = co_await capture_process(std::move(fill));
  const std::string_view password = field_of(filled.out, "password");
  if (!filled.succeeded() || password.empty()) co_return "";
  if (std::ranges::count(report_->secrets, password) == 0) report_->secrets.emplace_back(password);
  co_return fmt::format("username={}\npassword={}\n", field_of(filled.out, "username"), password);
}

}  // namespace tenter
