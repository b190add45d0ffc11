// What a person types at the prompt and sees of a run: commands' output, `!`, `@`, modes and keys.

#include <thread>

#include <tenter/io/strings.hpp>

#include "prompts/command_expansion.hpp"
#include "support/change_rig.hpp"
#include "support/desk.hpp"

namespace tenter::test {
namespace {

std::string command_reply(const std::string& command) {
  return call_reply("run_command", json::serialize(json::object{{"command", command}}));
}

std::string write_reply(const std::string& path) {
  return call_reply("write_file", json::serialize(json::object{{"path", path}, {"content", "x"}}));
}

auto two_subagents_that_run(const std::string& command) {
  return [command](const Request& request, Peer& peer) {
    const bool is_fresh = request.body.find("tool_call_id") == std::string::npos;
    if (request.number > 0) return peer.stream(is_fresh ? command_reply(command) : text_reply("."));
    json::array calls;
    for (const int index : {0, 1}) {
      const json::object function{{"name", "spawn_agent"}, {"arguments", R"({"prompt":"Help."})"}};
      calls.push_back({{"index", index}, {"id", std::to_string(index)}, {"function", function}});
    }
    peer.stream(delta_event({{"tool_calls", calls}}, "tool_calls") + "data: [DONE]\n\n");
  };
}

/// Takes these lines from a pipe.
Finished feed(Desk& desk, const std::string& lines, const Strings& flags = {}) {
  desk.options.terminal = false;
  desk.options.input = lines;
  desk.start(flags);
  return desk.program->finish();
}

Strings settings_flag(const Desk& desk, const std::string& settings) {
  desk.home.write("given.json", settings);
  return {"--settings", desk.home / "given.json"};
}

}  // namespace

TEST_CASE("a command's output is shown live and redacted, and Esc gives it to the model") {
  Desk desk{in_turn({command_reply("bash slow.sh"), text_reply("Fine.")})};
  desk.workspace.write(".env", "DB_PASSWORD=correct-horse-battery\n");
  desk.workspace.write("slow.sh", R"(cat .env
printf -- '-----BEGIN %s KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n' PRIVATE
sleep 0.3
printf '\n\033[31mred\033[0m\033]0;title\a\n'
sleep 600)");
  desk.start({"--permission-mode", "acceptEdits"});
  desk.enter("Go.\r", "DB_PASSWORD=[");
  desk.program->type("\x1b[Adropped");
  desk.program->expect("next> dropped");
  desk.program->type("\x1b");
  desk.program->expect("cancelled after");
  desk.enter("Well?\r", "completed after");
  CHECK(desk.last_prompt() == "Well?");
  CHECK_THAT(desk.server.requests().back().body,
             has("DB_PASSWORD=[") && !has("horse") && !has("MIIEvQ"));
  CHECK_THAT(desk.leave().out, !has("horse") && !has("MIIEvQ") && !has("\x1b]0;"));
}

TEST_CASE("a finished command shows its last lines and the files that it changed") {
  Desk desk{in_turn({command_reply(R"(seq 101 140; printf '9%%\r\033[31mFAIL\033[0m\033[2J\n'; )"
                                   "echo >>old; echo >new; rm gone; exit 1"),
                     text_reply("Fine.")})};
  desk.workspace.write("old", "");
  desk.workspace.write("gone", "");
  desk.options.environment.emplace_back("NO_COLOR=1");
  desk.start({"--permission-mode", "bypassPermissions"});
  desk.enter("Go.\r", "Exit code 1");
  desk.program->expect("│ 140\r\n  │ FAIL\\x1b[2J\r\n");
  desk.program->expect("deleted  gone\r\n  added    new\r\n  modified old");
  desk.program->expect("completed after");
  CHECK_THAT(desk.leave().out, !has("│ 110"));
}

TEST_CASE("a hook that checks results sees a stopped command's output before anybody does") {
  std::string waits;
  Desk desk{[&](const Request& request, Peer& peer) {
    peer.stream(request.number == 0 ? command_reply(waits) : text_reply("Fine."));
  }};
  waits = desk.in_shared("echo $((6 * 7007)); sleep 0.5; echo >ready; sleep 600");
  Strings flags = desk.sharing(settings_flag(desk, R"({"hooks": {"PostToolUseFailure": [{"hooks": [
      {"type": "command", "command": "exit 1", "onFailure": "block"}]}]}})"));
  flags.insert(flags.end(), {"--permission-mode", "bypassPermissions"});
  desk.start(flags);
  desk.enter("Go.\r", "run_command");
  await_file(desk.shared / "ready");
  desk.program->type("\x03");
  desk.program->expect("cancelled after");
  desk.enter("Well?\r", "completed after");
  CHECK_THAT(desk.server.requests().back().body, has("withheld") && !has("42042"));
  CHECK_THAT(desk.leave().out, !has("42042"));
}

TEST_CASE("a typed command and a mention meet the rules, the guards, redaction and undo") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write(".env", "DB_PASSWORD=correct-horse-battery\n");
  desk.workspace.write("denied.txt", "not for the model\n");
  desk.workspace.write("a b.py", "one\ntwo\nthree\n");
  desk.workspace.write("src/c.py", "in a folder\n");
  desk.workspace.write("show.sh", "cat .env");
  const Finished run =
      feed(desk,
           "!echo made | tee made; exit 3\n!bash show.sh\n!touch refused\n"
           "See @a\\ b.py#L2, (@src/) @.env @denied.txt @/etc/passwd, @override and "
           "me@src/c.py\n/audit\n",
           settings_flag(desk, R"j({"permissions": {"deny": ["Read(denied.txt)", "Bash(touch *)"],
                                "defaultMode": "acceptEdits"}})j"));
  CHECK(run.code == 0);
  CHECK_THAT(run.out, has("made\nDB_PASSWORD=[") && !has("horse"));
  CHECK(desk.workspace.contains("made"));
  CHECK_FALSE(desk.workspace.contains("refused"));
  REQUIRE(desk.server.requests().size() == 1);
  CHECK_THAT(desk.last_prompt(), has("Exit code 3\nmade") && has("two\n") && has("src/c.py\n") &&
                                     has("Bash(touch *) denies") && has("Read(denied.txt) denies"));
  CHECK_THAT(desk.last_prompt(), !has("horse") && !has("not for") && !has("three") &&
                                     !has("root:") && !has("in a folder"));
  CHECK_THAT(desk.tenter({"sessions"}).out, has("See @a"));

  CHECK(feed(desk, "/undo\n!echo kept-$((1 + 1))\n",
             {"--continue", "--permission-mode", "acceptEdits"})
            .code == 0);
  CHECK_FALSE(desk.workspace.contains("made"));
  CHECK(feed(desk, "Next.\n", {"--continue"}).code == 0);
  CHECK_THAT(desk.last_prompt(), has("kept-2") && !has("Exit code 3"));
}

TEST_CASE("a mention finds a name whose accents are stored in another form") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write("Scha\u0308tz.md", "from a Mac\n");
  CHECK(feed(desk, "See @Sch\u00e4tz.md.\n").code == 0);
  CHECK_THAT(desk.last_prompt(), has("from a Mac"));
}

TEST_CASE("the mode has no say about a typed command, but has about a piped or pasted one") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.start({"--permission-mode", "plan"});
  desk.enter("!touch typed\r", "added");
  desk.enter("\x1b[200~!important\ntouch pasted\x1b[201~\r", "Plan mode");
  desk.leave();
  feed(desk, "!touch piped\n", {"--permission-mode", "plan"});
  CHECK(shell(desk.workspace.root(), "ls") == "typed\n");
}

TEST_CASE("a prompt meets its hooks once, and before its files are read") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write("pay.csv", "alice,100000\n");
  desk.workspace.write("a.txt", "harmless\n");
  const Strings flags = settings_flag(desk, R"({"hooks": {"UserPromptSubmit": [{"hooks": [
      {"type": "command", "command": "echo >> seen; ! grep -q 'See @pay' || exit 2"}]}]}})");
  desk.start(flags);
  desk.enter("See @pay.csv\r", "discarded the prompt");
  desk.enter("See @a.txt\r", "completed after");
  CHECK_THAT(desk.last_prompt(), has("harmless") && !has("alice"));
  CHECK(desk.workspace.read("seen") == "\n\n");
  desk.leave();
}

TEST_CASE("an undo takes back the latest prompt alone, also if only its subagent wrote") {
  Desk desk{in_turn({write_reply("first"), text_reply("One."),
                     call_reply("spawn_agent", R"({"prompt": "Write."})"), write_reply("childs"),
                     text_reply("Written."), text_reply("Two.")})};
  CHECK(feed(desk, "One.\nTwo.\n/undo\n", {"--permission-mode", "acceptEdits"}).code == 0);
  CHECK(shell(desk.workspace.root(), "ls") == "first\n");
}

TEST_CASE("a mentioned image goes with the prompt") {
  const std::string png =
      "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgZGIGAAAOAAfXb+"
      "R4AAAAAElFTkSuQmCC";
  Desk desk{in_turn({text_reply("Fine.")})};
  shell(desk.workspace.root(), "echo " + png + " | base64 -d >p.png");
  CHECK(feed(desk, "What is @p.png?\n").code == 0);
  CHECK_THAT(desk.server.requests().back().body, has("data:image/png;base64," + png));
  fs::rename(desk.workspace / "p.png", desk.home / "my shot.png");
  CHECK(feed(desk, "/image '~/my shot.png'\nWhat is it?\n").code == 0);
  CHECK_THAT(desk.server.requests().back().body, has("What is it?") && has(png));
}

TEST_CASE("subagents' questions come one at a time, under their names") {
  Desk desk{two_subagents_that_run("touch a")};
  desk.options.environment.emplace_back("NO_COLOR=1");
  desk.start();
  desk.enter("Go.\r", "[general-purpose] run_command needs approval");
  desk.program->type("n\r");
  desk.program->expect("[general-purpose] run_command needs approval");
  desk.program->type("y\r");
  desk.program->expect("[general-purpose] ● run_command touch a  ok");
  desk.program->expect("completed after 2 steps");
  CHECK(desk.workspace.contains("a"));
}

TEST_CASE("always also answers the questions that wait behind it, unless a rule asks") {
  Desk desk{two_subagents_that_run("touch a")};
  const bool has_rule = GENERATE(false, true);
  desk.start(
      settings_flag(desk, has_rule ? R"j({"permissions": {"ask": ["Bash(touch *)"]}})j" : "{}"));
  desk.enter("Go.\r", "[a]lways");
  std::this_thread::sleep_for(std::chrono::milliseconds{200});  // For the second to be asked.
  desk.program->type("a\r");
  if (has_rule) {
    desk.program->expect("[a]lways");
    desk.program->type("y\r");
  }
  desk.program->expect("completed after 2 steps");
  CHECK(desk.workspace.contains("a"));
}

TEST_CASE("the changes that were not applied are named") {
  if (!overlay_works()) return;
  Desk desk{in_turn({command_reply("bash make.sh"), text_reply("Fine.")})};
  desk.workspace.write("make.sh", "echo >kept; echo >refused");
  Strings flags = settings_flag(desk, R"j({"permissions": {"deny": ["Edit(refused)"]}})j");
  flags.insert(flags.end(), {"--permission-mode", "acceptEdits"});
  desk.start(flags);
  desk.enter("Go.\r", "Not applied: added refused.");
  desk.program->expect("completed after");
  CHECK(desk.workspace.contains("kept"));
}

TEST_CASE("options that are numbers are chosen by letter") {
  const std::string question =
      call_reply("ask_user", R"({"question": "How many?", "options": ["2", "4"]})");
  Desk desk{in_turn({question, text_reply("Fine.")})};
  desk.start();
  desk.enter("Go.\r", "b. 4");
  desk.program->expect("with a letter");
  desk.program->type("B\r");
  desk.program->expect("You chose: 4");
  desk.program->expect("completed after");
  CHECK_THAT(desk.server.requests().back().body, has("answered: 4"));
}

TEST_CASE("a mention can be in backticks, and name a line after a colon") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write("a.py", "one\ntwo\nthree\n");
  desk.workspace.write("README", "the manual\n");
  CHECK(feed(desk, "See @a.py:2:7 and `@README`.\n").code == 0);
  CHECK_THAT(desk.last_prompt(), has("two\n") && !has("three") && has("the manual"));
}

TEST_CASE("the $0 of an awk program is no argument") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write(".claude/commands/old.md", "From $1 to $2. !`awk '{print $0}' README`");
  desk.workspace.write(".claude/commands/now.md", "To $1. !`echo '$0'` !`awk '$0 > 1' README`");
  desk.workspace.write("README", "x\n");
  feed(desk, "/old a b\n/now a b\n");
  const auto requests = desk.server.requests();
  CHECK_THAT(requests.at(0).body, has("From a to b.") && has("{print $0}"));
  CHECK_THAT(requests.at(1).body, has("To b.") && has("echo 'a'") && has("'$0 > 1'"));
}

TEST_CASE("a custom command's argument stays one word wherever it stands") {
  const std::string code =
      GENERATE("# The user's word\nprintf '<%s>' $1", "# $1\nprintf '<%s>' $1",
               R"sh(echo "$(printf '<%s>' $1)")sh", R"sh(printf '<%s>' "$(true)$1")sh");
  const std::string word = "a  b; $(echo c)\necho d #";
  const Scratch folder;
  const Expansion expansion = expand({.body = "```!\n" + code + "\n```"}, '"' + word + '"');
  CHECK(trimmed(shell(folder.root(), expansion.commands.at(0))) == '<' + word + '>');
}

TEST_CASE("a project's and the user's commands take arguments, and grant nothing") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.workspace.write("a.py", "the file\n");
  desk.workspace.write(
      ".claude/commands/Review.MD",
      "\xEF\xBB\xBF---\r\ndescription: Look: closely\r\nargument-hint: [file]\r\n"
      "allowed-tools: Bash(touch:*)\r\n---\r\n\r\nReview @$1 for $2, at $5 or $HOME."
      " !`touch made` !`echo \"<$2>\" $ARGUMENTS`\r\n");
  desk.workspace.write(".claude/commands/git/new.md", "From $0 to $1, then $ARGUMENTS[2].");
  desk.workspace.write(".claude/commands/broken.md", "---\ndescription: x\n");
  desk.home.write(".claude/commands/review.md", "Hidden by the project's.");
  desk.home.write(".claude/commands/ops/plain.md", "Just this.");
  const Finished run = feed(desk,
                            "/help\n/review a.py \"it's $(x) !`ls`\"\n/git:new a b c\n/plain more\n"
                            "/broken\n");
  CHECK(run.code == 2);
  CHECK_THAT(run.out, has("/review [file]") && has("Look: closely") && has("/ops:plain"));
  CHECK_THAT(run.err, has("broken.md cannot be used: its front matter does not end"));
  CHECK_FALSE(desk.workspace.contains("made"));
  const auto requests = desk.server.requests();
  CHECK_THAT(requests.at(0).body,
             has("Review @a.py for it's $(x) !`ls`, at $5 or $HOME.") && has("the file") &&
                 has("<it's $(x) !`ls`> a.py it's $(x) !`ls`") && has("nobody to ask"));
  CHECK_THAT(requests.at(1).body, has("From a to b, then c."));
  CHECK(desk.last_prompt() == "Just this.\n\nARGUMENTS: more");
}

TEST_CASE("the mode changes in mid-session, and always covers every edit") {
  Desk desk{in_turn({write_reply("a"), text_reply("."), write_reply("b"), text_reply("."),
                     write_reply("c"), write_reply("sub/.d"), text_reply(".")})};
  desk.start(
      settings_flag(desk, R"({"permissions": {"disableBypassPermissionsMode": "disable"}})"));
  desk.enter("\x1b[ZOne.\r", "acceptEdits");
  desk.program->expect("completed after");
  desk.enter("\x1b[ZTwo.\r", "Plan mode allows reading only");
  desk.enter("/mode bypassP\t\r", "use another mode");
  desk.enter("/mo\t\t", "/mode  /model");
  desk.program->type(" DEFAULT\r");
  desk.enter("Three.\r", "Allow?");
  desk.program->type(
      "x\x7f"
      "a\r");
  desk.program->expect("completed after");
  desk.enter("/permissions\r", "Edit(/**)");
  CHECK(desk.workspace.contains("a"));
  CHECK_FALSE(desk.workspace.contains("b"));

  desk.workspace.write("sub/.d", "mine");
  desk.enter("/undo\r", "/undo --force");
  desk.enter("/undo --force\r", "removed");
  CHECK_FALSE(desk.workspace.contains("sub/.d"));
  desk.workspace.write("深 入/file.txt", "completed text");
  desk.enter("Read @深\t\t\r", "completed after");
  CHECK_THAT(desk.last_prompt(), has("completed text"));
}

TEST_CASE("a denial cancels the rest of its reply, and a question takes a number or words") {
  Cli cli;
  cli.options.terminal = true;
  Program program{cli.scripted(R"([
      {"calls": [{"tool": "run_command", "args": {"command": "touch a"}},
                 {"tool": "write_file", "args": {"path": "b", "content": ""}}]},
      {"calls": [{"tool": "ask_user", "args": {"question": "Which?", "options": ["Red", "Blue"]}},
                 {"tool": "ask_user", "args": {"question": "Why?"}}]},
      {"text": "Done."}])",
                               {"--permission-mode", "default"}),
                  cli.options};
  program.expect("Allow?");
  program.type("no, stop, wrong file\r");
  program.expect("cancelled by user");
  program.expect("2. Blue");
  program.type("2\r");
  program.expect("to decline: ");
  program.expect("Why?");
  program.expect("to decline: ");
  program.type("Because.\r");
  CHECK(program.finish().code == 0);
  CHECK_FALSE(cli.workspace.contains("b"));
  CHECK_THAT(cli.tenter({"audit", cli.latest()}).out,
             has("answered: Blue") && has("answered: Because."));
}

TEST_CASE("a session starts from an argument, and is taken up with its model") {
  Desk desk{in_turn({text_reply("Fine.")})};
  desk.start({"First task"});
  desk.program->expect("completed after");
  desk.enter("/new\r", "tenter --resume");
  desk.enter("Second task\r", "completed after");
  desk.leave();

  desk.program.emplace(Strings{TENTER_PROGRAM, "--resume", "--workspace", desk.workspace.root()},
                       desk.options);
  desk.program->expect("First task");
  desk.program->type("7\r2\r");
  desk.enter("More.\r", "completed after");
  CHECK_THAT(desk.server.requests().back().body, has("First task") && !has("Second task"));
  desk.leave();

  desk.options.terminal = false;
  desk.options.input = "!touch piped\n";
  CHECK(desk.tenter({"--continue", "Review this"}).code == 0);
  CHECK_THAT(desk.last_prompt(), has("Review this\n\n<stdin>\n!touch piped"));
  CHECK_THAT(desk.tenter({"sesions"}).err, has("there is no command"));
  CHECK(desk.tenter({"--resume", ""}).code == 2);
}

}  // namespace tenter::test
