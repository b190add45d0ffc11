#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>
#include <tenter/journal/journal.hpp>
#include <tenter/measure/bench_report.hpp>
#include <tenter/runtime/snapshots.hpp>

namespace tenter {

/// What a call changed, for `before_apply` hooks.
struct SampleChanges {
  std::vector<Change> changes;
  /// As `ApplyContext::original`. It may be empty.
  std::function<Original(const Change&)> original;
};

/// A call to put to hooks. Its tool never runs, so it says what came of it.
struct SampleCall {
  struct Connection {
    std::string host;
    std::uint16_t port = 443;
  };

  std::string tool;
  json::object args;
  CallResult result;
  /// It goes to the `permission_request` hooks, unless an earlier hook allows it.
  bool needs_approval = false;
  std::vector<Connection> connections;
  std::vector<SampleChanges> changes;
};

/// An event to put to session hooks.
struct SampleEvent {
  Timing timing = Timing::user_prompt_submit;
  std::string subject;
  std::string text;
};

/// Samples are used in order, and again from the first if there are too few. Where there are none,
/// Tenter makes some up, of which no two are alike.
struct BenchSamples {
  /// Reports can be compared only if this is the same.
  std::string name = "samples";
  std::vector<SampleCall> calls;
  std::vector<SampleEvent> events;
  /// Of the session that hooks see. Its metadata also gets the key `tenter.dry_run`.
  std::string tenant;
  Metadata metadata;
  /// The report then has no text of a hook's errors, which could quote them.
  bool have_secrets = false;
};

/// A stored session's calls, connections, prompts and replies, with the changes that `snapshots`
/// still has. It only reads. Throws `JournalError`, and `std::runtime_error` if the session is
/// damaged.
Task<BenchSamples> stored_samples(Journal journal, std::string session_id, Snapshots snapshots);

struct BenchOptions {
  static constexpr std::size_t max_calls = 1'000'000;

  BenchLoad load;
  /// How many calls to time. 0: the greatest of 100, the samples and four times the concurrency.
  std::size_t calls = 0;
  BenchSamples samples;
  /// Each session timing gets a fifth as many events as there are calls, for at most 10 s.
  bool session_hooks = true;
  /// Absolute. Empty: the current directory.
  std::filesystem::path workspace;
  /// They declare the effects of their calls. A standard tool's name alone implies its usual ones.
  ToolSet tools;
  std::string permission_mode = "default";
};

/// Times `hooks` as one manager would run them, in this order, and then measures the CPU of each
/// alone. That is the CPU of the whole process and its children, so let nothing else run in it.
/// The hooks really run; no tool does. Throws `std::invalid_argument` for options out of range, and
/// `boost::system::system_error` if it is cancelled.
Task<BenchReport> bench_hooks(std::vector<Hook> hooks, BenchOptions options = {});

}  // namespace tenter
