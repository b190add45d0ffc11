#include "support/support.hpp"

namespace tenter::test {
namespace {

Approver always(Approval approval, int* asked = nullptr) {
  return [approval = std::move(approval), asked](const ApprovalRequest&) -> Task<Approval> {
    if (asked) ++*asked;
    co_return approval;
  };
}

json::object appending(const std::string& word) {
  return {{"command", "printf " + word + " >>log"}};
}

}  // namespace

TEST_CASE("each mode runs or asks or denies") {
  const auto [mode, expected] = GENERATE(table<PermissionMode, Strings>({
      {PermissionMode::standard, {"ok", "ask", "ask", "ask"}},
      {PermissionMode::accept_edits, {"ok", "ok", "ask", "ask"}},
      {PermissionMode::plan, {"ok", "denied", "denied", "denied"}},
      {PermissionMode::dont_ask, {"ok", "denied", "denied", "denied"}},
      {PermissionMode::bypass, {"ok", "ok", "ok", "ok"}},
  }));
  Rig rig;
  rig.guard = PermissionGuard{mode, always(Approval::allow("ask"))};
  rig.tools.add({"custom", "", any_object(),
                 [](const Invocation&) -> Task<ToolResult> { co_return ToolResult{}; }});
  rig.model.calls("list_files")
      .calls("write_file", {{"path", "a"}, {"content", ""}})
      .calls("run_command", {{"command", "touch b"}})
      .calls("custom")
      .says("Done.");
  rig.run();

  Strings actual;
  for (const json::object& call : rig.events_of("tool_finished")) {
    actual.push_back(call.at("decided_by") == "ask" ? "ask" : text_at(call, "outcome"));
  }
  CHECK(actual == expected);
}

TEST_CASE("a hook's ask holds in every mode and its allow spares the question") {
  Rig rig;
  const bool asks = GENERATE(true, false);
  rig.guard = PermissionGuard{asks ? PermissionMode::bypass : PermissionMode::standard};
  rig.hooks.register_hook(before_tool(
      "judge", [&](const Invocation&) { return asks ? Verdict::ask("risky") : Verdict::allow(); }));
  rig.model.calls("run_command", appending("a")).says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{asks ? "denied" : "ok"});
  CHECK(rig.workspace.contains("log") == !asks);
  CHECK(texts_at(rig.events_of("tool_finished"), "decided_by") == Strings{"judge"});
}

TEST_CASE("an approver that breaks denies and one that waits can be cancelled") {
  Rig rig;
  rig.guard = PermissionGuard{PermissionMode::standard,
                              [&](const ApprovalRequest& request) -> Task<Approval> {
                                if (request.call.step() == 1) throw std::runtime_error{"offline"};
                                rig.loop.cancel();
                                co_await sleep_for(1h);
                                co_return Approval::allow();
                              }};
  rig.model.calls("run_command", appending("a")).calls("run_command", appending("b"));
  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK(rig.outcomes() == Strings{"denied", "cancelled"});
  CHECK_FALSE(rig.workspace.contains("log"));
}

TEST_CASE("a deferred batch goes on from its state and repeats nothing") {
  Rig rig;
  int asked = 0;
  rig.guard = PermissionGuard{PermissionMode::accept_edits, always(Approval::defer(), &asked)};
  rig.model.calls("write_file", {{"path", "log"}, {"content", ">"}})
      .and_calls("run_command", appending("a"))
      .and_calls("run_command", appending("b"))
      .and_calls("read_file", {{"path", "log"}})
      .says("Done.");

  CHECK(rig.run().status == RunStatus::waiting);
  CHECK_THROWS_AS(rig.state.answer("other", Approval::allow()), std::invalid_argument);
  CHECK(rig.state.pending_approvals().at(0).args == appending("a"));
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::allow());

  CHECK(rig.run().status == RunStatus::waiting);
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::deny("Not b."));

  const RunResult result = rig.run();
  CHECK(result.status == RunStatus::completed);
  CHECK(result.steps == 2);
  CHECK(asked == 2);
  CHECK(rig.outcomes() == Strings{"ok", "ok", "denied", "ok"});
  CHECK_THAT(rig.results()[2], has("Not b."));
  CHECK(rig.results()[3] == ">a");
  CHECK(rig.events_of("tool_started").size() == 4);
  CHECK(texts_at(rig.events_of("approval_resolved"), "decision") == Strings{"allow", "deny"});
}

}  // namespace tenter::test
