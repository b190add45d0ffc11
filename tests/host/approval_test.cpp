#include "support/host_rig.hpp"

namespace tenter::test {

TEST_CASE("a hook that stamps arguments does not make an approval endless", "[store]") {
  const bool expires = GENERATE(false, true);
  HostRig rig{{.approval_lifetime = expires ? Duration{1ms} : Duration{1h}}};
  rig.hooks.register_hook(before_tool("stamp", [stamp = 0](const Invocation&) mutable {
    return Verdict::rewrite({{"trace", ++stamp}});
  }));
  const SessionKey key = rig.create();
  rig.send(key, "act");
  if (!expires) rig.loop.run(rig.host->answer("a", rig.approval(key).id, Approval::allow()));
  rig.finish(key);
  CHECK(rig.acts == (expires ? 0 : 1));
  CHECK(rig.events(key, "approval_requested").size() == 1);
  CHECK(rig.events(key, "tool_finished").at(0).at("args") == json::object{{"trace", 1}});
}

TEST_CASE("an approval waits outside memory and across a restart, and the run counts as one",
          "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  rig.send(key, "act act act");
  const HostedApproval first = rig.approval(key);
  rig.until([&] { return !rig.loop.run(JournalStore::of(rig.journal)->read(key.id)).claimed; });
  rig.restart();
  CHECK(rig.approval(key).id == first.id);

  CHECK(rig.refusal(rig.host->answer("b", first.id, Approval::allow())) ==
        HostError::Kind::not_found);
  rig.loop.run(rig.host->answer("a", first.id, Approval::allow("ann")));
  CHECK(rig.refusal(rig.host->answer("a", first.id, Approval::deny())) ==
        HostError::Kind::conflict);
  rig.loop.run(rig.host->answer("a", rig.approval(key).id, Approval::deny("Not that.", "bob")));
  rig.loop.run(rig.host->answer("a", rig.approval(key).id, Approval::allow("cy")));

  const RunResult result = rig.finish(key);
  CHECK((result.steps == 2 && result.usage.input_tokens == 180));
  const Events calls = rig.events(key, "tool_finished");
  CHECK(texts_at(calls, "result") == Strings{"1", "Permission denied. Not that.", "2"});
  CHECK(texts_at(calls, "decided_by") == Strings{"ann", "bob", "cy"});
  CHECK(rig.events(key, "run_started").size() == 1);
  CHECK(rig.events(key, "run_finished").size() == 1);
  CHECK(rig.events(key, "approval_requested").at(0).at("approval_id") == first.id.c_str());
}

TEST_CASE("an approval expires, or goes with its run", "[store]") {
  HostRig rig{{.approval_lifetime = GENERATE(Duration{1ms}, Duration{1h})}};
  const bool expires = rig.limits.approval_lifetime < 1s;
  const SessionKey key = rig.create();
  rig.send(key, "act");
  if (!expires) {
    rig.approval(key);
    CHECK(rig.loop.run(rig.host->cancel(key)));
  }
  CHECK(rig.finish(key).status == (expires ? RunStatus::completed : RunStatus::cancelled));
  const json::object resolved = rig.events(key, "approval_resolved").at(0);
  CHECK(resolved.at("decided_by") == (expires ? "expiry" : "cancellation"));
  CHECK(rig.refusal(rig.host->answer("a", text_at(resolved, "approval_id"), Approval::allow())) ==
        HostError::Kind::conflict);
  CHECK(rig.acts == 0);
  CHECK_FALSE(rig.loop.run(rig.host->cancel(key)));
}

}  // namespace tenter::test
