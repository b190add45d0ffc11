// Usage: tenter-crashing-run STATE WORKSPACE URL N [M]. Runs an agent as the command does, and is
// killed at the Nth edge of a commit, or just before the Mth time that it renames or removes a
// file.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <tenter/tenter.hpp>

#include "support/intercepted_journal.hpp"

namespace {

std::atomic<int> file_changes_left;

int change_file(long number, auto... arguments) {
  if (--file_changes_left == 0) std::ignore = std::raise(SIGKILL);
  return static_cast<int>(::syscall(number, arguments...));
}

}  // namespace

// These take the place of the C library's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  return change_file(SYS_renameat, from_folder, from, to_folder, to);
}
extern "C" int unlinkat(int folder, const char* name, int flags) noexcept {
  return change_file(SYS_unlinkat, folder, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace tenter;
  if (argc > 5) file_changes_left = std::stoi(argv[5]);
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
