// Usage: tenter-manual FOLDER VERSION. Writes the man page and the shells' completions.
#include <filesystem>

#include <fmt/os.h>

#include "command_line/command_line.hpp"
#include "manual/manual.hpp"

int main(int argc, char** argv) try {
  using namespace tenter::app;
  if (argc != 3) return 2;
  const std::filesystem::path folder = argv[1];
  create_directories(folder);
  const auto write = [&](const char* name, const std::string& text) {
    fmt::output_file((folder / name).native()).print("{}", text);
  };
  const auto commands = help_of_commands();
  write("tenter.1", man_page(commands, argv[2]));
  write("tenter", bash_completion(commands));
  write("_tenter", zsh_completion(commands));
  write("tenter.fish", fish_completion(commands));
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 1;
}
