#include "support/change_rig.hpp"

// tests/app/fork.test.mjs covers a fork's files.
namespace tenter::test {
namespace {

struct ForkRig : ChangeRig {
  ForkRig() : ChangeRig{Lister::scan} {}

  /// Goes on in a fork.
  ForkReport fork(std::optional<int> step = {}) {
    ForkReport report = loop.run(snapshots->fork(journal, state.session_id(), {copy.root(), step}));
    state = loop.run(AgentState::resume(journal, report.session_id));
    tools = standard_tools(Workspace{copy.root()});
    return report;
  }

  void ask_with(const Approval& answer) {
    guard = PermissionGuard{PermissionMode::standard,
                            [this, answer](const ApprovalRequest& request) -> Task<Approval> {
                              requests.push_back(request);
                              co_return answer;
                            }};
  }

  Scratch copy;
};

}  // namespace

TEST_CASE("a fork has none of the original's grants") {
  ForkRig rig;
  rig.ask_with(Approval::allow_always());
  rig.run_command("touch a");
  rig.run_command("touch a");
  REQUIRE(rig.requests.size() == 1);
  CHECK(rig.fork().step == 5);
  rig.run_command("touch a");
  CHECK(rig.requests.size() == 2);
}

TEST_CASE("a fork of a waiting session stands before the step that waits, and asks for it again") {
  ForkRig rig;
  rig.ask_with(Approval::defer());
  rig.model.calls("write_file", {{"path", "a"}, {"content", "text"}}).says("Done.");
  REQUIRE(rig.run().status == RunStatus::waiting);
  const std::string original = rig.state.session_id();
  CHECK_THROWS_WITH(rig.fork(2), has("choose one from 1 to 1"));
  CHECK(rig.fork().step == 1);
  CHECK(rig.state.pending_approvals().empty());

  rig.ask_with(Approval::allow());
  CHECK(rig.run().steps == 2);
  CHECK(rig.copy.read("a") == "text");
  CHECK(rig.sh("ls").empty());
  CHECK(rig.loop.run(AgentState::resume(rig.journal, original)).pending_approvals().size() == 1);
}

}  // namespace tenter::test
