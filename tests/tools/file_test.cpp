#include <sys/stat.h>

#include "files/patch.hpp"
#include "support/support.hpp"

namespace tenter::test {
namespace {

std::string patched(std::string_view content, const Patch& patch) {
  return apply_patch(content, patch, 1'000'000).content;
}

}  // namespace

TEST_CASE("a write creates folders and keeps the mode and the symlink") {
  ToolRig rig;
  CHECK_FALSE(rig.call("write_file", {{"path", "a/b/run.sh"}, {"content", "1"}}).is_error);
  fs::permissions(rig.workspace / "a/b/run.sh", fs::perms{0750});
  fs::create_symlink(rig.workspace / "a/b/run.sh", rig.workspace / "link");

  CHECK_FALSE(rig.call("write_file", {{"path", "link"}, {"content", "2"}}).is_error);
  CHECK(rig.workspace.read("a/b/run.sh") == "2");
  CHECK(fs::status(rig.workspace / "a/b/run.sh").permissions() == fs::perms{0750});
  CHECK(fs::is_symlink(rig.workspace / "link"));
  CHECK(std::distance(fs::directory_iterator{rig.workspace / "a/b"}, {}) == 1);
}

TEST_CASE("no spelling of a path leaves the workspace") {
  ToolRig rig;
  const Scratch outside;
  outside.write("secret", "hidden");
  fs::create_symlink(outside.root(), rig.workspace / "folder");
  fs::create_symlink(outside / "secret", rig.workspace / "file");
  fs::create_symlink(outside / "new", rig.workspace / "dangling");
  const std::string up = "../" + outside.root().filename().string();

  for (const std::string& path :
       {up + "/secret", (outside / "secret").string(), "folder/secret"s, "file"s, "dangling"s,
        "missing/../folder/new"s, "folder/" + up + "/secret"}) {
    CAPTURE(path);
    CHECK_THAT(rig.call("read_file", {{"path", path}}).text, has("outside the workspace"));
    CHECK(rig.call("write_file", {{"path", path}, {"content", "x"}}).is_error);
    CHECK(rig.call("patch_file", {{"path", path}, {"old_string", "hidden"}, {"new_string", "x"}})
              .is_error);
    CHECK(rig.call("search", {{"pattern", "h"}, {"path", path}}).is_error);
    CHECK(rig.call("list_files", {{"path", path}}).is_error);
  }
  CHECK(rig.call("search", {{"pattern", "hidden"}}).text == "No matches.");
  CHECK(outside.read("secret") == "hidden");
  CHECK_FALSE(outside.contains("new"));
}

TEST_CASE("a symlink planted after the checks is not followed") {
  Rig rig;
  const Scratch outside;
  rig.hooks.register_hook(before_tool("plant", [&](const Invocation&) {
    fs::create_symlink(outside.root(), rig.workspace / "a");
  }));
  rig.model.calls("write_file", {{"path", "a/b"}, {"content", "x"}}).says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"error"});
  CHECK_FALSE(outside.contains("b"));
}

TEST_CASE("what is not a text file gives a note and never hangs") {
  ToolRig rig;
  ::mkfifo((rig.workspace / "fifo").c_str(), 0600);
  fs::create_symlink("loop", rig.workspace / "loop");
  rig.workspace.write("binary", "ELF\0\1"s);
  rig.workspace.write("empty", "");
  const auto read = [&](const std::string& path) {
    return rig.call("read_file", {{"path", path}}).text;
  };

  CHECK_THAT(read("fifo"), has("not a regular file"));
  CHECK_THAT(read("loop"), has("loop of symlinks"));
  CHECK_THAT(read("."), has("is a folder"));
  CHECK_THAT(read("missing"), has("does not exist"));
  CHECK_THAT(read("binary"), has("binary file of 5 bytes"));
  CHECK_THAT(read("empty"), has("empty"));
  CHECK_THAT(read("empty\0x"s), has("NUL"));
  CHECK(rig.call("write_file", {{"path", "fifo"}, {"content", "x"}}).is_error);
  CHECK(rig.call("search", {{"pattern", "x"}, {"path", "fifo"}}).is_error);
}

TEST_CASE("a long file is cut with a note that leads on") {
  ToolRig rig;
  std::string lines;
  for (int i = 1; i <= 3000; ++i) lines += fmt::format("line {}\n", i);
  rig.workspace.write("long", lines);
  rig.workspace.write("wide", repeat("汉", 100'000) + "\nsecond\n");

  CHECK_THAT(rig.call("read_file", {{"path", "long"}}).text,
             has("line 2000\n") && has("use offset 2001"));
  CHECK(rig.call("read_file", {{"path", "long"}, {"offset", 2999}}).text ==
        "line 2999\nline 3000\n");
  CHECK_THAT(rig.call("read_file", {{"path", "long"}, {"offset", 5}, {"limit", 1}}).text,
             has("line 5\n") && !has("line 6"));
  CHECK_THAT(rig.call("read_file", {{"path", "long"}, {"offset", 3001}}).text,
             has("has 3000 lines"));
  const std::string wide = rig.call("read_file", {{"path", "wide"}}).text;
  CHECK(wide.size() < 51'000);
  CHECK_THAT(wide, has("Line 1 is cut") && has("use offset 2") && !has("\uFFFD"));
}

TEST_CASE("an edit changes no byte outside its match") {
  ToolRig rig;
  rig.workspace.write("f", "\xEF\xBB\xBFone\r\ncaf\xE9 \xD6\xD0\r\ntwo\r\nthree\r\nlast");
  const auto result = rig.call(
      "patch_file", {{"path", "f"}, {"old_string", "two\nthree"}, {"new_string", "2\n2.5\n3"}});
  CHECK(result.text == "Patched f at line 3.");
  CHECK(rig.workspace.read("f") == "\xEF\xBB\xBFone\r\ncaf\xE9 \xD6\xD0\r\n2\r\n2.5\r\n3\r\nlast");
}

TEST_CASE("new text takes the line ends of its place") {
  CHECK(patched("a\r\nb", {"b", "b\nc"}) == "a\r\nb\r\nc");
  CHECK(patched("a\r\nb\r\n", {"\nb", "\nc"}) == "a\r\nc\r\n");
  CHECK(patched("a\r\nb\r\n", {"a\r\nb", "x\r\ny"}) == "x\r\ny\r\n");
  CHECK(patched("a\r\nb\r\n", {"a\r", "x\r"}) == "x\r\nb\r\n");
  CHECK(patched("x\nx\r\nx\n", {"x", "1\n2", true}) == "1\n2\n1\r\n2\r\n1\n2\n");
  CHECK(patched("x x", {"x", "xx", true}) == "xx xx");
}

TEST_CASE("a patch of line ends alone converts them or says that it cannot") {
  CHECK(patched("a\r\nb\nc\r\n", {"\r\n", "\n", true}) == "a\nb\nc\n");
  CHECK(patched("a\r\nb\r\n", {"\r", "", true}) == "a\nb\n");
  CHECK(patched("a\r\nb\r\n", {"a\r\n", "a\n"}) == "a\nb\r\n");
  CHECK(patched("a\r\nb\r\n", {"a\r", "a"}) == "a\nb\r\n");
  CHECK(patched("a\r\nb\n", {"\n", "\r\n", true}) == "a\r\nb\r\n");
  CHECK_THROWS_WITH(patched("a\n", {"\r\n", "\n", true}), has("nothing would change"));
  CHECK_THROWS_WITH(patched("a\r\n", {"\n", "\r\n", true}), has("nothing would change"));
}

TEST_CASE("a patch of a CRLF file is the CRLF form of the same patch of the LF file") {
  std::minstd_rand random{1};
  const auto text_of = [&](std::size_t size) {
    std::string text;
    while (text.size() < size) text += "12\n\xE9"[random() % 4];
    return text;
  };
  const auto to_crlf = [](const std::string& text) {
    std::string out;
    for (const char c : text) out += c == '\n' ? "\r\n" : std::string{c};
    return out;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string content = text_of(20) + '\n' + text_of(random() % 4);
    const std::string old_text = content.substr(random() % 20, 1 + random() % 4);
    const std::string new_text = "#" + text_of(random() % 5);
    std::string expected = content;
    for (auto at = expected.find(old_text); at != std::string::npos;
         at = expected.find(old_text, at + new_text.size())) {
      expected.replace(at, old_text.size(), new_text);
    }
    REQUIRE(patched(content, {old_text, new_text, true}) == expected);
    REQUIRE(patched(to_crlf(content), {old_text, new_text, true}) == to_crlf(expected));
  }
}

TEST_CASE("a patch that does not fit says why") {
  CHECK_THROWS_WITH(patched("x\ny\nx\n", {"x", "z"}),
                    has("2 places, at lines 1, 3") && has("replace_all"));
  CHECK_THROWS_WITH(patched("aaa", {"aa", "b"}), has("2 places"));
  CHECK_THROWS_WITH(patched("a\n\tb = 1\n", {"  b = 1", "c"}),
                    has("line 2 differs only in spaces"));
  CHECK_THROWS_WITH(patched("a\nb\nc\n", {"b\nx", "y"}), has("first line is at line 2"));
  CHECK_THROWS_WITH(patched("caf\xE9", {"caf\uFFFD", "y"}), has("not UTF-8"));
  CHECK_THROWS_WITH(patched("\xD6\xD0\xD5"
                            "f f",
                            {"f", "g", true}),
                    has("inside a character"));
  CHECK(patched("\xD6\xD0"
                "f 汉f",
                {"f", "g", true}) ==
        "\xD6\xD0"
        "g 汉g");
  CHECK_THROWS_WITH(patched("a", {"", "y"}), has("write_file"));
  CHECK_THROWS_WITH(patched(repeat("a", 5000), {"a", repeat("b", 5000), true}), has("too large"));
}

TEST_CASE("sessions that patch one file at once lose no edit") {
  ToolRig rig;
  rig.workspace.write("f", "end");
  for (int i = 0; i < 50; ++i) {
    asio::co_spawn(
        rig.loop.io(),
        rig.tools.find("patch_file")
            ->call({{"path", "f"}, {"old_string", "end"}, {"new_string", "+end"}}),
        [](const std::exception_ptr&, const ToolResult& result) { CHECK_FALSE(result.is_error); });
  }
  rig.loop.io().run();
  CHECK(rig.workspace.read("f") == repeat("+", 50) + "end");
}

}  // namespace tenter::test
