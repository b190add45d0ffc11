#include "settings/settings_file.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "input/field.hpp"
#include "input/json_file.hpp"
#include "settings/claude_entries.hpp"
#include "settings/guard_entries.hpp"
#include "settings/hook_entries.hpp"
#include "settings/model_entries.hpp"
#include "settings/server_entries.hpp"

namespace tenter {
namespace {

std::string describe(const ConfiguredHook& hook) {
  const ExternalHookSpec& spec = hook.spec;
  std::string text = spec.matcher.empty() ? "" : fmt::format("for {}, ", spec.matcher);
  if (!spec.condition.empty()) text += fmt::format("if {}, ", spec.condition);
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
    if (file_.dialect == Dialect::tenter) merge_own_keys(root);
    if (file_.dialect != Dialect::mcp) merge_shared_keys(root);
    if (file_.dialect != Dialect::claude) merge_servers(root);
    if (file_.dialect == Dialect::tenter) note_origins(root);
    if (file_.dialect == Dialect::claude) merge_claude_keys(root, file_, admits_, settings_);
    if (ignored_.empty()) return;
    const std::string keys = fmt::format("{}", fmt::join(ignored_, ", "));
    settings_.warnings.push_back(
        file_.can_be_trusted
            ? fmt::format("{} is not trusted, so these do not apply: {}. Read it, then run tenter "
                          "trust, or pass --trust for one run.",
                          file_.path.string(), keys)
            : fmt::format("{}: these apply only with Agent::from_settings: {}.",
                          file_.path.string(), keys));
  }

 private:
  void note_origins(const Field& root) {
    for (const auto& member : root.object()) {
      if (std::ranges::count(ignored_, member.key()) == 0)
        settings_.origins[member.key()].push_back(file_.path);
    }
  }

  void merge_shared_keys(const Field& root) {
    root.reject_misspelt({"permissions", "hooks"});
    if (const auto field = root.find("permissions")) merge_permissions(*field);
    if (const auto field = root.find("hooks")) merge_hooks(*field);
    if (const auto field = root.find("disableAllHooks"); field && field->value() == true)
      settings_.warnings.push_back(field->place() + " has no effect; remove the hooks instead");
  }

  void merge_own_keys(const Field& root) {
    root.allow_only({"model", "auditLog", "protect", "format", "permissions", "hooks", "riskGuard",
                     "redactSecrets", "snapshots", "sandbox", "mcpServers", "providers",
                     "contextTokens", "systemPrompt", "appendSystemPrompt", "models", "prices",
                     "webhooks"});
    merge_model_keys(root);
    if (const auto field = root.find("webhooks")) merge_webhooks(*field);
    if (const auto field = root.find("auditLog")) merge_audit_log(*field);
    if (const auto field = root.find("protect"))
      merge_protect(*field, file_.folder, admits_, settings_);
    if (const auto field = root.find("format")) merge_format(*field);
    if (const auto field = root.find("snapshots")) merge_snapshots(*field);
    if (const auto field = root.find("riskGuard")) merge_risk_guard(*field, admits_, settings_);
    if (const auto field = root.find("redactSecrets"))
      merge_safeguard(*field, settings_.redact_secrets);
    if (const auto field = root.find("sandbox"))
      merge_sandbox(*field, file_.folder, admits_, settings_);
  }

  void merge_snapshots(const Field& field) {
    constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;
    std::uint64_t& bytes = settings_.snapshot_bytes;
    if (field.value().is_object()) {
      field.allow_only({"maxMegabytes"});
      const auto count = static_cast<std::uint64_t>(field.at("maxMegabytes").count());
      merge_value(field, std::min(count, UINT64_MAX / mebibyte) * mebibyte, bytes);
    } else if (!field.flag()) {
      merge_value(field, std::uint64_t{0}, bytes);
    } else if (bytes == 0) {
      bytes = SnapshotOptions{}.max_bytes;
    }
  }

  void merge_safeguard(const Field& field, bool& is_on) {
    if (field.flag() || admits(field)) is_on = field.flag();
  }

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
      hook.spec.directory = file_.folder;
      if (admits("hooks." + hook.spec.event, describe(hook)))
        settings_.hooks.push_back(std::move(hook));
    }
    std::ranges::move(entries.warnings, std::back_inserter(settings_.warnings));
  }

  void merge_servers(const Field& root) {
    root.reject_misspelt({"mcpServers"});
    const auto servers = root.find("mcpServers");
    if (!servers && file_.dialect == Dialect::mcp && !root.object().empty())
      settings_.warnings.push_back(root.place() +
                                   R"( has no effect; put its servers under "mcpServers")");
    if (!servers) return;
    for (const auto& member : servers->object()) {
      const auto entry = servers->find(member.key());
      if (!entry || member.key() == "$schema") continue;
      if (file_.is_tenants) {  // Reading the entry would fill in its variables.
        admits(*entry);
        continue;
      }
      auto server = read_server_entry(*entry, member.key(), file_, settings_.warnings);
      if (!admits(*entry)) continue;
      std::erase_if(settings_.servers,
                    [&](const ConfiguredServer& other) { return other.spec.name == member.key(); });
      if (!server) continue;
      server->folder = file_.folder;
      add_server(*entry, std::move(*server), settings_);
    }
  }

  void merge_model_keys(const Field& root) {
    if (const auto field = root.find("model"))
      merge_value(*field, model_named(field->text()), settings_.model);
    if (const auto field = root.find("models")) merge_models(*field);
    if (const auto field = root.find("prices")) merge_prices(*field);
    if (const auto field = root.find("providers")) merge_providers(*field);
    if (const auto field = root.find("contextTokens"))
      merge_value(*field, field->count(), settings_.context_tokens);
    if (const auto field = root.find("systemPrompt"))
      merge_value(*field, field->text(), settings_.system_prompt);
    if (const auto field = root.find("appendSystemPrompt")) {
      std::string text = field->text();
      if (admits(*field)) settings_.appended_prompts.push_back(std::move(text));
    }
  }

  void merge_value(const Field& field, auto value, auto& setting) {
    if (admits(field)) setting = std::move(value);
  }

  /// A script's path starts at this file.
  [[nodiscard]] std::string model_named(std::string_view given) const {
    constexpr std::string_view script = "script:";
    std::string model = usual_spelling(given);
    if (!model.starts_with(script) || model.size() == script.size()) return model;
    return std::string{script} + (file_.path.parent_path() / model.substr(script.size())).native();
  }

  void merge_models(const Field& field) {
    std::vector<std::string> models;
    for (const Field& item : field.items()) models.push_back(model_named(item.text()));
    merge_value(field, std::move(models), settings_.models);
  }

  void merge_prices(const Field& prices) {
    for (const auto& member : prices.object()) {
      const auto entry = prices.find(member.key());
      if (!entry || member.key() == "$schema") continue;
      if (std::ranges::count(member.key(), ':') == 0)
        entry->reject("name the model with its provider, as in openai:NAME");
      const Price price = read_price(*entry);
      if (admits(*entry)) settings_.prices[model_named(member.key())] = price;
    }
  }

  void merge_webhooks(const Field& field) {
    for (const Field& entry : field.items()) {
      entry.allow_only({"url", "secret", "tenant"});
      Webhook webhook{entry.at("url").text(), entry.at("secret").text()};
      if (const auto tenant = entry.find("tenant")) {
        webhook.tenant = boost::to_lower_copy(tenant->text());  // as tenter keys does
        if (webhook.tenant.empty()) tenant->reject("name a tenant; or leave this out, for all");
      }
      entry.checked([&] { webhook.check(); });
      if (admits(field.key(), "posts to " + webhook.url))
        settings_.webhooks.push_back(std::move(webhook));
    }
  }

  void merge_providers(const Field& providers) {
    providers.allow_only({"openai", "anthropic", "responses"});
    for (const auto& member : providers.object()) {
      const auto entry = providers.find(member.key());
      if (!entry || member.key() == "$schema") continue;
      const ModelOptions options = read_provider(*entry);
      if (admits(*entry)) overlay(settings_.providers[member.key()], options);
    }
  }

  void merge_audit_log(const Field& field) {
    const std::string path = field.text();
    if (path.empty() || path.starts_with('~') || path.find('\0') != std::string::npos) {
      field.reject("give a file's path, absolute or relative to this settings file, without ~");
    }
    if (admits(field)) settings_.audit_log = file_.path.parent_path() / path;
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
      formatters.push_back(
          {entry.at("glob").text(), entry.at("command").texts(), false, file_.folder});
      entry.checked([&] { return auto_format_hook({formatters.back()}); });
    }
    if (formatters.empty() || !admits(field)) return;
    settings_.formatters.insert(settings_.formatters.begin(), formatters.begin(), formatters.end());
  }

  void merge_permissions(const Field& permissions) {
    if (file_.dialect == Dialect::tenter)
      permissions.allow_only(
          {"defaultMode", "allow", "ask", "deny", "disableBypassPermissionsMode"});
    merge_rules(permissions, file_, admits_, settings_);
    const auto field = permissions.find("defaultMode");
    if (!field) return;
    const PermissionMode mode = read_mode(*field);
    if (admits(*field)) settings_.permission_mode = mode;
  }

  PermissionMode read_mode(const Field& field) {
    const std::string name = field.text();
    try {
      return mode_named(name);
    } catch (const UsageError& mistake) {
      if (file_.dialect != Dialect::claude) field.reject(mistake.what());
      // Claude Code has more modes, such as its classifier, and asking is the safe reading.
      if (name != "auto") {
        settings_.warnings.push_back(
            fmt::format("{}: {}. It is read as default.", field.place(), mistake.what()));
      }
      return PermissionMode::standard;
    }
  }

  const SettingsFile& file_;
  Settings& settings_;
  std::vector<std::string> ignored_;
  Admits admits_ = [this](const Field& field) { return admits(field); };
};

}  // namespace

void apply_settings_file(const SettingsFile& file, Settings& settings) {
  try {
    const json::value document = parse_json(file.text, file.path.native());
    if (!document.is_null()) Merger{file, settings}.merge(Field{document, file.path.native()});
  } catch (const UsageError& mistake) {
    // Nothing in it would have applied.
    if (file.dialect != Dialect::mcp || file.trusted) throw;
    settings.warnings.emplace_back(mistake.what());
  }
}

PermissionMode mode_named(std::string_view name) {
  if (boost::iequals(name, "manual"))
    return PermissionMode::standard;  // Claude Code's label for it
  if (const auto mode = parse_permission_mode(name)) return *mode;
  throw UsageError{
      fmt::format("\"{}\" is not a permission mode; use default, acceptEdits, plan, "
                  "dontAsk or bypassPermissions",
                  name)};
}

}  // namespace tenter
