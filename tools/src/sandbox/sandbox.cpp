#include <fcntl.h>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/git.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>

#include "core/invocation_data.hpp"
#include "log/log.hpp"
#include "process/rename_trap.hpp"
#include "process/spawn.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/overlay.hpp"
#include "sandbox/sandbox_state.hpp"
#include "sandbox/search_path.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;
using detail::SandboxState;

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

Strings isolation(const fs::path& program, const SandboxOptions& options) {
  // Root would otherwise keep its capabilities.
  Strings words{program, "--unshare-all", "--cap-drop", "ALL"};
  if (options.network) words.emplace_back("--share-net");
  return words;
}

/// Gives bubblewrap's complaint, or nothing.
std::string try_out(const fs::path& program, const SandboxOptions& options) {
  ProcessOptions process{.command = isolation(program, options), .directory = "/"};
  process.command.insert(process.command.end(), {"--ro-bind", "/", "/", "--dev", "/dev", "--proc",
                                                 "/proc", "/bin/sh", "-c", ":"});
  const Descriptor nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
  Pipe output = make_pipe();
  const pid_t pid = spawn(process, {nothing.get(), output.writer.get(), output.writer.get()});
  output.writer = Descriptor{};
  const std::string said = Descriptor{std::move(output.reader)}.read_all(1'000);
  if (reap(pid) == 0) return {};
  return said.empty() ? "it failed" : printable_line(trimmed(said));
}

/// Without the user's home folder git knows no author, unless the repository names one.
void provide_identity(const fs::path& home) {
  const Descriptor file{
      ::open((home / ".gitconfig").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  std::string_view text = "[user]\n\tname = Tenter\n\temail = tenter@localhost\n";
  if (file) file.write_all(text);
}

/// Tools that fail without a writable cache get one under /tmp, and those that would retry for
/// minutes without a network give up at once.
void adapt_environment(const SandboxOptions& options, const MountRequest& request,
                       Strings& environment) {
  const auto set = [&](std::string_view name, std::string_view value, bool overrides) {
    const std::string start = std::string{name} + '=';
    const auto is_it = [&](const std::string& entry) { return entry.starts_with(start); };
    if (overrides) std::erase_if(environment, is_it);
    if (std::ranges::none_of(environment, is_it)) environment.push_back(start + std::string{value});
  };
  set("TMPDIR", "/tmp", true);
  if (options.strict) set("HOME", "/tmp", true);

  constexpr std::array<std::pair<const char*, const char*>, 4> caches{
      {{"npm_config_cache", ".npm"},
       {"GOCACHE", ".cache/go-build"},
       {"CCACHE_DIR", ".cache/ccache"},
       {"UV_CACHE_DIR", ".cache/uv"}}};
  for (const auto& [variable, folder] : caches) {
    const std::string usual = home_folder() + '/' + folder;
    const auto holds_it = [&](const fs::path& path) {
      return shell::is_within(usual, path.native());
    };
    if (std::ranges::none_of(options.writable, holds_it))
      set(variable, fmt::format("/tmp/{}", folder), false);
  }
  if (!options.network) {
    for (const char* variable : {"npm_config_fetch_retries", "PIP_RETRIES"})
      set(variable, "0", false);
  }
  // To note a branch's upstream, git would have to write its config.
  if (!request.opens_control_files || request.overlays.empty())
    set("GIT_CONFIG_PARAMETERS", "'branch.autoSetupMerge=false'", false);
}

/// `request` says what the call needs beyond any other process.
Task<ProcessResult> run_inside(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                               ProcessOptions process, MountRequest request,
                               ChangeStage* stage = nullptr) {
  const RenameTrap trap{
      [&](pid_t pid, const std::string& path) { make_renamable(pid, path, request.overlays); }};
  if (co_await is_active(sandbox)) {
    SandboxState& state = *SandboxState::of(sandbox);
    co_await blocking([&] {
      Strings words = isolation(state.program, state.options);
      request.workspace = process.directory;
      request.temp_folder = state.temp_folders->of(owner);
      if (stage) stage->temp_folder = request.temp_folder;
      request.empty_file = state.temp_folders->empty_file();
      request.program = process.command.front();
      request.concealed_programs = state.concealed_programs;
      if (state.options.strict) provide_identity(request.temp_folder);
      std::ranges::move(mount_arguments(state.options, request), std::back_inserter(words));
      // The sandbox's first process holds the lifeline, where the command cannot close it.
      words.insert(words.end(), {"--sync-fd", std::to_string(lifeline_number), "--chdir",
                                 process.directory, "--"});
      process.command.insert(process.command.begin(), words.begin(), words.end());
      process.starts_namespace = true;
      if (!request.overlays.empty()) process.rename_trap = &trap;
      adapt_environment(state.options, request, process.environment);
    });
  }
  co_return co_await run_process(std::move(process));
}

/// Must be awaited shielded.
Task<ProcessResult> run_for_call(const Sandbox& sandbox, const Invocation& call,
                                 ProcessOptions process) {
  const auto& data = detail::InvocationData::of(call);
  const auto stage = data.stage.lock();
  std::vector<Overlay> overlays;
  if (stage) {
    const bool is_sandboxed = co_await is_active(sandbox);
    overlays = co_await stage->before_process(is_sandboxed);
  }
  MountRequest request{.opens_working_tree = shell::opens_working_tree(call.parsed_command()),
                       .overlays = overlays,
                       .opens_control_files = data.opens_control_files};
  const ProcessResult result = co_await run_inside(sandbox, session_of(call), std::move(process),
                                                   std::move(request), stage.get());
  if (stage) co_await stage->after_process();
  co_return result;
}

}  // namespace

SandboxState::SandboxState(SandboxOptions given) : options{with_real_paths(std::move(given))} {}

const std::string& SandboxState::obstacle() {
  std::call_once(tried_, [this] {
    program = find_program("bwrap").value_or("");
    obstacle_ = program.empty() ? "it is not installed" : try_out(program, options);
    if (!options.strict) {
      std::vector<fs::path> concealed = hidden_paths(options);
      concealed.emplace_back("/tmp");
      concealed_programs = programs_behind(std::move(concealed));
    }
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
  if (options.mode == SandboxMode::off) return;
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
  return !state || state->options.network || !state->options.writable.empty();
}

Task<ProcessResult> run_confined(const Sandbox& sandbox, const Invocation& call,
                                 ProcessOptions process) {
  return shielded(run_for_call(sandbox, call, std::move(process)));
}

Task<ProcessResult> run_confined(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                                 ProcessOptions process) {
  return run_inside(sandbox, std::move(owner), std::move(process), {});
}

}  // namespace tenter
