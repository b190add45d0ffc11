#pragma once

#include <set>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/semaphore.hpp>
#include <tenter/runtime/approval.hpp>

#include "async/clock.hpp"
#include "core/session_link.hpp"
#include "records/record.hpp"

namespace tenter {

class LiveQuestions;
class Model;
class Session;
class SessionShadows;
class SessionTrace;

/// What a session holds that no record can: its `/tmp` and its shell's preamble, which belong to
/// this object, and some caches. It is also how hooks reach the session. A host keeps it while the
/// session waits outside memory, and a hook that is still running keeps it longer.
class SessionResources final : public SessionLink {
 public:
  Task<> write_transcript(std::filesystem::path file) override;
  void tell_model(std::string_view text) override;
  void set_value(std::string_view key, json::value value) override;
  [[nodiscard]] const json::object& values() const override;
  void report_hook(const HookReport& report) override;
  [[nodiscard]] std::filesystem::path signing_key_file() const override;
  [[nodiscard]] std::shared_ptr<ShadowStore> shadow_store() override;

  /// Brings what the tools and hooks see in line with `session`, which then gets their records.
  void attach(Session& session);
  /// `unsaved` are the session's records that no commit has taken.
  void detach(std::vector<Record> unsaved);
  /// Null while the session is not in memory.
  [[nodiscard]] const Session* session() const { return session_; }

  /// Forgets what holds only for one prompt's work.
  void begin_run();

  /// Until `end_dry_run`, hooks work on a copy of the values, and record nothing. That gives the
  /// values that they have set, with null for one that they have removed.
  void begin_dry_run();
  json::object end_dry_run();

  /// Records it now, or through the host once the session is back in memory.
  void add(Record::Body body);
  void grant(std::span<const std::string> rules);
  /// A hook's report, as it is stored.
  [[nodiscard]] HookTrace trace_of(const HookReport& report) const;
  /// Tells the listeners of a report, and records it if it ends the run. `call` may be null.
  void publish(const HookReport& report, const Invocation* call);

  /// Set during a run.
  std::function<void(const HookReport&, const Invocation*)> run_listener;
  /// A host sets these: the first hears of every hook, and the second takes what hooks record while
  /// the session is not in memory.
  HookObserver host_listener;
  std::function<void(Record)> take_late_record;
  /// Null until a run is traced. It stays, for the hooks that outlast their run.
  std::shared_ptr<SessionTrace> trace;

  /// The `session_start` hooks have run, and the `session_end` hooks have not.
  bool has_started = false;
  /// Those that the user has been told of in this run.
  std::set<std::string, std::less<>> slow_hooks;
  /// What a model turned out to hold, when it refused a request as too long.
  std::pair<const Model*, double> learnt_context;
  /// The number of the latest that a call made; 0 if that is not known.
  int last_change_set = 0;
  /// The hash of a command that an overlay has failed, and that runs directly if it is repeated.
  std::size_t direct_command = 0;

  /// What the connections of its calls share.
  struct HostQuestions {
    /// Of the command that is running in the foreground, or of the look at a background one.
    std::weak_ptr<LiveQuestions> open_call;
    Condition call_opened;
    Semaphore turn{1};
    /// Until the next prompt: the hosts that a person has refused, and the answers.
    std::map<std::string, Approval> refusals;
  };
  /// Null until it runs a command or fetches a page.
  std::unique_ptr<HostQuestions> host_questions;
  /// Of a root. Null until a shadow hook runs.
  std::shared_ptr<SessionShadows> shadows;

 private:
  [[nodiscard]] bool is_hosted() const;

  Session* session_ = nullptr;
  /// While there is no session, and in a dry run.
  json::object values_;
  std::optional<json::object> dry_run_changes_;
  Semaphore writing_{1, Semaphore::HookClock::pauses};
  std::filesystem::path transcript_;
  std::size_t written_ = 0;
};

}  // namespace tenter
