// The command, with a hook that blocks its loop at `list_files` for as long as the file that
// HANG_WHILE names exists.
#include <cstdlib>
#include <filesystem>
#include <thread>

#include <tenter/command.hpp>

int main(int argc, char** argv) {
  using namespace tenter;
  const char* file = std::getenv("HANG_WHILE");
  const Hook hang = before_tool("hang", [file](const BeforeToolContext& call) {
    while (file && call.tool() == "list_files" && std::filesystem::exists(file))
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    return Verdict::proceed();
  });
  return run_command_line(argc, argv, {.hooks = {hang}});
}
