#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

/// Default settings, and nobody to ask: a question would deny its call.
Strings results_of(const Cli& cli, const Strings& commands) {
  Strings calls;
  for (const std::string& command : commands) calls.push_back(command_call(command));
  cli.run_script(script_of(calls), {"--permission-mode", "acceptEdits"});
  const auto audit = json_lines(cli.tenter({"audit", "--json", "--full"}).out);
  Strings results = texts_at(audit, "result");
  CAPTURE(commands, results);
  REQUIRE(texts_at(audit, "outcome") == Strings(commands.size(), "ok"));
  return results;
}

void check_undone(const Cli& cli, const std::string& names) {
  const Finished undo = cli.tenter({"undo"});
  CHECK_THAT(undo.out, !has("left alone"));
  CHECK(shell(cli.workspace.root(), "ls -A | xargs") == names + '\n');
}

}  // namespace

TEST_CASE("npm installs, upgrades and installs again on an overlay", "[.interop]") {
  if (!overlay_works()) return;
  const Cli cli;
  shell(cli.workspace.root(), R"(echo {} >package.json; for v in 1 2; do mkdir package
    echo '{"name": "dep", "version": "'$v'.0.0", "bin": "cli.js"}' >package/package.json
    printf '#!/usr/bin/env node\nconsole.log(%s)' $v >package/cli.js; tar czf $v.tgz package; rm -r package; done)");
  CHECK(results_of(cli, {"npm install --offline ./1.tgz", "npm install --offline ./2.tgz",
                         "npm ci --offline", "node_modules/.bin/dep"})
            .back() == "2\n");
  check_undone(cli, "1.tgz 2.tgz package.json");
}

TEST_CASE("pip installs into a virtual environment on an overlay", "[.interop]") {
  if (!overlay_works()) return;
  const Cli cli;
  shell(
      cli.workspace.root(),
      R"(for v in 1 2; do mkdir -p w/dep w/dep-$v.dist-info; cd w; echo 'print('$v')' >dep/__init__.py
    printf 'Metadata-Version: 2.1\nName: dep\nVersion: %s\n' $v >dep-$v.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >dep-$v.dist-info/WHEEL; echo dep/__init__.py,, >dep-$v.dist-info/RECORD
    /usr/bin/python3 -m zipfile -c ../dep-$v-py3-none-any.whl *; cd ..; rm -r w; done)");
  CHECK(
      results_of(cli, {"/usr/bin/python3 -m venv env", "env/bin/pip install --no-index dep-1-*",
                       "env/bin/pip install --no-index dep-2-*", "env/bin/python -c 'import dep'"})
          .back() == "2\n");
  check_undone(cli, "dep-1-py3-none-any.whl dep-2-py3-none-any.whl");
}

TEST_CASE("cargo and go build on an overlay, and do not build twice", "[.interop]") {
  if (!overlay_works()) return;
  Cli cli;
  const std::string rustup = environment_variable("RUSTUP_HOME");
  cli.options.environment.push_back("RUSTUP_HOME=" +
                                    (rustup.empty() ? home_folder() + "/.rustup" : rustup));
  cli.workspace.write("Cargo.toml",
                      "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
  cli.workspace.write("src/main.rs", "fn main() { println!(\"1\"); }");
  cli.workspace.write("go.mod", "module b\n");
  cli.workspace.write("main.go", "package main\nfunc main() { println(1) }\n");
  const Strings results = results_of(
      cli, {"cargo run --offline", "cargo run --offline",
            "sed -i s/1/2/ src/main.rs; cargo run -q --offline", "go build -buildvcs=false",
            "sed -i s/1/2/ main.go; go build -buildvcs=false; ./b"});
  CHECK_THAT(results[0], has("Compiling"));
  CHECK_THAT(results[1], !has("Compiling"));
  CHECK(results[2] + results[4] == "2\n2\n");
  check_undone(cli, "Cargo.toml go.mod main.go src");
}

}  // namespace tenter::test
