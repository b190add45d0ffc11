// Usage: tenter-crashing-run STATE WORKSPACE URL N. Runs an agent as the command does, and is
// killed at the Nth edge of a commit.
#include <csignal>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <tenter/tenter.hpp>

#include "support/intercepted_journal.hpp"

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace tenter;
  const std::filesystem::path state_folder = argv[1];
  const Workspace workspace{argv[2]};
  const Journal journal = test::InterceptedStore::around(
      Journal::sqlite(state_folder / "journal.db"), [left = std::stoi(argv[4])]() mutable {
        if (--left == 0) std::ignore = std::raise(SIGKILL);
      });
  const Snapshots snapshots{state_folder};
  ChatCompletionsModel model{{.model = "m", .base_url = argv[3]}};
  AgentState state{"Go.", {.journal = journal, .workspace = workspace}};
  asio::io_context loop;
  auto result = asio::co_spawn(
      loop, run_agent(state, model, standard_tools(workspace), {.snapshots = &snapshots}),
      asio::use_future);
  loop.run();
  return result.get().status == RunStatus::completed ? 0 : 1;
}
