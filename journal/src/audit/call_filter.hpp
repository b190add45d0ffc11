#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include <tenter/journal/audit.hpp>
#include <tenter/tools/glob.hpp>

#include "core/matcher.hpp"
#include "rules/host_pattern.hpp"

namespace tenter {

/// Whether the hook answered a question in a person's place.
bool has_answered(const HookTrace& hook);

/// A compiled `AuditFilter`. Any thread may use it.
class CallFilter {
 public:
  /// Throws `std::invalid_argument`.
  explicit CallFilter(AuditFilter filter);

  /// `shown_args` are each form of its arguments, without secrets.
  [[nodiscard]] bool accepts(const AuditEntry& call, WallTime time,
                             std::span<const json::object* const> shown_args,
                             const std::filesystem::path& workspace) const;

  [[nodiscard]] const AuditFilter& given() const { return given_; }
  [[nodiscard]] const Matcher& tool() const { return tool_; }
  /// These are for a filter that has such a condition.
  [[nodiscard]] bool accepts_path(std::string_view path,
                                  const std::filesystem::path& workspace) const;
  [[nodiscard]] bool accepts_host(std::string host, int port) const;

 private:
  [[nodiscard]] bool accepts_paths(const AuditEntry& call,
                                   const std::filesystem::path& workspace) const;
  [[nodiscard]] bool accepts_names(const AuditEntry& call) const;
  [[nodiscard]] bool has_text(const json::object& args) const;
  [[nodiscard]] bool has_text(const json::value& value) const;

  AuditFilter given_;
  Matcher tool_;
  std::optional<Glob> path_;
  std::optional<HostPattern> host_;
  std::shared_ptr<const re2::RE2> text_;
};

}  // namespace tenter
