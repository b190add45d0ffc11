#include "support/host_rig.hpp"

namespace tenter::test {

TEST_CASE("a full host serves the tenant that has the least, and cancels without a place",
          "[store]") {
  HostRig rig{{.max_running = 2}};
  std::vector<SessionKey> keys;
  for (const char* tenant : {"a", "a", "a", "a", "b"})
    rig.send(keys.emplace_back(rig.create(tenant)), "hold");
  rig.until([&] { return rig.holding == 2; });
  rig.loop.run(rig.host->cancel(keys[3]));
  CHECK(rig.finish(keys[3]).status == RunStatus::cancelled);

  rig.releases = 1;
  rig.until([&] { return rig.holding == 3; });
  CHECK(rig.status(keys[4]) == SessionStatus::running);
  CHECK(rig.status(keys[2]) == SessionStatus::queued);
  CHECK(rig.loop.run(rig.host->count_by_status()).at(SessionStatus::running) == 2);
}

TEST_CASE("a command hook's deadline starts when it gets its turn, so load cannot make it lapse",
          "[store]") {
  HostRig rig{{.max_processes = 1}};
  ExternalHooks external;
  rig.hooks.register_hook(
      external.make_hook({.event = "PreToolUse",
                          .matcher = "hold",
                          .target = "echo >ready; until [ -e go ]; do sleep 0.01; done; exit 2"}));
  rig.hooks.register_hook(external.make_hook(
      {.event = "PreToolUse", .matcher = "act", .target = "exit 2", .timeout = 2s}));
  const SessionKey hog = rig.create();
  const SessionKey key = rig.create("b");
  const SessionKey impatient = rig.create("b");
  rig.send(hog, "hold");
  rig.until([&] { return rig.folder.contains("ready"); });
  rig.send(key, "act");
  rig.send(impatient, "act");
  rig.loop.run(sleep_for(2200ms));
  CHECK(rig.events(key, "tool_finished").empty());
  rig.loop.run(rig.host->cancel(impatient));
  CHECK(rig.finish(impatient).status == RunStatus::cancelled);
  rig.folder.write("go", "");
  rig.finish(key);
  CHECK(texts_at(rig.events(key, "tool_finished"), "outcome") == Strings{"skipped"});
}

TEST_CASE("calls that start processes wait for a permit, and can be cancelled meanwhile",
          "[store]") {
  HostRig rig{{.max_processes_per_tenant = 1}};
  const std::array keys{rig.create(), rig.create(), rig.create(), rig.create("b")};
  // Sessions reach the permit in any order, so the first must have it before the others start.
  rig.send(keys[0], "hold");
  rig.until([&] { return rig.holding == 1; });
  for (const SessionKey& key : std::span{keys}.subspan(1)) rig.send(key, "hold");
  rig.until([&] { return rig.holding >= 2 && !rig.events(keys[2], "message").empty(); });
  rig.loop.run(rig.host->cancel(keys[2]));
  CHECK(rig.finish(keys[2]).status == RunStatus::cancelled);
  CHECK(rig.holding == 2);
  rig.releases = 3;
  CHECK(rig.finish(keys[1]).status == RunStatus::completed);
}

TEST_CASE("queues and tokens have limits, which a repeated message does not meet", "[store]") {
  using enum HostError::Kind;
  HostRig rig{{.max_running = 1,
               .max_queued = 4,
               .max_queued_per_tenant = 3,
               .max_queued_per_session = 2,
               .tokens_per_tenant = 150,
               .token_window = 24h * 36'500}};
  const SessionKey first = rig.create();
  const SessionKey second = rig.create();
  const SessionKey foreign = rig.create("b");
  const Submission keyed{"hold", IfBusy::queue, "once"};
  rig.loop.run(rig.host->send(first, keyed));
  rig.until([&] { return rig.holding == 1; });
  rig.send(first, "1");
  rig.send(first, "2");
  CHECK(rig.refusal(rig.host->send(first, {"x", IfBusy::interrupt})) == over_limit);
  rig.send(second, "3");
  CHECK(rig.refusal(rig.host->send(second, {"x"})) == over_limit);
  rig.send(foreign, "4");
  CHECK(rig.refusal(rig.host->send(foreign, {"x"})) == unavailable);
  CHECK(rig.loop.run(rig.host->send(first, keyed)) == 1);
  CHECK(rig.refusal(rig.host->send(first, {"other", IfBusy::queue, "once"})) == conflict);

  rig.releases = 1;
  CHECK_THAT(rig.finish(first).error, has("has used its 150 tokens"));
  CHECK(texts_at(rig.events(first, "run_finished"), "status") ==
        Strings{"completed", "limit", "limit"});
  rig.restart();
  CHECK(rig.refusal(rig.host->send(first, {"x"})) == over_limit);
  CHECK(rig.finish(foreign).status == RunStatus::completed);
}

}  // namespace tenter::test
