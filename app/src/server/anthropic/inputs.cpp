#include "server/anthropic/inputs.hpp"

#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "server/anthropic/event_shapes.hpp"
#include "server/anthropic/history.hpp"
#include "server/services/parameters.hpp"
#include "server/services/request_body.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

using namespace std::chrono_literals;
using Kind = Input::Kind;

constexpr std::size_t max_events = 200;
constexpr std::size_t max_reason_characters = 2500;
/// For a run to take up an answer that it has been given.
constexpr Duration patience = 10s;

std::string text_in(const Field& content) {
  std::vector<std::string> texts;
  for (const Field& block : content.items()) {
    if (type_of(block, {"text", "image"},
                "send text or an image, or upload a file and mount it in the session") == "image")
      continue;
    block.allow_only({"type", "text"});
    texts.push_back(block.at("text").text());
  }
  return fmt::format("{}", fmt::join(texts, "\n\n"));
}

/// In base64. `text_in` has checked the blocks' types.
std::vector<Field> images_in(const Field& event) {
  std::vector<Field> encoded;
  const auto content = event.find("content");
  if (!content) return encoded;
  for (const Field& block : content->items()) {
    if (block.at("type").text() != "image") continue;
    block.allow_only({"type", "source"});
    const Field source = block.at("source");
    type_of(source, {"base64"}, "send the image in base64");
    source.allow_only({"type", "data", "media_type"});
    encoded.push_back(source.at("data"));
  }
  return encoded;
}

Input message_of(const Field& event) {
  event.allow_only({"type", "content"});
  Input message{Kind::message, text_in(event.at("content"))};
  if (message.text.find_first_not_of(" \t\r\n") == std::string::npos && images_in(event).empty())
    event.reject("the message is empty; give it a text");
  return message;
}

Input confirmation_of(const Field& event) {
  event.allow_only({"type", "tool_use_id", "result", "deny_message", "session_thread_id"});
  Input confirmation{Kind::confirmation, "", event.at("tool_use_id").text(),
                     choice_of(event.at("result").text(), "result", {"allow", "deny"}) == 1};
  if (const auto reason = event.find("deny_message")) {
    if (!confirmation.is_negative) reason->reject("this goes only with the result deny");
    confirmation.text = text_of(*reason, max_reason_characters);
  }
  return confirmation;
}

Input result_of(const Field& event) {
  event.allow_only({"type", "custom_tool_use_id", "content", "is_error", "session_thread_id"});
  Input result{Kind::result, "", event.at("custom_tool_use_id").text()};
  if (const auto content = event.find("content")) result.text = text_in(*content);
  if (const auto is_error = event.find("is_error")) result.is_negative = is_error->flag();
  return result;
}

Input input_of(const Field& event) {
  const std::string type = type_of(
      event,
      {"user.message", "user.interrupt", "user.tool_confirmation", "user.custom_tool_result"},
      "send user.message, user.interrupt, user.tool_confirmation or user.custom_tool_result");
  refuse_if_given(event, "session_thread_id", "leave it out, as a session has one thread");
  if (type == "user.message") return message_of(event);
  if (type == "user.tool_confirmation") return confirmation_of(event);
  if (type == "user.custom_tool_result") return result_of(event);
  event.allow_only({"type", "session_thread_id"});
  return {Kind::interrupt};
}

/// Not 409, which the SDKs' tool runners would repeat without end.
[[noreturn]] void throw_unwanted(const Input& answer, std::string_view why) {
  throw HttpError{
      400, fmt::format("the event {} {}", preview(answer.use_id), why), {}, "not_waiting"};
}

class Delivery {
 public:
  Delivery(const Call& call, const json::object& session, std::span<const Input> inputs)
      : call_{call}, host_{call.services.host}, session_{session} {
    for (const Input& input : inputs) {
      if (input.kind == Kind::confirmation) recorded_[confirmation_id(input.use_id)];
      if (input.kind == Kind::result) recorded_[result_id(input.use_id)];
    }
  }

  Task<json::object> deliver(const Input& input, std::string key, std::size_t index) {
    if (!key.empty()) key = fmt::format("{}#{}", key, index);
    if (input.kind == Kind::message) return send_message(input, key);
    if (input.kind == Kind::interrupt) return interrupt(key);
    return input.kind == Kind::confirmation ? confirm(input) : send_result(input);
  }

 private:
  Task<json::object> send_message(const Input& input, std::string key) {
    const Submission message{.text = input.text,
                             .idempotency_key = std::move(key),
                             .images = input.images,
                             .trace_parent = trace_parent_of(call_)};
    const std::int64_t number = co_await host_.send(call_.session(), message);
    co_return user_message(call_.id, number, with_image_notes(input.text, to_json(input.images)));
  }

  Task<json::object> interrupt(std::string key) {
    const auto unfinished = co_await unfinished_messages(call_);
    const Cancellation present_run{.idempotency_key = std::move(key)};
    const bool has_cancelled = co_await host_.cancel(call_.session(), present_run);
    json::object event = user_interrupt(call_.id, unfinished.empty() ? 0 : unfinished[0].number);
    if (!has_cancelled) event["id"] = event_id(call_.id, random_id(8));
    co_return event;
  }

  Task<json::object> confirm(const Input& input) {
    co_await read_history();
    const json::object event = tool_confirmation(input.use_id, !input.is_negative, input.text);
    if (const json::object& earlier = recorded_.at(confirmation_id(input.use_id));
        !earlier.empty()) {
      if (earlier.at("result") != event.at("result")) throw_unwanted(input, "has the other answer");
      co_return earlier;
    }
    const auto* use = history_->translator().find_open(input.use_id);
    if (!use || use->question_id != input.use_id)
      throw_unwanted(input, "is no call that waits for a confirmation; list the events");

    const Key& key = *call_.key;
    const Approval approval =
        input.is_negative ? Approval::deny(input.text, key.name) : Approval::allow(key.name);
    if (co_await is_accepted(host_.answer(key.tenant, use->approval_id, approval))) co_return event;
    const std::string status = (co_await host_.approval(key.tenant, use->approval_id)).status;
    if (status != (input.is_negative ? "denied" : "allowed"))
      throw_unwanted(input, fmt::format("has been {} already", status));
    co_return event;
  }

  Task<json::object> send_result(const Input& input) {
    co_await read_history();
    const json::object& earlier = recorded_.at(result_id(input.use_id));
    const auto deadline = std::chrono::steady_clock::now() + patience;
    // The history is behind the host if the call has just been confirmed, or answered.
    for (bool was_refused = false; earlier.empty();) {
      const auto* use = history_->translator().find_open(input.use_id);
      if (!use || !use->is_custom)
        throw_unwanted(input, "is no custom call that waits for a result; list the events");
      if (!use->approval_id.empty()) co_await require_allowed(input, use->approval_id);
      if (use->awaits_result && !std::exchange(was_refused, true)) {
        const ToolResult result{
            .text = input.text, .is_error = input.is_negative, .images = input.images};
        if (co_await is_accepted(host_.send_result(call_.session(), use->call_id, result)))
          co_return custom_tool_result(input.use_id, input.text, input.is_negative);
      }
      if (!co_await read_batch(deadline - std::chrono::steady_clock::now()))
        throw HttpError{503, "the session has not got to this call yet; try again shortly", 2s};
    }
    if (earlier.at("type") != "user.custom_tool_result" ||
        earlier.at("is_error") != input.is_negative ||
        !could_come_from(earlier.at("content").at(0).at("text").as_string(), input.text))
      throw_unwanted(input, "has another result already, which stands");
    co_return earlier;
  }

  /// Hooks may have added to a result or redacted it, and a long one is cut in the middle.
  [[nodiscard]] bool could_come_from(std::string_view stored, std::string_view given) const {
    const std::string start =
        policy_of(call_.services.agent).hooks().redacted(given.substr(0, 8192));
    return stored.starts_with(start.substr(0, 4096)) || stored.starts_with(given);
  }

  Task<> require_allowed(const Input& input, std::string approval_id) {
    const HostedApproval approval = co_await host_.approval(call_.key->tenant, approval_id);
    if (approval.status != "allowed")
      throw_unwanted(input, "has not been allowed; send a user.tool_confirmation first");
  }

  /// False if the call was settled before.
  static Task<bool> is_accepted(Task<> answer) {
    try {
      co_await std::move(answer);
      co_return true;
    } catch (const HostError& error) {
      if (error.kind != HostError::Kind::conflict) throw;
      co_return false;
    }
  }

  Task<> read_history() {
    if (!history_) history_.emplace(co_await History::open(call_, session_));
    for (bool has_more = true; has_more;) has_more = co_await read_batch({});
  }

  Task<bool> read_batch(Duration wait) {
    Events events = co_await history_->next(wait);
    for (json::object& event : events) {
      const auto wanted = recorded_.find(string_in(event, "id"));
      if (wanted != recorded_.end()) wanted->second = std::move(event);
    }
    co_return !events.empty();
  }

  const Call& call_;
  SessionHost& host_;
  const json::object& session_;
  std::optional<History> history_;
  /// The events that these answers become, by their ids. Empty until the history has them.
  std::map<std::string, json::object, std::less<>> recorded_;
};

/// With no `retry_after`, because a repeat would deliver the earlier events twice.
HttpError partial_failure(int status, const std::exception& cause, std::size_t accepted) {
  return {status,
          fmt::format("events[{}] and those after it were not accepted, though those before it "
                      "were: {}",
                      accepted, cause.what()),
          {},
          "partly_accepted"};
}

}  // namespace

Task<std::vector<Input>> inputs_of(const Call& call, const Field& events) {
  std::vector<Input> inputs;
  for (const Field& event : events.items()) {
    if (inputs.size() == max_events) events.reject("there are over 200; send fewer at a time");
    Input& input = inputs.emplace_back(input_of(event));
    const Role needed = input.kind == Kind::confirmation ? Role::approve : Role::use;
    if (!call.key->roles.contains(needed)) {
      throw HttpError{403, fmt::format("{} needs a key with the role {}; ask the operator for one",
                                       event.at("type").text(), to_string(needed))};
    }
    if (auto encoded = images_in(event); !encoded.empty())
      input.images = co_await images_from(std::move(encoded));
  }
  co_return inputs;
}

Task<json::array> deliver(const Call& call, const json::object& session, std::vector<Input> inputs,
                          std::string key) {
  Delivery delivery{call, session, inputs};
  json::array events;
  try {
    for (const Input& input : inputs)
      events.emplace_back(co_await delivery.deliver(input, key, events.size()));
  } catch (const HttpError& error) {
    if (events.empty()) throw;
    throw partial_failure(error.status, error, events.size());
  } catch (const HostError& error) {
    if (events.empty()) throw;
    const bool is_limit = error.kind == HostError::Kind::over_limit;
    throw partial_failure(is_limit ? 429 : 503, error, events.size());
  } catch (const JournalError&) {
    if (events.empty()) throw;
    throw partial_failure(503, std::runtime_error{"the journal cannot be used just now"},
                          events.size());
  }
  co_return events;
}

}  // namespace tenter::app::anthropic
