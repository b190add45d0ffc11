#include "support/support.hpp"

namespace tenter::test {

TEST_CASE("search and listing honour gitignore even under a glob") {
  ToolRig rig;
  rig.workspace.write(".gitignore", GENERATE("dist/\n*.min.js\n", "dist/\r\n*.min.js\r\n"));
  for (const char* file :
       {"src/a.js", "src/a.min.js", "src/b.ts", "dist/c.js", ".git/config", ".github/ci.yml"}) {
    rig.workspace.write(file, "first\r\nNeedle\r\n");
  }
  CHECK(rig.call("list_files", {}).text == ".github/ci.yml\n.gitignore\nsrc/a.js\nsrc/b.ts\n");
  CHECK(rig.call("list_files", {{"pattern", "**/*.js"}}).text == "src/a.js\n");
  CHECK(rig.call("list_files", {{"pattern", "*.js"}, {"path", "src"}}).text == "src/a.js\n");
  CHECK(rig.call("search", {{"pattern", "Needle$"}, {"glob", "*.js"}}).text ==
        "src/a.js:2:Needle\n");
  CHECK(rig.call("search", {{"pattern", "needle"}}).text == "No matches.");
  CHECK(rig.call("search", {{"pattern", "needle"}, {"ignore_case", true}, {"path", "src/b.ts"}})
            .text == "src/b.ts:2:Needle\n");
}

TEST_CASE("a pattern or a path is never read as an option") {
  ToolRig rig;
  rig.workspace.write("-", "--files\n");
  CHECK(rig.call("search", {{"pattern", "--files"}, {"path", "-"}}).text == "-:1:--files\n");
}

TEST_CASE("a bad pattern is an error and a flood is cut") {
  ToolRig rig;
  rig.workspace.write("many", repeat("hit\n", 100'000));
  rig.workspace.write("wide", repeat("wide", 500'000) + "\xE9\n");
  const ToolResult bad = rig.call("search", {{"pattern", "("}});
  CHECK(bad.is_error);
  CHECK_THAT(bad.text, has("regex"));
  CHECK_THAT(rig.call("search", {{"pattern", "hit"}}).text,
             has("first 200 matches") && !has(":201:"));
  CHECK(rig.call("search", {{"pattern", "wide"}}).text.size() < 1000);
}

}  // namespace tenter::test
