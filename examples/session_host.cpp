// Hosts a session without HTTP: stores a message, follows the events, and answers an approval.
// Usage: example-session_host FOLDER
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;
using namespace std::chrono_literals;

Task<> host_one_session(SessionHost& host, Workspace workspace) {
  co_await host.start();
  const SessionKey session = (co_await host.create("acme", workspace)).key;
  co_await host.send(session, {.text = "Write a greeting."});

  EventStream stream = co_await host.watch(session);
  for (bool finished = false; !finished;) {
    for (const StreamedEvent& event : co_await stream.next(10s)) {
      std::cout << event.json << '\n';
      finished = event.type == "run_finished";
      if (event.type != "approval_requested") continue;
      for (const HostedApproval& approval : (co_await host.approvals("acme")).items)
        co_await host.answer("acme", approval.id, Approval::allow("on-call"));
    }
  }
  co_await host.drain(5s);
}

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "session_host.state";
  create_directories(folder / "work");
  const Workspace workspace{folder / "work"};

  ScriptedModel model;
  model.calls("write_file", {{"path", "hello.txt"}, {"content", "Hello.\n"}}).says("Written.");
  const ToolSet tools = standard_tools(workspace);
  const PermissionGuard guard;  // It asks about edits.
  const auto equip = [&](const SessionKey& /*session*/,
                         const std::filesystem::path& /*workspace*/) -> Task<Equipment> {
    co_return Equipment{&model, tools, {.permission_guard = &guard}};
  };

  asio::io_context loop{1};
  SessionHost host{Journal::sqlite(folder / "journal.db"), {.equip = equip}};
  asio::co_spawn(loop, host_one_session(host, workspace), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
