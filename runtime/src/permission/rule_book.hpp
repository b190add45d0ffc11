#pragma once

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/tools/change.hpp>

#include "permission/denied_files.hpp"
#include "rules/permission_rule.hpp"

namespace tenter {

using RuleList = std::vector<PermissionRule>;

/// `Restrictions::tools`. An entry such as `Bash(git *)` gives only the calls that it matches.
class ToolList {
 public:
  /// Throws `std::invalid_argument`.
  explicit ToolList(const std::vector<std::string>& entries);

  [[nodiscard]] bool has_tool(std::string_view tool) const;
  [[nodiscard]] bool has_call(const Invocation& call) const;
  /// The entries that give a part of the tool.
  [[nodiscard]] std::vector<const PermissionRule*> patterns_for(std::string_view tool) const;

 private:
  [[nodiscard]] bool has_whole(std::string_view tool) const;

  std::vector<std::string> names_;
  RuleList patterns_;
};

struct detail::RuleBook {
  /// Throws `std::invalid_argument`.
  explicit RuleBook(const PermissionRules& rules);
  RuleBook(const RuleBook& wider, const Restrictions& restrictions);

  RuleList allow;
  RuleList ask;
  RuleList deny;
  /// A tool must be in each of these.
  std::vector<ToolList> tool_lists;
  /// Plan mode is among its restrictions, and holds whatever hooks and grants allow.
  bool only_reads = false;
  /// Absent if no rule denies reading.
  std::optional<DeniedFiles> denied_files;

  static const RuleBook& of(const PermissionGuard& guard) { return *guard.rules_; }

  /// Whether a rule denies every call of the tool.
  [[nodiscard]] bool denies_tool(std::string_view tool) const;
  [[nodiscard]] bool lists_tool(std::string_view tool) const;

  /// Whether a deny rule keeps some file from being changed.
  [[nodiscard]] bool restricts_editing() const;
  /// Null if there is none.
  [[nodiscard]] const PermissionRule* rule_denying(const Change& change,
                                                   const std::filesystem::path& workspace) const;

  /// Whether a rule keeps some file from being read.
  [[nodiscard]] bool restricts_reading() const;
  /// The same for this file, by its absolute path.
  [[nodiscard]] bool restricts_reading(const std::filesystem::path& file,
                                       const std::filesystem::path& workspace) const;

 private:
  void find_denied_files();

  /// How many at the start of `deny` come neither from a project nor from a session.
  std::size_t unscoped_denials_ = 0;
};

/// Whether an entry of `Restrictions::tools` stands for the tool.
bool stands_for(std::string_view entry, std::string_view tool);

/// Has a search or a listing leave out the files that `Read` rules deny or ask about.
void hide_restricted_files(const PermissionGuard& guard, const Invocation& call);

/// Keeps a background command from changing the files that `Edit` rules deny.
void freeze_denied_files(const PermissionGuard& guard, const Invocation& call);

/// A rule among these that, with the others, allows all of the call; or null.
const PermissionRule* rule_allowing(const Invocation& call,
                                    std::span<const PermissionRule* const> rules);

/// Rules that would allow the call, and others like it where that is safe; none if there are none.
std::vector<std::string> rules_for(const Invocation& call,
                                   std::span<const PermissionRule* const> given);

/// A rule for this very command or file; or nothing.
std::vector<std::string> exact_rule_for(const Invocation& call);

}  // namespace tenter
