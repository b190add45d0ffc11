#include "commands/check_line.hpp"

#include <set>

#include <re2/re2.h>

#include <tenter/io/strings.hpp>

#include "core/standard_names.hpp"
#include "external/call_form.hpp"
#include "input/field.hpp"
#include "input/json_file.hpp"

namespace tenter::app {
namespace {

using Action = CheckedCall::Action;

constexpr unsigned https_port = 443;
constexpr std::string_view form_of_a_line = R"(Give one {"tool": NAME, "args": {…}} a line.)";

std::optional<Action> action_named(const json::value& name) {
  for (const Action action : {Action::allow, Action::ask, Action::deny, Action::skip}) {
    if (name.is_string() && boost::iequals(trimmed(name.get_string()), to_string(action)))
      return action;
  }
  return std::nullopt;
}

/// Whether its writer meant more than a call, even if they misspelt that.
bool is_meant_as_test(const json::object& line) {
  return std::ranges::any_of(line, [](const json::key_value_pair& member) {
    const std::string_view key = member.key();
    return key != "tool" && (boost::istarts_with(key, "exp") || key == "connect" ||
                             key == "changes" || action_named(member.value()));
  });
}

json::value read_object(std::string_view text, const std::string& place) try {
  json::value document = parse_json(text, place);
  std::ignore = Field{document, place}.object();
  return document;
} catch (const UsageError& error) {
  throw UsageError{fmt::format("{}. {}", error.what(), form_of_a_line)};
}

UserCall read_call(const Field& line, const ToolSet& tools) {
  const auto args = line.find("args");
  if (!line.find("tool") && !args && (line.find("connect") || line.find("changes")))
    return {"run_command", {{"command", "./script"}}};
  if (!line.find("tool"))
    line.reject(fmt::format(R"(the key "tool" is missing. {})", form_of_a_line));
  UserCall call{line.at("tool").text(), args ? args->object() : json::object{}};
  if (tools.find(call.tool)) return call;
  // Claude Code's name for a tool comes with its names for the arguments.
  std::string tool{internal_name(trimmed(call.tool))};
  if (tool != call.tool) call.args = native_args(tool, call.args);
  return {std::move(tool), std::move(call.args)};
}

Destination read_destination(const Field& field) {
  static const RE2 form{R"((?:\[(.+)\]|([^:/]+))(?::(\d{1,5}))?)"};
  std::string address;
  std::string name;
  std::string digits;
  const std::string text = field.text();
  RE2::FullMatch(std::string{trimmed(text)}, form, &address, &name, &digits);
  const std::optional<std::string> host = normal_host(address + name);
  const unsigned long port = digits.empty() ? https_port : std::stoul(digits);
  if (!host || port == 0 || port > UINT16_MAX)
    field.reject("give one host, as in example.com, example.com:80 or [2001:db8::1]:443");
  return {*host, static_cast<std::uint16_t>(port)};
}

SupposedChange read_change(const Field& entry) {
  entry.allow_only({"path", "before", "after"});
  const Field named = entry.at("path");
  const auto path = std::filesystem::path{named.text()}.lexically_normal();
  if (path.is_absolute() || !path.has_filename() || path == "." || *path.begin() == ".." ||
      path.native().find('\0') != std::string::npos)
    named.reject("give a file's path from the workspace, as in src/a.c");
  SupposedChange change{path};
  if (const auto before = entry.find("before")) change.before = before->text();
  if (const auto after = entry.find("after")) change.after = after->text();
  if (change.before == change.after) {
    entry.reject(R"(this changes nothing; give "after" for a new file, "before" for a deleted )"
                 "one, or both with different text");
  }
  return change;
}

std::vector<SupposedChange> read_changes(const Field& list) {
  std::vector<SupposedChange> changes;
  std::set<std::string> paths;
  for (const Field& entry : list.items()) {
    if (!paths.insert(changes.emplace_back(read_change(entry)).path).second)
      entry.reject("its path is in the list already; give each file once");
  }
  if (changes.empty()) list.reject("the list is empty; add a change, or leave the key out");
  return changes;
}

void read_expectation(const Field& line, CheckLine& parsed) {
  if (const json::value* given = line.object().if_contains("expect")) {
    parsed.expected = action_named(*given);
    if (!parsed.expected)
      line.reject(R"("expect" must be "allow", "ask", "deny" or "skip", in quotes)");
  } else if (line.find("expect_by") || parsed.call.args.contains("expect")) {
    line.reject(R"(the key "expect" is missing; put it beside "tool")");
  }
  if (const auto by = line.find("expect_by")) parsed.expected_by = by->text();
  if (const auto name = line.find("name")) parsed.name = name->text();
}

}  // namespace

CheckLine parse_check_line(std::string_view text, const std::string& place, const ToolSet& tools,
                           bool is_strict) {
  const json::value document = read_object(text, place);
  const Field line{document, place};
  line.reject_misspelt({"tool", "args", "connect", "changes", "expect"});
  if (!is_strict && !is_meant_as_test(line.object())) return {read_call(line, tools)};

  line.allow_only({"tool", "args", "connect", "changes", "expect", "expect_by", "name"});
  CheckLine parsed{read_call(line, tools)};
  if (const auto host = line.find("connect")) parsed.connection = read_destination(*host);
  if (const auto changes = line.find("changes")) parsed.changes = read_changes(*changes);
  if (parsed.connection && !parsed.changes.empty())
    line.reject(R"(it has both "connect" and "changes"; give each a line of its own)");
  read_expectation(line, parsed);
  return parsed;
}

}  // namespace tenter::app
