#include "risk/test_databases.hpp"

#include <array>
#include <map>

#include <tenter/shell/paths.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

using shell::holds;

constexpr std::string_view database_variables = "DATABASE_URL|DB_URL|DB_CONNECTION|DB_DATABASE";

/// An application, in one of its environments.
struct Project {
  const CallFacts& facts;
  std::string folder;
  std::string environment;

  [[nodiscard]] std::optional<std::string> read(std::string_view name) const {
    return facts.read(shell::absolute_path(folder, name));
  }

  [[nodiscard]] bool mentions(std::string_view files, std::string_view text) const {
    while (!files.empty()) {
      if (holds(read(take_field(files, "|")).value_or(""), text)) return true;
    }
    return false;
  }

  /// The lines of a dotenv file that say which database is meant.
  [[nodiscard]] std::map<std::string, std::string> database_in(std::string_view file) const {
    std::map<std::string, std::string> settings;
    const std::string text = read(file).value_or("");
    for (std::string_view line : lines_of(without_bom(text))) {
      line = trimmed(line);
      if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
      const std::string name{trimmed(take_field(line, "="))};
      std::string value{trimmed(line.substr(0, line.find(" #")))};
      std::erase_if(value, [](char c) { return holds("'\"", c); });
      if (one_of(name, database_variables)) settings[name] = std::move(value);
    }
    return settings;
  }

  /// Whether the file names a database, and another one than `.env` does.
  [[nodiscard]] bool names_other_database(const std::string& file) const {
    auto usual = database_in(".env");
    return std::ranges::any_of(database_in(file), [&](const auto& setting) {
      const auto& [name, value] = setting;
      const bool has_default = name == "DB_CONNECTION" && usual[name].empty();
      return !value.empty() && !has_default && value != usual[name];
    });
  }

  [[nodiscard]] bool overrides_database() const {
    return names_other_database(".env." + environment) ||
           names_other_database(".env." + environment + ".local");
  }
};

/// Laravel takes `.env` if the environment has no file, and neither if its configuration is cached.
bool laravel_separates(const Project& project) {
  return project.names_other_database(".env." + project.environment) &&
         !project.read("bootstrap/cache/config.php");
}

bool symfony_separates(const Project& project) {
  return project.overrides_database() ||
         project.mentions("config/packages/doctrine.yaml|config/packages/test/doctrine.yaml",
                          "dbname_suffix");
}

/// `database.yml` has an entry for each environment, but `DATABASE_URL` wins over it.
bool rails_separates(const Project& project) {
  return !project.database_in(".env").contains("DATABASE_URL") || project.overrides_database();
}

/// These take the whole configuration if it has no entry for the environment.
bool node_separates(const Project& project) {
  constexpr std::string_view files =
      "knexfile.js|knexfile.ts|knexfile.cjs|knexfile.mjs|config/config.json|config/config.js|"
      "config/database.js";
  return project.mentions(files, project.environment + ':') ||
         project.mentions(files, project.environment + "\":");
}

struct Framework {
  std::string_view programs;
  /// The variables and options that choose the environment.
  std::string_view variables;
  std::string_view options;
  /// Null if every project has a database for tests.
  bool (*separates)(const Project&);
  /// From the folder of its script to the project's; empty if it runs in the project's.
  std::string_view from_script;
};

constexpr auto frameworks = std::to_array<Framework>({
    {"artisan", "APP_ENV", "--env", laravel_separates, "."},
    {"console", "APP_ENV", "-e|--env", symfony_separates, ".."},
    {"symfony", "APP_ENV", "-e|--env", symfony_separates},
    {"rails|rake", "RAILS_ENV|RACK_ENV", "-e|--environment", rails_separates},
    {"mix", "MIX_ENV", "", nullptr},
    {"knex|sequelize|sequelize-cli", "NODE_ENV", "--env", node_separates},
});

/// Empty unless all that the command and its wrappers say points to a test environment.
std::string test_environment(const Framework& framework, const Command& command,
                             const CallFacts& facts) {
  Words names = Arguments{command.args, framework.options}.values(framework.options);
  for (const Command* at = &command; at; at = facts.parent_of(*at)) {
    for (const Word& word : at->words) {
      std::string_view value = word.text;
      const std::string_view name = take_field(value, "=");
      if (!shell::is_assignment(word.text)) continue;
      if (one_of(name, framework.variables)) names.push_back({std::string{value}});
      if (one_of(name, "DATABASE_URL|DB_URL|DB_DATABASE") && !one_of(value, "*test*|*:memory:*"))
        return {};
    }
  }
  const auto is_test = [](const Word& name) { return one_of(name.text, "test|testing"); };
  return !names.empty() && std::ranges::all_of(names, is_test) ? names.front().text : "";
}

std::string project_folder(const Framework& framework, const Command& command) {
  const std::string& script = command.words[command.assignments].text;
  if (framework.from_script.empty() || !holds(script, '/')) return command.directory;
  return shell::absolute_path(command.directory,
                              script + "/../" + std::string{framework.from_script});
}

}  // namespace

bool uses_test_database(const Command& command, const CallFacts& facts) {
  // What a console runs stays in the console's environment, so the outermost decides.
  const Command* outermost = nullptr;
  const Framework* framework = nullptr;
  for (const Command* at = &command; at; at = facts.parent_of(*at)) {
    for (const Framework& known : frameworks) {
      if (!one_of(at->program, known.programs)) continue;
      outermost = at;
      framework = &known;
    }
  }
  if (!outermost) return false;
  const Project project{facts, project_folder(*framework, *outermost),
                        test_environment(*framework, *outermost, facts)};
  return !project.environment.empty() && (!framework->separates || framework->separates(project));
}

}  // namespace tenter::risk
