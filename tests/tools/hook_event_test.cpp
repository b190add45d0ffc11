#include "support/program.hpp"

namespace tenter::test {
namespace {

constexpr std::size_t large_size = std::size_t{63} << 20U;

Finished hook(const std::string& tool, const std::string& input) {
  Cli cli;
  cli.options.input = fmt::format(R"({{"cwd": "{}", "tool_name": "{}", "tool_input": {}}})",
                                  cli.workspace.root().string(), tool, input);
  return Program{{TENTER_PROGRAM, "hook"}, cli.options}.finish();
}

void check_blocked(const Finished& run, const std::string& reason) {
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has(reason));
}

}  // namespace

TEST_CASE("tenter hook blocks an event that is too large to check") {
  check_blocked(hook("x", R"({"a": [)" + repeat(repeat("0,", 512), large_size / 1024) + "0]}"),
                "too many JSON values");
  check_blocked(hook("x", repeat("[", 100)), "64 levels");
  check_blocked(hook("Bash", R"({"command": ")" + std::string(2 << 20, 'a') + "\"}"), "1 MiB");
  check_blocked(
      hook("apply_patch", R"({"command": "*** Add File: )" + std::string(2 << 20, 'a') + "\"}"),
      "1 MiB");
  std::string keys = "{";
  for (int i = 0; i < 10'001; ++i) keys += fmt::format(R"("{}": 0, )", i);
  check_blocked(hook("x", keys + "}"), "10,000 keys");
}

TEST_CASE("tenter hook judges the write of a large file") {
  const Finished run = hook("Write", R"({"file_path": ".git/config", "content": ")" +
                                         std::string(large_size, 'a') + "\"}");
  CHECK_THAT(run.out, has("is protected"));
}

}  // namespace tenter::test
