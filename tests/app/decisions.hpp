#pragma once

#include "support/program.hpp"

namespace tenter::test {

inline std::string read_call(const std::string& path, const std::string& tool = "read_file") {
  return fmt::format(R"("tool": "{}", "args": {})", tool,
                     json::serialize(json::object{{"path", path}}));
}

/// What `tenter check` makes of some calls.
struct Decisions {
  Strings each;
  std::string err;
  int code = 0;
};

inline Decisions decisions_in(const fs::path& workspace, const Cli& cli, const Strings& calls,
                              const Strings& flags = {}) {
  ProgramOptions options = cli.options;
  for (const std::string& call : calls) options.input += '{' + call + "}\n";
  Strings command{TENTER_PROGRAM, "check", "--workspace", workspace};
  command.insert(command.end(), flags.begin(), flags.end());
  const Finished run = Program{command, options}.finish();
  return {texts_at(json_lines(run.out), "decision"), run.err, run.code};
}

}  // namespace tenter::test
