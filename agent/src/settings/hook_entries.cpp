#include "settings/hook_entries.hpp"

#include <cstdlib>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <fmt/ranges.h>
#include <re2/re2.h>

namespace tenter {
namespace {

using Type = ExternalHookSpec::Type;
using boost::algorithm::iequals;

/// `$NAME` and `${NAME}`. One that is not in `allowed` gives nothing.
std::string expand_variables(const std::string& text, const std::vector<std::string>& allowed,
                             const std::map<std::string, std::string>& variables) {
  static const RE2 reference{R"((?s)(.*?)\$(?:\{(\w+)\}|([A-Za-z_]\w*)))"};
  std::string expanded;
  re2::StringPiece rest{text};
  for (std::string before, braced, bare; RE2::Consume(&rest, reference, &before, &braced, &bare);) {
    expanded += before;
    const std::string name = braced + bare;
    if (std::ranges::count(allowed, name) == 0) continue;
    const char* value =
        variables.contains(name) ? variables.at(name).c_str() : std::getenv(name.c_str());
    if (value) expanded += value;
  }
  return expanded.append(rest.data(), rest.size());
}

OnFailure read_failure_mode(const Field& field) {
  if (iequals(field.text(), "block")) return OnFailure::block;
  if (!iequals(field.text(), "continue")) field.reject(R"(use "continue" or "block")");
  return OnFailure::proceed;
}

/// Whether the two differ only in letter case, punctuation, and one slip of the finger.
bool is_near(std::string one, std::string other) {
  for (std::string* word : {&one, &other}) {
    std::erase_if(*word, [](unsigned char byte) { return std::isalnum(byte) == 0; });
    boost::algorithm::to_lower(*word);
  }
  const auto [first, other_first] = std::ranges::mismatch(one, other);
  const auto [last, other_last] = std::mismatch(one.rbegin(), std::reverse_iterator{first},
                                                other.rbegin(), std::reverse_iterator{other_first});
  const std::string_view left{first, last.base()};
  const std::string_view right{other_first, other_last.base()};
  return std::max(left.size(), right.size()) <= 1 ||
         (left.size() == 2 && std::ranges::is_permutation(left, right));
}

/// A mere warning about a slip would leave the run unguarded.
void reject_if_near(const Field& field, std::string_view written, std::string_view known) {
  if (is_near(std::string{written}, std::string{known}))
    field.reject(fmt::format(R"(write "{}" as "{}")", written, known));
}

class EntryReader {
 public:
  explicit EntryReader(Dialect dialect) : dialect_{dialect} {}

  HookEntries read(const Field& hooks) && {
    const auto events = ExternalHooks::events();
    hooks.reject_misspelt(events);
    for (const auto& member : hooks.object()) {
      const auto groups = hooks.find(member.key());
      if (!groups || groups->value() == json::array{}) continue;
      if (std::ranges::count(events, std::string_view{member.key()}) == 0) {
        for (const std::string_view event : events) reject_if_near(*groups, member.key(), event);
        if (member.key() == "before_tool" || member.key() == "after_tool")
          groups->reject("settings name the events PreToolUse and PostToolUse");
        warn(*groups, fmt::format("Tenter has no such event, so these hooks never run. It has {}",
                                  fmt::join(events, ", ")));
        continue;
      }
      for (const Field& group : groups->items()) read_group(group, member.key());
    }
    return std::move(entries_);
  }

 private:
  void warn(const Field& field, std::string_view text) {
    entries_.warnings.push_back(fmt::format("{}: {}", field.place(), text));
  }

  /// Claude Code gains keys faster than Tenter can follow.
  void check_keys(const Field& entry, std::initializer_list<std::string_view> names) {
    if (dialect_ == Dialect::tenter) entry.allow_only(names);
    entry.reject_misspelt(names);
    for (const auto& member : entry.object()) {
      if (std::ranges::count(names, std::string_view{member.key()}) == 0)
        warn(entry, fmt::format("the key \"{}\" is unknown, and has no effect", member.key()));
    }
  }

  void read_group(const Field& group, std::string_view event) {
    const Field handlers = group.at("hooks");
    check_keys(group, {"matcher", "hooks", "description"});
    ExternalHookSpec spec{.event = std::string{event}};
    if (const auto matcher = group.find("matcher")) spec.matcher = read_matcher(*matcher, spec);
    for (const Field& handler : handlers.items()) read_handler(handler, spec);
  }

  std::string read_matcher(const Field& field, ExternalHookSpec probe) {
    probe.matcher = field.text();
    probe.name = probe.event;
    probe.target = "true";
    field.checked([&] { return ExternalHooks{}.make_hook(probe); });
    static const RE2 rule{R"(^\w+\([^|?]*\)$)"};
    static const RE2 lower_case{R"((^|[|,]) *(bash|read|write|edit|grep|glob) *($|[|,]))"};
    if (RE2::PartialMatch(probe.matcher, rule))
      warn(field, R"(a matcher takes tool names alone; a rule belongs in the handler's "if")");
    if (RE2::PartialMatch(probe.matcher, lower_case))
      warn(field, "letter case counts in a matcher; write Bash, Read, Write, Edit, Grep or Glob");
    return probe.matcher;
  }

  void read_handler(const Field& handler, ExternalHookSpec spec) {
    const Field type = handler.at("type");
    constexpr std::array types{Type::command, Type::worker, Type::http};
    const auto* known = std::ranges::find_if(
        types, [&](Type candidate) { return iequals(type.text(), to_string(candidate)); });
    if (known == types.end()) {
      if (type.text().empty()) type.reject("use command, worker or http");
      for (const Type other : types) reject_if_near(type, type.text(), to_string(other));
      warn(handler, fmt::format("Tenter has no handler of type \"{}\", so this never runs. "
                                "It has command, worker and http",
                                type.text()));
      return;
    }
    spec.type = *known;
    check_keys(handler, {"type", "command", "args", "shell", "url", "headers", "allowedEnvVars",
                         "timeout", "onFailure", "async", "asyncRewake", "if", "name", "shadow",
                         "statusMessage", "once", "description"});
    if (needs_powershell(handler)) {
      warn(handler, "Tenter runs hooks in sh or bash, so this PowerShell hook never runs");
      return;
    }
    spec.type == Type::http ? read_request(handler, spec) : read_program(handler, spec);
    if (const auto field = handler.find("name")) spec.name = field->text();
    if (const auto field = handler.find("if")) spec.condition = field->text();
    if (const auto field = handler.find("timeout")) spec.timeout = field->seconds();
    if (const auto field = handler.find("onFailure")) spec.on_failure = read_failure_mode(*field);
    if (const auto field = handler.find("async")) spec.async = field->flag();
    if (const auto field = handler.find("asyncRewake")) spec.async_rewake = field->flag();
    if (const auto field = handler.find("shadow")) spec.shadow = field->flag();
    spec.async |= spec.async_rewake;

    const auto variables = handler.find("allowedEnvVars");
    ConfiguredHook hook{spec, handler.place(), variables ? variables->texts() : Strings{},
                        spec.headers, handler.find("onFailure").has_value()};
    give_environment(hook, {});
    handler.checked([&] { return ExternalHooks{}.make_hook(hook.spec); });
    entries_.hooks.push_back(std::move(hook));
  }

  /// With `args`, no shell is used.
  static bool needs_powershell(const Field& handler) {
    const auto shell = handler.find("shell");
    return shell && !handler.find("args") &&
           (iequals(shell->text(), "powershell") || iequals(shell->text(), "pwsh"));
  }

  static void read_program(const Field& handler, ExternalHookSpec& spec) {
    spec.target = handler.at("command").text();
    if (const auto args = handler.find("args")) spec.args = args->texts();
    const auto shell = handler.find("shell");
    if (!shell || spec.args) return;
    if (!iequals(shell->text(), "bash") && !iequals(shell->text(), "sh"))
      shell->reject(R"(use "bash" or "sh", or name the shell in the command)");
    if (iequals(shell->text(), "bash")) spec.shell = "bash";
  }

  static void read_request(const Field& handler, ExternalHookSpec& spec) {
    spec.target = handler.at("url").text();
    const auto headers = handler.find("headers");
    if (!headers) return;
    for (const auto& header : headers->object())
      spec.headers.emplace_back(header.key(), headers->at(header.key()).text());
  }

  using Strings = std::vector<std::string>;

  Dialect dialect_;
  HookEntries entries_;
};

}  // namespace

HookEntries read_hook_entries(const Field& hooks, Dialect dialect) {
  return EntryReader{dialect}.read(hooks);
}

void give_environment(ConfiguredHook& hook, const std::map<std::string, std::string>& variables) {
  hook.spec.environment = variables;
  hook.spec.headers = hook.written_headers;
  for (auto& [name, value] : hook.spec.headers)
    value = expand_variables(value, hook.variables, variables);
}

std::string_view to_string(Type type) {
  if (type == Type::command) return "command";
  return type == Type::worker ? "worker" : "http";
}

}  // namespace tenter
