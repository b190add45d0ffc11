#include "support/host_rig.hpp"

namespace tenter::test {

TEST_CASE("a message to a busy session is queued, steers, interrupts or is rejected", "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  rig.send(key, "hold");
  rig.until([&] { return rig.holding == 1; });
  CHECK(rig.refusal(rig.host->send(key, {"no", IfBusy::reject})) == HostError::Kind::conflict);
  CHECK(rig.send(key, "queued") == 2);

  SECTION("steer") {
    rig.send(key, "left", IfBusy::steer);
    rig.send(key, "right", IfBusy::steer);
    rig.releases = 1;
    rig.finish(key);
    CHECK(texts_at(rig.events(key, "run_finished"), "text") == Strings{"left\n\nright", "queued"});
    CHECK(rig.events(key, "steered").at(0).at("message_ids") == json::array{3, 4});
  }
  SECTION("steering passes the prompt's hooks") {
    rig.hooks.register_hook(
        session_hook(Timing::user_prompt_submit, "censor", [](const SessionContext& prompt) {
          return prompt.text() == "bad" ? Guidance::block("No.") : Guidance::proceed();
        }));
    rig.send(key, "hold", IfBusy::interrupt);
    rig.until([&] { return rig.holding == 2; });
    rig.send(key, "bad", IfBusy::steer);
    rig.releases = 1;
    rig.finish(key);
    CHECK(texts_at(rig.events(key, "run_finished"), "text") == Strings{"hold", "hold", "queued"});
  }
  SECTION("interrupt") {
    rig.send(key, "urgent", IfBusy::interrupt);
    rig.finish(key);
    CHECK(texts_at(rig.events(key, "run_started"), "prompt") ==
          Strings{"hold", "urgent", "queued"});
    CHECK(texts_at(rig.events(key, "run_finished"), "status") ==
          Strings{"cancelled", "completed", "completed"});
  }
}

TEST_CASE("an interrupt cancels a message that waits for a place", "[store]") {
  HostRig rig{{.max_running = 1}};
  rig.send(rig.create(), "hold");
  rig.until([&] { return rig.holding == 1; });
  const SessionKey key = rig.create();
  rig.send(key, "drop");
  rig.send(key, "keep", IfBusy::interrupt);
  rig.releases = 1;
  CHECK(rig.finish(key).text == "keep");
  CHECK(texts_at(rig.events(key, "run_finished"), "status") == Strings{"cancelled", "completed"});
  CHECK(texts_at(rig.events(key, "message"), "text") == Strings{"keep"});
}

TEST_CASE("steering that its run did not take keeps its place among the messages", "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  rig.send(key, "act");
  rig.approval(key);
  Strings expected;
  SECTION("before an interrupt, it is not acted on") {
    rig.send(key, "also", IfBusy::steer);
    rig.send(key, "stop", IfBusy::interrupt);
    expected = {"act", "stop"};
  }
  SECTION("after a cancellation, it is queued") {
    rig.send(key, "next");
    rig.send(key, "also", IfBusy::steer);
    rig.loop.run(rig.host->cancel(key));
    expected = {"act", "next", "also"};
  }
  rig.finish(key);
  CHECK(texts_at(rig.events(key, "message"), "text") == expected);
  CHECK(rig.events(key, "steered").empty());
}

TEST_CASE("of several interruptions in a row, only the last is answered", "[store]") {
  HostRig rig{{.max_running = 1}};
  const SessionKey other = rig.create();
  const SessionKey key = rig.create();
  rig.send(other, "hold");
  rig.until([&] { return rig.holding == 1; });
  for (const char* text : {"first", "second"}) rig.send(key, text, IfBusy::interrupt);
  rig.releases = 1;
  rig.finish(key);
  CHECK(texts_at(rig.events(key, "run_started"), "prompt") == Strings{"first", "second"});
  CHECK(texts_at(rig.events(key, "run_finished"), "status") == Strings{"cancelled", "completed"});
}

}  // namespace tenter::test
