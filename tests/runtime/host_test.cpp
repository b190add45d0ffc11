#include <random>

#include "support/stores.hpp"

namespace tenter::test {
namespace {

using IfBusy = Submission::IfBusy;
using Events = std::vector<json::object>;

/// Makes the calls that a prompt's words name, all in one reply, and then repeats the last prompt.
class ObedientModel final : public Model {
 public:
  std::unique_ptr<Conversation> open(const ConversationSetup& /*setup*/) override {
    return std::make_unique<Line>();
  }

 private:
  class Line final : public Conversation {
   public:
    Task<Reply> reply_to(History history, ReplyListener& listener) override {
      const auto prompt =
          std::ranges::find(history.rbegin(), history.rend(), Role::user, &Message::role);
      Reply reply{.message = {.text = (*prompt)->text}, .usage = Usage{90, 10}};
      std::istringstream words{prompt == history.rbegin() ? (*prompt)->text : ""};
      for (std::string word; words >> word;) {
        if (word == "hold" || word == "act")
          reply.message.calls.push_back({std::to_string(reply.message.calls.size()), word, "{}"});
      }
      listener.on_text(reply.message.text);
      co_return reply;
    }
  };
};

/// `hold` lasts until the test lets go, and `act` needs an approval.
struct HostRig {
  explicit HostRig(HostLimits host_limits = {}) : limits{host_limits} {
    tools.add({"hold", "", any_object(), [this](const Invocation&) -> Task<ToolResult> {
                 for (++holding; releases == 0;) co_await sleep_for(1ms);
                 --releases;
                 co_return ToolResult::ok("held");
               }});
    tools.add({"act", "", any_object(), [this](const Invocation&) -> Task<ToolResult> {
                 co_return ToolResult::ok(std::to_string(++acts));
               }});
    restart();
  }
  HostRig(const HostRig&) = delete;
  HostRig& operator=(const HostRig&) = delete;
  ~HostRig() { CHECK_NOTHROW(loop.run(host->drain({}))); }

  void restart() {
    if (host) loop.run(host->drain({}));
    const auto equip = [this](const SessionKey& key, const fs::path&) -> Task<Equipment> {
      if (key.tenant == "broken") throw std::runtime_error{"no model for you"};
      if (std::exchange(lacks_descriptors, false))
        throw std::system_error{EMFILE, std::generic_category()};
      co_return Equipment{&model, tools, {.permission_guard = &guard, .hook_manager = &hooks}};
    };
    host.emplace(journal, HostOptions{.equip = equip, .limits = limits});
    loop.run(host->start());
  }

  SessionKey create(const std::string& tenant = "a") {
    return loop.run(host->create(tenant, Workspace{folder.root()})).key;
  }
  std::int64_t send(const SessionKey& key, std::string text, IfBusy if_busy = IfBusy::queue) {
    return loop.run(host->send(key, {std::move(text), if_busy}));
  }
  SessionStatus status(const SessionKey& key) { return loop.run(host->find(key)).status; }

  void until(const std::function<bool()>& condition) {
    while (!condition()) loop.run(sleep_for(1ms));
  }
  RunResult finish(const SessionKey& key) {
    until([&] { return status(key) == SessionStatus::idle; });
    return loop.run(host->find(key)).last_run.value();
  }
  HostedApproval approval(const SessionKey& key) {
    until([&] { return status(key) == SessionStatus::waiting; });
    return loop.run(host->approvals(key.tenant)).items.at(0);
  }

  Events read(EventStream& stream) {
    Events events;
    for (std::vector<StreamedEvent> some; !(some = loop.run(stream.next({}))).empty();) {
      for (const StreamedEvent& event : some) {
        if (event.id > 0) events.push_back(json::parse(event.json).as_object());
      }
    }
    return events;
  }
  Events events(const SessionKey& key, std::string_view type = {}, std::int64_t after = 0) {
    EventStream stream = loop.run(host->watch(key, after));
    Events found = read(stream);
    std::erase_if(
        found, [&](const auto& event) { return !type.empty() && text_at(event, "type") != type; });
    return found;
  }

  template <class T>
  HostError::Kind refusal(Task<T> request) {
    try {
      loop.run(std::move(request));
    } catch (const HostError& error) {
      return error.kind;
    }
    throw std::logic_error{"it was not refused"};
  }

  LogCapture log;
  Scratch folder;
  Loop loop;
  Journal journal = each_journal(folder, false);
  ObedientModel model;
  ToolSet tools;
  HookManager hooks;
  PermissionGuard guard{PermissionMode::bypass, {}, {.ask = {"act"}}};
  HostLimits limits;
  std::optional<SessionHost> host;
  int holding = 0;
  int releases = 0;
  int acts = 0;
  bool lacks_descriptors = false;
};

}  // namespace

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

TEST_CASE("an approval waits outside memory and across a restart, and the run counts as one",
          "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  rig.send(key, "act act act");
  const HostedApproval first = rig.approval(key);
  rig.until([&] { return !rig.loop.run(JournalStore::of(rig.journal)->read(key.id, 0)).claimed; });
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
  CHECK(rig.loop.run(rig.host->census()).at(SessionStatus::running) == 2);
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
  for (const SessionKey& key : keys) rig.send(key, "hold");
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
    return rig.loop.run(rig.host->census()).at(SessionStatus::idle) == 3;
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
