#include "support/support.hpp"

namespace tenter::test {
namespace {

const std::string composed = "Sch\u00E4tzung";
const std::string decomposed = "Scha\u0308tzung";

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const unsigned unit : u"\uFEFF" + std::u16string{text}) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

json::object patching(const std::string& path, const char* old_text, const char* new_text) {
  return {{"path", path}, {"old_string", old_text}, {"new_string", new_text}};
}

std::string complaint_about(const char* schema, const char* args) {
  const Tool tool{"t", "", json::parse(schema),
                  [](const Invocation&) -> Task<ToolResult> { co_return ToolResult{}; }};
  const std::string text = Loop{}.run(tool.call(json::parse(args).as_object())).text;
  const auto start = text.find("- ") + 2;
  return text.substr(start, text.find("\nCall it again") - start);
}

/// Has the default formatter `name` be a script that appends its arguments to the file.
void format_with_stand_in(Rig& rig, const std::string& name, const std::string& file) {
  rig.workspace.write_script("node_modules/.bin/" + name,
                             R"(for file; do :; done; echo "$@" >>"$file")");
  rig.hooks.register_hook(auto_format_hook(default_formatters(), {.sandbox = Sandbox::none()}));
  rig.model.calls("write_file", {{"path", file}, {"content", ""}}).says("Done.");
  rig.run();
}

void register_quote_formatter(Rig& rig) {
  rig.workspace.write_script("format.sh", R"(sed -i "s/'/\"/g" "$1")");
  rig.hooks.register_hook(
      auto_format_hook({{"*.py", {"./format.sh"}}}, {.sandbox = Sandbox::none()}));
}

}  // namespace

TEST_CASE("a complaint about arguments is in plain words") {
  const char* schema = R"({"type": "object", "additionalProperties": false, "properties": {
    "n": {"type": "integer", "minimum": 10, "maximum": 100},
    "s": {"anyOf": [{"type": "string", "minLength": 1}, {"type": "null"}]},
    "list": {"type": "array", "maxItems": 2, "items": {"$ref": "#/definitions/item"}}},
    "definitions": {"item": {"properties": {"kind": {"enum": ["a", "b"]}}, "required": ["kind"]}}})";
  const auto [args, words] = GENERATE(table<const char*, const char*>({
      {R"({"x": 1, "y": 2})", R"(There is no "x" or "y". Use only: n, s, list.)"},
      {R"({"n": "5"})", R"("n" must be an integer, not a string.)"},
      {R"({"n": 0})", R"("n" must be at least 10.)"},
      {R"({"n": 101})", R"("n" must be at most 100.)"},
      {R"({"s": ""})", R"("s" must not be empty.)"},
      {R"({"s": true})", R"("s" must be a string or null, not true.)"},
      {R"({"list": [1, 2, 3]})", R"("list" must have at most 2 elements.)"},
      {R"({"list": [{"kind": "c"}]})", R"("list[0].kind" must be one of "a", "b".)"},
      {R"({"list": [{}]})", R"("list[0].kind" is missing, and is required.)"},
  }));
  CHECK(complaint_about(schema, args) == words);
}

TEST_CASE("a command takes the arguments that other agents have") {
  ToolRig rig;
  rig.workspace.write("it's here/a", "inner");
  rig.workspace.write("a", "outer");
  const auto run = [&](json::object args) { return rig.call("run_command", std::move(args)); };
  CHECK(run({{"command", "cat a"}, {"description", "Show it"}, {"timeout", 60'000}}).text ==
        "outer");
  CHECK(run({{"command", "true; cat a"}, {"workdir", "it's here"}, {"timeout", 60}}).text ==
        "inner");
  CHECK_THAT(run({{"command", "true; cat a"}, {"workdir", "gone"}}).text,
             has("gone") && !has("outer"));
  for (const char* home : {"~", "~/."})
    CHECK(run({{"command", "test . -ef ~ && printf home"}, {"workdir", home}}).text == "home");
  CHECK(run({{"command", "sleep 600"}, {"timeout", 0.05}}).details.timed_out);
  CHECK_THAT(run({{"command", "true"}, {"shell", "zsh"}}).text, has(R"(There is no "shell")"));
}

TEST_CASE("search shows context lines") {
  ToolRig rig;
  rig.workspace.write("a", "1\r\nhit\r\n3\r\n4\r\n5\r\nhit");
  rig.workspace.write("b", "hit\n");
  rig.workspace.write("c.log", "no\nhit\n");
  CHECK(rig.call("search", {{"pattern", "hit"}, {"glob", "?"}, {GENERATE("context", "-C"), 1}})
            .text == "a-1-1\na:2:hit\na-3-3\n--\na-5-5\na:6:hit\n--\nb:1:hit\n");
}

TEST_CASE("search takes Claude Code's limit and modes") {
  ToolRig rig;
  rig.workspace.write("a", "hit\n");
  CHECK(rig.call("search",
                 {{"pattern", "hit"}, {"head_limit", 5}, {"output_mode", "files_with_matches"}})
            .text == "a:1:hit\n");
}

TEST_CASE("search recommends no flag of ripgrep's") {
  const ToolResult result = ToolRig{}.call("search", {{"pattern", GENERATE("a\\nb", "(?<=a)b")}});
  CHECK(result.is_error);
  CHECK_THAT(result.text, !has("--") && !has("flag"));
}

TEST_CASE("search shows the part of a long line that matches") {
  ToolRig rig;
  const std::size_t count = GENERATE(120, 2'000, 100'000);
  rig.workspace.write("min.js", repeat("é=1;", count) + "needle" + repeat(";é=2", count));
  const std::string text = rig.call("search", {{"pattern", "needle"}}).text;
  CHECK_THAT(text,
             has("min.js:1:[...] ") && has("é=1;needle;é=2") && has(" [...]\n") && !has("\uFFFD"));
  CHECK(text.size() < 600);
}

TEST_CASE("the cut of a long line leaves a secret whole enough to be redacted") {
  Rig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write("a.json", repeat("a,", 9'000) + "-----BEGIN PRIVATE KEY-----\\n" +
                                    repeat(repeat("Q", 64) + "\\n", 25) +
                                    "-----END PRIVATE KEY-----,needle");
  rig.model.calls("search", {{"pattern", "needle"}}).says("Done.");
  rig.run();
  CHECK_THAT(rig.results().at(0), has("needle") && !has("QQ"));
}

TEST_CASE("no cut of a long line shows a part of a value from a secret file") {
  const std::string secret = GENERATE("Zq8vN3xL/7YwKd2Hs+Mb9Cf4Gj=", "Zq8vN3xL;7YwKd2Hs Mb9Cf4Gj");
  Rig rig;
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write(".env", "API_SECRET='" + secret + "'\n");
  std::string lines;
  for (std::size_t shift = 0; shift < 40; ++shift) {
    lines += repeat(";", 500) + secret + repeat(";", 165 + shift) + "needle" +
             repeat(";", 260 + shift) + secret + ";;;\n";
  }
  rig.workspace.write("min.js", lines);
  rig.model.calls("run_command", {{"command", "echo"}});
  rig.model.calls("search", {{"pattern", "needle"}}).says("Done.");
  rig.run();
  CHECK_THAT(rig.results().at(1),
             has("min.js:40:") && !has("Zq8v") && !has("7YwK") && !has("f4Gj"));
}

TEST_CASE("a name with a line break stays one name, also after the notice of a binary file") {
  ToolRig rig;
  rig.workspace.write("d/0.bin", "hit\n" + repeat("a\n", 60'000) + '\0');
  rig.workspace.write("d/a\nb.txt", "hit\n");
  CHECK_THAT(rig.call("search", {{"pattern", "hit"}, {"glob", "d/**"}}).text,
             has("\nd/0.bin: WARNING") && has("\nd/a\\nb.txt:1:hit\n"));
  CHECK(rig.call("list_files", {{"pattern", "d/**"}}).text == "d/0.bin\nd/a\\nb.txt\n");
  CHECK_THAT(rig.call("search", {{"pattern", "hit"}, {"glob", "!d/**"}}).text, has("No matches"));
}

TEST_CASE("a large listing is an overview that keeps the top level") {
  ToolRig rig;
  for (int i = 0; i < 1'100; ++i) rig.workspace.write("apps/web/" + std::to_string(i), "");
  for (const char* file : {"apps/readme", "libs/a/b.ts", "package.json"})
    rig.workspace.write(file, "");
  const ToolResult all = rig.call("list_files", {});
  CHECK(all.text ==
        "apps/readme\napps/web/ (1100 files)\nlibs/a/b.ts\npackage.json\n" + all.details.note);
  CHECK(all.details.truncated);
  CHECK(rig.call("list_files", {{"depth", 1}}).text ==
        "apps/ (1101 files)\nlibs/ (1 file)\npackage.json\n");
  CHECK(rig.call("list_files", {{"depth", 1}, {"path", "libs"}}).text == "libs/a/ (1 file)\n");
  CHECK(rig.call("list_files", {{"path", "package.json"}}).text == "package.json\n");
  CHECK_THAT(rig.call("list_files", {{"pattern", "apps/web/**"}}).text,
             has("apps/web/10\n") && has("only the first"));
}

TEST_CASE("a glob may spell a folder that has brackets or braces") {
  ToolRig rig;
  const std::string folder = GENERATE("app/[locale]/(auth)", "[[...slug]]", "[my-id]", "{{name}}");
  rig.workspace.write(folder + "/a.ts", "x");
  CHECK(rig.call("list_files", {{"pattern", folder + "/**"}}).text == folder + "/a.ts\n");
  CHECK(rig.call("search", {{"pattern", "x"}, {"glob", folder + "/*.[jt]s"}}).text ==
        folder + "/a.ts:1:x\n");
  CHECK(rig.call("list_files", {{"pattern", "{**/*.js,**/*.ts}"}}).text == folder + "/a.ts\n");
  CHECK_THAT(rig.call("list_files", {{"pattern", "*.{ts"}}).text, has("close its"));
}

TEST_CASE("ignored matches are told from none") {
  ToolRig rig;
  rig.workspace.write(".gitignore", "dist/\n");
  rig.workspace.write("dist/app.js", "needle\n");
  CHECK_THAT(rig.call("list_files", {{"pattern", "dist/app.js"}}).text, has("include_ignored"));
  CHECK_THAT(rig.call("search", {{"pattern", "needle"}}).text, has("include_ignored"));
  CHECK(rig.call("list_files", {{"pattern", "dist/b.js"}}).text == "No files.");
  CHECK(rig.call("search", {{"pattern", "other"}}).text == "No matches.");
  CHECK(rig.call("list_files", {{"pattern", "*.js"}, {"include_ignored", true}}).text ==
        "dist/app.js\n");
}

TEST_CASE("a name is found whether its accents are composed or not") {
  ToolRig rig;
  const bool is_from_mac = GENERATE(true, false);
  const std::string stored = is_from_mac ? decomposed : composed;
  const std::string typed = is_from_mac ? composed : decomposed;
  const std::string file = stored + "/" + stored + ".md";
  const std::string path = typed + "/" + typed + ".md";
  rig.workspace.write(file, "one");
  CHECK(rig.call("read_file", {{"path", path}}).text == "one");
  rig.call("write_file", {{"path", path}, {"content", "two"}});
  rig.call("patch_file", patching(path, "two", "three"));
  CHECK(rig.workspace.read(file) == "three");
  CHECK(rig.call("list_files", {{"pattern", typed + ".*"}}).text == file + "\n");
  CHECK(rig.call("search", {{"pattern", "ee"}, {"path", typed}}).text == file + ":1:three\n");

  rig.workspace.write(path, "twin");
  CHECK(rig.call("read_file", {{"path", path}}).text == "twin");
}

TEST_CASE("rules hold for a name in either form") {
  Rig rig;
  const std::string stored = GENERATE(composed, decomposed);
  const std::string ruled = stored == composed ? decomposed : composed;
  rig.workspace.write(stored + ".md", "old");
  rig.workspace.write(stored + ".key", "needle");
  rig.hooks.register_hook(protect_paths_hook({{ruled + ".md", ""}}));
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Read(" + ruled + ".key)"}}};
  rig.model.calls("write_file", {{"path", stored + ".md"}, {"content", ""}})
      .calls("read_file", {{"path", stored + ".key"}})
      .calls("search", {{"pattern", "needle"}})
      .says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"skipped", "denied", "ok"});
  CHECK_THAT(rig.results().at(2), !has("needle") && !has("include_ignored"));
}

TEST_CASE("UTF-16 is read, patched and replaced in its own encoding") {
  ToolRig rig;
  const bool big = GENERATE(false, true);
  rig.workspace.write("a.ps1", utf16(u"é 😀\r\nold\r\n", big));
  CHECK(rig.call("read_file", {{"path", "a.ps1"}}).text == "é 😀\r\nold\r\n");
  rig.call("patch_file", patching("a.ps1", "😀\nold", "😀\n新"));
  CHECK(rig.workspace.read("a.ps1") == utf16(u"é 😀\r\n新\r\n", big));
  rig.call("write_file", {{"path", "a.ps1"}, {"content", "all\n"}});
  CHECK(rig.workspace.read("a.ps1") == utf16(u"all\r\n", big));

  // This character straddles the end of the first read.
  rig.workspace.write("long", utf16(std::u16string(32'765, u'x') + u"\n😀", big));
  CHECK(rig.call("read_file", {{"path", "long"}, {"offset", 2}}).text == "😀");

  const std::string damaged = utf16(u"old \xD800 x", big);
  rig.workspace.write("damaged", damaged);
  CHECK(rig.call("patch_file", patching("damaged", "old", "new")).is_error);
  CHECK(rig.workspace.read("damaged") == damaged);

  rig.workspace.write("bare", utf16(u"without a mark", big).substr(2));
  CHECK_THAT(rig.call("read_file", {{"path", "bare"}}).text, has(big ? "UTF-16BE" : "UTF-16LE"));
  CHECK_THAT(rig.call("patch_file", patching("bare", "mark", "x")).text, has("UTF-16"));
}

TEST_CASE("a patch that differs only in typography is told where") {
  ToolRig rig;
  const auto [in_file, typed, named] = GENERATE(table<std::string, const char*, const char*>({
      {"say “hi”", "say \"hi\"", "U+201C"},
      {"it's", "it’s", "old_string has ’"},
      {"a — b…\r\nnext", "a -- b...\nnext", "U+2014"},
      {"10\u00A0km", "10 km", "U+00A0"},
      {decomposed, composed.c_str(), "NFD"},
  }));
  rig.workspace.write("a", "first\n" + in_file + "\n");
  CHECK_THAT(rig.call("patch_file", patching("a", typed, "x")).text, has("line 2") && has(named));
}

TEST_CASE("a formatter does not break the later patches of a reply") {
  Rig rig;
  register_quote_formatter(rig);
  rig.workspace.write("a.py", "a = 1\nb = 'x'\nc = 3\nd = 'y'\n");
  rig.model.calls("patch_file", patching("a.py", "a = 1", "a = 'new'"))
      .and_calls("patch_file", patching("a.py", "b = 'x'", "b = 'z'"))
      .and_calls("patch_file", patching("a.py", "c = 3", "c = 4"))
      .and_calls("patch_file", patching("a.py", "missing", "x"))
      .and_calls("patch_file", patching("a.py", "d = 'y'", "d = 5"))
      .calls("patch_file", patching("a.py", "'z'", "6"))
      .says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"ok", "ok", "ok", "error", "ok", "error"});
  CHECK(rig.workspace.read("a.py") == "a = \"new\"\nb = \"z\"\nc = 4\nd = 5\n");
}

TEST_CASE("a patch never undoes what changed a file after its formatter") {
  const bool appends = GENERATE(true, false);
  Rig rig;
  register_quote_formatter(rig);
  rig.model.calls("write_file", {{"path", "a.py"}, {"content", "a = 'x'\n"}})
      .and_calls("run_command", {{"command", appends ? "echo b >>a.py" : "sed -i s/a/b/ a.py"}})
      .and_calls("patch_file", patching("a.py", "'x'", "1"))
      .says("Done.");
  rig.run();
  CHECK(rig.workspace.read("a.py") == (appends ? "a = 1\nb\n" : "b = \"x\"\n"));
  if (!appends) CHECK_THAT(rig.results().at(2), has("line 1"));
}

TEST_CASE("rustfmt is given the edition of the file's crate") {
  Rig rig;
  const auto [manifest, edition] = GENERATE(table<std::string, std::string>({
      {"[package]\nname = \"a\"\nedition = \"2018\" # old\n", "2018"},
      {"\xEF\xBB\xBF[package]\r\n\r\nname='a'\r\nedition.workspace = true\r\n", "2024"},
      {"[package]\nname = \"a\"\nedition = { workspace = true }\n", "2024"},
      {"[package]\nname = \"a\"\n[package.metadata]\nedition = \"2021\"\n", "2015"},
      {"", "2021"},
  }));
  rig.workspace.write("Cargo.toml", "[workspace]\n[workspace.package]\nedition = \"2024\"\n");
  rig.workspace.write("a/Cargo.toml", manifest);
  format_with_stand_in(rig, "rustfmt", "a/src/lib.rs");
  CHECK_THAT(rig.workspace.read("a/src/lib.rs"), has("--edition " + edition));
}

TEST_CASE("prettier leaves what a package's own list ignores") {
  Rig rig;
  const std::string file = GENERATE("web/gen/a.js", "web/a.js");
  rig.workspace.write("web/.prettierignore", "\xEF\xBB\xBF/gen\r\n\r\n# *.js\r\n");
  format_with_stand_in(rig, "prettier", file);
  CHECK(rig.workspace.read(file).empty() == (file == "web/gen/a.js"));
}

TEST_CASE("a formatter that garbles a file's encoding is undone") {
  Rig rig;
  rig.workspace.write("a.md", utf16(u"old", false));
  rig.workspace.write_script("format.sh", "echo \uFFFD >\"$1\"");
  rig.hooks.register_hook(auto_format_hook({{"*", {"./format.sh"}}}, {.sandbox = Sandbox::none()}));
  rig.model.calls("patch_file", patching("a.md", "old", "new")).says("Done.");
  rig.run();
  CHECK(rig.workspace.read("a.md") == utf16(u"new", false));
}

}  // namespace tenter::test
