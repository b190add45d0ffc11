// The tenter command, with a hook of our own in its chain.
#include <tenter/command.hpp>

int main(int argc, char** argv) {
  using namespace tenter;
  const Hook no_deploys = before_tool(
      "no_deploys", [](const BeforeToolContext&) { return Verdict::skip("Only CI deploys."); },
      {.on_failure = OnFailure::block, .condition = "Bash(make deploy *)"});
  return run_command_line(argc, argv, {.hooks = {no_deploys}});
}
