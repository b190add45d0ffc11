#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/shell/analysis.hpp>
#include <tenter/tools/effects.hpp>
#include <tenter/tools/session_values.hpp>
#include <tenter/tools/tool_kind.hpp>

namespace tenter {

namespace detail {
struct InvocationData;
}  // namespace detail

/// One call of one tool, as the tool, its hooks and an approver see it. Only `edit` ever changes. A
/// copy is cheap and keeps alive all that the accessors return.
class Invocation {
 public:
  /// A call outside any session. The name of a standard tool implies its usual effects in the
  /// current directory; any other tool's are unknown. It follows no symlinks.
  Invocation(std::string tool, json::object args);
  /// The same with `effects` of your own, as for a call that another program will carry out. Blocks
  /// to see where its commands' paths lead.
  Invocation(std::string tool, json::object args, Effects effects);

  explicit Invocation(std::shared_ptr<const detail::InvocationData> data)
      : data_{std::move(data)} {}

  [[nodiscard]] const std::string& tool() const;
  [[nodiscard]] ToolKind kind() const;
  [[nodiscard]] const json::object& args() const;
  /// One argument; empty if it is absent or not a string.
  [[nodiscard]] std::string_view string_arg(std::string_view name) const;
  [[nodiscard]] const Effects& effects() const;
  /// What all of its commands would run and touch. It is empty for a call that has none.
  [[nodiscard]] const shell::Analysis& parsed_command() const;
  /// The paths that the call declares, and those that its commands show.
  [[nodiscard]] std::vector<shell::FileUse> file_uses() const;
  /// The workspace that it works in, or else the current directory.
  [[nodiscard]] std::filesystem::path workspace() const;
  /// What the call did to its file, unredacted. Null until then, and for a file above 1 MiB.
  [[nodiscard]] const FileEdit* edit() const;

  /// Outside a session the ids are empty and the step is 0.
  [[nodiscard]] const std::string& session_id() const;
  [[nodiscard]] const std::string& call_id() const;
  [[nodiscard]] int step() const;
  /// In a child session, the name of its subagent; else empty.
  [[nodiscard]] const std::string& agent() const;
  /// The session that a person or a program started: this one, unless it is a child.
  [[nodiscard]] const std::string& root_session_id() const;
  /// As its host or its `SessionOptions` name it; else empty.
  [[nodiscard]] const std::string& tenant() const;
  /// What the session's creator said of it.
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const;
  /// What hooks and tools keep for this session. A child shares those of its root.
  [[nodiscard]] SessionValues session_values() const;

 private:
  friend struct detail::InvocationData;

  std::shared_ptr<const detail::InvocationData> data_;
};

}  // namespace tenter
