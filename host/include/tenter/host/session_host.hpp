#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenter/agent/equipment.hpp>
#include <tenter/journal/journal.hpp>
#include <tenter/runtime/approval.hpp>
#include <tenter/runtime/events.hpp>
#include <tenter/runtime/run_agent.hpp>
#include <tenter/runtime/snapshots.hpp>

namespace tenter {

/// A request that the host turned down. The message names the cause and the remedy.
class HostError : public std::runtime_error {
 public:
  enum class Kind {
    /// Also for what belongs to another tenant.
    not_found,
    /// The session is busy, the approval is settled, or the key was used for another message.
    conflict,
    /// The session or its tenant is at a limit.
    over_limit,
    /// The host is full or draining, or cannot reach its database or the session's workspace.
    unavailable,
  };

  HostError(Kind error_kind, const std::string& message, std::chrono::seconds wait = {})
      : runtime_error{message}, kind{error_kind}, retry_after{wait} {}

  Kind kind;
  /// Zero where waiting would not help.
  std::chrono::seconds retry_after;
};

/// A session is only ever found together with its tenant.
struct SessionKey {
  std::string tenant;
  std::string id;
};

enum class SessionStatus { idle, queued, running, waiting };

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(SessionStatus status);

struct HostedSession {
  SessionKey key;
  SessionStatus status = SessionStatus::idle;
  std::string workspace;
  /// The start of the first prompt.
  std::string title;
  int steps = 0;
  WallTime created;
  /// The latest that has finished.
  std::optional<RunResult> last_run;
  /// Its workspace is on this host's volume.
  bool is_within_reach = true;
};

/// A message for a session.
struct Submission {
  enum class IfBusy {
    /// It gets a run of its own, after the earlier ones.
    queue,
    /// It joins the present run at its next step; or is queued, if that has none.
    steer,
    /// It cancels the present run, or else the next, with the steering that it has not taken; and
    /// is next.
    interrupt,
    reject,
  };

  std::string text;
  IfBusy if_busy = IfBusy::queue;
  /// A second submission to the session with this key gives the first one's number, and no run.
  std::string idempotency_key;
};

/// A call that waits for `SessionHost::answer`, and counts as denied once it `expires`.
struct HostedApproval {
  std::string id;
  std::string session_id;
  std::string call_id;
  std::string tool;
  /// With `redact_secrets_hook`, these, the reason and the diff are redacted.
  json::object args;
  std::string reason;
  WallTime expires;
  /// For `write_file` and `patch_file`: the change, as the hunks of a unified diff.
  std::string diff;
};

struct PageQuery {
  /// The `next` of the page before.
  std::string after;
  std::size_t limit = 100;
};

template <class Item>
struct Page {
  std::vector<Item> items;
  /// Empty on the last page.
  std::string next;
};

/// As the routes of `tenter serve` give them.
json::object to_json(const HostedSession& session);
json::object to_json(const HostedApproval& approval);

/// An `Event` as `to_json` gives it, which is how it travels between hosts and to clients.
struct StreamedEvent {
  /// Stored events count from 1, without gaps. Deltas and `retry` have 0.
  std::int64_t id = 0;
  std::string type;
  /// On one line.
  std::string json;
};

class Feed;

/// One reader's place in a session's events. A reader that falls behind misses deltas, never a
/// stored event, and holds up nobody. It must not outlive its host.
class EventStream {
 public:
  /// Gives the events that there are, or waits for some. Gives none after `patience`, at the end,
  /// or when cancelled.
  [[nodiscard]] Task<std::vector<StreamedEvent>> next(Duration patience);
  /// The session was deleted, the host has drained, or `close` was called.
  [[nodiscard]] bool ended() const;
  /// Ends the stream, and wakes a `next` that waits.
  void close();

 private:
  friend class SessionHost;
  explicit EventStream(std::shared_ptr<Feed> feed) : feed_{std::move(feed)} {}

  std::shared_ptr<Feed> feed_;
};

/// Among hosts that share a database, `max_running` and the limits on processes are each host's
/// own. The others hold for all hosts together.
struct HostLimits {
  /// Further sessions are queued. A free place goes to the tenant that has the fewest.
  std::size_t max_running = 10'000;
  std::size_t max_running_per_tenant = 10'000;
  /// Messages that no run has taken yet.
  std::size_t max_queued = 100'000;
  std::size_t max_queued_per_tenant = 20'000;
  std::size_t max_queued_per_session = 100;
  /// Calls that run a command, search or write, at a time; and as many command hooks. Further
  /// ones wait.
  std::size_t max_processes = 256;
  std::size_t max_processes_per_tenant = 64;
  /// Input and output in each `token_window`, counted from 1970. 0: no limit.
  std::int64_t tokens_per_tenant = 0;
  std::chrono::seconds token_window = std::chrono::hours{24};
  /// After this, an approval counts as denied.
  Duration approval_lifetime = std::chrono::hours{24};
  /// How often a run is taken up again after a crash, before it is given up.
  int max_recoveries = 3;
};

struct HostOptions {
  /// Called whenever a run starts or goes on. If it throws, the run fails with that message;
  /// or is put off, for a `HostError` that is `unavailable` or a `std::system_error` that says
  /// that descriptors are short.
  std::function<Task<Equipment>(const SessionKey& session, const std::filesystem::path& workspace)>
      equip;
  /// Those that the runs use, for `undo` and `remove`.
  std::optional<Snapshots> snapshots;
  HostLimits limits;
  /// Names the storage that has the workspaces and snapshots. A session runs only on hosts with
  /// the same name as the one that created it; on any, if that was empty.
  std::string volume;
  /// Hears of each hook that runs for any session, also of one that outlasts its run.
  HookObserver hook_observer;
  /// `drain` awaits this after the last run, and still stores what hooks record meanwhile. It is
  /// the place for `Agent::close`.
  std::function<Task<>()> close;
};

/// Runs sessions for tenants on one loop. Whatever it accepts is in the journal first, and a
/// session is in memory only while it runs. Its functions throw `HostError`, `JournalError`, or
/// `std::invalid_argument` for bad input. Once started, it must be drained before it goes.
class SessionHost {
 public:
  /// The journal cannot be one in memory. Hosts that open one PostgreSQL database, each with a
  /// `Journal` of its own, share their sessions: any of them takes any request.
  SessionHost(const Journal& journal, HostOptions options);
  SessionHost(const SessionHost&) = delete;
  SessionHost& operator=(const SessionHost&) = delete;
  ~SessionHost();

  /// Goes on with the work that was left unfinished. Await it before anything else.
  [[nodiscard]] Task<> start();
  /// Refuses new sessions and messages, and starts no more runs. Those under way get `patience`,
  /// or until this is cancelled; then they are stopped, and the next `start` goes on with them.
  /// If there are other hosts, each run moves to one of them at the end of its step.
  [[nodiscard]] Task<> drain(Duration patience);
  /// False while the database is out of reach. New work is refused meanwhile, and runs wait.
  [[nodiscard]] bool is_connected() const;
  /// Says whether the `volume` is there. While it is not, this host creates no session, and leaves
  /// those on it to other hosts.
  void report_volume(bool is_mounted);

  /// Ends once the session is stored. It is idle until its first message. Its hooks see `metadata`,
  /// which has the limits in `SessionOptions`.
  [[nodiscard]] Task<HostedSession> create(std::string tenant, Workspace workspace,
                                           Metadata metadata = {});
  /// As it stands in the journal, on whichever host it runs.
  [[nodiscard]] Task<HostedSession> find(SessionKey session);
  /// The newest first.
  [[nodiscard]] Task<Page<HostedSession>> sessions(std::string tenant, PageQuery page = {},
                                                   std::optional<SessionStatus> status = {});
  /// Ends once the message is stored, and gives its number in the session.
  [[nodiscard]] Task<std::int64_t> send(SessionKey session, Submission message);
  /// Has the present run, or else the next, end as `cancelled`. False if the session is idle.
  [[nodiscard]] Task<bool> cancel(SessionKey session);
  /// These two need an idle session. Its workspace stays when it is removed.
  [[nodiscard]] Task<UndoReport> undo(SessionKey session, UndoOptions options = {});
  [[nodiscard]] Task<> remove(SessionKey session);

  /// Those that are pending, the oldest first.
  [[nodiscard]] Task<Page<HostedApproval>> approvals(std::string tenant, PageQuery page = {});
  /// Takes `Approval::allow` or `Approval::deny`.
  [[nodiscard]] Task<> answer(std::string tenant, std::string approval_id, Approval approval);

  /// The events after the one with the id `after`.
  [[nodiscard]] Task<EventStream> watch(SessionKey session, std::int64_t after = 0);
  /// Those of all runs, as `run_agent` emits them.
  [[nodiscard]] EventEmitter& events();
  /// How many sessions have each status.
  [[nodiscard]] Task<std::map<SessionStatus, std::int64_t>> count_by_status();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tenter
