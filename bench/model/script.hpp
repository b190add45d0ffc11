#pragma once

#include <string>
#include <vector>

namespace bench {

/// What the scripted model makes of one request.
struct Turn {
  /// The events of the reply.
  std::vector<std::string> events;
  /// False for a first prompt of "run: COMMAND", which gets a call of `run_command`.
  bool is_step = true;
  bool is_final = false;
  /// The history omits or alters text that was streamed earlier.
  bool lost_text = false;
};

/// A conversation of `steps` calls of `tool`, and then a text that ends in "done". The tool is
/// `lookup`, or `read_file` of a file that holds the prompt.
class Script {
 public:
  Script(std::string tool, int steps) : tool_{std::move(tool)}, steps_{steps} {}

  /// Depends on `request` alone. Throws if a call in its history, or a result, is wrong.
  [[nodiscard]] Turn answer(std::string_view request) const;

 private:
  std::string tool_;
  int steps_;
};

}  // namespace bench
