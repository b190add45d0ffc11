// The tenter command with one more hook, which is broken on purpose.
#include <stdexcept>

#include "command_line/command_line.hpp"

int main(int argc, char** argv) {
  using namespace tenter;
  const Hook broken = before_tool(
      "broken_on_purpose",
      [](const BeforeToolContext&) { throw std::runtime_error{"the metrics server is down"}; },
      {.matcher = "search"});
  return app::run_program(argc, argv, {broken});
}
