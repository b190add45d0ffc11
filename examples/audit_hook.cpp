// An audit trail from scratch: one after_tool hook that sees every call.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;

Hook audit_to(std::shared_ptr<std::vector<json::object>> trail) {
  return after_tool("my_audit",
                    [trail = std::move(trail)](const AfterToolContext& call) {
                      trail->push_back({{"step", call.step()},
                                        {"tool", call.tool()},
                                        {"outcome", to_string(call.outcome())},
                                        {"result", preview(call.result(), 40)}});
                    },
                    {.every_call = true});
}

int main() {
  const auto trail = std::make_shared<std::vector<json::object>>();
  HookManager hooks;
  hooks.register_hook(audit_to(trail));

  ScriptedModel model;
  model.calls("run_command", {{"command", "echo 你好"}}).calls("no_such_tool").says("Done.");

  AgentState state{"Say hello."};
  asio::io_context loop;
  auto run = asio::co_spawn(
      loop, run_agent(state, model, standard_tools(Workspace{"."}), {.hook_manager = &hooks}),
      asio::use_future);
  loop.run();

  for (const json::object& record : *trail) std::cout << record << '\n';
  return run.get().status == RunStatus::completed ? 0 : 1;
}
