#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <tenter/io/path.hpp>
#include <tenter/io/task.hpp>

#include "process/file_trap.hpp"

namespace tenter {

/// A real folder that a command sees as usual, while all that it writes there goes to `upper`.
struct Overlay {
  std::filesystem::path folder;
  std::filesystem::path upper;
  /// For the kernel. It is empty, and on the file system of `upper`.
  std::filesystem::path work;
};

/// Hears of each write of a background command before it happens.
class WriteObserver {
 public:
  virtual ~WriteObserver() = default;

  /// As `FileTrap::admit`.
  virtual bool admit(const FileCall& call) = 0;
  /// Comes a few times a second, and once the command has ended. Blocks.
  virtual void check_writes(bool has_ended) = 0;
};

/// Where the changes of one call wait until they have been judged. The runtime provides it.
class ChangeStage {
 public:
  virtual ~ChangeStage() = default;

  /// The file to create in place of writing to `path`; empty to write there directly. Blocks.
  virtual std::filesystem::path draft_of(const ResolvedPath& path) = 0;

  /// These two stand around each process of the call, and are awaited shielded. A process that is
  /// given no overlay writes directly.
  virtual Task<std::vector<Overlay>> before_process(bool is_sandboxed) = 0;
  virtual Task<> after_process() = 0;
  /// In their place, for a process that outlasts the call. Blocks.
  virtual std::shared_ptr<WriteObserver> observe_writes() = 0;

  /// Whether a process that writes directly has its changes judged, and rolled back if need be.
  [[nodiscard]] virtual bool is_scanning() const = 0;

  /// What the call's sandboxed processes see as `/tmp`; empty until one has run.
  std::filesystem::path temp_folder;
};

}  // namespace tenter
