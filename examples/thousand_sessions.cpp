// 1,000 sessions at once on one thread, sharing a model, a custom tool and their hooks.
// For a real model, put a ChatCompletionsModel in place of the ScriptedModel.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;
using namespace std::chrono_literals;

Tool ticket_tool() {
  return {"get_ticket",
          "Fetch a ticket by its number.",
          {{"type", "object"},
           {"properties", {{"number", {{"type", "integer"}}}}},
           {"required", json::array{"number"}}},
          [](const Invocation& call) -> Task<ToolResult> {
            co_await sleep_for(100ms);  // as a remote service would take
            co_return ToolResult::ok("Ticket " + json::serialize(call.args().at("number")) +
                                     " is open.");
          },
          {.read_only = true}};
}

Task<RunResult> run_session(Model& model, ToolSet tools, const HookManager& hooks) {
  AgentState state{"Is ticket 7 still open?"};
  co_return co_await run_agent(state, model, std::move(tools), {.hook_manager = &hooks});
}

int main() {
  constexpr int sessions = 1000;
  ScriptedModel model;
  model.calls("get_ticket", {{"number", 7}}).says("Yes.");
  const ToolSet tools{ticket_tool()};

  const auto audit = std::make_shared<AuditLog>();
  HookManager hooks;
  hooks.register_hook(
      before_tool("slow_check", [](const BeforeToolContext&) { return sleep_for(20ms); }));
  hooks.register_hook(audit_log_hook(audit));

  asio::io_context loop{1};
  int completed = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < sessions; ++i) {
    asio::co_spawn(loop, run_session(model, tools, hooks),
                   [&](const std::exception_ptr& error, const RunResult& result) {
                     if (!error && result.status == RunStatus::completed) ++completed;
                   });
  }
  loop.run();

  std::cout << completed << " sessions completed in "
            << (std::chrono::steady_clock::now() - start) / 1ms << " ms, with "
            << audit->records().size() << " audit records\n";
  for (const HookStats& hook : hooks.stats()) {
    std::cout << hook.name << ": " << hook.calls << " calls, p99 " << hook.p99 / 1us << " µs\n";
  }
  return completed == sessions ? 0 : 1;
}
