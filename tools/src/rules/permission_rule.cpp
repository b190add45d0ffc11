#include "rules/permission_rule.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/invocation.hpp>

#include "core/invocation_data.hpp"
#include "core/mcp_names.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "proxy/page_url.hpp"
#include "text/json_text.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

using shell::fits;
using shell::one_of;

constexpr std::size_t max_rule_bytes = 16'384;

bool is_tool_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || shell::holds("_-*.", static_cast<char>(c));
  });
}

/// A long MCP name also goes by the short form that models see.
bool names_tool(std::string_view pattern, std::string_view tool) {
  return fits(tool, pattern) || (has_short_form(tool) && fits(short_form(tool), pattern));
}

Match catches_urls(const HostPattern& host, const Invocation& call) {
  Match match = Match::no;
  for (const std::string& url : call.effects().urls) {
    const std::optional<Destination> to = destination_of(url);
    if (to && host.matches(*to)) return Match::yes;
    if (!to) match = Match::maybe;
  }
  return match;
}

/// A listing of resources that names no server reaches all those that its schema offers.
bool lists_covered_server(const PermissionRule& rule, const Invocation& call) {
  if (call.tool() != list_resources_tool || !string_in(call.args(), "server").empty()) return false;
  const std::optional<Tool>& tool = detail::InvocationData::of(call).tool;
  if (!tool) return false;
  const json::value schema = json::parse(detail::ToolDefinition::of(*tool).schema_text.view());
  boost::system::error_code absent;
  const json::value* servers = schema.find_pointer("/properties/server/enum", absent);
  return servers && servers->is_array() &&
         std::ranges::any_of(servers->get_array(), [&](const json::value& name) {
           return name.is_string() && rule.covers_tool(mcp::prefix_for(name.get_string()) + '*');
         });
}

}  // namespace

PermissionRule::PermissionRule(std::string_view text, const RuleContext& context)
    : text_{trimmed(text)} {
  try {
    if (text_.size() > max_rule_bytes || shell::holds(text_, '\0'))
      throw std::invalid_argument{"keep it under 16 KiB, without NUL"};
    std::string_view specifier = text_;
    const std::string_view name = trimmed(take_field(specifier, "("));
    const bool has_specifier = shell::holds(text_, '(');
    if (!is_tool_name(name))
      throw std::invalid_argument{
          "start it with one tool's name, as in Bash(git push *) or Read(.env)"};
    if (has_specifier && !specifier.ends_with(')'))
      throw std::invalid_argument{"close its parenthesis"};

    tool_ = standard_spelling(name);
    if (one_of(tool_, "Read|Grep|Glob")) family_ = Family::read;
    if (one_of(tool_, "Edit|Write|MultiEdit|NotebookEdit")) family_ = Family::edit;
    if (fits(tool_, "mcp__*") && !fits(tool_, "mcp__*__*") && !tool_.ends_with('*')) tool_ += "__*";
    // A server's own name for a tool may have dots, which models do not take.
    if (fits(tool_, "mcp__*")) std::ranges::replace(tool_, '.', '_');
    if (has_specifier) read_specifier(trimmed(specifier.substr(0, specifier.size() - 1)), context);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{
        fmt::format("\"{}\" is not a valid rule: {}", preview(text_), error.what())};
  }
}

void PermissionRule::add_exception(const PermissionRule& exception) {
  if (path_ && family_ == exception.family_) path_->add_exception(exception.exception_.value());
}

void PermissionRule::read_specifier(std::string_view specifier, const RuleContext& context) {
  using List = RuleContext::List;
  if (specifier.empty()) throw std::invalid_argument{"fill the parentheses, or leave them out"};
  if (family_ != Family::other) {
    const auto brackets =
        context.list == List::allow ? Glob::Brackets::syntax : Glob::Brackets::also_literal;
    if (specifier.starts_with('!') && context.list == List::deny_or_ask) {
      exception_.emplace(specifier, brackets);
    } else {
      path_.emplace(specifier, context.folder, brackets);
    }
  } else if (specifier == "*") {
    return;
  } else if (tool_ == "Bash" &&
             !one_of(specifier, "timeout_ms:*|run_in_background:*|dangerously*:*")) {
    command_.emplace(specifier);
  } else {
    argument_ = specifier;
    if (boost::iequals(tool_, "WebFetch") && boost::istarts_with(specifier, "domain:"))
      host_.emplace(specifier.substr(specifier.find(':') + 1));
    if (one_of(tool_, "Skill|Agent")) boost::to_lower(argument_);  // Both are found in any case.
  }
}

bool PermissionRule::covers_tool(std::string_view tool) const {
  if (command_ || path_ || !argument_.empty()) return false;
  const std::string_view name = external_name(tool);
  // A tool of the user's own may be named "bash".
  return text_ == tool || fits(name, tool_) || names_tool(tool_, tool) ||
         (tool_ == "Edit" && name == "Write") || (tool_ == "Read" && one_of(name, "Grep|Glob"));
}

bool PermissionRule::covers_call(const Invocation& call) const {
  if (covers_tool(call.tool())) return true;
  if (call.tool() != read_resource_tool && call.tool() != list_resources_tool) return false;
  const std::string_view server = string_in(call.args(), "server");
  return !server.empty() && covers_tool(mcp::prefix_for(server) + '*');
}

bool PermissionRule::is_about(std::string_view tool, const shell::FileUse& use) const {
  if (family_ == Family::edit) return use.changes();
  return tool_ == "Read" || tool_ == external_name(tool);
}

Match PermissionRule::catches_commands(const Invocation& call) const {
  const shell::Analysis& analysis = call.parsed_command();
  Match match = Match::no;
  for (const std::string& code : call.effects().commands)
    match = std::max(match, command_->catches(code, analysis));
  for (const shell::Command& command : analysis.commands)
    match = std::max(match, command_->catches(command));
  return match;
}

bool PermissionRule::catches_argument(const Invocation& call) const {
  if (argument_.empty() || !names_tool(tool_, external_name(call.tool()))) return false;
  if (call.tool() == spawn_tool) {
    const std::string name = boost::to_lower_copy(std::string{call.string_arg("agent")});
    return fits(name.empty() ? default_subagent : name, argument_);
  }
  return std::ranges::any_of(call.args(), [&](const json::key_value_pair& argument) {
    const json::value& value = argument.value();
    std::string text = value.is_string() ? std::string{value.get_string()} : json::serialize(value);
    if (tool_ == "Skill") boost::to_lower(text);
    return fits(text, argument_) || fits(std::string{argument.key()} + ':' + text, argument_);
  });
}

Match PermissionRule::catches(const Invocation& call) const {
  if (command_) return catches_commands(call);
  if (host_) return catches_urls(*host_, call);
  if (!path_) {
    const bool is_caught =
        covers_call(call) || catches_argument(call) || lists_covered_server(*this, call);
    return is_caught ? Match::yes : Match::no;
  }
  const std::filesystem::path root = call.workspace();
  for (const shell::FileUse& use : call.file_uses()) {
    if (!use.remote && is_about(call.tool(), use) && path_->catches(use, root)) return Match::yes;
  }
  return Match::no;
}

bool PermissionRule::selects(const Invocation& call) const {
  if (command_) {
    const auto is_unknown = [](const shell::Command& one) {
      return !one.implied && shell::holds_any(one.program, shell::mark::all);
    };
    return catches_commands(call) != Match::no ||
           std::ranges::any_of(call.parsed_command().commands, is_unknown);
  }
  if (!path_) return catches(call) == Match::yes;
  const Effects& effects = call.effects();
  return !(family_ == Family::edit ? effects.writes : effects.reads).empty() &&
         catches(call) == Match::yes;
}

const PathPattern* PermissionRule::read_path() const {
  return path_ && family_ == Family::read ? &*path_ : nullptr;
}

const PathPattern* PermissionRule::edit_path() const {
  return path_ && family_ == Family::edit ? &*path_ : nullptr;
}

bool PermissionRule::allows_change(std::string_view tool, const shell::FileUse& use,
                                   const std::filesystem::path& root) const {
  if (family_ != Family::edit || (tool_ != "Edit" && tool_ != external_name(tool))) return false;
  if (path_) return path_->allows(use, root);
  return use.located && std::ranges::all_of(use.found, &ResolvedPath::inside_workspace);
}

}  // namespace tenter
