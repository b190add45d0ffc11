#include "settings/settings_file.hpp"

#include <boost/json/serialize.hpp>

#include <tenter/io/text.hpp>

#include "settings/field.hpp"
#include "settings/hook_entries.hpp"
#include "settings/json_file.hpp"

namespace tenter::app {
namespace {

bool asks_for_nothing(const json::value& value) {
  return value == false || value == json::array{} || value == json::object{};
}

/// Silently ignoring a guard that someone counts on would be worse than not starting.
void refuse_unless_empty(const std::optional<Field>& field) {
  if (field && !asks_for_nothing(field->value())) {
    field->reject(
        "this version of Tenter cannot enforce this, and will not run without it; remove it");
  }
}

std::string describe(const ConfiguredHook& hook) {
  const ExternalHookSpec& spec = hook.spec;
  std::string text = spec.matcher.empty() ? "" : fmt::format("for {}, ", spec.matcher);
  text += (spec.type == ExternalHookSpec::Type::http ? "posts to " : "runs ") + spec.target;
  if (spec.args) text += fmt::format(" {}", fmt::join(*spec.args, " "));
  if (!hook.variables.empty())
    text += fmt::format(", sending ${}", fmt::join(hook.variables, ", $"));
  return text;
}

class Merger {
 public:
  Merger(const SettingsFile& file, Settings& settings) : file_{file}, settings_{settings} {}

  void merge(const Field& root) && {
    if (file_.dialect == Dialect::tenter) {
      root.allow_only({"model", "auditLog", "protect", "format", "permissions", "hooks",
                       "riskGuard", "redactSecrets", "snapshots", "sandbox", "mcpServers"});
      if (const auto field = root.find("model")) merge_model(*field);
      if (const auto field = root.find("auditLog")) merge_audit_log(*field);
      if (const auto field = root.find("protect")) merge_protect(*field);
      if (const auto field = root.find("format")) merge_format(*field);
      if (const auto field = root.find("snapshots"); field && (field->flag() || admits(*field)))
        settings_.snapshots = field->flag();
      for (const char* key : {"riskGuard", "redactSecrets", "sandbox", "mcpServers"}) {
        refuse_if_it_applies(root.find(key));
      }
    }
    root.reject_misspelt({"permissions", "hooks"});
    if (const auto field = root.find("permissions")) merge_permissions(*field);
    if (const auto field = root.find("hooks")) merge_hooks(*field);
    if (const auto field = root.find("disableAllHooks"); field && field->value() == true)
      settings_.warnings.push_back(field->place() + " has no effect; remove the hooks instead");
    for (const auto& member : root.object()) {
      if (std::ranges::count(ignored_, member.key()) == 0)
        settings_.origins[member.key()].push_back(file_.path);
    }
    if (ignored_.empty()) return;
    settings_.warnings.push_back(
        fmt::format("{} is not trusted, so these do not apply: {}. Read it, then run tenter trust, "
                    "or pass --trust for one run.",
                    file_.path.string(), fmt::join(ignored_, ", ")));
  }

 private:
  /// Whether a setting that does more than restrict may apply.
  bool admits(const Field& field) { return admits(field.key(), json::serialize(field.value())); }

  bool admits(const std::string& key, std::string value) {
    if (file_.trusted) {
      settings_.grants.push_back({file_.path, key, std::move(value)});
    } else if (ignored_.empty() || ignored_.back() != key) {
      ignored_.push_back(key);
    }
    return file_.trusted;
  }

  void merge_hooks(const Field& field) {
    HookEntries entries = read_hook_entries(field, file_.dialect);
    for (ConfiguredHook& hook : entries.hooks) {
      if (admits("hooks." + hook.spec.event, describe(hook)))
        settings_.hooks.push_back(std::move(hook));
    }
    std::ranges::move(entries.warnings, std::back_inserter(settings_.warnings));
  }

  void refuse_if_it_applies(const std::optional<Field>& field) {
    if (field && !asks_for_nothing(field->value()) && admits(*field)) refuse_unless_empty(field);
  }

  void merge_model(const Field& field) {
    std::string model = field.text();
    if (!admits(field)) return;
    settings_.model = std::move(model);
    settings_.model_folder = file_.path.parent_path();
  }

  void merge_audit_log(const Field& field) {
    const std::string path = field.text();
    if (path.empty() || path.starts_with('~') || path.find('\0') != std::string::npos) {
      field.reject("give a file's path, absolute or relative to this settings file, without ~");
    }
    if (admits(field)) settings_.audit_log = file_.path.parent_path() / path;
  }

  void merge_protect(const Field& list) {
    for (const Field& entry : list.items()) {
      entry.allow_only({"path", "message", "exceptCommands"});
      const Field path = entry.at("path");
      const auto message = entry.find("message");
      const ProtectedPath rule{path.text(), message ? message->text() : ""};
      path.checked([&] { return protect_paths_hook({rule}); });
      // Commands are not inspected, so every one of them is an exception already.
      if (const auto commands = entry.find("exceptCommands");
          commands && !commands->texts().empty()) {
        admits(*commands);
      }
      const bool is_exception = rule.pattern.at(rule.pattern.find_first_not_of(" \t\r\n")) == '!';
      if (!is_exception || admits(path)) settings_.protect.push_back(rule);
    }
  }

  void merge_format(const Field& field) {
    if (field.value().is_bool()) {
      if (!admits(field)) return;
      settings_.default_formatters = field.flag();
      if (!field.flag()) settings_.formatters.clear();
      return;
    }
    if (!field.value().is_array()) field.reject("this must be true, false or a list of formatters");
    std::vector<Formatter> formatters;
    for (const Field& entry : field.items()) {
      entry.allow_only({"glob", "command"});
      formatters.push_back({entry.at("glob").text(), entry.at("command").texts()});
      entry.checked([&] { return auto_format_hook({formatters.back()}); });
    }
    if (formatters.empty() || !admits(field)) return;
    settings_.formatters.insert(settings_.formatters.begin(), formatters.begin(), formatters.end());
  }

  void merge_permissions(const Field& permissions) {
    if (file_.dialect == Dialect::tenter)
      permissions.allow_only({"defaultMode", "allow", "ask", "deny"});
    refuse_unless_empty(permissions.find("deny"));
    refuse_unless_empty(permissions.find("ask"));
    if (const auto allow = permissions.find("allow");
        allow && !allow->texts().empty() && admits(*allow)) {
      settings_.warnings.push_back(
          allow->place() + " is not applied by this version of Tenter, so those calls still ask");
    }
    const auto field = permissions.find("defaultMode");
    if (!field) return;
    std::string name = field->text();
    // Claude Code's classifier has no counterpart here, and asking is the safe reading.
    if (file_.dialect == Dialect::claude && name == "auto") name = "default";
    const PermissionMode mode = field->checked([&] { return mode_named(name); });
    if (admits(*field)) settings_.permission_mode = mode;
  }

  const SettingsFile& file_;
  Settings& settings_;
  std::vector<std::string> ignored_;
};

}  // namespace

void apply_settings_file(const SettingsFile& file, Settings& settings) {
  const json::value document = parse_json(file.text, file.path.native());
  if (!document.is_null()) Merger{file, settings}.merge(Field{document, file.path.native()});
}

PermissionMode mode_named(std::string_view name) {
  if (const auto mode = parse_permission_mode(name)) return *mode;
  throw UsageError{
      fmt::format("\"{}\" is not a permission mode; use default, acceptEdits, plan, "
                  "dontAsk or bypassPermissions",
                  name)};
}

}  // namespace tenter::app
