#include "server/files/removal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "assembly/assembly.hpp"
#include "async/blocking.hpp"
#include "server/files/paths.hpp"
#include "server/files/staging.hpp"
#include "server/files/workspace_changes.hpp"
#include "settings/folders.hpp"

namespace tenter::app {

namespace fs = std::filesystem;

Task<bool> shares_workspace(const Agent& agent, const HostedSession& session) {
  const SessionQuery query{.workspace = session.workspace, .limit = 2};
  const auto users = co_await agent.journal().sessions(query);
  co_return std::ranges::any_of(
      users, [&](const SessionSummary& user) { return user.session_id != session.key.id; });
}

Task<bool> remove_remains(const Agent& agent, fs::path root, HostedSession session,
                          WorkspaceFate fate) {
  const fs::path state = policy_of(agent).settings().state_folder;
  co_await slow_blocking([&] { remove_session_files(state, session.key.id); });
  if (fate == WorkspaceFate::keep || co_await shares_workspace(agent, session)) co_return false;

  const fs::path workspace = session.workspace;
  bool is_removed = false;
  const auto work = [&](const fs::path& staging) -> Task<> {
    const auto lock = co_await lock_workspace(agent, workspace);
    // A session may have come while the lock was awaited.
    is_removed = !co_await shares_workspace(agent, session);
    if (!is_removed) co_return;
    co_await slow_blocking([&] {
      // A program of its own may have created the session, with a workspace anywhere.
      std::error_code missing;
      is_removed = equivalent(workspace.parent_path(), root / session.key.tenant, missing);
      if (!is_removed) return;
      discard_folder(find_parent({workspace.parent_path(), workspace}), workspace.filename(),
                     staging);
      fs::remove_all(lock->store().folder(), missing);
    });
  };
  co_await with_staging(root, work);
  co_return is_removed;
}

void discard_folder(const Descriptor& parent, const fs::path& name, const fs::path& staging) {
  if (::renameat(parent.get(), name.c_str(), AT_FDCWD, (staging / name).c_str()) != 0) {
    if (errno == ENOENT) return;
    if (errno != EXDEV) throw_file_error(name.native());
    // The operator has given this tenant a file system of its own.
    fs::remove_all(fmt::format("/proc/self/fd/{}/{}", parent.get(), name.native()));
  }
  flush_folder(parent);
}

void flush_folder(const Descriptor& folder) {
  ::fsync(Descriptor{::openat(folder.get(), ".", O_RDONLY | O_CLOEXEC)}.get());
}

}  // namespace tenter::app
