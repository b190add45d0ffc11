#include "support/scenario.hpp"

namespace tenter::test {
namespace {

std::shared_ptr<Model> script_for(EndReason ending) {
  const auto model = std::make_shared<ScriptedModel>();
  model->calls("read_file", {{"path", "sub/a.txt"}})
      .and_calls("read_file", {{"path", "old.txt"}})
      .and_calls("no_such_tool");
  model->replies({.message = {.calls = {{"w", "write_file", R"({"path":"b","content":"1"})"}}},
                  .usage = Usage{70, 7}});
  model->calls("write_file", {{"path", "locked"}, {"content", ""}});
  for (int round = 0; round < 6; ++round) {
    if (ending == EndReason::max_continuations)
      model->calls("search", {{"pattern", "one"}}).says("Done.");
    if (ending == EndReason::repeats) model->calls("write_file", {{"path", "no"}, {"content", ""}});
    if (ending == EndReason::hook)
      model->calls("list_files").and_calls("write_file", {{"path", "late"}, {"content", ""}});
  }
  return model;
}

Hook teller(Timing timing, HookOptions options = {}) {
  return session_hook(
      timing, "teller",
      [](const SessionContext& event) {
        return Guidance::proceed().with_context(
            fmt::format("{} at step {}", to_string(event.timing()), event.step()));
      },
      std::move(options));
}

Verdict count(const BeforeToolContext& call) {
  if (call.is_repeat()) return Verdict::proceed();
  const json::value before = call.session_values().get("calls");
  const std::int64_t calls = before.is_null() ? 1 : before.as_int64() + 1;
  call.session_values().set("calls", calls);
  return Verdict::proceed().with_context(
      fmt::format("Call {} of {}, {}.", calls, call.tenant(), call.metadata().at("plan")));
}

Verdict steer(const BeforeToolContext& call) {
  if (call.string_arg("path") == "old.txt")
    return Verdict::rewrite({{"path", "new.txt"}}).with_context("It has moved.");
  return call.string_arg("path") == "locked" ? Verdict::skip("Locked.") : Verdict::proceed();
}

std::vector<Hook> all_hooks() {
  const auto fail = [](const BeforeToolContext&) { throw std::runtime_error{"broken"}; };
  const auto halt = [](const AfterToolContext&) { return Amendment::keep().and_halt("Enough."); };
  const auto object = [](const SessionContext& event) {
    return Guidance::block(event.stop_hook_active() ? "Again." : "Once more.");
  };
  return {teller(Timing::session_start, {.matcher = "startup"}), teller(Timing::user_prompt_submit),
          teller(Timing::before_model), teller(Timing::after_model),
          // Reads overlap, so they have no order to count in.
          before_tool("count", count, {.matcher = "write_file|search|list_files"}),
          before_tool("steer", steer), before_tool("fail", fail, {.matcher = "write_file"}),
          after_tool("halt", halt, {.matcher = "list_files"}),
          session_hook(Timing::stop, "object", object)};
}

}  // namespace

Scenario::Scenario(EndReason its_ending) : ending{its_ending} {
  reset_workspace();
}

void Scenario::reset_workspace() const {
  for (const char* written : {"b", "late"}) fs::remove(workspace / written);
  workspace.write("sub/AGENTS.md", "Use tabs here.");
  workspace.write("sub/a.txt", "one\n");
  workspace.write("new.txt", "two\n");
}

AgentOptions Scenario::options() const {
  reset_workspace();
  return {.workspace = workspace.root(),
          .model = script_for(ending),
          .rules = {.ask = {"Read", "Edit", "Grep", "Glob"}},
          .hooks = all_hooks(),
          .limits = {.max_repeats = 3, .max_continuations = 2},
          .state_folder = state_folder.root()};
}

Approval Scenario::answer_to(const json::object& args) {
  const json::value* path = args.if_contains("path");
  return path && *path == "no" ? Approval::deny("Not that.", "ann") : Approval::allow("ann");
}

Scenario::Account Scenario::account_of(const AgentState& state, const AuditTrail& trail,
                                       RunResult result) {
  Account account;
  for (const MessagePtr& message : state.messages()) {
    std::string& text = account.transcript.emplace_back(message->text);
    for (const ToolCall& call : message->calls) text += call.name + call.arguments;
  }
  for (AuditEntry call : trail.calls) {
    call.timestamp = call.session_id = "";
    call.duration = {};
    for (HookTrace& hook : call.hooks) {
      hook.duration = {};
      hook.error = hook.error.empty() ? "" : "failed";  // A host keeps the cause to itself.
    }
    account.audit.push_back(json::serialize(to_json(call)));
  }
  result.session_id.clear();
  result.message_id = 0;  // Only a host has messages.
  account.result = json::serialize(to_json(result));
  return account;
}

}  // namespace tenter::test
