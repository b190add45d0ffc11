// What every store must do. Each test runs against all of them.
#include "support/intercepted_journal.hpp"
#include "support/stores.hpp"

namespace tenter::test {
namespace {

struct JournalRig : Rig {
  JournalRig() { start(); }

  void start(const std::string& prompt = "Do the task.") {
    state = AgentState{prompt, {.journal = journal, .workspace = Workspace{workspace.root()}}};
  }

  /// Drops the state, as the end of its process would, and gives its id.
  std::string leave() { return std::exchange(state, AgentState{"Another."}).session_id(); }

  void resume() { state = loop.run(AgentState::resume(journal, leave())); }
  AuditTrail audit() { return loop.run(journal.audit(state.session_id())); }

  Scratch folder;
  Journal journal = each_journal(folder, true);
};

Approver deferring() {
  return [](const ApprovalRequest&) -> Task<Approval> { co_return Approval::defer(); };
}

}  // namespace

TEST_CASE("a store appends in order and shuts out a second writer", "[store]") {
  JournalRig rig;
  JournalStore& store = *JournalStore::of(rig.journal);
  const auto note = [](const char* text) { return Record{record::Undone{text}}; };
  rig.loop.run(store.append("s", 0, {note("1"), note("2")}));
  for (const int stale : {0, 1, 3})
    CHECK_THROWS_AS(rig.loop.run(store.append("s", stale, {note("lost")})), JournalError);
  rig.loop.run(store.append("s", 2, {note("3")}));

  const StoredSession stored = rig.loop.run(store.read("s"));
  CHECK(stored.damage.empty());
  CHECK(stored.length == 3);
  REQUIRE(stored.records.size() == 3);
  CHECK(stored.records[2].as<record::Undone>()->summary == "3");
  CHECK_THROWS_WITH(rig.loop.run(store.read("other")), has("no session other"));
}

TEST_CASE("a history comes back whole", "[store]") {
  JournalRig rig;
  rig.start("汉\0\x1b\"prompt"s);
  const json::object opaque{{"reasoning_details", json::array{1, "two"}}};
  rig.model
      .replies(
          {.message = {.text = "a",
                       .calls = {{"id", "list_files", "{ }", opaque}, {"bad", "list_files", "{"}},
                       .provider_data = opaque}})
      .says("Done.");
  const RunResult first = rig.run();
  const std::vector<MessagePtr> before{rig.state.messages().begin(), rig.state.messages().end()};

  rig.resume();
  CHECK(rig.state.workspace() == rig.workspace.root());
  REQUIRE(rig.state.messages().size() == 5);
  for (std::size_t i = 0; i < before.size(); ++i) {
    const Message& was = *before[i];
    const Message& now = *rig.state.messages()[i];
    CHECK(std::tie(now.role, now.text, now.provider_data, now.call_id, now.is_error) ==
          std::tie(was.role, was.text, was.provider_data, was.call_id, was.is_error));
  }
  CHECK(rig.state.messages()[1]->calls[0].arguments == "{ }");
  CHECK(rig.state.messages()[1]->calls[0].provider_data == opaque);
  const auto records = rig.audit().records;
  CHECK(to_json(rig.run()) == to_json(first));
  CHECK(rig.audit().records == records);
}

TEST_CASE("any bytes come back as they were stored", "[store]") {
  JournalRig rig;
  JournalStore& store = *JournalStore::of(rig.journal);
  const std::string bytes = GENERATE("a\0b"s, "\x01"s,
                                     "\x01"
                                     "41"s,
                                     "caf\xE9 汉"s, "\xED\xA0\x80"s, R"({"a,b"}\ NULL ?1 */)"s);
  const auto message = std::make_shared<const Message>(Message{.text = bytes});
  rig.loop.run(store.append(
      bytes, 0, {Record{record::Opened{"/" + bytes}}, Record{record::Prompt{message}}}));
  const StoredSession stored = rig.loop.run(store.read(bytes));
  CHECK(stored.damage.empty());
  CHECK(stored.records.at(1).as<record::Prompt>()->message->text == bytes);
  CHECK(rig.loop.run(rig.journal.sessions({.session_id = bytes})).at(0).workspace == "/" + bytes);
}

TEST_CASE("the trail has one entry for each call with its deciders and hooks", "[store]") {
  JournalRig rig;
  rig.guard = PermissionGuard{PermissionMode::accept_edits};
  rig.hooks.register_hook(protect_paths_hook({{"locked", ""}}));
  rig.hooks.register_hook(before_tool(
      "rename",
      [](const Invocation&) { return Verdict::rewrite({{"path", "b"}, {"content", ""}}); },
      {.matcher = "Write"}));
  rig.hooks.register_hook(
      after_tool("broken", [](const Invocation&) { throw std::runtime_error{"boom"}; }));
  rig.model.calls("write_file", {{"path", "a"}, {"content", ""}})
      .and_calls("write_file", {{"path", "locked"}, {"content", ""}})
      .calls("run_command", {{"command", "touch c"}})
      .calls("unknown")
      .calls("list_files", {{"path", nullptr}})
      .says("Done.");
  rig.run();

  std::vector<json::object> calls;
  for (const AuditEntry& entry : rig.audit().calls) calls.push_back(to_json(entry));
  CHECK(texts_at(calls, "outcome") == Strings{"ok", "skipped", "denied", "error", "ok"});
  CHECK(texts_at(calls, "decided_by") == Strings{"mode:acceptEdits", "protect_paths",
                                                 "mode:acceptEdits", "validation",
                                                 "mode:acceptEdits"});
  CHECK(calls[0].at("args").at("path") == "b");
  CHECK(calls[0].at("requested_args").at("path") == "a");
  CHECK_FALSE(calls[1].contains("requested_args"));
  CHECK(text_at(calls[4], "args") == "{}");
  Strings turns;
  for (const json::value& hook : calls[0].at("hooks").as_array()) {
    turns.push_back(text_at(hook.as_object(), "name") + ':' + text_at(hook.as_object(), "verdict"));
  }
  CHECK(turns == Strings{"protect_paths:proceed", "rename:rewrite", "protect_paths:proceed",
                         "protect_paths:proceed", "broken:failed"});
  CHECK(calls[0].at("hooks").at(4).at("error") == "boom");
}

TEST_CASE("a pending approval is answerable after a resume", "[store]") {
  JournalRig rig;
  rig.guard = PermissionGuard{PermissionMode::standard, deferring()};
  rig.model.calls("write_file", {{"path", "a"}, {"content", "x"}}).says("Done.");
  CHECK(rig.run().status == RunStatus::waiting);
  rig.resume();
  CHECK(rig.audit().calls.empty());
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::allow("on-call"));
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.workspace.read("a") == "x");
  CHECK(rig.audit().calls.at(0).decided_by == "on-call");
}

TEST_CASE("a new prompt cancels the calls that had not started", "[store]") {
  JournalRig rig;
  rig.guard = PermissionGuard{PermissionMode::standard, deferring()};
  rig.model.calls("write_file", {{"path", "a"}, {"content", "x"}}).says("Done.");
  rig.run();
  rig.state.add_prompt("Never mind.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.outcomes() == Strings{"cancelled"});
  CHECK(rig.state.messages()[3]->text == "Never mind.");
}

TEST_CASE("when a commit fails no tool starts and a resume knows what ran", "[store]") {
  JournalRig rig;
  // The edges are those of: the start, the reply, the intent, the result.
  const auto [edge, ran, outcome] =
      GENERATE(table<int, bool, Outcome>({{5, false, Outcome::ok}, {7, true, Outcome::unknown}}));
  rig.state =
      AgentState{"Go.", {.journal = InterceptedStore::around(rig.journal, [left = edge]() mutable {
                           if (--left == 0) throw std::runtime_error{"the disk is full"};
                         })}};
  const json::object append{{"command", "printf x >>log"}};
  rig.model.calls("run_command", append).and_calls("run_command", append).says("Done.");
  const RunResult failed = rig.run();
  CHECK(failed.status == RunStatus::failed);
  CHECK_THAT(failed.error, has("the disk is full"));
  CHECK(rig.workspace.read("log") == (ran ? "x" : ""));

  rig.resume();
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.workspace.read("log") == "xx");
  CHECK(rig.audit().calls.at(0).outcome == outcome);
}

TEST_CASE("a session has one holder and its deletion leaves a record", "[store]") {
  JournalRig rig;
  rig.model.says("Done.");
  rig.run();
  const std::string id = rig.state.session_id();
  CHECK_THROWS_WITH(rig.loop.run(AgentState::resume(rig.journal, id)), has("in use"));
  CHECK_THROWS_WITH(rig.loop.run(rig.journal.remove(id)), has("in use"));
  const AuditTrail before = rig.audit();

  rig.leave();
  for (int twice = 0; twice < 2; ++twice) rig.loop.run(rig.journal.remove(id));
  const AuditTrail after = rig.loop.run(rig.journal.audit(id));
  CHECK(after.damage.empty());
  CHECK(after.records == before.records + 1);
  REQUIRE(after.notes.size() == 1);
  CHECK_THAT(after.notes[0].text, has(before.head));
  CHECK(rig.loop.run(rig.journal.sessions()).empty());
  CHECK_THROWS_WITH(rig.loop.run(AgentState::resume(rig.journal, id)), has("was deleted"));
}

TEST_CASE("sessions are listed newest first and by workspace", "[store]") {
  JournalRig rig;
  rig.model.calls("list_files").says("Done.");
  for (const char* prompt : {"first", "second"}) {
    rig.start(prompt);
    rig.run();
  }
  rig.state = AgentState{"elsewhere", {.journal = rig.journal}};
  rig.limits.max_steps = 1;
  rig.run();
  const auto titles = [&](const SessionQuery& query) {
    Strings found;
    for (const SessionSummary& session : rig.loop.run(rig.journal.sessions(query))) {
      found.push_back(fmt::format("{} {} {}", session.title, session.status, session.steps));
    }
    return found;
  };
  CHECK(titles({.limit = 2}) == Strings{"elsewhere limit 1", "second completed 2"});
  CHECK(titles({.workspace = rig.workspace.root()}) ==
        Strings{"second completed 2", "first completed 2"});
  CHECK(titles({.updated_before = std::chrono::system_clock::now() - 1h}).empty());
}

TEST_CASE("many sessions with overlapping calls commit side by side", "[store]") {
  JournalRig rig;
  rig.workspace.write("f", "x");
  rig.model.calls("read_file", {{"path", "f"}})
      .and_calls("read_file", {{"path", "f"}})
      .says("Done.");
  std::size_t calls = 0;
  const auto session = [&]() -> Task<> {
    AgentState state{"Go.", {.journal = rig.journal}};
    co_await run_agent(state, rig.model, rig.tools);
    const AuditTrail trail =
        co_await rig.journal.audit(state.session_id(), {.outcome = Outcome::ok});
    if (trail.damage.empty()) calls += trail.calls.size();
  };
  for (int i = 0; i < 300; ++i)
    asio::co_spawn(rig.loop.io(), session(), [](const std::exception_ptr&) {});
  rig.loop.io().run();
  CHECK(calls == 600);
}

TEST_CASE("the default journal holds no second copy of the history") {
  Rig rig;
  rig.model.says("Done.");
  rig.run();
  const StoredSession stored =
      rig.loop.run(JournalStore::of(rig.state.journal())->read(rig.state.session_id()));
  CHECK(stored.records.at(3).as<record::Replied>()->message == rig.state.messages()[1]);
}

}  // namespace tenter::test
