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
#include <tenter/agent/webhook.hpp>
#include <tenter/host/session_agent.hpp>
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

  HostError(Kind error_kind, const std::string& message, std::chrono::seconds wait = {},
            std::string_view error_code = {})
      : runtime_error{message}, kind{error_kind}, retry_after{wait}, code{error_code} {}

  Kind kind;
  /// Zero where waiting would not help.
  std::chrono::seconds retry_after;
  /// A constant that says which conflict or limit it is, such as `session_busy`.
  std::string_view code;
};

/// A session is only ever found together with its tenant.
struct SessionKey {
  std::string tenant;
  std::string id;
};

enum class SessionStatus { idle, queued, running, waiting };

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(SessionStatus status);

/// A call of a `ClientTool` that waits for its result, and fails once it `expires`.
struct PendingCall {
  std::string call_id;
  std::string tool;
  json::object args;
  WallTime expires;
};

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
  Metadata metadata;
  /// Of all its runs, up to the latest end or wait.
  Usage usage;
  /// Only `find` gives these.
  std::vector<PendingCall> pending_calls;
  /// The session that it is a fork of.
  std::string forked_from;
  /// When a run last started, waited or ended; or else `created`.
  WallTime updated;
};

/// A session must meet every condition that is set.
struct SessionFilter {
  std::optional<SessionStatus> status;
  /// It has all of these entries.
  Metadata metadata;
  /// How its `last_run` ended.
  std::optional<RunStatus> last_run;
  /// Each word occurs, in any letter case, in its id, its title, its workspace's name, a value of
  /// its metadata or the error of its last run.
  std::string text;
};

struct HostedFork {
  HostedSession session;
  /// As in `ForkReport`.
  std::vector<std::string> notes;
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
  /// At most `max_images_per_message`.
  Images images;
  /// The trace of its run continues this, on whichever host that has a `Tracer` runs it.
  TraceContext trace_parent;
};

/// What has become of a `Submission`.
struct HostedMessage {
  enum class Status { queued, running, finished };

  std::int64_t number = 0;
  Status status = Status::queued;
  /// Only while it is queued. After that, the events have it.
  std::string text;
  /// It will not be acted on, and its run ends as `cancelled`.
  bool is_cancelled = false;
  /// Of the run that took it, unless release 1.0.0 ran that.
  std::optional<RunResult> result;
};

struct Cancellation {
  /// The message whose run is to end. 0: the present run, or else the next.
  std::int64_t message = 0;
  /// A second cancellation of the session with this key gives the first one's answer, and no more.
  std::string idempotency_key;
};

/// What a tenant has used of one model on one day.
struct DailyUsage {
  /// In UTC.
  std::chrono::sys_days day;
  std::string model;
  Usage usage;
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
  /// `pending`, `allowed`, `denied` or `withdrawn`. Only a pending one is sure to have `args`.
  std::string status = "pending";
  std::string decided_by;
  /// If the call is a child session's: the name of its subagent.
  std::string agent;
  /// While it is pending, what is asked: whether a `call` may run, its `changes` be applied or its
  /// `connection` be made; or it is the model's `question`.
  std::string kind;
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
json::object to_json(const HostedMessage& message);
json::object to_json(const HostedApproval& approval);
json::object to_json(const DailyUsage& usage);

/// An `Event` as `to_json` gives it, which is how it travels between hosts and to clients. A stored
/// one has further fields from the journal, which `openapi.json` lists.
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
  /// After this, an approval counts as denied, and a call of a client tool as failed.
  Duration approval_lifetime = std::chrono::hours{24};
  /// How often a run is taken up again after a crash, before it is given up.
  int max_recoveries = 3;
  /// In each `token_window`. Every model then needs a price. 0: no limit.
  double cost_usd_per_tenant = 0;
  /// An idle session that nothing has happened to for so long is removed. 0: never.
  std::chrono::seconds session_lifetime{};
};

struct HostOptions {
  /// Called whenever a run starts or goes on; and, with no id, to check the `SessionAgent` of a
  /// new session. If it throws, the run fails with that message;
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
  /// Gives those that are in force now. What is stored for one that has gone is not sent.
  std::function<const std::vector<Webhook>&()> webhooks;
  /// Awaited after `session_lifetime` has removed a session, to remove what else belongs to it.
  std::function<Task<>(const HostedSession& session)> on_expired;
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
  /// which has the limits in `SessionOptions`. The same request with the same `idempotency_key`
  /// gives the same session, for as long as that exists.
  [[nodiscard]] Task<HostedSession> create(std::string tenant, Workspace workspace,
                                           Metadata metadata = {}, SessionAgent agent = {},
                                           std::string idempotency_key = {});
  /// As `Snapshots::fork`, for the same tenant, with the same agent and metadata. The fork is idle.
  /// Nothing outside the session's workspace is copied. `idempotency_key` is as for `create`, and a
  /// repeat leaves `options.workspace` alone.
  [[nodiscard]] Task<HostedFork> fork(SessionKey session, ForkOptions options,
                                      std::string idempotency_key = {});
  /// As it stands in the journal, on whichever host it runs.
  [[nodiscard]] Task<HostedSession> find(SessionKey session);
  /// As it was given to `create`.
  [[nodiscard]] Task<SessionAgent> agent_of(SessionKey session);
  /// One of those that its events name, by its `Image::digest`.
  [[nodiscard]] Task<Image> image(SessionKey session, std::string digest);
  /// The newest first. For `last_run` and `text`, one call looks through at most 10,000 sessions,
  /// so a page that has a `next` may be short, or empty.
  [[nodiscard]] Task<Page<HostedSession>> sessions(std::string tenant, PageQuery page = {},
                                                   SessionFilter filter = {});
  /// Ends once the message is stored, and gives its number in the session.
  [[nodiscard]] Task<std::int64_t> send(SessionKey session, Submission message);
  /// The oldest first. With `idempotency_key`, only the one that was sent with that, if it arrived.
  [[nodiscard]] Task<Page<HostedMessage>> messages(SessionKey session, PageQuery page = {},
                                                   std::optional<HostedMessage::Status> status = {},
                                                   std::string idempotency_key = {});
  /// Has a run end as `cancelled`. False if there is none, or if it has ended already.
  [[nodiscard]] Task<bool> cancel(SessionKey session, Cancellation cancellation = {});
  /// Answers one of the session's `pending_calls`, and ends once that is stored.
  [[nodiscard]] Task<> send_result(SessionKey session, std::string call_id, ToolResult result);
  /// These two need an idle session. Its workspace stays when it is removed.
  [[nodiscard]] Task<UndoReport> undo(SessionKey session, UndoOptions options = {});
  [[nodiscard]] Task<> remove(SessionKey session);

  /// Those that are pending, the oldest first: of one session, if that is given.
  [[nodiscard]] Task<Page<HostedApproval>> approvals(std::string tenant, PageQuery page = {},
                                                     std::string session_id = {});
  /// Also one that is settled.
  [[nodiscard]] Task<HostedApproval> approval(std::string tenant, std::string approval_id);
  /// Takes `Approval::allow` or `Approval::deny`.
  [[nodiscard]] Task<> answer(std::string tenant, std::string approval_id, Approval approval);

  /// From the day `first` to the day `last`, both included. Removing a session changes nothing
  /// here.
  [[nodiscard]] Task<std::vector<DailyUsage>> usage(std::string tenant, std::chrono::sys_days first,
                                                    std::chrono::sys_days last);

  /// Whether a reader gets `reply_so_far`: when it joins in mid-reply, and when a run that was cut
  /// short starts its reply anew.
  enum class Partial { left_out, given };
  /// The events after the one with the id `after`, which must exist.
  [[nodiscard]] Task<EventStream> watch(SessionKey session, std::int64_t after = 0,
                                        Partial partial = Partial::left_out);
  /// Those of all runs, as `run_agent` emits them.
  [[nodiscard]] EventEmitter& events();
  /// How many sessions have each status.
  [[nodiscard]] Task<std::map<SessionStatus, std::int64_t>> count_by_status();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tenter
