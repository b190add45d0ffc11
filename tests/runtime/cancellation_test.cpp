#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

std::ptrdiff_t open_descriptors() {
  return std::distance(fs::directory_iterator{"/proc/self/fd"}, {});
}

/// A retry, two reads side by side, a write that asks, a command, and the answer.
void converse(const Request& request, Peer& peer) {
  const auto call = [](int index, const char* tool, const char* arguments) {
    const json::object function{{"name", tool}, {"arguments", arguments}};
    return json::object{
        {"index", index}, {"id", fmt::format("c{}", index)}, {"function", function}};
  };
  if (request.number == 0) return peer.respond(503, "{}", "retry-after-ms: 1\r\n");
  if (request.body.find(R"("role":"tool")") != std::string::npos)
    return peer.stream(text_reply("Done."));
  const json::array calls{call(0, "read_file", R"({"path":"a"})"), call(1, "list_files", "{}"),
                          call(2, "write_file", R"({"path":"b","content":"x"})"),
                          call(3, "run_command", R"({"command":"echo x >>ran"})")};
  peer.stream(delta_event({{"content", "On it."}}) +
              delta_event({{"tool_calls", calls}}, "tool_calls") + "data: [DONE]\n\n");
}

Task<> yield() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

/// One run with every kind of wait: sockets, timers, threads, processes, commits and a person.
struct Sweep : Rig {
  Sweep() {
    workspace.write("a", "text");
    snapshots.emplace(folder.root());
    state = AgentState{"Go.", {.journal = journal, .workspace = Workspace{workspace.root()}}};
    guard = PermissionGuard{PermissionMode::standard, [](const ApprovalRequest&) -> Task<Approval> {
                              co_await yield();
                              co_return Approval::allow();
                            }};
    hooks.register_hook(protect_paths_hook({{"a"}}));
    hooks.register_hook(risk_guard_hook());
    hooks.register_hook(before_tool("waits", [token = token](const auto&) { return yield(); }));
    hooks.register_hook(
        ExternalHooks{}.make_hook({.event = "PreToolUse", .matcher = "Write", .target = "true"}));
    hooks.register_hook(after_tool("blocks", [](const auto&) { return off_loop([] {}); }));
    hooks.register_hook(audit_log_hook(audit));
    for (const Timing timing : {Timing::session_start, Timing::before_model, Timing::stop})
      hooks.register_hook(session_hook(timing, "waits", [](const auto&) { return yield(); }));
  }

  /// Runs until nothing at all is left on the loop. Gives whether it came to the cancellation.
  bool run_cancelled(bool from_listener, std::size_t point) {
    asio::cancellation_signal signal;
    std::optional<RunResult> result;
    std::size_t passed = 0;
    const auto pass_point = [&] {
      if (!result && passed++ == point) signal.emit(asio::cancellation_type::terminal);
    };
    const auto listening = emitter.subscribe([&](const Event&) {
      if (from_listener) pass_point();
    });
    asio::co_spawn(loop.io(), run_agent(state, client, tools, all_options()),
                   asio::bind_cancellation_slot(
                       signal.slot(), [&](const std::exception_ptr& error, RunResult ending) {
                         CHECK_FALSE(error);
                         result = std::move(ending);
                       }));
    while (loop.io().run_one() > 0) {
      if (!from_listener) pass_point();
    }
    emitter.unsubscribe(listening);
    REQUIRE(result);
    INFO(result->error);
    CHECK((result->status == RunStatus::cancelled || result->status == RunStatus::completed));
    return passed > point;
  }

  void check_each_call_has_one_result() {
    std::size_t calls = 0;
    for (const MessagePtr& message : state.messages()) calls += message->calls.size();
    CHECK(results().size() == calls);
    CHECK(events_of("tool_finished").size() == calls);
    CHECK(audit->records().size() == calls);
    const AuditTrail trail = loop.run(journal.audit(state.session_id()));
    CHECK(trail.damage == "");
    REQUIRE(trail.calls.size() == calls);
    if (calls == 0) return;
    CHECK(workspace.contains("b") == (trail.calls[2].outcome == Outcome::ok));
    if (trail.calls[3].outcome == Outcome::ok) CHECK(workspace.read("ran") == "x\n");
  }

  Scratch folder;
  TestServer server{converse};
  ChatCompletionsModel client{{.model = "m", .base_url = server.url()}};
  Journal journal = Journal::sqlite(folder / "journal.db");
  std::shared_ptr<AuditLog> audit = std::make_shared<AuditLog>();
  std::shared_ptr<int> token = std::make_shared<int>();
};

}  // namespace

TEST_CASE("a run that is cancelled at any point ends whole, leaks nothing, and can go on",
          "[threads]") {
  const bool from_listener = GENERATE(false, true);
  std::optional<std::ptrdiff_t> descriptors;
  std::size_t point = 0;
  for (bool was_reached = true; was_reached; ++point) {
    CAPTURE(from_listener, point);
    std::weak_ptr<int> held_by_hook;
    {
      Sweep sweep;
      held_by_hook = sweep.token;
      was_reached = sweep.run_cancelled(from_listener, point);
      CHECK(sweep.events_of("run_finished").size() == 1);
      CHECK(sweep.events_of("hook_failed").empty());
      sweep.check_each_call_has_one_result();
      CHECK(sweep.run(sweep.client).text == "Done.");
      sweep.check_each_call_has_one_result();
      sweep.loop.run(sweep.snapshots->undo(sweep.state));
      CHECK_FALSE((sweep.workspace.contains("b") || sweep.workspace.contains("ran")));
    }
    CHECK(held_by_hook.expired());
    if (!descriptors) descriptors = open_descriptors();
    REQUIRE(open_descriptors() == descriptors);
  }
  CHECK(point > (from_listener ? 15U : 100U));
}

}  // namespace tenter::test
