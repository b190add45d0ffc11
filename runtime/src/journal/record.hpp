#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenter/llm/message.hpp>
#include <tenter/runtime/audit.hpp>
#include <tenter/runtime/run_result.hpp>

namespace tenter {

/// What has been learnt about a call since its previous record.
struct CallTrace {
  /// JSON text, if they differ from what the model asked for.
  std::string args;
  std::string decided_by;
  std::vector<std::string> paths;
  std::vector<HookTrace> hooks;
};

// `index` is a call's place in the latest reply.
namespace record {

struct Opened {
  std::string workspace;
};
struct Prompt {
  MessagePtr message;
};
struct RunStarted {};
struct Replied {
  MessagePtr message;
  StopReason stop = StopReason::end;
  std::optional<Usage> usage;
  bool call_cut_off = false;
};
/// The approver deferred.
struct Asked {
  std::size_t index = 0;
  std::string args;
  std::string reason;
};
struct Answered {
  std::size_t index = 0;
  bool allowed = false;
  std::string by;
  std::string reason;
};
/// The tool is about to run.
struct Intent {
  std::size_t index = 0;
  bool may_write = false;
  CallTrace trace;
};
struct Result {
  std::size_t index = 0;
  MessagePtr message;
  Outcome outcome = Outcome::ok;
  Duration duration{};
  CallTrace trace;
};
/// What the snapshots around a call showed, or why there are none.
struct Changed {
  std::size_t index = 0;
  std::vector<std::string> paths;
  std::string error;
};
struct RunFinished {
  RunStatus status = RunStatus::completed;
  int steps = 0;
  Usage usage;
  std::string error;
};
struct Undone {
  std::string summary;
};
/// All that is left of a deleted session. `head` was the digest of the record before it.
struct Deleted {
  std::string head;
};
/// A session hook failed, blocked or halted.
struct Hooked {
  HookTrace hook;
};

}  // namespace record

struct Record {
  using Body =
      std::variant<record::Opened, record::Prompt, record::RunStarted, record::Replied,
                   record::Asked, record::Answered, record::Intent, record::Result, record::Changed,
                   record::RunFinished, record::Undone, record::Deleted, record::Hooked>;

  Body body;
  WallTime time = std::chrono::system_clock::now();

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&body);
  }
};

}  // namespace tenter
