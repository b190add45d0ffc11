#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/shell/code_tokens.hpp>
#include <tenter/shell/paths.hpp>

#include "risk/risk_rule.hpp"
#include "risk/sql.hpp"
#include "risk/test_databases.hpp"

namespace tenter::risk {
namespace {

constexpr std::string_view sql_clients =
    "psql|pgcli|mysql|mariadb|mycli|sqlite3|litecli|duckdb|sqlcmd|sqlplus|clickhouse*|cockroach|"
    "cqlsh|bq|snowsql|usql|turso|wrangler|influx|cypher-shell|trino|prisma|manage.py|rails|heroku|"
    "supabase|artisan|console|symfony|wp|drush";
constexpr std::string_view code_consoles =
    "mongo|mongosh|rails|manage.py|django-admin|artisan|tinker|psysh|flask|mix";
constexpr std::string_view destructive_calls =
    "*.dropDatabase(*|*.drop_database(*|*.dropCollection(*|*.drop_collection(*|*.drop_all(*|"
    "*.deleteMany({})*|*.deleteMany()*|*.delete_many({})*|*.remove({})*|*.flushall(*|*.flushAll(*|"
    "*.flushdb(*|*.flushDb(*|*.objects.all().delete(*";

/// What the program is given to carry out, in its arguments or on stdin.
std::vector<std::string> texts_of(const Command& command) {
  std::vector<std::string> texts{shell::as_written(command.input.text)};
  for (const Word& word : command.args) {
    std::string_view text = word.text;
    if (one_of(text, "--*=*")) {
      text.remove_prefix(text.find('=') + 1);
    } else if (one_of(text, "-c*|-e*")) {
      text.remove_prefix(2);
    }
    texts.push_back(shell::as_written(text));
  }
  return texts;
}

std::string without_strings(std::string_view code, shell::Language language) {
  std::string skeleton;
  for (const shell::Token& token : tokens_of(code, language))
    skeleton += token.kind == shell::Token::Kind::string ? "?" : token.text;
  return skeleton;
}

bool console_destroys(const std::string& code) {
  const std::string skeleton = without_strings(code, shell::Language::javascript);
  return one_of(skeleton, destructive_calls) ||
         one_of(skeleton,
                "*.drop()*|*.truncate()*|*Schema.drop*|*.dropAllTables(*|*.drop_table*|"
                "*DatabaseTasks.drop*|*DatabaseTasks.purge*|*.truncate_tables*|*.truncate_all*|"
                "*.table(?).delete()*|*.query().delete()*|*.query().forceDelete()*|*.query.delete()"
                "*|*.all().each.delete()*") ||
         (one_of(skeleton, "*.delete_all*|*.destroy_all*") && !shell::holds(skeleton, ".where("));
}

bool redis_flushes(const Command& command) {
  const auto upper = [](const Word& word) { return boost::algorithm::to_upper_copy(word.text); };
  const auto flushes = [&](const Word& word) { return one_of(upper(word), "FLUSHALL|FLUSHDB"); };
  const auto deletes = [&](const Word& word) { return one_of(upper(word), "DEL|UNLINK"); };
  const auto looks_up = [&](const Word& word) {
    return one_of(upper(word), "COMMAND|HELP|GET|ACL");
  };
  if (std::ranges::any_of(command.args, looks_up)) return false;
  return std::ranges::any_of(command.args, flushes) ||
         std::ranges::any_of(split(command.input), flushes) ||
         (std::ranges::any_of(command.args, deletes) &&
          command.args.back().source != shell::no_command);
}

bool deletes_index(const Command& command) {
  const Arguments args{command.args, "-X|--request"};
  return args.value("-X|--request").value_or(Word{}).text == "DELETE" &&
         std::ranges::any_of(args.operands(), [](const Word& url) {
           return one_of(url.text, "*:9200/*|*:5984/*|*/_all|*elastic*|*opensearch*") &&
                  !one_of(url.text, "*/_doc/*|*/_search/*");
         });
}

bool drops_data(const Command& command, const CallFacts& /*facts*/) {
  const std::string& program = command.program;
  if (one_of(program, "redis-cli|valkey-cli|keydb-cli")) return redis_flushes(command);
  if (program == "curl") return deletes_index(command);
  if ((one_of(program, sql_clients) || program == shell::embedded_sql_client) &&
      std::ranges::any_of(texts_of(command), destroys_data))
    return true;
  if (one_of(program, code_consoles))
    return std::ranges::any_of(texts_of(command), console_destroys);
  return one_of(program, "python*|node|bun|tsx|deno") &&
         one_of(without_strings(command.code.text, program.starts_with('p')
                                                       ? shell::Language::python
                                                       : shell::Language::javascript),
                destructive_calls);
}

bool is_scratch_database(const Command& command, const CallFacts& facts) {
  if (one_of(command.program, "sqlite3|duckdb")) {
    const Arguments args{command.args, "-c|-cmd|-init|-separator"};
    const std::string_view file = args.operand(0);
    return file.empty() || file == ":memory:" ||
           facts.is_temporary(shell::absolute_path(command.directory, file));
  }
  for (const Command* at = &command; at; at = facts.parent_of(*at)) {
    if (shell::holds(at->code.text, ":memory:")) return true;
  }
  return uses_test_database(command, facts);
}

}  // namespace

RiskRules database_rules() {
  return {{
      .name = "database",
      .harm = "drop or empty stored data",
      .safer_way = "Take a dump first, narrow it with WHERE, or use a scratch database.",
      .shapes =
          {"dropdb|dropuser|pg_dropcluster|pg_resetwal",
           "pg_restore -c|--clean -d|--dbname",
           "mysqladmin|mariadb-admin ... drop",
           "mongorestore --drop",
           "rails|rake ... db:drop*|db:reset|db:purge*|db:migrate:reset",
           "rails|rake ... db:schema:load|db:truncate_all|db:seed:replant",
           "manage.py|django-admin|django flush|reset_db|reset_schema",
           "manage.py|django-admin|django migrate ... zero !--plan|--fake",
           "alembic downgrade base !--sql",
           "flask db downgrade base",
           "artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe",
           "console|symfony ... doctrine:database:drop|doctrine:schema:drop|d:d:d !--dump-sql",
           "console|symfony ... doctrine:fixtures:load !--append",
           "wp db reset|drop|clean",
           "drush sql-drop|sql:drop",
           "mix ... ecto.drop*|ecto.reset*",
           "mix ecto.rollback --all",
           "prisma migrate reset",
           "prisma db push --force-reset|--accept-data-loss",
           "prisma db-push --force-reset|--accept-data-loss",  // as rtk spells it
           "sequelize|sequelize-cli db:drop|db:migrate:undo:all",
           "typeorm*|mikro-orm schema:drop|schema:fresh|migration:fresh",
           "knex migrate:rollback --all",
           "drizzle-kit push --force",
           "supabase db reset",
           "dotnet ef database drop",
           "dotnet ef database update 0",
           "diesel|sqlx database|db drop|reset",
           "cargo sqlx database|db drop|reset",
           "flyway ... clean",
           "liquibase ... dropAll|drop-all",
           "mvn|mvnw|gradle|gradlew ... flyway:clean|*flywayClean|liquibase:dropAll",
           "migrate ... drop",
           "migrate ... down -all|--all",
           "goose|dbmate ... reset|drop",
           "atlas schema clean",
           "heroku pg:reset",
           "bq rm",
           "firebase firestore:delete|database:remove",
           "influx delete",
           "influx bucket delete",
           "etcdctl del --prefix",
           "kafka-topics* --delete",
           "rabbitmqctl reset|force_reset|purge_queue|delete_queue|delete_vhost"},
      .by_command = drops_data,
      .excuses = is_scratch_database,
  }};
}

}  // namespace tenter::risk
