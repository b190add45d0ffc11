#include "settings/server_entries.hpp"

#include <cstdlib>
#include <utility>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/ranges.h>
#include <re2/re2.h>

namespace tenter {
namespace {

constexpr std::size_t max_servers = 100;
constexpr int max_nested_defaults = 16;
/// Claude Code ignores a shorter one, which was most likely meant as seconds.
constexpr Duration min_foreign_timeout = std::chrono::seconds{1};

const std::initializer_list<std::string_view>& known_keys() {
  static const std::initializer_list<std::string_view> keys{
      "type",    "command",      "args",     "env",     "url",  "headers",
      "timeout", "startTimeout", "disabled", "enabled", "oauth"};
  return keys;
}

const std::initializer_list<std::string_view>& oauth_keys() {
  static const std::initializer_list<std::string_view> keys{
      "clientId", "clientSecret", "callbackPort", "authServerMetadataUrl", "scopes"};
  return keys;
}

bool is_turned_off(const Field& entry) {
  const auto disabled = entry.find("disabled");
  const auto enabled = entry.find("enabled");
  return (disabled && disabled->flag()) || (enabled && !enabled->flag());
}

Duration milliseconds_in(const Field& field) {
  constexpr double a_week = 7 * 24 * 3600e3;
  if (!field.value().is_number())
    field.reject("this must be a number of milliseconds, without quotes");
  return std::chrono::ceil<Duration>(std::chrono::duration<double, std::milli>{
      std::clamp(field.value().to_number<double>(), 0.0, a_week)});
}

/// Removes and gives a default, with the references in it, and its closing brace.
std::optional<std::string> take_default(re2::StringPiece& rest) {
  int depth = 0;
  for (std::size_t at = 0; at < rest.size() && depth <= max_nested_defaults; ++at) {
    if (rest[at] == '{' && at > 0 && rest[at - 1] == '$') ++depth;
    if (rest[at] != '}' || depth-- > 0) continue;
    std::string text{rest.data(), at};
    rest.remove_prefix(at + 1);
    return text;
  }
  return std::nullopt;
}

class ServerEntryReader {
 public:
  ServerEntryReader(ConfiguredServer& server, Dialect dialect)
      : server_{server}, dialect_{dialect} {}

  void read(const Field& entry) {
    McpServerSpec& spec = server_.spec;
    if (const auto field = entry.find("command")) spec.command = expanded(field->text());
    if (const auto field = entry.find("args")) {
      for (const Field& word : field->items()) spec.args.push_back(word_in(word, braced()));
    }
    if (const auto field = entry.find("url")) spec.url = expanded(field->text());
    if (const auto field = entry.find("env")) spec.env = read_table(*field, braced());
    if (const auto field = entry.find("headers"))
      spec.headers = read_table(*field, braced_or_bare());
    // Some programs write `true` or `false` here, and need nothing more.
    if (const auto field = entry.find("oauth"); field && !field->value().is_bool())
      read_oauth(*field);
    if (const auto field = entry.find("timeout")) read_timeout(*field);
    if (const auto field = entry.find("startTimeout")) spec.start_timeout = field->seconds();
    if (const auto field = entry.find("type")) check_type(field->text());
  }

 private:
  void read_oauth(const Field& entry) {
    McpOAuth& oauth = server_.spec.oauth;
    dialect_ == Dialect::tenter ? entry.allow_only(oauth_keys())
                                : entry.reject_misspelt(oauth_keys());
    if (const auto field = entry.find("clientId")) oauth.client_id = word_in(*field, braced());
    if (const auto field = entry.find("clientSecret"))
      oauth.client_secret = expanded(field->text());
    if (const auto field = entry.find("authServerMetadataUrl"))
      oauth.metadata_url = expanded(field->text());
    if (const auto field = entry.find("scopes")) {
      oauth.scopes =
          expanded(field->value().is_array() ? fmt::to_string(fmt::join(field->texts(), " "))
                                             : field->text());
    }
    if (const auto field = entry.find("callbackPort")) {
      if (!std::in_range<std::uint16_t>(field->count())) field->reject("a port is at most 65535");
      oauth.callback_port = static_cast<std::uint16_t>(field->count());
    }
  }

  void read_timeout(const Field& field) {
    if (dialect_ == Dialect::tenter) {
      server_.spec.call_timeout = field.seconds();
    } else if (const Duration timeout = milliseconds_in(field); timeout >= min_foreign_timeout) {
      server_.spec.call_timeout = timeout;
    }
  }

  /// Both give the text before a reference, its name, the `}` or `:-` after that, and a bare name.
  static const RE2& braced() {
    static const RE2 reference{R"((?s)(.*?)\$\{(?:env:)?((?:input:)?[\w-]+)(\}|:-)())"};
    return reference;
  }
  static const RE2& braced_or_bare() {
    static const RE2 reference{
        R"((?s)(.*?)(?:\$\{(?:env:)?((?:input:)?[\w-]+)(\}|:-)|\B\$([A-Z_][A-Z0-9_]*)\b))"};
    return reference;
  }

  std::string expanded(const std::string& text, const RE2& reference = braced()) {
    std::string result;
    re2::StringPiece rest{text};
    for (std::string before, name, after, bare;
         RE2::Consume(&rest, reference, &before, &name, &after, &bare);) {
      const auto fallback = after == ":-" ? take_default(rest) : std::nullopt;
      if (after == ":-" && !fallback) {
        server_.problem = fmt::format(
            "the default of {} has no closing brace, or nests too deeply; correct it", name);
        return result;
      }
      result.append(before).append(value_of(name.empty() ? bare : name, fallback, reference));
    }
    return result.append(rest.data(), rest.size());
  }

  std::string value_of(const std::string& name, const std::optional<std::string>& fallback,
                       const RE2& reference) {
    if (name == "workspaceFolder" || name == "CLAUDE_PROJECT_DIR")
      return std::string{workspace_placeholder};
    if (name.starts_with("input:")) {
      server_.problem = fmt::format("Tenter cannot ask for ${{{}}}; name a variable there", name);
      return {};
    }
    server_.variables.push_back(name);
    const char* value = std::getenv(name.c_str());
    if (fallback && (!value || *value == '\0')) return expanded(*fallback, reference);
    if (!value) server_.problem = fmt::format("it needs the variable {}; set that", name);
    return value ? value : "";
  }

  std::string word_in(const Field& field, const RE2& reference) {
    const bool is_bare = field.value().is_int64() || field.value().is_bool();
    return is_bare ? json::serialize(field.value()) : expanded(field.text(), reference);
  }

  std::map<std::string, std::string> read_table(const Field& table, const RE2& reference) {
    std::map<std::string, std::string> entries;
    for (const auto& member : table.object()) {
      if (const auto value = table.find(member.key()))
        entries[member.key()] = word_in(*value, reference);
    }
    return entries;
  }

  /// The command or the url says which it is.
  void check_type(const std::string& type) {
    static const RE2 usable{"(?i)stdio|(streamable[-_]?)?http"};
    if (RE2::FullMatch(type, usable)) return;
    server_.problem = fmt::format(
        R"(Tenter has no transport "{}"; use "stdio", or "http" with its Streamable HTTP url)",
        type);
  }

  ConfiguredServer& server_;
  Dialect dialect_;
};

void warn_of_keys_beside(std::initializer_list<std::string_view> known, const Field& entry,
                         std::vector<std::string>& warnings) {
  for (const auto& member : entry.object()) {
    const std::string_view key = member.key();
    if (key != "description" && std::ranges::count(known, key) == 0)
      warnings.push_back(fmt::format("{}: {} has no effect", entry.place(), key));
  }
}

/// Other programs read .mcp.json too, and have keys and units of their own.
void warn_of_foreign_keys(const Field& entry, std::vector<std::string>& warnings) {
  warn_of_keys_beside(known_keys(), entry, warnings);
  if (const auto oauth = entry.find("oauth"); oauth && oauth->value().is_object())
    warn_of_keys_beside(oauth_keys(), *oauth, warnings);
  if (const auto timeout = entry.find("timeout");
      timeout && milliseconds_in(*timeout) < min_foreign_timeout)
    warnings.push_back(timeout->place() + " has no effect; give milliseconds, from 1000");
}

/// Such as a URL's complaint, which quotes it.
std::string with_variables_named(std::string text, const std::vector<std::string>& variables) {
  for (const std::string& name : variables) {
    const char* value = std::getenv(name.c_str());
    if (value && std::string_view{value}.size() >= 8)
      boost::replace_all(text, value, "${" + name + '}');
  }
  return text;
}

}  // namespace

std::optional<ConfiguredServer> read_server_entry(const Field& entry, std::string name,
                                                  const SettingsFile& file,
                                                  std::vector<std::string>& warnings) {
  const bool is_own = file.dialect == Dialect::tenter;
  ConfiguredServer server{.spec = {.name = std::move(name)}, .source = file.path};
  try {
    is_own ? entry.allow_only(known_keys()) : entry.reject_misspelt(known_keys());
    if (is_turned_off(entry)) return std::nullopt;
    if (!is_own && file.trusted) warn_of_foreign_keys(entry, warnings);
    ServerEntryReader{server, file.dialect}.read(entry);
    if (server.problem.empty()) entry.checked([&] { return McpServer{server.spec}; });
  } catch (const UsageError& mistake) {
    server.problem = with_variables_named(mistake.what(), server.variables);
    if (is_own) throw UsageError{server.problem};
    boost::erase_first(server.problem, entry.place());
    server.problem.erase(0, server.problem.find_first_not_of(".: "));
  }
  return server;
}

void add_server(const Field& entry, ConfiguredServer server, Settings& settings) {
  if (settings.servers.size() == max_servers)
    entry.reject("there are over 100 servers; remove some");
  if (!server.problem.empty()) {
    settings.warnings.push_back(fmt::format("{} is left out: {}", entry.place(), server.problem));
  } else {
    const std::string prefix = McpServer{server.spec}.prefix();
    for (const ConfiguredServer& other : settings.servers) {
      if (!other.problem.empty() || McpServer{other.spec}.prefix() != prefix) continue;
      entry.reject(fmt::format("its tools would start with {}, like those of {}; rename one",
                               prefix, other.spec.name));
    }
  }
  settings.servers.push_back(std::move(server));
}

}  // namespace tenter
