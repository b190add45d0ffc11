#include <iomanip>

#include "support/program.hpp"
#include "support/strict_provider.hpp"

namespace tenter::test {
namespace {

const std::string check_command = "sh test.sh";

/// Each step rests on what the request shows of the one before.
ModelTurn fix_the_test(std::size_t number, const Request& request) {
  ModelTurn check{.tool = "run_command", .arguments = R"({"command":")" + check_command + "\"}"};
  const auto shows = [&](std::string_view text) {
    return request.body.find(text) != std::string::npos;
  };
  if (number == 0 && shows("Fix the failing test.")) return check;
  if (number == 1 && shows("FAILED: got -1"))
    return {.tool = "read_file", .arguments = R"({"path":"src/add.sh"})"};
  if (number == 2 && shows("$1 - $2") && shows("Keep it POSIX."))
    return {.tool = "patch_file",
            .arguments = R"({"path":"src/add.sh","old_string":"$1 - $2","new_string":"$1 + $2"})"};
  if (number == 3) return check;
  return {shows("PASSED") ? "The test passes." : "I am lost."};
}

/// The words of its `tenter run`, with the reader's own folder and model filled in.
Strings readme_command(const fs::path& workspace, const std::string& model) {
  const std::string readme = read_bytes(TENTER_SOURCE_DIR "/README.md");
  const auto start = readme.find("build/release/bin/tenter run");
  std::istringstream line{readme.substr(start, readme.find('\n', start) - start)};
  Strings words;
  for (std::string word; line >> std::quoted(word);) words.push_back(word);
  words.at(0) = TENTER_PROGRAM;
  std::ranges::replace(words, "~/my-project"s, workspace.native());
  std::ranges::replace(words, "openai:NAME"s, model);
  return words;
}

}  // namespace

TEST_CASE("the README's command fixes a failing test through each API") {
  const auto [model, variable, rules] = GENERATE(table<std::string, std::string, ProviderRules>({
      {"openai:gpt-5.6", "OPENAI", {.takes_tools_only_in_responses = true}},
      {"anthropic:claude-opus-4-1", "ANTHROPIC", {.output_cap = 32'000}},
      {"openai:local",
       "",
       {.has_responses_route = false,
        .refuses_user_after_tool = true,
        .needs_nine_character_ids = true,
        .needs_reasoning_content = true}},
  }));
  CAPTURE(model);
  const StrictProvider server{rules, fix_the_test};
  Cli cli;
  cli.workspace.write("src/add.sh", "add() { echo $(($1 - $2)); }\n");
  cli.workspace.write("src/AGENTS.md", "Keep it POSIX.\n");
  cli.workspace.write("test.sh", R"sh(. ./src/add.sh
[ "$(add 2 3)" = 5 ] || { echo "FAILED: got $(add 2 3)"; exit 1; }
echo PASSED
)sh");
  shell(cli.workspace.root(),
        "git init -q && git add . && git -c user.name=A -c user.email=a@example.test commit -qm Add"
        " && ! " +
            check_command);

  Strings command = readme_command(cli.workspace.root(), model);
  const bool is_asked = GENERATE(false, true);
  if (is_asked) std::ranges::replace(command, "acceptEdits"s, "default"s);
  if (variable.empty()) {
    command.insert(command.end(), {"--base-url", server.url()});
  } else {
    cli.options.environment.push_back(variable + "_API_KEY=sk-for-this-test");
    cli.options.environment.push_back(variable + "_BASE_URL=" + server.url());
  }
  cli.options.terminal = is_asked;
  Program program{command, cli.options};
  // By default the person is asked about the two commands and the edit.
  for (int question = 0; is_asked && question < 3; ++question) {
    program.expect("Allow?");
    program.type("y\n");
  }
  const Finished run = program.finish();

  CHECK(run.code == 0);
  CHECK_THAT(run.out, has("The test passes.") && !has("retrying"));
  CHECK(shell(cli.workspace.root(), check_command + " && git status --short") ==
        "PASSED\n M src/add.sh\n");
}

}  // namespace tenter::test
