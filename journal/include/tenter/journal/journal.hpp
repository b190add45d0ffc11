#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenter/io/task.hpp>
#include <tenter/journal/audit.hpp>

namespace tenter {

/// The message names the cause and the remedy.
class JournalError : public std::runtime_error {
 public:
  enum class Kind {
    /// There is no such session, or it was deleted.
    not_found,
    /// Another `AgentState`, in this process or a live one, holds the session.
    busy,
    /// The store is damaged, of a newer format, full or out of reach.
    unusable,
  };

  JournalError(Kind error_kind, const std::string& message)
      : runtime_error{message}, kind{error_kind} {}

  Kind kind;
};

struct SessionSummary {
  std::string session_id;
  std::string workspace;
  /// The start of the first prompt.
  std::string title;
  /// How the latest run ended, as a `RunStatus` is spelled; or `new`, `running`, `interrupted`,
  /// `deleted`.
  std::string status;
  int steps = 0;
  WallTime created;
  /// When a run last started or ended.
  WallTime updated;
};

/// As `tenter sessions --json` prints it.
json::object to_json(const SessionSummary& session);

/// Each field that is set must match.
struct SessionQuery {
  std::string session_id;
  /// As `Workspace::root` gives it.
  std::filesystem::path workspace;
  std::optional<WallTime> updated_before;
  bool include_deleted = false;
  std::size_t limit = 100;
};

/// A search across sessions. Each field that is set must match.
struct AuditQuery {
  AuditFilter filter;
  std::optional<std::string> tenant;
  /// As `Workspace::root` gives it.
  std::filesystem::path workspace;
  /// From 1 to `max_limit`.
  std::size_t limit = 100;
  /// The `next` of the page before.
  std::string after;

  static constexpr std::size_t max_limit = 1000;
};

struct FoundCall {
  AuditEntry call;
  /// For a call of a child session, this is the root.
  SessionSummary session;
  std::string tenant;
};

/// As `tenter audit --all --json` prints it.
json::object to_json(const FoundCall& found);

struct AuditPage {
  /// The newest first.
  std::vector<FoundCall> calls;
  /// Empty once the search is complete. The work for one page is bounded, so a page that has a
  /// `next` may have fewer calls than the limit, or none.
  std::string next;
  /// The sessions that could not be searched to their end, by id, each with the reason.
  std::map<std::string, std::string> damaged;
};

struct SigningOptions {
  /// Holds the private key, which is made on first use, and the public keys. Empty: `signing`
  /// beside an SQLite journal, and in the user's state folder for PostgreSQL.
  std::filesystem::path key_folder;
  /// Records that are added without it to a signed session count as damage.
  bool enabled = true;
};

/// Which sessions to walk over. Each field that is set must match.
struct TrailQuery {
  std::optional<std::string> tenant;
  /// As `Workspace::root` gives it.
  std::filesystem::path workspace;
  /// Those that were active since then.
  std::optional<WallTime> since;
};

struct PostgresOptions {
  /// What this process holds is free for others once it has been silent for so long. A thread of
  /// the journal's own renews it.
  Duration lease = std::chrono::seconds{15};
  /// If false, a schema that is missing is refused, and an older one is read without a migration.
  bool may_set_up = true;
  SigningOptions signing;
};

using VolumeFinder = std::function<std::string(const std::filesystem::path& workspace)>;

struct ImportReport {
  std::int64_t copied = 0;
  /// An earlier import had copied them.
  std::int64_t present = 0;
  /// Why the others were left.
  std::vector<std::string> refusals;
};

class JournalStore;

/// Where sessions are kept, each as an append-only list of records. Copies share one store, for
/// use on one thread. Everything here throws `JournalError`.
class Journal {
 public:
  /// Lasts as long as its copies and its sessions' states.
  static Journal in_memory();

  /// Opens `file`, or creates it for its owner alone. Several processes can share it. A file that
  /// is damaged, or of a newer format, is refused and left as it is. Blocks.
  static Journal sqlite(const std::filesystem::path& file, const SigningOptions& signing = {});

  /// Opens the schema `tenter` of a database, or creates or migrates it. Many machines can share
  /// it. `url` is as libpq takes it, and a malformed one throws `std::invalid_argument`. Blocks.
  static Journal postgres(std::string url, const PostgresOptions& options = {});

  /// The most recently updated first.
  [[nodiscard]] Task<std::vector<SessionSummary>> sessions(SessionQuery query = {}) const;

  /// Reads and verifies a session, which may be running. Throws `std::invalid_argument` for a bad
  /// pattern in `filter`.
  [[nodiscard]] Task<AuditTrail> audit(std::string session_id, AuditFilter filter = {}) const;

  /// Finds the calls that `audit` gives for all sessions, running ones too, less those that a fork
  /// has inherited. Throws `std::invalid_argument` for a bad pattern, limit or `after`.
  [[nodiscard]] Task<AuditPage> search(AuditQuery query = {}) const;

  /// Gives `visit` the trail of each session, the oldest first, and holds one at a time. Deleted
  /// sessions are left out.
  [[nodiscard]] Task<> for_each_trail(
      TrailQuery query, AuditFilter filter,
      std::function<Task<>(const SessionSummary&, AuditTrail)> visit) const;

  /// Replaces a session's records with one that says when they were deleted, and their digest.
  /// `Snapshots::forget` frees its files.
  [[nodiscard]] Task<> remove(std::string session_id) const;

  /// Copies every session of `source`, an SQLite journal that no host is using, with its digests,
  /// messages and approvals. It can be repeated. A hosted one gets the `HostOptions::volume` that
  /// `volume_of` gives for its workspace; or is left, if that throws `std::invalid_argument`.
  [[nodiscard]] Task<ImportReport> import_from(Journal source, VolumeFinder volume_of = {}) const;

 private:
  friend class JournalStore;
  explicit Journal(std::shared_ptr<JournalStore> store) : store_{std::move(store)} {}

  std::shared_ptr<JournalStore> store_;
};

}  // namespace tenter
