#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

#include "core/seen_files.hpp"

namespace tenter {

class BackgroundCommands;
class PermissionRule;
class SessionNetwork;
class SessionLink;
class ShadowStore;
struct HookReport;

/// What makes a session a child.
struct Lineage {
  std::shared_ptr<SessionLink> root;
  /// Among all descendants of the root, from 1.
  int number = 0;
  std::string agent;
};

/// What the layers below the runtime know of a session. A straggler may hold it after the session
/// has gone.
class SessionLink {
 public:
  virtual ~SessionLink() = default;

  /// Brings `file` up to date with the history, in Claude Code's format.
  virtual Task<> write_transcript(std::filesystem::path file) = 0;

  /// Has the model told `text` at its next step.
  virtual void tell_model(std::string_view text) = 0;

  /// Stores what a hook keeps for this session under `key`. Null removes it.
  virtual void set_value(std::string_view key, json::value value) = 0;
  [[nodiscard]] virtual const json::object& values() const = 0;

  /// Records the failure or notice of a hook that no chain waited for.
  virtual void report_hook(const HookReport& report) = 0;

  /// The private key of its journal, which no call may read. Empty if there is none.
  [[nodiscard]] virtual std::filesystem::path signing_key_file() const { return {}; }

  /// Where the shadow hooks of its tree keep their values. Null if they are not to run.
  [[nodiscard]] virtual std::shared_ptr<ShadowStore> shadow_store() { return nullptr; }

  /// It holds what a whole tree of sessions shares: grants, values, `/tmp`, the network and
  /// the background commands.
  [[nodiscard]] SessionLink& root() { return lineage ? *lineage->root : *this; }
  [[nodiscard]] const SessionLink& root() const { return lineage ? *lineage->root : *this; }

  std::string id;
  /// Null unless it is a child.
  std::unique_ptr<const Lineage> lineage;
  /// Empty unless a host runs the session.
  std::string tenant;
  /// What the session's creator said of it.
  std::map<std::string, std::string> metadata;
  /// Empty if the session has none.
  std::filesystem::path workspace;
  std::string_view permission_mode = "default";
  /// During a run: its sandboxed commands get an overlay.
  bool has_overlay = false;
  /// Shell code that runs ahead of each command.
  std::string shell_preamble;
  SeenFiles seen_files;
  /// Of a root, for its whole tree, since every call must settle what they have changed. Null
  /// unless some were started. They hold this link, so the session must reset it as it goes.
  std::shared_ptr<BackgroundCommands> background;
  /// While any of its commands runs.
  std::weak_ptr<SessionNetwork> network;
  /// If a host sets it: waits for leave to start a hook's process, which lasts as long as the
  /// result.
  std::function<Task<std::shared_ptr<void>>()> hook_gate;
  /// During a run: tells the user of a hook that keeps a call waiting. Await it shielded.
  std::function<Task<>(const HookReport&)> on_slow_hook;
  /// What a person has allowed for as long as the session is open.
  std::vector<std::shared_ptr<const PermissionRule>> granted_rules;
};

/// These take null for no session.
inline std::shared_ptr<SessionLink> root_of(const std::shared_ptr<SessionLink>& session) {
  return session && session->lineage ? session->lineage->root : session;
}

inline const std::string& agent_of(const SessionLink* session) {
  static const std::string none;
  return session && session->lineage ? session->lineage->agent : none;
}

inline const std::string& tenant_of(const SessionLink* session) {
  static const std::string none;
  return session ? session->tenant : none;
}

inline const std::map<std::string, std::string>& metadata_of(const SessionLink* session) {
  static const std::map<std::string, std::string> none;
  return session ? session->metadata : none;
}

}  // namespace tenter
