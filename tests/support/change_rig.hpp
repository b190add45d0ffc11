#pragma once

#include "support/guard_rig.hpp"

namespace tenter::test {

/// Skips the test where bubblewrap has no overlay. It does not ask Tenter, whose fault that would
/// hide.
inline bool overlay_works() {
  static const bool works = [] {
    const Scratch trial;
    return shell(trial.root(), R"(mkdir w u k
      bwrap --unshare-all --ro-bind / / --overlay-src w --overlay u k $PWD/w touch $PWD/w/a 2>&1 || :
      chmod -R u+rwx k; ls u)") == "a\n";
  }();
  if (!works) skip_because("this machine's bubblewrap has no overlay");
  return works;
}

enum class Lister { overlay, scan };

/// One session with snapshots, whose commands run on an overlay or get a scan.
struct ChangeRig : CallRig {
  explicit ChangeRig(Lister lister, const std::string& setup = "true",
                     SandboxOptions sandbox = {}) {
    shell(workspace.root(), setup);
    sandbox.readable.push_back(outside.root());
    if (lister == Lister::overlay)
      tools = standard_tools(Workspace{workspace.root()}, {.sandbox = Sandbox{std::move(sandbox)}});
    snapshots.emplace(folder.root());
    state = AgentState{"Go.", {.journal = journal, .workspace = Workspace{workspace.root()}}};
  }

  /// The guards cannot read what it does.
  std::string run_script(const std::string& script) {
    const std::string file = fmt::format("{}.sh", ++scripts);
    outside.write(file, script);
    return run_command("bash " + (outside / file).string());
  }
  /// Who asks is given `answer`, and the requests are kept.
  void answer_with(const Approval& answer) {
    guard = PermissionGuard{PermissionMode::bypass,
                            [this, answer](const ApprovalRequest& request) -> Task<Approval> {
                              requests.push_back(request);
                              co_return answer;
                            }};
  }

  UndoReport undo(const UndoOptions& chosen = {}) {
    return loop.run(snapshots->undo(state, chosen));
  }
  AuditEntry last_call() { return loop.run(journal.audit(state.session_id())).calls.back(); }
  std::string sh(const std::string& script) const { return shell(workspace.root(), script); }
  /// Every name, kind, mode, link and byte, but for git's own.
  [[nodiscard]] std::string tree() const {
    return sh(R"(find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
                 find . -name .git -prune -o -type f -exec md5sum {} + | sort)");
  }

  Scratch folder;
  /// Commands can read it.
  Scratch outside;
  Journal journal = Journal::in_memory();
  std::vector<ApprovalRequest> requests;
  int scripts = 0;
};

/// A session in a sandbox, with a home folder of its own.
struct HomeRig : ChangeRig {
  explicit HomeRig(const std::string& setup = "true", SandboxOptions sandbox = {})
      : ChangeRig{Lister::overlay, setup, std::move(sandbox)} {}

  std::string start(const std::string& command) {
    options.keeps_background_commands = true;
    return call("run_command", {{"command", command}, {"background", true}});
  }
  /// Looks until its output has `text`, and gives all of that.
  std::string await_output(const std::string& id, const std::string& text) {
    std::string output;
    for (int looks = 0; looks < 400 && output.find(text) == std::string::npos; ++looks)
      output += call("use_process", {{"id", id}, {"wait_ms", 50}});
    return output;
  }

  Scratch home;
  ScopedVariable home_variable{"HOME", home.root()};
  ScopedVariable cache_variable{"XDG_CACHE_HOME", ""};
};

inline bool can_list(Lister lister) {
  return lister == Lister::scan || overlay_works();
}

}  // namespace tenter::test
