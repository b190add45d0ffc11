#include <csignal>

#include "app/decisions.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

const Strings bypass_json{"--permission-mode", "bypassPermissions", "--output", "json"};

/// A process id means nothing outside the sandbox, but a lock does.
const std::string holds_lock = "flock lock sh -c 'echo >ready; sleep 600' & wait";

}  // namespace

TEST_CASE("text output has the answer on stdout and progress on stderr") {
  const Cli cli;
  const Finished run = cli.run_script(R"([{"text": "Thinking.", "calls": [{)" +
                                      write_call("a\x1b[2J") + R"(}]}, {"text": "答案"}])");
  CHECK(run.code == 0);
  CHECK(run.out == "答案\n");
  CHECK_THAT(run.err, has("Thinking.") && has("write_file a\\x1b[2J") &&
                          has("denied by mode:default") && has("--permission-mode") &&
                          !has("\x1b"));
  CHECK(fs::is_empty(cli.workspace.root()));
}

TEST_CASE("the command talks to a server with the key and hides it from commands") {
  const TestServer server{
      in_turn({call_reply("run_command", R"({"command":"env; cat /proc/$PPID/environ"})"),
               text_reply("Done.")})};
  Cli cli;
  cli.home.write(".config/tenter/settings.json",
                 R"({"riskGuard": false, "redactSecrets": false, "sandbox": {"mode": "off"}})");
  cli.options.input =
      "\xEF\xBB\xBF"
      "From stdin";
  cli.options.environment.insert(
      cli.options.environment.end(),
      {"OPENAI_API_KEY=sk-secret", "TENTER_MODEL=openai:a:b", "OPENAI_BASE_URL=" + server.url()});
  const Finished run = cli.tenter({"run", "-", "--permission-mode", "bypassPermissions", "--output",
                                   "json", "--context-tokens", "50"});

  json::object result = run.object();
  CHECK(result.erase("session_id") == 1);
  CHECK(
      result ==
      json::parse(
          R"({"status":"completed","reason":"answered","text":"Done.","steps":2,"usage":{"input_tokens":200,"output_tokens":20}})"));
  CHECK_THAT(run.err, has("the context has 50"));
  const Request last = server.requests().at(1);
  CHECK_THAT(last.head, has("Bearer sk-secret"));
  CHECK_THAT(last.body, has(R"("model":"a:b")") && has(R"("content":"From stdin")") &&
                            has("TENTER_MODEL") && !has("sk-secret"));
}

TEST_CASE("piped input is added to the prompt") {
  const TestServer server{in_turn({text_reply("Done.")})};
  const Cli cli;
  const auto [producer, flag, prompt] = GENERATE(table<std::string, std::string, std::string>({
      {R"(printf '\357\273\277a\n'; sleep 0.1; printf 'caf\351')", "",
       "Explain.\n\n<stdin>\na\ncaf\uFFFD\n</stdin>"},
      {"echo", "", "Explain."},
      {"sleep 3.5; echo a", "", "Explain.\n\n<stdin>\na\n</stdin>"},
      {"echo a", "--wait-for-stdin", "Explain.\n\n<stdin>\na\n</stdin>"},
  }));
  const std::string script =
      fmt::format(R"(cd "$1"; ({}) | "$0" run Explain. --model openai:m --base-url {} {})",
                  producer, server.url(), flag);
  const Finished run =
      Program{{"bash", "-c", script, TENTER_PROGRAM, cli.workspace.root()}, cli.options}.finish();
  CHECK(json::parse(server.requests().at(0).body).at_pointer("/messages/1/content") ==
        prompt.c_str());
  CHECK_THAT(run.err, !has("warning"));
}

TEST_CASE("the model reads the files of a skill that it has loaded, and no others") {
  const Cli cli;
  for (const char* name : {"store/pdf", ".claude/skills/csv"}) {
    cli.home.write(name + "/SKILL.md"s, "---\ndescription: A.\n---\nBody.");
    cli.home.write(name + "/docs/forms.md"s, "FORMS");
  }
  for (const char* file :
       {"store/pdf-2/a", "store/pdf/.env", "store/pdf/a.log", "store/pdf/.git/a"})
    cli.home.write(file, "FORMS HIDDEN");
  cli.home.write(".gitignore", "*");
  fs::create_symlink(cli.home / "store/pdf", cli.home / ".claude/skills/pdf");
  fs::create_symlink("../pdf-2", cli.home / "store/pdf/out");
  cli.workspace.write(".claude/settings.json", R"j({"permissions": {"deny": ["Read(*.log)"]}})j");
  const std::string pdf = cli.home / "store/pdf/";
  const std::string forms = pdf + "docs/forms.md";
  const auto results_of = [&](const Strings& calls, Strings flags) {
    flags.insert(flags.end(), {"--output", "stream-json"});
    const Finished run = cli.run_script(script_of(calls), flags);
    CHECK_THAT(run.out, !has("HIDDEN"));
    return of_type(json_lines(run.out), "tool_finished");
  };

  Strings calls{read_call(forms),
                R"("tool": "load_skill", "args": {"name": "PDF"})",
                read_call("~/.claude/skills/pdf/docs/forms.md"),
                read_call(pdf, "list_files"),
                R"("tool": "search", "args": {"pattern": "FORMS", "path": ")" + pdf + "\"}",
                read_call(pdf + "out/a"),
                read_call(pdf + "../pdf-2/a"),
                read_call(pdf + ".git/a"),
                read_call("~/.claude/skills/csv/docs/forms.md"),
                write_call(forms),
                read_call(pdf + "a.log"),
                read_call(pdf + ".env")};
  const auto first = results_of(calls, {});
  CHECK(texts_at(first, "outcome") == Strings{"error", "ok", "ok", "ok", "ok", "error", "error",
                                              "error", "error", "error", "denied", "denied"});
  CHECK(first.at(2).at("result") == "FORMS");
  CHECK_THAT(text_at(first.at(3), "result"), has(forms));
  CHECK_THAT(text_at(first.at(4), "result"), has(forms + ":1:FORMS"));
  CHECK_THAT(cli.tenter({"audit", cli.latest(), "--json"}).out, has('"' + pdf + "docs/forms.md"));

  calls.assign(calls.size() + 2, read_call(forms));
  CHECK(results_of(calls, {"--continue"}).at(0).at("result") == "FORMS");
  CHECK(results_of({read_call(forms)}, {"--skill", "pdf"}).at(0).at("result") == "FORMS");
  CHECK(results_of({read_call(forms)}, {}).at(0).at("outcome") == "error");
}

TEST_CASE("the exit code is the same for every output") {
  const Cli cli;
  const ClosedPort nobody;
  const std::string output = GENERATE("text", "json", "stream-json");

  const Finished limited =
      cli.run_script(script_of({write_call("a")}), {"--max-steps", "1", "--output", output});
  CHECK(limited.code == 3);
  const Finished refused = cli.tenter({"run", "Go.", "--model", "openai:m", "--base-url",
                                       nobody.url(), "--max-retries", "0", "--output", output});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, has("check that the server is running"));
  if (output == "text") return;
  CHECK(json_lines(limited.out).back().at("status") == "limit");
  CHECK(json_lines(refused.out).back().contains("error"));
  CHECK(json_lines(limited.out).size() == (output == "json" ? 1 : 5));
}

TEST_CASE("wrong usage exits 2 and says what to do") {
  const auto [arguments, advice] = GENERATE(table<Strings, std::string>({
      {{"run", "Go."}, "--model"},
      {{"run", "Go.", "--model", "gpt"}, "openai:NAME"},
      {{"run", "Go.", "--model", "script:missing.json"}, "missing.json"},
      {{"run", "Go.", "--model", "openai:m", "--base-url", "localhost:1"}, "http://"},
      {{"run", "--model", "openai:m", "--base-url", "http://localhost:1"}, "no prompt"},
      {{"run", "Go.", "--max-steps", "0"}, "--max-steps"},
      {{"run", "Go.", "--output", "xml"}, "stream-json"},
      {{"run", "Go.", "--permission-mode", "yolo"}, "acceptEdits"},
      {{"run", "Go.", "--nonsense"}, "--help"},
  }));
  const Finished run = Cli{}.tenter(arguments);
  CHECK(run.code == 2);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, has(advice));
}

TEST_CASE("a signal cancels the run and leaves no process and a full audit log") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json", R"({"auditLog": "audit.jsonl"})");
  Program program{
      cli.scripted(script_of({command_call(cli.in_shared(holds_lock))}), cli.sharing(bypass_json)),
      cli.options};
  await_file(cli.shared / "ready");
  program.signal(GENERATE(SIGINT, SIGTERM));

  const Finished run = program.finish();
  CHECK(run.code == 130);
  CHECK(run.object().at("status") == "cancelled");
  CHECK(shell(cli.shared.root(), "flock -w 20 lock echo free") == "free\n");
  CHECK(texts_at(json_lines(cli.home.read(".config/tenter/audit.jsonl")), "outcome") ==
        Strings{"cancelled"});
}

TEST_CASE("a command does not outlive a killed tenter") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json", GENERATE("{}", R"({"sandbox": {"mode": "off"}})"));
  const Program program{
      cli.scripted(script_of({command_call(cli.in_shared(holds_lock))}), cli.sharing(bypass_json)),
      cli.options};
  await_file(cli.shared / "ready");
  program.signal(SIGKILL);
  CHECK(shell(cli.shared.root(), "flock -w 20 lock echo free") == "free\n");
}

}  // namespace tenter::test
