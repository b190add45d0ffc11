// The tenter command with one more hook, which is broken on purpose.
#include <stdexcept>

#include <tenter/command.hpp>

int main(int argc, char** argv) {
  using namespace tenter;
  const Hook broken = before_tool(
      "broken_on_purpose",
      [](const BeforeToolContext&) { throw std::runtime_error{"the metrics server is down"}; },
      {.matcher = "search"});
  return run_command_line(argc, argv, {.hooks = {broken}});
}
