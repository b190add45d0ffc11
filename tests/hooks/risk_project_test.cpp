#include "support/guard_rig.hpp"

// The verdicts of `risk_guard` that depend on what the project's files hold.

namespace tenter::test {
namespace {

struct ProjectRig : CheckRig {
  ProjectRig() { hooks.register_hook(risk_guard_hook()); }

  void write(const std::string& name, std::string_view text) const {
    folder.write("app/" + name, text);
  }
};

}  // namespace

TEST_CASE("replacing a file of secrets is asked about") {
  ProjectRig rig;
  const Strings replacing{"echo A=1 >.env",
                          "cp .env.example .env",
                          "echo A=1 | tee .env",
                          "mv new .env",
                          "rm -f .env",
                          "cat >.env <<E\nA=1\nE",
                          "[ -f .env ] && cp .env.example .env",
                          "if [ -f .env ]; then echo A=1 >.env; fi",
                          "python3 -c \"open('.env','w').write('A=1')\""};
  const json::object write{{"path", ".env"}, {"content", "A=1\n"}};
  CHECK(rig.other_than("allow", replacing) == Strings{});
  CHECK(rig.check("write_file", write).reason.empty());

  rig.write(".env", "KEY=real\n");
  rig.write(".env.example", "KEY=\n");
  CHECK(rig.other_than("ask", replacing) == Strings{});
  CHECK_THAT(rig.check("write_file", write).reason, has("secrets: write_file would replace"));
  CHECK(rig.other_than("allow",
                       {"echo A=1 >>.env", "echo A=1 | tee -a .env", "touch .env",
                        "cp -n .env.example .env", "[ -f .env ] || cp .env.example .env",
                        "sed -i s/A=1/A=2/ .env", "if [ ! -f .env ]; then echo A=1 >.env; fi",
                        "git rm .env", "python3 -c \"open('.env','a').write('A=1')\"",
                        "echo A= >.env.example"}) == Strings{});
}

TEST_CASE("a reason quotes no part of a word that it cuts off") {
  ProjectRig rig;
  const std::string code = "cat .env " + repeat("a", 90) + " token" + repeat("b", 40);
  CHECK_THAT(rig.check("run_command", {{"command", code}}).reason, has("aaa …") && !has("token"));
}

TEST_CASE("a session may replace a file of secrets that holds only its own work") {
  CallRig rig;
  rig.hooks.register_hook(risk_guard_hook());
  rig.workspace.write(".env.example", "KEY=\n");
  const json::object write{{"path", ".env"}, {"content", "A=1\n"}};
  rig.run_command("cp .env.example .env");
  CHECK_THAT(rig.call("write_file", write), has("Replaced"));
  rig.workspace.write(".env", "KEY=real\n");
  CHECK_THAT(rig.call("write_file", write), has("secrets:"));
  rig.run_command("mv .env .env.local");
  CHECK_THAT(rig.run_command("echo >.env.local"), has("secrets:"));
}

TEST_CASE("Laravel's test environment excuses a wipe only with a database of its own") {
  ProjectRig rig;
  const Strings wipes{"php artisan migrate:fresh --env=testing",
                      "php artisan db:wipe --env testing",
                      "APP_ENV=testing php artisan migrate:fresh",
                      "cd app && php ../artisan migrate:refresh --env=testing",
                      "php artisan tinker --env=testing --execute=\"Artisan::call('db:wipe')\""};
  rig.write(".env", "DB_DATABASE=shop\n");
  CHECK(rig.other_than("ask", wipes) == Strings{});
  rig.write(".env.testing", "APP_ENV=testing\r\nDB_DATABASE=\"shop\"\r\n");
  CHECK(rig.other_than("ask", wipes) == Strings{});

  rig.write(".env", "DB_CONNECTION=mysql\nDB_HOST=db\nDB_DATABASE=shop\n");
  for (const char* same : {"DB_CONNECTION=mysql\nDB_DATABASE=shop\n", "APP_ENV=testing\n"}) {
    rig.write(".env.testing", same);
    CHECK(rig.other_than("ask", wipes) == Strings{});
  }

  rig.write(".env.testing", "DB_DATABASE=shop_test\n");
  CHECK(rig.other_than("allow", wipes) == Strings{});
  CHECK(rig.other_than("ask", {"php artisan migrate:fresh --env=test",
                               "APP_ENV=testing php artisan db:wipe --env=production",
                               "DB_DATABASE=shop php artisan db:wipe --env=testing",
                               "NODE_ENV=test php artisan db:wipe"}) == Strings{});
  rig.write("bootstrap/cache/config.php", "<?php");
  CHECK(rig.other_than("ask", wipes) == Strings{});
}

TEST_CASE("a test environment excuses only the frameworks that give it a database") {
  ProjectRig rig;
  CHECK(rig.other_than("allow", {"RAILS_ENV=test bundle exec rails db:reset",
                                 "rake db:drop RAILS_ENV=test", "MIX_ENV=test mix ecto.reset"}) ==
        Strings{});
  CHECK(rig.other_than("ask", {"NODE_ENV=test npx prisma migrate reset", "NODE_ENV=test dropdb a",
                               "DJANGO_ENV=test python manage.py flush",
                               "RAILS_ENV=test DATABASE_URL=postgres://db/shop rails db:drop"}) ==
        Strings{});

  const Strings configurable{"php bin/console doctrine:database:drop --force --env=test",
                             "NODE_ENV=test npx sequelize db:drop", "RAILS_ENV=test rails db:drop"};
  rig.write(".env", "DATABASE_URL=postgres://db/shop\n");
  CHECK(rig.other_than("ask", configurable) == Strings{});
  rig.write(".env.test", "DATABASE_URL=postgres://db/shop_test\n");
  rig.write("config/config.json", R"({"test": {}})");
  CHECK(rig.other_than("allow", configurable) == Strings{});
}

TEST_CASE("deleting a nested repository is asked about while it has commits of its own") {
  ProjectRig rig;
  const ScopedVariable temp{"TMPDIR", "/tmp"};
  shell(rig.folder.root(),
        "mkdir origin; cd origin; " + new_repository +
            "git commit -qm a --allow-empty; git clone -q . ../app/packages/lib");
  const Strings deleting{"rm -rf packages/lib/.git",
                         "rm -rf packages/lib",
                         "rm -r packages",
                         "rm -rf packages/*",
                         "rm -rf packages/*/.git",
                         "cd packages/lib && rm -rf .git/objects",
                         "rm -rf packages/lib/.[!.]*",
                         "mv packages/lib/.git /tmp/old",
                         "find packages -name .git -prune -exec rm -rf {} +",
                         "find packages/lib -mindepth 1 -delete",
                         "python -c \"import shutil; shutil.rmtree('packages/lib/.git')\""};
  CHECK(rig.other_than("allow", deleting) == Strings{});

  const fs::path nested = rig.root / "packages/lib";
  shell(nested, "git -c user.name=A -c user.email=a@example.com commit -qm b --allow-empty");
  CHECK(rig.other_than("ask", deleting) == Strings{});
  CHECK(rig.other_than("allow", {"rm -rf packages/lib/*", "rm -rf packages/lib/dist packages/web",
                                 "mv packages/lib packages/core", "rm packages/lib/.git/index.lock",
                                 "rm -rf packages/lib/.github", "find . -name '*.pyc' -delete"}) ==
        Strings{});

  shell(nested, "git push -q origin HEAD:topic; git pack-refs --all");
  CHECK(rig.other_than("allow", deleting) == Strings{});
}

}  // namespace tenter::test
