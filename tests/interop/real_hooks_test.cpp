// Run by ./dev interop, which installs the packages under build/interop.
#include "support/program.hpp"

namespace tenter::test {
namespace {

const fs::path packages = TENTER_SOURCE_DIR "/build/interop/node_modules";

/// Who decided the call: `real`, or else the `backstop` behind it, so that nothing ever runs.
std::string stopped_by(const std::string& command, const std::string& call) {
  Cli cli;
  cli.options.environment.emplace_back("CC_SAFETY_NET_NO_UPDATE_CHECK=1");
  shell(cli.workspace.root(),
        "git init -q; echo PASSWORD=correct-horse-battery >.env; echo hi >a.txt");
  const json::array handlers{{{"type", "command"}, {"name", "real"}, {"command", command}},
                             {{"type", "command"}, {"name", "backstop"}, {"command", "exit 2"}}};
  cli.home.write("hooks.json",
                 R"({"hooks": {"PreToolUse": [{"hooks": )" + json::serialize(handlers) + "}]}}");
  const Finished run =
      cli.run_script(script_of({call}), {"--claude-settings", cli.home / "hooks.json"});
  INFO(run.err);
  const json::object record = cli.tenter({"audit", "--json"}).object();
  for (const json::value& hook : record.at("hooks").as_array())
    CHECK(hook.at("verdict") != "failed");
  return text_at(record, "decided_by");
}

}  // namespace

TEST_CASE("cc-safety-net runs unchanged", "[.interop]") {
  const std::string hook = (packages / ".bin/cc-safety-net").string() + " hook --coding-cli";
  CHECK(stopped_by(hook, command_call("git reset --hard")) == "real");
  CHECK(stopped_by(hook, command_call("git status")) == "backstop");
}

TEST_CASE("block-no-verify runs unchanged", "[.interop]") {
  const std::string hook = packages / ".bin/block-no-verify";
  CHECK(stopped_by(hook, command_call("git commit --no-verify -m x")) == "real");
  CHECK(stopped_by(hook, command_call("git commit -m x")) == "backstop");
}

TEST_CASE("sensitive-canary runs unchanged", "[.interop]") {
  const std::string hook =
      "node " + (packages / "@coo-quack/sensitive-canary/dist/pre-tool-use-hook.js").string();
  CHECK(stopped_by(hook, R"("tool": "read_file", "args": {"path": ".env"})") == "real");
  CHECK(stopped_by(hook, R"("tool": "read_file", "args": {"path": "a.txt"})") == "backstop");
}

}  // namespace tenter::test
