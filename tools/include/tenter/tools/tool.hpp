#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/image.hpp>
#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

/// What programs may want to know of a result, so that none has to read its text.
struct ResultDetails {
  /// Of a command that exited.
  std::optional<int> exit_code;
  /// The command was killed at its deadline.
  bool timed_out = false;
  /// There is more of the file, the listing or the output than the text shows.
  bool truncated = false;
  /// `write_file` replaced a file, and did not create one.
  bool replaced_file = false;
  /// The end of the tool's text that is Tenter's remark to the model, and no part of the output.
  std::string note;
  /// Of the last response that `web_fetch` got: its status, or else 0, and the size of its body.
  unsigned http_status = 0;
  unsigned body_bytes = 0;
};

/// What the model is told. A failure that it can act on is a result, not an exception.
struct ToolResult {
  std::string text;
  bool is_error = false;
  ResultDetails details;
  /// The model sees them after the text.
  Images images;

  static ToolResult ok(std::string text) { return {std::move(text), false}; }
  static ToolResult error(std::string text) { return {std::move(text), true}; }
};

struct ToolOptions {
  /// The tool never changes anything, so its calls may overlap with others like them.
  bool read_only = false;
  /// Declares what a call with these valid arguments would do. Without it, a read-only tool has
  /// no effects and any other has unknown ones. A call that declares a path outside its
  /// workspace is refused.
  std::function<Task<Effects>(const json::object& args)> effects;
  ToolKind kind = ToolKind::other;
};

namespace detail {
struct ToolDefinition;
}  // namespace detail

/// Something that a model can call. Copies share one definition, which serves all sessions.
class Tool {
 public:
  /// Gets arguments that fit the schema. An exception becomes an error result. A cancelled run
  /// cancels the handler and waits for it.
  using Handler = std::function<Task<ToolResult>(const Invocation&)>;

  /// `name` is 1 to 64 letters, digits, `_` or `-`; `schema` is a JSON Schema (draft 7) for the
  /// arguments. Throws `std::invalid_argument` otherwise.
  Tool(std::string name, const std::string& description, const json::value& schema, Handler handler,
       ToolOptions options = {});

  [[nodiscard]] const std::string& name() const;

  /// Validates and runs one call with no hooks and no permission check, as a test of the tool
  /// would. `args` may be anything.
  [[nodiscard]] Task<ToolResult> call(json::object args) const;

 private:
  friend struct detail::ToolDefinition;
  explicit Tool(std::shared_ptr<const detail::ToolDefinition> definition)
      : definition_{std::move(definition)} {}

  std::shared_ptr<const detail::ToolDefinition> definition_;
};

/// The tools of a run, in the order that the model is told of them. Copies are cheap, and adding
/// to one leaves the others as they were.
class ToolSet {
 public:
  ToolSet() = default;
  ToolSet(std::initializer_list<Tool> tools);

  /// Throws `std::invalid_argument` if the name is taken.
  ToolSet& add(Tool tool);

  /// Null if there is none.
  [[nodiscard]] const Tool* find(std::string_view name) const;
  [[nodiscard]] std::span<const Tool> all() const;

 private:
  friend struct detail::ToolDefinition;

  std::shared_ptr<const std::vector<Tool>> tools_;
};

}  // namespace tenter
