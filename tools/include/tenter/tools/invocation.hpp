#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/tools/effects.hpp>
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
  /// What the call did to its file, unredacted. Null until then, and for a file above 1 MiB.
  [[nodiscard]] const FileEdit* edit() const;

  /// Outside a session the ids are empty and the step is 0.
  [[nodiscard]] const std::string& session_id() const;
  [[nodiscard]] const std::string& call_id() const;
  [[nodiscard]] int step() const;

 private:
  friend struct detail::InvocationData;

  std::shared_ptr<const detail::InvocationData> data_;
};

}  // namespace tenter
