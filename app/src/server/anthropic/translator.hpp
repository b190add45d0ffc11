#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <tenter/host/session_host.hpp>

namespace tenter::app::anthropic {

using Events = std::vector<json::object>;

/// Turns a session's events, from its first, into those of this API. It is a fold: the same stored
/// events give the same events and ids, on any node.
class Translator {
 public:
  /// A call of the latest reply.
  struct ToolUse {
    std::string call_id;
    std::string tool;
    bool is_custom = false;
    /// Of its `agent.tool_use` or `agent.custom_tool_use`, once there is one.
    std::string id;
    json::value shown_input;
    /// While it waits for an approval: that, and the event that a confirmation must name.
    std::string approval_id;
    std::string question_id;
    bool awaits_result = false;
    bool is_finished = false;

    [[nodiscard]] bool waits() const { return awaits_result || !approval_id.empty(); }
  };

  /// With `previews`, text deltas become `event_start` and `event_delta`.
  Translator(std::string session, std::set<std::string, std::less<>> custom_tools, bool previews)
      : session_{std::move(session)}, custom_tools_{std::move(custom_tools)}, previews_{previews} {}

  /// Takes what one `EventStream::next` gave.
  [[nodiscard]] Events translate(const std::vector<StreamedEvent>& batch);

  /// The host stores nothing when a run goes back to waiting for the rest of its calls. So that is
  /// announced once no event has followed for a moment, which ends at this time.
  [[nodiscard]] std::optional<WallTime> quiet_deadline() const { return quiet_deadline_; }
  /// Says that no further event is stored at `now`.
  [[nodiscard]] Events pass_time(WallTime now);

  /// The unfinished call that has this `id` or `question_id`, or null.
  [[nodiscard]] const ToolUse* find_open(std::string_view id) const;

 private:
  void add(const json::object& event, std::span<const json::object> later);
  void on_call_event(const json::object& event, std::span<const json::object> later);
  void on_delta(const json::object& event);
  void on_user_message(std::int64_t number, const json::object& event, std::string_view text_key);
  void on_reply(const json::object& event);
  void on_tool_started(ToolUse& use, const json::object& event,
                       std::span<const json::object> later);
  void on_approval_requested(ToolUse& use, const json::object& event);
  void on_approval_resolved(ToolUse& use, const json::object& event);
  void on_result_requested(ToolUse& use, const json::object& event);
  void on_tool_finished(ToolUse& use, const json::object& event);
  void on_run_finished(const json::object& event);

  void announce(ToolUse& use, const json::object& event, std::string_view permission);
  void emit_tool_result(std::string_view use_id, std::string_view text, bool is_error);
  void emit_request_end(const json::object& usage, bool is_error);
  void update_status();
  void emit_waiting();
  void emit_idle(json::object stop_reason, json::value stop_details = nullptr);
  void emit_running();
  /// Gives its id.
  std::string emit(std::string_view type, json::object fields = {}, std::string id = {});
  void emit_input(json::object event);

  [[nodiscard]] bool expects_more_calls() const;
  [[nodiscard]] std::string reply_id() const;

  std::string session_;
  std::set<std::string, std::less<>> custom_tools_;
  bool previews_;

  Events out_;
  /// Of the latest stored event.
  std::int64_t position_ = 0;
  std::string time_;
  /// How many ids that event has given out.
  int ids_given_ = 0;

  std::int64_t message_ = 0;
  int replies_ = 0;
  std::vector<ToolUse> uses_;
  bool is_idle_ = true;
  bool is_previewing_ = false;
  /// Since the latest idle event, a call has begun to wait; and one has stopped.
  bool has_new_wait_ = false;
  bool has_ended_wait_ = false;
  std::optional<WallTime> quiet_deadline_;
};

}  // namespace tenter::app::anthropic
