#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/journal/audit.hpp>
#include <tenter/journal/run_result.hpp>
#include <tenter/runtime/approval.hpp>
#include <tenter/runtime/context_manager.hpp>
#include <tenter/tools/change.hpp>

namespace tenter {

/// Later releases add types, so ignore those that you do not know.
enum class EventType {
  /// From a host's journal: the prompt in `text`, and its number in `message_ids`.
  run_started,
  /// `text`.
  text_delta,
  /// `text`.
  reasoning_delta,
  /// `message`: a whole reply, with its `usage` if the server reported that, and the `delay` from
  /// the request to its end.
  message,
  /// `call`, as requested. Every call gets this and `tool_finished`, whether or not it runs.
  tool_started,
  /// `call`, with its final arguments, and `call_result`, as the hooks left it. `text` is the end
  /// of the result: what hooks have added to the output. From a host's journal: `hooks` instead.
  tool_finished,
  /// `call`, `approval_id`, the reason in `text`, and the `diff` of an edit.
  approval_requested,
  /// `call`, `approval_id` and `approval`.
  approval_resolved,
  /// `hook`; and `call`, unless it is a session hook.
  hook_failed,
  /// Likewise. The hook has a `notice` for the user.
  hook_message,
  /// `attempt` failed because of `text`, so its deltas are void. The next starts after `delay`.
  retry,
  /// `compaction`.
  compacted,
  /// `result`.
  run_finished,

  // These come only from a host's journal.

  /// The messages `message_ids`, with this `text`, have joined the run.
  steered,
  /// `hook` has discarded the steering message in `message_ids`, and `text` is its reason.
  message_discarded,
  /// `text`.
  undone,
  /// `call`, of a client tool, waits for `SessionHost::send_result`. Its arguments are exact.
  tool_result_requested,
  /// The events before this one are those of the session `text`, up to just before `step`.
  forked,
  /// The shadow `hook` has failed, or would have done something, and `text` is its reason. `call`
  /// is as for `hook_failed`, and may have finished.
  shadow_verdict,

  /// As `message`, of a child session. This one comes from any run.
  subagent_message,

  // This comes only with `RunOptions::reports_progress`.

  /// `call` is a command that still runs, and `text` its redacted output so far, in whole lines.
  /// It replaces the text of the call's earlier ones.
  tool_output,

  // This comes only from `SessionHost::watch`, with `Partial::given`.

  /// `text` is all of the reply under way. It replaces that step's earlier `text_delta`s.
  reply_so_far,
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(EventType type);

struct ChangedFile {
  /// From the workspace's root. A dependency or build folder, and `.git/`, stand for all in them.
  std::string path;
  Change::Kind kind = Change::Kind::modified;
};

/// Which fields are set depends on the type. They are views, valid only while the listener runs.
struct Event {
  EventType type;
  std::string_view session_id;
  /// The session's step, from 1.
  int step = 0;
  std::string_view text;
  const Message* message = nullptr;
  const Usage* usage = nullptr;
  /// With `redact_secrets_hook`, its arguments are redacted.
  const Invocation* call = nullptr;
  const CallResult* call_result = nullptr;
  const Approval* approval = nullptr;
  const HookReport* hook = nullptr;
  const RunResult* result = nullptr;
  int attempt = 0;
  Duration delay{};
  const Compaction* compaction = nullptr;
  std::string_view diff;
  std::string_view approval_id;
  std::span<const std::int64_t> message_ids;
  std::span<const HookTrace> hooks;
  /// Of `tool_finished`, with `RunOptions::reports_progress`.
  std::span<const ChangedFile> changed;
  /// In a host's journal, a session's events count from 1, without gaps. Any other has 0.
  std::int64_t id = 0;
  WallTime time = std::chrono::system_clock::now();
  /// If it is a child session's: the name of its subagent, and its own id. `session_id` and `step`
  /// are still the root's. A child has only the events of its calls and hooks, and its replies.
  std::string_view agent;
  std::string_view agent_session_id;
  /// Of the prompt, in `run_started` and `steered`. Those from a host's journal have no bytes.
  std::span<const Image> images;
};

/// As `tenter run --output stream-json` prints it.
json::object to_json(const Event& event);

/// Hands the events of any number of sessions to its listeners, at once and in order. A listener
/// runs on the loop and must not block. If it throws, that is logged and the run goes on.
class EventEmitter {
 public:
  using Listener = std::function<void(const Event&)>;
  enum class Subscription : std::uint64_t {};

  /// Either may be called from a listener, and counts from the next event.
  Subscription subscribe(Listener listener);
  void unsubscribe(Subscription subscription);

  /// Calls the listeners in the order of their subscription.
  void emit(const Event& event) const;

 private:
  using Listeners = std::vector<std::pair<Subscription, std::shared_ptr<const Listener>>>;

  std::shared_ptr<const Listeners> listeners_ = std::make_shared<const Listeners>();
  std::uint64_t subscriptions_ = 0;
};

}  // namespace tenter
