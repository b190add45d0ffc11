#pragma once

#include <functional>
#include <memory>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

#include "shell/analysis.hpp"

// What guards learn about a call, and the conditions that they can attach to it. A rewritten call
// starts without any, and guards are consulted on it again.

namespace tenter {

/// Of all the call's commands together.
const shell::Analysis& analysis_of(const Invocation& call);

/// The workspace that the call works in, or else the current directory.
std::filesystem::path root_of(const Invocation& call);

/// The paths that the call declares, and those that its commands show.
std::vector<shell::FileUse> file_uses_of(const Invocation& call);

/// Files that a search or a listing must leave out.
struct Veil {
  /// Gets an absolute path.
  std::function<bool(const std::filesystem::path&)> covers;
  /// Completes "Some files are left out, because …".
  std::string reason;
  /// Their names may be shown.
  bool content_only = false;
};

void add_veil(const Invocation& call, Veil veil);
std::span<const Veil> veils_of(const Invocation& call);

/// Work that belongs right around the tool's own, after any wait for approval.
class Custodian {
 public:
  virtual ~Custodian() = default;

  /// If it throws, the tool does not run.
  virtual Task<> before_tool() = 0;
  /// Runs however the tool ended, and is never cancelled. Gives a note for the model, or nothing.
  virtual Task<std::string> after_tool() = 0;
};

void add_custodian(const Invocation& call, std::unique_ptr<Custodian> custodian);

}  // namespace tenter
