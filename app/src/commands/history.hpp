#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/snapshots.hpp>

// The commands that look back on stored sessions. Each gives its exit code.

namespace tenter::app {

/// The flags that find a session.
struct SessionChoice {
  /// Empty: the workspace's latest.
  std::string id;
  std::string workspace;
  std::string state_dir;
  /// PostgreSQL's URL, in place of the state folder's journal.
  std::string database;
};

struct SessionsRequest {
  SessionChoice where;
  bool json = false;
  bool include_deleted = false;
  std::size_t limit = 100;
  std::vector<std::string> delete_ids;
  std::string delete_before;
};

/// The flags of `tenter audit` that make or check evidence. Each text names a file.
struct EvidenceFlags {
  bool prints_public_key = false;
  bool verifies_journal = false;
  bool shows_calls = false;
  std::string checkpoint;
  std::string export_file;
  std::string verified_export;
  std::vector<std::string> keys;
  std::string against;
};

struct AuditRequest {
  SessionChoice session;
  EvidenceFlags evidence;
  bool json = false;
  bool verify = false;
  bool full = false;
  std::string tool;
  std::string outcome;
  std::string path;
  int step = 0;
  std::string since;
  std::string until;
  std::string host;
  std::string decided_by;
  std::string hook;
  std::string text;
  /// Search every session, for so many calls, from the place where an earlier search stopped.
  bool all = false;
  std::size_t limit = 100;
  std::string after;
  bool reindex = false;
};

struct DiffRequest {
  SessionChoice session;
  int step = 0;
};

struct UndoRequest {
  SessionChoice session;
  UndoOptions options;
};

struct ForkRequest {
  SessionChoice session;
  /// 0: after the latest.
  int to_step = 0;
  std::string workspace;
};

struct ImportRequest {
  std::string state_dir;
  std::string database;
  std::string workspace_root;
};

int sessions_command(const SessionsRequest& request);
int audit_command(const AuditRequest& request);
int diff_command(const DiffRequest& request);
int undo_command(const UndoRequest& request);
int fork_command(const ForkRequest& request);
int import_command(const ImportRequest& request);

}  // namespace tenter::app
