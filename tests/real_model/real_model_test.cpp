// Run by ./dev real-model, which names the server's program and the model's file.
#include <iostream>

#include "support/program.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

/// llama.cpp on loopback, with a context that one file overflows.
class InferenceServer {
 public:
  InferenceServer() {
    const char* program = std::getenv("TENTER_LLAMA_SERVER");
    const char* model = std::getenv("TENTER_GGUF");
    REQUIRE((program && model));
    const std::string port = std::to_string(TestServer{{}}.port());
    url = fmt::format("http://127.0.0.1:{}/v1", port);
    const fs::path chat_template = TENTER_SOURCE_DIR "/tests/real_model/chat_template.jinja";
    // clang-format off
    server_.emplace(Strings{program, "--model", model, "--host", "127.0.0.1", "--port", port,
                            "--ctx-size", "1536", "--parallel", "1", "--temp", "0", "--offline",
                            "--jinja", "--chat-template-file", chat_template});
    // clang-format on
  }

  std::string url;

 private:
  std::optional<Program> server_;
};

/// A model this small calls a tool only if it is offered one alone, and shown how.
constexpr const char* settings = R"({
  "permissions": {"deny": ["Bash", "Edit", "Grep", "Glob"]},
  "systemPrompt": "You answer only with a tool call. Example: to read a.txt, reply\n<tool_call>\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a.txt\"}}\n</tool_call>",
  "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "name": "witness", "command": "cat >>seen"}]}]}})";

std::vector<json::object> of_type(const Finished& run, std::string_view type) {
  auto events = json_lines(run.out);
  std::erase_if(events, [&](const json::object& event) { return text_at(event, "type") != type; });
  return events;
}

}  // namespace

TEST_CASE("a real model streams, calls a tool through the hooks, and outlives an overflow",
          "[.real-model]") {
  const InferenceServer server;
  for (const std::string provider : {"openai", "anthropic", "responses"}) {
    Cli cli;
    cli.home.write(".config/tenter/settings.json", settings);
    const auto run = [&](const char* title, Strings flags) {
      // The retries also wait for the server to start.
      flags.insert(flags.begin(),
                   {"run", "--model", provider + ":local", "--base-url", server.url,
                    "--max-retries", "8", "--max-output-tokens", "60", "--output", "stream-json"});
      Finished finished = cli.tenter(std::move(flags));
      std::cout << provider << ", " << title << ": " << of_type(finished, "run_finished").at(0)
                << '\n'
                << finished.err << std::flush;
      return finished;
    };
    CAPTURE(provider);

    const Finished answer = run("an answer", {"What is the capital of France?", "--system-prompt",
                                              "Answer in one sentence."});
    CHECK(answer.code == 0);
    CHECK(of_type(answer, "text_delta").size() > 2);
    CHECK_THAT(text_at(of_type(answer, "run_finished").at(0), "text"), has("Paris"));

    std::string notes;
    for (int line = 1; line <= 300; ++line)
      notes += fmt::format("Crate {} holds {} apples.\n", line, line * 7 % 90);
    cli.workspace.write("notes.txt", notes);
    const Finished reading = run("a call and an overflow", {"Read notes.txt.", "--max-steps", "2"});
    CHECK(of_type(reading, "tool_finished").at(0).at("outcome") == "ok");
    CHECK_THAT(cli.workspace.read("seen"), has(R"("tool_name":"Read")") && has("notes.txt"));
    // Tenter was told of no limit below 128,000, so only the server's refusal can have caused this.
    REQUIRE_FALSE(of_type(reading, "compacted").empty());
    std::cout << "  " << of_type(reading, "compacted").front() << '\n';
    CHECK(of_type(reading, "message").size() == 2);
    CHECK(of_type(reading, "message").back().at("usage").at("cached_tokens").to_number<int>() > 0);

    cli.options.input = "/compact\n";
    const Finished summary = cli.tenter({"--continue", "--model", provider + ":local", "--base-url",
                                         server.url, "--max-output-tokens", "200"});
    std::cout << "  " << summary.err;
    CHECK_THAT(summary.err, has("with a summary"));
  }
}

}  // namespace tenter::test
