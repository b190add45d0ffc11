#include <fmt/format.h>

#include <tenter/tools/workspace.hpp>

#include "commands/stored_sessions.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "server/services/volume.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

/// A file that is there already belongs to a workspace that the nodes have used since. Times are
/// kept, because the store knows large files by theirs.
void copy_missing(const fs::path& from, const fs::path& to) {
  if (!exists(from) || (exists(to) && equivalent(from, to))) return;
  create_directory(to, from);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{from}) {
    const fs::path copy = to / entry.path().lexically_relative(from);
    if (exists(symlink_status(copy))) continue;
    if (entry.is_symlink()) {
      copy_symlink(entry, copy);
    } else if (entry.is_directory()) {
      create_directory(copy, entry);
    } else {
      copy_file(entry, copy);
      last_write_time(copy, entry.last_write_time());
    }
  }
}

}  // namespace

int import_command(const ImportRequest& request) {
  StoredSessions source{{.state_dir = request.state_dir}};
  if (!exists(source.folder / "journal.db")) {
    throw UsageError{fmt::format("{} has no journal.db. Name its folder with --state-dir.",
                                 source.folder.string())};
  }
  source.require_key(StoredSessions::Signing::records);
  const Journal target = Journal::postgres(request.database);
  const fs::path root =
      request.workspace_root.empty() ? "" : Workspace{request.workspace_root}.root();
  // Only a root that has proved to be the right one is marked.
  std::optional<Volume> volume;
  const auto volume_of = [&](const fs::path& workspace) {
    if (Volume::root_of(workspace) != root) {
      throw std::invalid_argument{
          fmt::format("the sessions in {0} were left, as workspaces keep their paths; pass "
                      "--workspace-root {0}",
                      Volume::root_of(workspace).string())};
    }
    return (volume ? *volume : volume.emplace(root)).name();
  };

  const ImportReport report = source.loop.run(target.import_from(source.journal, volume_of));
  if (!root.empty() && (volume || report.refusals.empty())) {
    const fs::path state = Volume{root}.state();
    copy_missing(source.folder / "snapshots", state / "snapshots");
    copy_missing(signing_keys_in(source.folder), signing_keys_in(state));
    copy_missing(displaced_in(source.folder), displaced_in(state));
  } else if (exists(source.folder / "snapshots")) {
    log_warning("the snapshots stay in {}", source.folder.string());
  }
  for (const std::string& refusal : report.refusals) report_error(refusal);
  Screen::out().write(fmt::format(
      "Imported {} sessions; {} were there already.\nThe journal in {} is as it was. Keep it as a "
      "backup, and start no server on it.\n",
      report.copied, report.present, source.folder.string()));
  return report.refusals.empty() ? exit_success : exit_failure;
}

}  // namespace tenter::app
