#include <random>

#include "support/host_rig.hpp"

namespace tenter::test {

TEST_CASE("a tenant hears of a slow hook while the call waits, and once", "[store]") {
  HostRig rig;
  Gate gate;
  rig.hooks = HookManager{{.slow_threshold = 1ms}};
  rig.hooks.register_hook(before_tool("sluggish", [&](const Invocation&) -> Task<> {
    co_await gate.pass();
    co_await sleep_for(20ms);
  }));
  const SessionKey key = rig.create();
  rig.send(key, "hold hold");
  rig.until([&] { return !rig.events(key, "hook_message").empty(); });
  gate.open();
  rig.releases = 2;
  CHECK(rig.finish(key).status == RunStatus::completed);
  CHECK(texts_at(rig.events(key, "hook_message"), "hook") == Strings{"sluggish"});
  CHECK_THAT(rig.log.text(), has("hook sluggish in the session " + key.id + " of the tenant a"));
}

TEST_CASE("the journal deletes a hosted session only when it is idle, and then wholly", "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  rig.send(key, "act");
  rig.approval(key);
  CHECK_THROWS_WITH(rig.loop.run(rig.journal.remove(key.id)), has("in use"));
  rig.loop.run(rig.host->cancel(key));
  rig.finish(key);
  rig.loop.run(rig.host->drain(1min));
  rig.loop.run(rig.journal.remove(key.id));
  CHECK(rig.refusal(rig.host->find(key)) == HostError::Kind::not_found);
}

TEST_CASE("a drain that runs out of patience leaves the run to the next start, and is no crash",
          "[store]") {
  HostRig rig{{.max_recoveries = 0}};
  const SessionKey key = rig.create();
  rig.send(key, "hold");
  rig.until([&] { return rig.holding == 1; });
  rig.restart();
  CHECK(rig.finish(key).status == RunStatus::completed);
  CHECK(texts_at(rig.events(key, "tool_finished"), "outcome") == Strings{"unknown"});
  CHECK(rig.holding == 1);
}

TEST_CASE("a run that cannot be equipped or read fails, and the session's queue moves on",
          "[store]") {
  HostRig rig{{.max_recoveries = 0}};
  const SessionKey key = rig.create("broken");
  rig.send(key, "One.");
  CHECK(rig.finish(key).error == "no model for you");

  const SessionKey damaged = rig.create();
  auto& store = dynamic_cast<SqlStore&>(*JournalStore::of(rig.journal));
  rig.loop.run(
      store.execute({}, {Statement{"UPDATE sessions SET head = 'x' WHERE id = ?1", damaged.id}}));
  rig.send(damaged, "One.");
  CHECK_THAT(rig.finish(damaged).error, has("is damaged"));

  rig.lacks_descriptors = true;
  const SessionKey unlucky = rig.create();
  rig.send(unlucky, "One.");
  CHECK(rig.finish(unlucky).status == RunStatus::completed);
  CHECK_THROWS_WITH((SessionHost{Journal::in_memory(), {}}), has("lasting journal"));
}

TEST_CASE("whatever is done to sessions, each message runs once and every reader sees one stream",
          "[store]") {
  std::mt19937 random{GENERATE(1U, 2U, 3U)};
  HostRig rig{{.max_running = 2}};
  rig.releases = 1'000'000;
  const std::array keys{rig.create(), rig.create(), rig.create()};
  EventStream live = rig.loop.run(rig.host->watch(keys[0]));
  Events seen;
  std::map<std::string, std::int64_t> accepted;
  const auto answer_all = [&] {
    for (const HostedApproval& approval : rig.loop.run(rig.host->approvals("a")).items) {
      try {
        rig.loop.run(rig.host->answer("a", approval.id, Approval::allow()));
      } catch (const HostError& error) {
        CHECK(error.kind == HostError::Kind::conflict);
      }
    }
  };
  for (int i = 0; i < 150; ++i) {
    const SessionKey& key = keys.at(random() % keys.size());
    const auto choice = random() % 8;
    if (choice < 3) {
      const Strings texts{"hold act", "hold", repeat("long ", 30'000)};
      accepted[key.id] = rig.send(key, texts[random() % 3], static_cast<IfBusy>(choice));
    }
    if (choice == 3) rig.loop.run(rig.host->cancel(key));
    if (choice == 4) std::ranges::move(rig.read(live), std::back_inserter(seen));
    if (choice > 4) answer_all();
  }
  rig.until([&] {
    answer_all();
    return rig.loop.run(rig.host->count_by_status()).at(SessionStatus::idle) == 3;
  });

  std::ranges::move(rig.read(live), std::back_inserter(seen));
  CHECK((seen == rig.events(keys[0])));
  CHECK((Events{seen.begin() + 9, seen.end()} == rig.events(keys[0], {}, 9)));
  for (const SessionKey& key : keys) {
    std::multiset<std::int64_t> taken;
    for (const auto& event : rig.events(key, "run_started"))
      taken.insert(event.at("message_id").as_int64());
    CHECK(taken.size() == rig.events(key, "run_finished").size());
    for (const auto& event : rig.events(key, "steered")) {
      for (const auto& number : event.at("message_ids").as_array()) taken.insert(number.as_int64());
    }
    CHECK(std::ssize(taken) == accepted[key.id]);
    CHECK(std::ranges::adjacent_find(taken) == taken.end());
    CHECK(rig.events(key, "tool_started").size() == rig.events(key, "tool_finished").size());
    CHECK(rig.loop.run(rig.journal.audit(key.id)).damage.empty());
  }
}

}  // namespace tenter::test
