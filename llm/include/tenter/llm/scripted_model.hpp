#pragma once

#include <string>
#include <vector>

#include <tenter/llm/model.hpp>

namespace tenter {

/// A model that gives fixed replies, for tests and demos. A session gets the Nth reply at its Nth
/// step, so one script serves any number of sessions. Past its end, the run fails. A request for
/// a summary gets one fixed sentence, and takes no reply from the script.
///
///     model.calls("read_file", {{"path", "a.txt"}}).says("Done.");
class ScriptedModel final : public Model {
 public:
  ScriptedModel() = default;

  /// Reads `[{"text": "…", "calls": [{"tool": "…", "args": {…}}]}, …]`, where each key is
  /// optional but `tool`. Throws `std::invalid_argument`, naming the reply at fault.
  explicit ScriptedModel(const json::value& script);

  /// Adds a reply of text alone, which ends a run.
  ScriptedModel& says(std::string text);
  /// Adds a reply that makes a call.
  ScriptedModel& calls(std::string tool, const json::object& args = {});
  /// Adds another call to the latest reply.
  ScriptedModel& and_calls(std::string tool, const json::object& args = {});
  /// Adds a reply exactly as given.
  ScriptedModel& replies(Reply reply);

  std::unique_ptr<Conversation> open(const ConversationSetup& setup) override;
  [[nodiscard]] ModelInfo info() const override { return {.provider = "script"}; }

 private:
  std::vector<Reply> replies_;
};

}  // namespace tenter
