// Run by ./dev interop, which installs the SDKs under build/interop.
#include <boost/algorithm/string/replace.hpp>

#include "support/api_streams.hpp"
#include "support/program.hpp"

namespace tenter::test {
namespace {

const fs::path sdk_packages = TENTER_SOURCE_DIR "/build/interop/node_modules";

/// Every kind of request: with each provider's own history and the others', and for a summary.
std::vector<Request> requests_of_a_long_session() {
  const TestServer server{any_api()};
  const SkillSet skills{{Skill{"pdf", "For PDFs.", "Body."}}};
  Rig rig;
  rig.options = {.skills = &skills,
                 .system_prompt = coding_prompt(Workspace{rig.workspace.root()})};
  rig.tools.add({"untyped", "", json::object{},
                 [](const Invocation&) -> Task<ToolResult> { co_return ToolResult{}; }});
  rig.model.calls("no_such_tool").says("Sorry.");
  rig.run();
  for (const char* effort : {"", "none", "minimal", "high"}) {
    for (const char* provider : {"openai", "anthropic", "responses"}) {
      const auto model = model_of(provider, {.model = "m",
                                             .base_url = server.url(),
                                             .reasoning_effort = effort,
                                             .max_output_tokens = 2000});
      rig.state.add_prompt("More.");
      REQUIRE(rig.run(*model).status == RunStatus::completed);
      if (effort != "high"s) continue;
      CHECK_THROWS(rig.loop.run(compact(rig.state, *model, rig.tools)));  // This reply is a call.
      CHECK(rig.loop.run(compact(rig.state, *model, rig.tools)));
    }
  }
  return server.requests();
}

Finished type_check(const std::vector<Request>& requests) {
  const Scratch folder;
  fs::create_symlink(sdk_packages, folder / "node_modules");
  std::string source =
      "import type OpenAI from 'openai';\nimport type Anthropic from '@anthropic-ai/sdk';\n";
  for (const Request& request : requests) {
    const char* type = "OpenAI.Chat.ChatCompletionCreateParamsStreaming";
    if (request.head.starts_with("POST /v1/messages"))
      type = "Anthropic.MessageCreateParamsStreaming";
    if (request.head.starts_with("POST /v1/responses"))
      type = "OpenAI.Responses.ResponseCreateParamsStreaming";
    // DeepSeek's field, which goes back only to a server that sent it.
    const std::string body =
        boost::replace_all_copy(request.body, R"(,"reasoning_content":"mused")", "");
    source += fmt::format("export const request{}: {} = {};\n", request.number, type, body);
  }
  folder.write("requests.mts", source);
  return Program{{sdk_packages / ".bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--module",
                  "nodenext", folder / "requests.mts"}}
      .finish();
}

}  // namespace

TEST_CASE("every request has the type that the official SDK declares", "[.interop]") {
  std::vector<Request> requests = requests_of_a_long_session();
  const Finished check = type_check(requests);
  CHECK(check.out == "");
  CHECK(check.code == 0);

  requests.resize(6);
  for (Request& request : requests)
    request.body.insert(1, fmt::format(R"("stray{}":1,)", request.number));
  CHECK_THAT(type_check(requests).out, has("stray1") && has("stray3") && has("stray5"));
}

}  // namespace tenter::test
