#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenter/journal/audit.hpp>
#include <tenter/journal/compaction.hpp>
#include <tenter/journal/run_result.hpp>
#include <tenter/llm/message.hpp>

#include "core/seen_files.hpp"
#include "records/packed_hooks.hpp"

namespace tenter {

/// What has been learnt about a call since its previous record.
struct CallTrace {
  /// JSON text, if they differ from what the model asked for.
  std::string args;
  std::string decided_by;
  std::vector<std::string> paths;
  PackedHooks hooks;
  /// `args` as they may be shown, if they hold secrets.
  std::string redacted_args;
  Decider decider = Decider::none;
  /// The policy asked about the call, whether or not there was anybody to answer.
  bool needed_approval = false;
  /// The guards could leave to `before_apply` what shows in its changes.
  bool on_overlay = false;

  [[nodiscard]] const std::string& shown_args() const {
    return redacted_args.empty() ? args : redacted_args;
  }
};

/// The span of a traced run. It is stored, so that whichever process ends the run can export it.
struct RunSpan {
  /// Its own context.
  std::string traceparent;
  std::string tracestate;
  /// Its parent's `traceparent`, if it has a parent.
  std::string parent;
  WallTime began;
};

struct Record;

// `index` is a call's place in the latest reply.
namespace record {

struct Opened {
  std::string workspace;
  std::string tenant;
  Metadata metadata;
  /// The session that this one is a fork of.
  std::string forked_from;
};
/// How a hosted session differs from what the operator has set up: a `SessionAgent`. Only the
/// second record can be one.
struct Configured {
  json::value agent;
};
/// Bytes of a message that outlast compaction.
struct Part {
  static constexpr std::string_view from_user = "user";

  /// `user`, `skill NAME` or `rules FILE`.
  std::string source;
  std::size_t start = 0;
  std::size_t size = 0;
};

/// The bytes of an image, before the first message that has it. A stored message only refers to it.
struct StoredImage {
  /// Always there, once the record is read.
  std::optional<Image> image;
};

struct Prompt {
  MessagePtr message;
  std::vector<Part> parts;
};
/// The next prompt holds this message from a host's queue, unless it was discarded.
struct Took {
  std::int64_t message = 0;
  /// For steering that was discarded: the hook, and its reason.
  std::string discarded_by;
  std::string reason;
};

struct RunStarted {
  /// A run that was waiting or interrupted does not go on, so its counts start anew.
  bool restarts = false;
  std::optional<PolicyStamp> policy;
  /// Only where its trace begins.
  std::optional<RunSpan> span;
};
struct Replied {
  MessagePtr message;
  StopReason stop = StopReason::end;
  std::optional<Usage> usage;
  bool call_cut_off = false;
  /// By index: the arguments as they may be shown, of the calls whose arguments hold secrets.
  std::vector<std::string> redacted_args;
  /// The user made these calls. They are a step, but the history gets only their results, as text.
  bool by_user = false;
  /// They are `CallSource::typed`.
  bool is_typed = false;

  [[nodiscard]] const std::string& shown_args(std::size_t index) const {
    const bool has_secrets = index < redacted_args.size() && !redacted_args[index].empty();
    return has_secrets ? redacted_args[index] : message->calls.at(index).arguments;
  }
};
/// The call needs an approval.
struct Asked {
  std::size_t index = 0;
  std::string args;
  std::string reason;
  std::string id;
  std::vector<SeenFile> seen;
  /// `args` as they may be shown, if they hold secrets.
  std::string redacted_args;
  /// Of an edit, without secrets.
  std::string diff;
  /// Where the paths that it names led.
  std::vector<std::string> paths;
  /// The hooks that have run, and what they have for the model.
  PackedHooks hooks;
  std::string context;
  /// What `Approval::allow_always` grants; and the same as it may be shown, if it holds secrets.
  std::vector<std::string> rules;
  std::vector<std::string> redacted_rules;
  /// The call has run, and the question is whether its changes are applied.
  bool has_run = false;
  /// The call goes on meanwhile, as it does while one of its connections waits. So the question
  /// ends with the process that put it.
  bool is_live = false;
  /// If the run is traced: when the call's span began.
  WallTime began;

  [[nodiscard]] const std::string& shown_args() const {
    return redacted_args.empty() ? args : redacted_args;
  }
};
struct Answered {
  std::size_t index = 0;
  bool allowed = false;
  std::string by;
  std::string reason;
  /// Nobody answered, because the run was cancelled.
  bool cancelled = false;
  /// As in `Approval`.
  bool denies_rest = false;
};
/// These permission rules allow calls for the rest of the session.
struct Granted {
  std::vector<std::string> rules;
};
/// The tool is about to run.
struct Intent {
  std::size_t index = 0;
  bool may_write = false;
  CallTrace trace;
  /// Where it works, in the workspace, if the rules for those places have yet to be read.
  std::vector<std::string> places;
  /// If it changes anything, the snapshots will have that.
  bool is_tracked = false;
  /// For a client tool: the id under which a host waits for the result, and what hooks have for
  /// the model meanwhile.
  std::string wait_id;
  std::string context;
  /// For `spawn_agent`: the number of the child session that starts, and its subagent.
  std::optional<int> child;
  std::string agent;
  /// As in `Asked`.
  WallTime began;
};
struct Result {
  std::size_t index = 0;
  MessagePtr message;
  Outcome outcome = Outcome::ok;
  Duration duration{};
  CallTrace trace;
  /// The files that the call read or changed.
  std::vector<SeenFile> seen;
  /// As in `Decision` and `ResultDetails`.
  bool temporary = false;
  std::optional<int> exit_code;
};
/// What a call changed, and was not allowed to; or why that is not known.
struct Changed {
  std::size_t index = 0;
  std::vector<std::string> paths;
  std::string error;
  std::vector<std::string> rejected;
  /// How many paths there were, if `paths` has only some.
  std::optional<std::size_t> total;
  /// In place of `index`, for a background command: the call that started it, and the hooks that
  /// judged the changes.
  std::optional<int> step;
  std::string call_id;
  PackedHooks hooks;
  /// With `total`: the dependency or build folders that hold all the other paths, if some do.
  std::vector<std::string> unlisted_folders;
};
/// A connection of this call's command waits for an answer. A `Connected` follows, unless the run
/// dies first.
struct Connecting {
  int step = 0;
  std::string call_id;
  std::string host;
  int port = 0;
};
/// A connection of this call's command has been decided.
struct Connected {
  int step = 0;
  std::string call_id;
  AuditConnection connection;
  PackedHooks hooks;
  /// As in `CallTrace`.
  bool needed_approval = false;
};

/// The workspace's folder has been renamed.
struct Moved {
  std::string workspace;
};
/// The records before this one were copied from `session`, as it stood just before `step`.
struct Forked {
  std::string session;
  int step = 0;
  /// That session's.
  std::string workspace;
  /// Where the files may differ from what they were then.
  std::vector<std::string> notes;
  /// That session's records were not known to be all Tenter's, so no signature vouches for the
  /// copy.
  bool was_unsigned = false;
};
struct RunFinished {
  RunStatus status = RunStatus::completed;
  int steps = 0;
  Usage usage;
  std::string error;
  EndReason reason = EndReason::unrecorded;
  std::optional<json::value> output;
};
/// The tokens of a request that was no step: a summary, or an attempt that failed.
struct Spent {
  Usage usage;
  /// Where the server reported no usage.
  std::int64_t estimated_tokens = 0;
};
struct LeftAlone {
  std::string path;
  std::string reason;
};
struct Undone {
  std::string summary;
  /// What was asked for. A record that only names the files that then failed has neither.
  std::optional<int> to_step;
  bool is_redo = false;
  /// The files that stay as they are, and how many there were if this has only some.
  std::vector<LeftAlone> left_alone;
  std::optional<std::size_t> left_alone_total;
  /// The steps that may have written, but have no snapshot.
  std::vector<int> not_undoable;
};
/// All that is left of a deleted session. `head` was the digest of the record before it.
struct Deleted {
  std::string head;
};
/// A hook ran outside any call's chain; or it was slow.
struct Hooked {
  HookTrace hook;
  /// Of the call that an `async` or shadow hook was for.
  int step = 0;
  std::string call_id;
  std::string tool;
};
/// A hook has this for the model, which gets it with the next prompt.
struct Noted {
  std::string text;
};
/// A `stop` hook has sent the model back to work.
struct Continued {
  std::string reason;
};
/// A hook has ended the run.
struct Halted {
  std::string hook;
  std::string reason;
};
/// A hook keeps this for the session. Null removes it.
struct Stored {
  std::string key;
  json::value value;
  /// Only shadow hooks see it.
  bool shadow = false;
};

/// The model is shown only so much of the result at this position of the history.
struct Cut {
  std::size_t position = 0;
  std::size_t bytes = 0;
  /// If it has images: how many of them stay. A prompt is cut for their sake alone.
  std::optional<std::size_t> images;
};

/// Changes what the model is shown from now on, and nothing that is stored.
struct Compacted {
  Compaction outcome;
  std::vector<Cut> cuts;
  /// Unless it is empty, this stands for the history before the position `kept_from`.
  std::string recap;
  std::size_t kept_from = 0;
  /// The positions of the prompts whose images go with the recap.
  std::vector<std::size_t> recap_images;
};

/// A record of a child session, at any depth. So one chain, one commit and one claim cover a tree.
struct Nested {
  int child = 0;
  std::shared_ptr<const Record> record;
};

}  // namespace record

struct Record {
  using Body =
      std::variant<record::Opened, record::Prompt, record::RunStarted, record::Replied,
                   record::Asked, record::Answered, record::Intent, record::Result, record::Changed,
                   record::RunFinished, record::Undone, record::Deleted, record::Hooked,
                   record::Compacted, record::Took, record::Granted, record::Spent, record::Noted,
                   record::Continued, record::Halted, record::Stored, record::Moved,
                   record::Connected, record::Configured, record::Nested, record::Forked,
                   record::StoredImage, record::Connecting>;

  Body body;
  WallTime time = std::chrono::system_clock::now();

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&body);
  }

  /// The number of the session whose record this is, which is 0 for the root; and that record.
  [[nodiscard]] std::pair<int, const Record&> unwrapped() const {
    if (const auto* nested = as<record::Nested>()) return {nested->child, *nested->record};
    return {0, *this};
  }

  /// Such a record can come at any time, since a hook or a command can run in the background.
  [[nodiscard]] bool can_come_late() const {
    if (const auto* nested = as<record::Nested>()) return nested->record->can_come_late();
    return as<record::Hooked>() || as<record::Noted>() || as<record::Stored>() ||
           as<record::Halted>() || as<record::Connecting>() || as<record::Connected>();
  }
};

/// `body` as the root stores it for its descendant `child`, or for itself if that is 0.
inline Record::Body nested_in(int child, Record::Body body) {
  if (child == 0) return body;
  return record::Nested{child, std::make_shared<const Record>(Record{std::move(body)})};
}

// Ids are derived and not stored, so that they follow the root's into a fork.

inline std::string child_session_id(const std::string& root, int child) {
  return child == 0 ? root : root + '-' + std::to_string(child);
}

/// Models number their calls in each conversation alone, and front ends need ids that differ.
inline std::string child_call_id(int child, const std::string& id) {
  return child == 0 ? id : "agent" + std::to_string(child) + '_' + id;
}

}  // namespace tenter
