#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/git.hpp>

#include "async/blocking.hpp"
#include "core/invocation_data.hpp"
#include "core/reading_commands.hpp"
#include "log/log.hpp"
#include "network/command_network.hpp"
#include "network/git_credentials.hpp"
#include "process/spawn.hpp"
#include "process/supervision.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/environment.hpp"
#include "sandbox/limit_watch.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/overlay.hpp"
#include "sandbox/priority.hpp"
#include "sandbox/sandbox_state.hpp"

namespace tenter {
namespace {

using Strings = std::vector<std::string>;
using detail::SandboxState;

/// Puts bubblewrap before the command, and gives the descriptors that it needs. Blocks.
std::vector<Descriptor> wrap(SandboxState& state, ProcessOptions& process, MountRequest request,
                             bool keeps_network, const Strings& launcher = {}) {
  std::vector<Descriptor> sources;
  if (state.binds_descriptors()) request.sources = &sources;
  const SandboxState::Toolchains toolchains = state.toolchains();
  request.workspace = process.directory;
  request.program = process.command.front();
  request.toolchains = *toolchains;
  Strings words = state.isolation(keeps_network || state.options.network == true);
  std::ranges::move(mount_arguments(state.options, request, *state.temp_folders),
                    std::back_inserter(words));
  // The sandbox's first process holds the lifeline, where the command cannot close it.
  words.insert(words.end(),
               {"--sync-fd", std::to_string(lifeline_number), "--chdir", process.directory, "--"});
  words.insert(words.end(), launcher.begin(), launcher.end());
  process.command.insert(process.command.begin(), words.begin(), words.end());
  adapt_environment(state.options, request.temp_folder, !request.caches.empty(),
                    process.environment);
  return sources;
}

/// Whether it runs only those commands of git that keep notes in its config.
bool only_configures_git(const shell::Analysis& analysis) {
  const auto configures = [](const shell::Command& command) {
    return command.program == "git" && !command.altered &&
           shell::Arguments{command.args}.fit(
               "config|remote|branch|push|fetch|switch|checkout|add|commit");
  };
  return analysis.complete && std::ranges::any_of(analysis.commands, configures) &&
         std::ranges::all_of(analysis.commands, [&](const shell::Command& command) {
           return command.only_reads || configures(command);
         });
}

/// One process of one call, from its sandbox's parts to their release. Await it shielded.
class ConfinedRun {
 public:
  ConfinedRun(SandboxState* state, const Invocation& call, ProcessOptions process, CommandRun run)
      : state_{state}, call_{call}, process_{std::move(process)}, run_{std::move(run)} {}

  Task<ProcessResult> execute() {
    // An overlay would hide from `until [ -f ready ]` what a background command makes meanwhile.
    const auto& session = session_of(call_);
    request_.only_reads = state_ && only_reads() && session &&
                          (session->root().background || reads_without_lock(call_));
    if (!call_.effects().background && !request_.only_reads)
      stage_ = detail::InvocationData::of(call_).stage.lock();
    if (stage_) overlays_ = co_await stage_->before_process(state_ != nullptr);

    std::optional<ProcessResult> result;
    std::exception_ptr failure;
    try {
      if (state_) co_await confine();
      supervise();
      result = co_await run_process(std::move(process_));
    } catch (...) {
      failure = std::current_exception();
    }
    if (run_.observer) co_await slow_blocking([this] { check_writes(true); });
    co_await network_.close();
    co_await release_limits(result);
    if (failure) std::rethrow_exception(failure);
    if (stage_) co_await stage_->after_process();
    co_return result.value();
  }

 private:
  /// It needs no network, cache or limits of its own, and so starts sooner.
  [[nodiscard]] bool only_reads() const { return tenter::only_reads(call_); }

  Task<> release_limits(const std::optional<ProcessResult>& result) {
    std::string note;
    const auto release = [&] {
      if (limits_ && result) note = limits_->note_on(*result);
      limits_.reset();
    };
    if (limits_ && limits_->has_cgroup()) {
      co_await slow_blocking(release);
    } else {
      release();
    }
    append_line(run_.report->notes, note);
  }

  Task<> confine() {
    const SandboxOptions& options = state_->options;
    const bool is_command = !call_.effects().commands.empty() && !only_reads();
    if (is_command && options.network != true) co_await join_network();
    Strings git_settings;
    if (is_command && co_await needs_hidden_signing_key(options, call_)) {
      git_settings = {"commit.gpgsign=false", "tag.gpgsign=false"};
      append_line(
          run_.report->notes,
          "[The sandbox hides the user's signing key, so git signed nothing. Tell the user, "
          "who can sign with git commit --amend -S or git rebase -S.]");
    }
    if (!network_.git_helper.empty())
      git_settings.insert(git_settings.end(),
                          {"credential.helper=", "credential.helper=" + network_.git_helper});

    const shell::Analysis& analysis = call_.parsed_command();
    request_.opens_working_tree = shell::opens_working_tree(analysis);
    request_.overlays = overlays_;
    request_.masked = run_.context->masked;
    if (const auto& session = session_of(call_)) request_.signing_key = session->signing_key_file();
    request_.opens_control_files = detail::InvocationData::of(call_).opens_control_files;
    request_.opens_git_config = request_.opens_control_files && stage_ && stage_->is_scanning() &&
                                only_configures_git(analysis);
    // To note a branch's upstream, git would have to write its config.
    if (!request_.opens_git_config && (!request_.opens_control_files || overlays_.empty()) &&
        !only_reads())
      git_settings.emplace_back("branch.autoSetupMerge=false");
    add_git_settings(process_.environment, git_settings);
    set_variables(process_.environment, network_.environment);
    co_await slow_blocking([this] { prepare_sandbox(); });
  }

  Task<> join_network() {
    std::shared_ptr<HostRouter> router;
    if (!state_->options.network) {
      const shell::Analysis& analysis = call_.parsed_command();
      std::vector<Registry> registries;
      if (installs_packages(analysis))
        registries = co_await blocking([&] { return registries_for(analysis, call_.workspace()); });
      router = std::make_shared<HostRouter>(state_->hosts, std::move(registries), run_.context,
                                            run_.report);
      router->tenant = call_.tenant();
      router->offers_credentials = !state_->options.strict && needs_git_credentials(call_);
    }
    try {
      co_await network_.open(call_, router, run_.report);
      has_network_ = true;
    } catch (const std::system_error& error) {
      // Where only bubblewrap may make a namespace, its own has a loopback and no more.
      if (error.code() != std::errc::operation_not_permitted &&
          error.code() != std::errc::permission_denied)
        throw;
      static std::once_flag warned;
      std::call_once(warned, [&] {
        log_warning("commands have no network, because {}; allow Tenter user namespaces",
                    error.what());
      });
    }
  }

  /// Blocks.
  void prepare_sandbox() {
    request_.temp_folder = state_->temp_folders->of(root_of(session_of(call_)));
    if (stage_) stage_->temp_folder = request_.temp_folder;
    limits_.emplace(state_->options, call_.tenant(), request_.temp_folder);
    try {
      if (!only_reads()) caches_.emplace(state_->options, call_);
    } catch (const std::system_error& error) {
      log_debug("a command has no package caches: {}", printable_line(error.what()));
    }
    if (caches_) {
      request_.caches = caches_->mounts;
      set_variables(process_.environment, caches_->environment);
    }
    mount_sources_ = wrap(*state_, process_, request_, has_network_,
                          only_reads() || has_network_ ? Strings{} : limits_->launcher());
  }

  void supervise() {
    process_.supervision = &supervision_;
    supervision_.on_start = [this] {
      supervision_.descriptors = {};
      mount_sources_.clear();
      if (run_.on_start) run_.on_start();
    };
    if (run_.observer) {
      supervision_.trap = {FileTrap::Scope::writes,
                           [this](const FileCall& call) { return run_.observer->admit(call); }};
    } else if (!overlays_.empty()) {
      supervision_.trap.admit = [this](const FileCall& rename) {
        make_renamable(rename.process, rename.paths.front(), overlays_);
        if (rename.exchanges) make_renamable(rename.process, rename.paths.back(), overlays_);
        return true;
      };
    }
    if (!call_.tenant().empty()) priority_.emplace();
    supervision_.prepare_child = [this] { return prepare_child(); };
    if (run_.observer || limits_ || priority_) {
      supervision_.keeps_limits = [this](pid_t id) {
        if (priority_) priority_->retry(id);
        if (run_.observer) check_writes(false);
        return !limits_ || limits_->keeps_limits(id);
      };
    }
    if (!limits_) return;
    supervision_.descriptors = mount_sources_;
    supervision_.starts_namespace = true;
    if (const auto& gate = run_.context->gate)
      supervision_.time_paused = [&gate] { return gate->time_waited(); };
  }

  bool prepare_child() {
    if (priority_) priority_->enter();
    if (!limits_) return true;
    // Having made the network's user namespace, we may make another.
    return limits_->prepare_child() &&
           (!has_network_ || (network_.enter() && limits_->set_resource_limits()));
  }

  /// Blocks.
  void check_writes(bool has_ended) const {
    try {
      run_.observer->check_writes(has_ended);
    } catch (const std::system_error& error) {
      // The review of its changes meets the same file, and reports it.
      log_debug("a command's writes could not be checked: {}", printable_line(error.what()));
    }
  }

  /// Null if no sandbox is active.
  SandboxState* state_;
  const Invocation& call_;
  ProcessOptions process_;
  CommandRun run_;
  std::shared_ptr<ChangeStage> stage_;
  std::vector<Overlay> overlays_;
  MountRequest request_;
  std::vector<Descriptor> mount_sources_;
  CommandNetwork network_;
  bool has_network_ = false;
  std::optional<PackageCaches> caches_;
  std::optional<LimitWatch> limits_;
  std::optional<LowPriority> priority_;
  Supervision supervision_;
};

}  // namespace

Task<ProcessResult> run_command_confined(Sandbox sandbox, Invocation call, ProcessOptions process,
                                         CommandRun run) {
  const bool is_sandboxed = co_await is_active(sandbox);
  ConfinedRun confined{is_sandboxed ? SandboxState::of(sandbox) : nullptr, call, std::move(process),
                       std::move(run)};
  co_return co_await confined.execute();
}

Task<ProcessResult> run_confined(const Sandbox& sandbox, const Invocation& call,
                                 ProcessOptions process) {
  CommandRun run;
  if (auto context = detail::InvocationData::of(call).command_context.lock())
    run.context = std::move(context);
  return shielded(run_command_confined(sandbox, call, std::move(process), std::move(run)));
}

Task<ProcessResult> run_confined(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                                 ProcessOptions process) {
  Supervision supervision{.starts_namespace = true};
  std::vector<Descriptor> sources;
  if (co_await is_active(sandbox)) {
    SandboxState& state = *SandboxState::of(sandbox);
    co_await blocking([&] {
      sources = wrap(state, process, {.temp_folder = state.temp_folders->of(owner)}, false);
    });
    supervision.descriptors = sources;
    process.supervision = &supervision;
  }
  co_return co_await run_process(std::move(process));
}

}  // namespace tenter
