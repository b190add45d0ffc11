// Hooks under a host, whose sessions leave memory.
#include "support/host_rig.hpp"

namespace tenter::test {
namespace {

Task<> tell_later(Gate gate, SessionValues values) {
  co_await gate.pass();
  values.set("late", true);
}

}  // namespace

TEST_CASE("a steer that a hook discards is reported with its reason", "[store]") {
  HostRig rig;
  rig.hooks.register_hook(
      session_hook(Timing::user_prompt_submit, "filter", [](const SessionContext& prompt) {
        return prompt.text() == "rude" ? Guidance::block("Be polite.") : Guidance::proceed();
      }));
  const SessionKey key = rig.create();
  rig.send(key, "hold");
  rig.until([&] { return rig.holding == 1; });
  rig.send(key, "rude", IfBusy::steer);
  rig.send(key, "kind", IfBusy::steer);
  ++rig.releases;
  rig.finish(key);

  const json::object discarded = rig.events(key, "message_discarded").at(0);
  CHECK(discarded.at("message_id") == 2);
  CHECK(discarded.at("hook") == "filter");
  CHECK(discarded.at("reason") == "Be polite.");
  CHECK(rig.events(key, "steered").at(0).at("message_ids") == json::array{3});
}

TEST_CASE("a notification comes once its approval is pending and holds nothing back", "[store]") {
  HostRig rig;
  Gate gate;
  Strings heard;
  rig.hooks.register_hook(session_hook(
      Timing::notification, "chat", [&](const SessionContext& event) -> Task<Guidance> {
        const auto pending = co_await rig.host->approvals("a");
        heard = {event.approval_id(), pending.items.at(0).id, event.call()->tool(), event.tenant()};
        co_await gate.pass();
        co_return Guidance::proceed().with_notice("Posted.").with_context("The team was told.");
      }));
  const SessionKey key = rig.create();
  rig.send(key, "act");
  const HostedApproval approval = rig.approval(key);
  rig.until([&] { return !heard.empty(); });
  CHECK(heard == Strings{approval.id, approval.id, "act", "a"});

  // What it has to say is stored though the session has left memory, whether it waits or is over.
  const bool is_answered_first = GENERATE(false, true);
  const auto answer = [&] {
    rig.loop.run(rig.host->answer("a", approval.id, Approval::allow()));
    return rig.finish(key);
  };
  if (is_answered_first) CHECK(answer().status == RunStatus::completed);
  gate.open();
  rig.until([&] { return !rig.events(key, "hook_message").empty(); });
  rig.restart();
  if (is_answered_first) rig.send(key, "More.");
  CHECK_THAT((is_answered_first ? rig.finish(key) : answer()).text, has("The team was told."));
}

TEST_CASE("an async hook that fails after its run is counted and reported", "[store]") {
  HostRig rig;
  ExternalHooks external;
  rig.hooks.register_hook(
      external.make_hook({.event = "PostToolUse",
                          .target = "until [ -e go ]; do sleep 0.01; done; exit 1",
                          .async = true}));
  const SessionKey key = rig.create();
  ++rig.releases;
  rig.send(key, "hold");
  rig.finish(key);
  rig.folder.write("go", "");
  rig.until([&] { return !rig.events(key, "hook_failed").empty(); });
  CHECK(rig.events(key, "hook_failed").at(0).at("tool") == "hold");
  CHECK(rig.loop.run(rig.journal.audit(key.id)).calls.at(0).hooks.back().verdict == "failed");
  CHECK(rig.failures == 1);
  CHECK(rig.hooks.stats().at(0).failures == 1);
  rig.loop.run(external.close());
}

TEST_CASE("a value that a hook sets in the background reaches the next run", "[store]") {
  HostRig rig;
  Gate gate;
  std::vector<json::value> seen;
  rig.hooks.register_hook(
      session_hook(Timing::user_prompt_submit, "keeper", [&](const SessionContext& prompt) {
        seen.push_back(prompt.session_values().get("late"));
        return prompt.spawn(tell_later(gate, prompt.session_values()));
      }));
  const SessionKey key = rig.create();
  rig.send(key, "One.");
  rig.finish(key);
  gate.open();
  CHECK(rig.loop.run(rig.hooks.drain()));
  rig.send(key, "Two.");
  rig.finish(key);
  CHECK(seen == std::vector<json::value>{nullptr, true});
}

TEST_CASE("a session keeps its tmp folder and starts once across an approval", "[store]") {
  HostRig rig;
  int starts = 0;
  rig.hooks.register_hook(
      session_hook(Timing::session_start, "count", [&](const SessionContext&) { ++starts; }));
  const Tool shell = *standard_tools(Workspace{rig.folder.root()}).find("run_command");
  rig.tools.add(shell);
  const std::string file = "/tmp/" + rig.folder.root().filename().string() + ".kept";
  ScriptedModel script;
  script.calls("run_command", {{"command", "echo kept >" + file}})
      .calls("act")
      .calls("run_command", {{"command", fmt::format("cat {0}; rm {0}", file)}})
      .says("Done.");
  rig.other_model = &script;
  const SessionKey key = rig.create();
  rig.send(key, "Go.");
  rig.loop.run(rig.host->answer("a", rig.approval(key).id, Approval::allow()));
  rig.finish(key);
  CHECK(rig.events(key, "tool_finished").at(2).at("result") == "kept\n");
  CHECK(starts == 1);
}

TEST_CASE("what a hook records while the host drains is stored", "[store]") {
  HostRig rig;
  Gate gate;
  json::value seen;
  const auto open_gate = [gate]() mutable -> Task<> { co_return gate.open(); };
  rig.hooks.register_hook(session_hook(Timing::user_prompt_submit, "keeper",
                                       [&](const SessionContext& prompt) {
                                         seen = prompt.session_values().get("late");
                                         return prompt.spawn(
                                             tell_later(gate, prompt.session_values()));
                                       },
                                       {.on_drain = open_gate}));
  const SessionKey key = rig.create();
  rig.send(key, "One.");
  rig.finish(key);
  rig.restart();
  rig.send(key, "Two.");
  rig.finish(key);
  CHECK(seen == true);
}

TEST_CASE("a call that a drain cuts short has one outcome and its run does not fail", "[store]") {
  HostRig rig;
  const auto log = std::make_shared<AuditLog>();
  rig.hooks.register_hook(audit_log_hook(log));
  Strings endings;
  rig.host->events().subscribe([&](const Event& event) {
    if (event.result) endings.emplace_back(to_string(event.result->reason));
  });
  const SessionKey key = rig.create();
  rig.send(key, "hold");
  rig.until([&] { return rig.holding == 1; });
  rig.restart();
  CHECK(rig.finish(key).status == RunStatus::completed);
  CHECK(endings == Strings{"handover"});
  REQUIRE(log->records().size() == 1);
  CHECK(log->records().front().outcome == Outcome::unknown);
}

}  // namespace tenter::test
