#pragma once

#include <tenter/tools/file_redaction.hpp>

#include "core/command_context.hpp"
#include "rules/permission_rule.hpp"

namespace tenter {

/// Keeps the files under `Read` deny rules from commands. Any thread may use it, and its functions
/// block.
class DeniedFiles {
 public:
  /// The first `operators_count` are not a tenant's, and so reach outside a fenced workspace.
  DeniedFiles(std::vector<PathPattern> patterns, std::size_t operators_count);

  /// What the sandbox is to hide from the call. Throws if that is too much.
  [[nodiscard]] std::vector<MaskedFile> masks_for(const Invocation& call) const;
  /// For what git's history, or a command outside a sandbox, can still show of them. This one does
  /// not block.
  [[nodiscard]] Task<std::string> redact(const Invocation& call, std::string_view output) const;

 private:
  [[nodiscard]] FileFinder::Found find(const Invocation& call) const;
  [[nodiscard]] std::vector<std::filesystem::path> files_to_redact(const Invocation& call) const;

  std::vector<PathPattern> patterns_;
  std::size_t operators_count_;
  FilePicker picks_;
  FileFinder finder_;
  FileHistory history_{FileRedactor::Part::every_line, picks_};
};

}  // namespace tenter
