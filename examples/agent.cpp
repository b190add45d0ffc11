// An agent with the command's guards, sandbox, journal and undo, and one hook of its own.
// Usage: example-agent FOLDER. For a real model, name one, as in .model = "anthropic:NAME".
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;

Task<> work(Agent& agent) {
  const RunResult result = co_await agent.run("Rename the users table.");
  for (const AuditEntry& call : (co_await agent.journal().audit(result.session_id)).calls)
    std::cout << call.args_preview << ": " << call.result << '\n';

  AgentState session = co_await agent.resume(result.session_id);
  const UndoReport undone = co_await agent.snapshots().undo(session);
  std::cout << to_string(result.reason) << "; undo removed " << undone.removed.at(0) << '\n';
  co_await agent.close();
}

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "agent.state";
  create_directories(folder / "work");
  const auto model = std::make_shared<ScriptedModel>();
  model->calls("write_file", {{"path", "schema.sql"}, {"content", "-- people\n"}})
      .calls("write_file",
             {{"path", "002.sql"}, {"content", "ALTER TABLE users RENAME TO people;"}})
      .says("Added a migration.");

  Agent agent{{.workspace = folder / "work",
               .model = model,
               .permission_mode = PermissionMode::accept_edits,
               .state_folder = folder / "state"}};
  agent.hooks().register_hook(before_tool(
      "keep_schema", [](const BeforeToolContext&) { return Verdict::skip("Add a migration."); },
      {.condition = "Edit(schema.sql)"}));

  asio::io_context loop{1};
  asio::co_spawn(loop, work(agent), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
