#include <tenter/tools/redaction.hpp>

#include "support/guard_rig.hpp"

namespace tenter::test {
namespace {

// Made up, and put together here so that no scanner takes this file for a leak.
const std::string body = repeat("aB3d", 9);
const std::string token = "ghp_" + body;
const std::string pem_line = repeat("MIIE+w/9", 8);
const std::string pem_start =
    "-----BEGIN RSA "
    "PRIVATE KEY-----";
const std::string pem_end =
    "-----END RSA "
    "PRIVATE KEY-----";

std::string redacted(const std::string& text) {
  HookManager hooks;
  hooks.register_hook(redact_secrets_hook({{"our-own-value", "short"}}));
  return Loop{}.run(hooks.execute_after_tool("any", {}, ToolResult::ok(text)));
}

}  // namespace

TEST_CASE("arguments are redacted wherever the secret stands, and no command hides in a key") {
  HookManager hooks;
  hooks.register_hook(redact_secrets_hook());
  const std::string key = pem_start + '\n' + pem_line + '\n' + pem_line + "\nAB12==\n" + pem_end;
  const json::object args{{"deep", json::array{json::object{{token, "x " + token}}}},
                          {"aws_secret_access_key", repeat("aB3/", 10)},
                          {"content", key},
                          {"count", 3}};
  const json::object shown = hooks.redacted_args(args);
  CHECK_THAT(json::serialize(shown), !has(body) && !has("aB3/") && has(R"("count":3)"));
  CHECK(shown.at("content") == "[REDACTED-SECRET:private-key]");

  const std::string decoy =
      GENERATE_COPY(pem_start + "\nComment: x; touch planted\n" + pem_line + '\n' + pem_end,
                    pem_start + '\n' + pem_line + "\ntouch planted\n" + pem_end,
                    pem_line + "; touch planted; echo " + pem_end);
  CHECK_THAT(hooks.redacted(decoy), has("touch planted") && !has(pem_line));
}

TEST_CASE("keys of well-known formats give way to a marker") {
  const std::string key = GENERATE_COPY(
      as<std::string>{}, token, "github_pat_" + body, "glpat-" + body, "sk-ant-api03-" + body,
      "sk-proj-" + body + "_-x", "sk-" + body, "AKIA" + repeat("A1", 8), "AIza" + body.substr(1),
      "xoxb-123-" + body, "sk_live_" + body, "npm_" + body, "hf_" + body,
      "eyJ" + body + ".eyJ" + body + '.' + body, "our-own-value"s,
      pem_start + '\n' + pem_line + "\nQQ==\n" + pem_end,
      pem_start + "\r\nProc-Type: 4,ENCRYPTED\r\n\r\n" + pem_line + "\r\n" + pem_end,
      pem_start + "\\n" + pem_line + "\\n" + pem_end,
      pem_start + "\nk.pem:2:" + pem_line + "\nk.pem:3:" + pem_end,
      pem_start + '\n' + pem_line + '\n' + pem_line, pem_line + "\nQQ==\n" + pem_end);
  const std::string result = redacted("a=\"" + key + "\"; rest");
  CHECK_THAT(result, Catch::Matchers::Matches(R"(a="\[REDACTED-SECRET:[a-z-]+\]"; rest)"));
}

TEST_CASE("a key is found in the forms that programs print") {
  const std::string text = GENERATE_COPY("\x1b[31m" + token, "a%3D" + token, "TOKEN_" + token,
                                         "1:" + pem_start + "\n2-" + pem_line + "\n3-" + pem_line,
                                         pem_start + "^M$\n" + pem_line + "^M$\n",
                                         "MIIEow"
                                         "IBAAKC" +
                                             pem_line + '\n' + pem_line);
  CHECK_THAT(redacted(text), has("REDACTED") && !has("aB3d") && !has("+w/9"));
}

TEST_CASE("a secret that only its name gives away keeps that name") {
  CHECK(redacted("aws_secret_access_key = " + body + "/x+Z\n") ==
        "aws_secret_access_key = [REDACTED-SECRET:aws-secret-key]\n");
}

TEST_CASE("ordinary code is left alone") {
  const std::string code =
      "password = get_password()\nkey = os.environ['OPENAI_API_KEY'] # "
      "short\nclass=\"sk-fading-circle-animation-long-name\"\n"
      "if line == \"" +
      pem_start + "\": skip()\nend = \"" + pem_end +
      "\"\n"
      "task-" +
      body + " commit " + repeat("0a1b", 10) + " sha512-" + pem_line +
      "==\n"
      "-----BEGIN CERTIFICATE-----\n" +
      pem_line + "\n-----END CERTIFICATE-----\n";
  CHECK(redacted(code) == code);
}

TEST_CASE("no part of a key reaches the model or an event or a log") {
  CallRig rig;
  const ScopedVariable own{"OPENAI_API_KEY", "local-" + body};
  rig.hooks.register_hook(after_tool(
      "leaky", [](const AfterToolContext& call) { throw std::runtime_error{call.result()}; }));
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write("keys", token + " local-" + body + '\n');
  rig.call("read_file", {{"path", "keys"}});
  rig.call("search", {{"pattern", "ghp"}});
  rig.run_command("cat keys; false");
  rig.run_command("for i in $(seq 2000); do cat keys; done");  // cut in the middle
  for (const std::string& result : rig.results())
    CHECK_THAT(result, has("github-token") && has("own-key") && !has("aB3d"));
  for (const json::object& event : rig.events) CHECK_THAT(json::serialize(event), !has("aB3d"));
  CHECK_THAT(rig.log.text(), has("leaky") && !has("aB3d"));
}

TEST_CASE("a secret file's values are redacted before any command has run") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write("api/.env", "DB_PASSWORD=correct-horse-battery\n");
  rig.workspace.write("a.js", "connect('correct-horse-battery')\n");
  const bool reads = GENERATE(true, false);
  const std::string result = reads ? rig.call("read_file", {{"path", "a.js"}})
                                   : rig.call("search", {{"pattern", "connect"}});
  CHECK_THAT(result, has("connect('" + redaction_marker("secret-file") + "')"));
}

TEST_CASE("a file of settings loses its secrets, and keeps the rest") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write(".envrc",
                      "export STRIPE_KEY=hush-1-hush\nexport GH_TOKEN=$(gh auth token)\n");
  rig.workspace.write(".npmrc",
                      "//npm.test/:_authToken=hush-2-hush\n//b.test/:_authToken=${NPM}\n");
  const std::string plain = "ami = \"ami-0abc1234def567890\"\npartition_key = \"customer_id\"\n";
  rig.workspace.write("prod.tfvars", plain + "db_password = \"hush-3-hush\"\n");
  shell(rig.workspace.root(), "git init -q; git remote add o https://bob:hushhush@git.test/a");
  CHECK_THAT(rig.call("read_file", {{"path", "prod.tfvars"}}), has(plain) && !has("hush"));
  CHECK_THAT(rig.run_command("grep -H . .envrc .npmrc prod.tfvars; git remote -v"),
             has("$(gh auth token)") && has("${NPM}") && has("customer_id") && has("@git.test/a") &&
                 !has("hush"));
}

TEST_CASE("a password is redacted whatever its form, unless it is an everyday word") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write(
      ".env",
      "ADMIN_PASSWORD=swordfish\nAPI_SECRET=/k9XqT2mLp/8vRw4Zs\nDB_USER=shopfront\n"
      "DB_PASSWORD=shopfront\nPG_PASSWORD=postgres\nSSH_KEY=/home/bob2/myKeys/id\n");
  const std::string marker = redaction_marker("secret-file");
  CHECK(rig.run_command("cut -d= -f2 .env") ==
        marker + '\n' + marker + "\nshopfront\nshopfront\npostgres\n/home/bob2/myKeys/id\n");
  for (const std::string user : {"al", "bob", "carl"})
    CHECK_THAT(rig.run_command(". ./.env; echo " + user + ":$API_SECRET | base64"), has(marker));
}

TEST_CASE("large secret files crowd out no .env, and the user hears of the limit") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  for (int i = 0; i < 9; ++i)
    rig.workspace.write(std::to_string(i) + ".tfstate", std::string(1U << 20U, ' '));
  rig.workspace.write("api/.env", "DB_PASSWORD=correct-horse-battery\n");
  CHECK_THAT(rig.run_command("cut -d= -f2 api/.env"), has("REDACTED"));
  CHECK_THAT(rig.log.text(), has("too large secret or denied files"));
}

TEST_CASE("colour codes inside a secret do not hide it") {
  const std::string red = "\x1b[01;31m\x1b[K";
  for (const std::size_t at : {2U, 10U, 36U})
    CHECK(redacted(std::string{token}.insert(at, red)) == redaction_marker("github-token"));
  CHECK(redacted("our-own" + red + "-value") == redaction_marker("own-key"));
  CHECK(redacted(red + "FAIL") == red + "FAIL");

  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write(".env", "DB_PASSWORD=hunter2hunter2xyzzy\n");
  CHECK(rig.run_command("cat .env | grep --color=always 2h") ==
        "DB_PASSWORD=" + redaction_marker("secret-file") + '\n');
}

TEST_CASE("a diff may end in a colour code") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  shell(rig.workspace.root(), new_repository + "touch .env; git add .env");
  rig.workspace.write(".env", "DB_PASSWORD=hunter2hunter2xyzzy\n");
  CHECK_THAT(rig.run_command(R"(git diff .env; printf '\033[0m')"),
             has("+DB_PASSWORD=") && !has("hunter2"));
}

TEST_CASE("old secrets are learned even if git has failed once") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  shell(rig.workspace.root(), new_repository + R"(echo DB_PASSWORD=hunter2hunter2xyzzy >.env
    git add .env; git commit -qm a; git rm -q .env; git commit -qm b; mv .git/objects .git/away)");
  rig.run_command("git log");
  shell(rig.workspace.root(), "mv .git/away .git/objects");
  CHECK(rig.run_command("git log -p | grep -o 'hunter.*' | head -1") ==
        redaction_marker("secret-file") + '\n');
}

TEST_CASE("a shadow hook's audit log has no secret either") {
  CallRig rig;
  const Scratch logs;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.hooks.register_hook(audit_log_hook(logs / "audit.jsonl").as_shadow());
  rig.run_command(": " + token);
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK_THAT(logs.read("audit.jsonl"), has("github-token") && !has(body));
}

TEST_CASE("a marker is never written over the key") {
  CallRig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write("config", "a=1\nkey=" + token);
  const std::string seen = rig.call("read_file", {{"path", "config"}});
  CHECK_THAT(rig.call("write_file", {{"path", "config"}, {"content", seen}}), has("patch_file"));
  CHECK_THAT(
      rig.call("patch_file", {{"path", "config"}, {"old_string", "a=1"}, {"new_string", seen}}),
      has("marker"));
  CHECK_THAT(rig.call("patch_file",
                      {{"path", "config"}, {"old_string", seen}, {"new_string", seen + "\n"}}),
             has("marker"));
  CHECK_THAT(rig.run_command("cat >config <<'E'\n" + seen + "\nE"), has("marker"));
  rig.call("patch_file", {{"path", "config"}, {"old_string", "a=1"}, {"new_string", "a=2"}});
  CHECK(rig.workspace.read("config") == "a=2\nkey=" + token);
}

}  // namespace tenter::test
