#include <fcntl.h>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>

#include "log/log.hpp"
#include "process/spawn.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/sandbox_state.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;
using detail::SandboxState;

constexpr std::chrono::seconds toolchain_lifetime{10};

/// Once, so that a command cannot later swap one of them for a symlink.
SandboxOptions with_real_paths(SandboxOptions options) {
  for (auto* paths : {&options.readable, &options.writable, &options.hidden}) {
    for (fs::path& path : *paths) {
      std::error_code error;
      if (const fs::path real = weakly_canonical(absolute(path), error); !error)
        path = shell::absolute_path("/", real.native());
    }
  }
  return options;
}

std::vector<HostPattern> patterns_of(const Strings& hosts) {
  std::vector<HostPattern> patterns;
  for (const std::string& host : hosts) {
    try {
      patterns.emplace_back(host);
    } catch (const std::invalid_argument& mistake) {
      throw std::invalid_argument{
          fmt::format(R"("{}" is not a host: {})", preview(host), mistake.what())};
    }
  }
  return patterns;
}

/// Gives bubblewrap's complaint, or nothing.
std::string try_out(Strings isolation, bool binds_descriptor) {
  ProcessOptions process{.command = std::move(isolation), .directory = "/"};
  process.command.insert(process.command.end(),
                         {"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"});
  if (binds_descriptor)
    process.command.insert(process.command.end(), {"--ro-bind-fd", "0", "/dev/null"});
  process.command.insert(process.command.end(), {"/bin/sh", "-c", ":"});
  const Descriptor nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
  Pipe output = make_pipe();
  const pid_t pid = spawn(process, {nothing.get(), output.writer.get(), output.writer.get()});
  output.writer = Descriptor{};
  const std::string said = Descriptor{std::move(output.reader)}.read_all(1'000);
  if (reap(pid) == 0) return {};
  return said.empty() ? "it failed" : printable_line(trimmed(said));
}

}  // namespace

SandboxState::SandboxState(SandboxOptions given)
    : options{with_real_paths(std::move(given))},
      hosts{patterns_of(options.allowed_hosts), patterns_of(options.denied_hosts)} {}

Strings SandboxState::isolation(bool keeps_network) const {
  // Root would otherwise keep its capabilities.
  Strings words{program_, "--unshare-all", "--cap-drop", "ALL"};
  if (keeps_network) words.emplace_back("--share-net");
  return words;
}

SandboxState::Toolchains SandboxState::toolchains() {
  const auto now = std::chrono::steady_clock::now();
  Strings environment = allow_listed_environment();
  std::unique_lock lock{mutex_};
  if (options.strict || (now < expiry_ && environment == environment_)) return toolchains_;
  lock.unlock();
  auto found =
      std::make_shared<const std::vector<Toolchain>>(find_toolchains(hidden_paths(options)));
  lock.lock();
  environment_ = std::move(environment);
  expiry_ = now + toolchain_lifetime;
  return toolchains_ = std::move(found);
}

SandboxState::Toolchains SandboxState::known_toolchains() const {
  const std::scoped_lock lock{mutex_};
  return toolchains_;
}

const std::string& SandboxState::obstacle() {
  std::call_once(tried_, [this] {
    program_ = find_program("bwrap").value_or("");
    const Strings words = isolation(options.network == true);
    binds_descriptors_ = !program_.empty() && try_out(words, true).empty();
    if (!binds_descriptors_)
      obstacle_ = program_.empty() ? "it is not installed" : try_out(words, false);
    works_ = obstacle_.empty();
    if (works_ || options.mode == SandboxMode::on) return;
    log_warning(
        "commands run without a sandbox, because bubblewrap cannot run here ({}). Install it and "
        "allow user namespaces, or set sandbox.mode to \"off\".",
        obstacle_);
  });
  return obstacle_;
}

Sandbox::Sandbox() {
  static const auto shared = std::make_shared<SandboxState>(SandboxOptions{});
  state_ = shared;
}

Sandbox::Sandbox(SandboxOptions options) {
  const bool limits_fetches =
      options.network == false || !options.allowed_hosts.empty() || !options.denied_hosts.empty();
  if (options.mode == SandboxMode::off && !limits_fetches) return;
  state_ = std::make_shared<SandboxState>(std::move(options));
  if (state_->options.mode != SandboxMode::on || state_->obstacle().empty()) return;
  throw std::invalid_argument{fmt::format(
      "commands must run in a sandbox, but bubblewrap cannot run here ({}). Install it and "
      "allow user namespaces, or set sandbox.mode to \"off\".",
      state_->obstacle())};
}

Sandbox::Sandbox(SandboxOptions options, const Sandbox& earlier) : Sandbox{std::move(options)} {
  if (state_ && earlier.state_) state_->temp_folders = earlier.state_->temp_folders;
}

Task<bool> is_active(const Sandbox& sandbox) {
  SandboxState* state = SandboxState::of(sandbox);
  if (!state || state->is_known_to_work()) co_return state != nullptr;
  co_return co_await blocking([state] { return state->obstacle().empty(); });
}

bool is_strict(const Sandbox& sandbox) {
  const SandboxState* state = SandboxState::of(sandbox);
  return state && state->options.strict;
}

bool reaches_outside(const Sandbox& sandbox) {
  const SandboxState* state = SandboxState::of(sandbox);
  return !state || state->options.network == true || !state->options.writable.empty();
}

fs::path temp_folder_of(const Sandbox& sandbox, const std::shared_ptr<const void>& session) {
  return SandboxState::of(sandbox)->temp_folders->of(session);
}

}  // namespace tenter
