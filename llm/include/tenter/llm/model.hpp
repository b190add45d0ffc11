#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tenter/io/task.hpp>
#include <tenter/llm/message.hpp>

namespace tenter {

/// A tool as a model is told of it.
struct ToolSpec {
  /// Up to 64 characters. A history's calls have the full name of an MCP tool that is longer.
  std::string_view name;
  std::string_view description;
  /// A JSON Schema, serialised.
  std::string_view schema;
};

/// What stays the same throughout a conversation. The views last only during `Model::open`.
struct ConversationSetup {
  std::string_view system_prompt;
  std::span<const ToolSpec> tools;
  std::string_view session_id;
  /// How many of the session's replies a summary has replaced in the history.
  int summarised_steps = 0;
  /// This conversation is not the session's own: it asks for a summary of that.
  bool asks_for_summary = false;
};

/// Hears a reply while it is being written.
class ReplyListener {
 public:
  virtual ~ReplyListener() = default;
  virtual void on_text(std::string_view /*delta*/) {}
  virtual void on_reasoning(std::string_view /*delta*/) {}
};

/// Why a model gave no reply. The message names the cause and the remedy.
class ModelError : public std::runtime_error {
 public:
  enum class Kind { transient, permanent, context_overflow };

  ModelError(Kind error_kind, const std::string& message)
      : runtime_error{message}, kind{error_kind} {}

  /// Only a transient error is retried.
  Kind kind;
  /// How long the server asked us to wait.
  std::optional<Duration> retry_after;
  /// For an overflow: how many tokens the server said that it can take.
  std::optional<std::int64_t> context_tokens;
  /// The text and usage that had arrived, if any. It holds no calls.
  std::shared_ptr<const Reply> partial;
  /// The server is there, but overloaded or limiting us, which is worth a longer wait.
  bool is_overload = false;
};

/// One run's line to a model, until its history is compacted. It must not outlive its `Model`.
class Conversation {
 public:
  virtual ~Conversation() = default;

  /// Makes one attempt, and throws `ModelError` if it fails. `history` is not empty and only grows
  /// from call to call, so an implementation can serialise each message once.
  virtual Task<Reply> reply_to(History history, ReplyListener& listener) = 0;
};

/// What a trace says of a model. Any of it may be empty.
struct ModelInfo {
  /// Whose API it speaks, as OpenTelemetry names that: `openai` or `anthropic`, for example.
  std::string provider;
  std::string name;
  /// Of its server.
  std::string host;
  int port = 0;
};

/// A language model. One instance serves any number of sessions on one thread.
class Model {
 public:
  virtual ~Model() = default;
  /// Runs on the loop, so it must not block. Connect in `Conversation::reply_to`.
  virtual std::unique_ptr<Conversation> open(const ConversationSetup& setup) = 0;
  /// Lets go of what has lain unused, such as connections. A host calls it now and then.
  virtual void trim() {}
  [[nodiscard]] virtual ModelInfo info() const { return {}; }
};

}  // namespace tenter
