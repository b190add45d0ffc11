#include <tenter/tools/git.hpp>
#include <tenter/tools/glob.hpp>

#include "support/program.hpp"

namespace tenter::test {
namespace {

ToolResult call_echo(const char* schema, const std::string& args) {
  const Tool echo{"echo", "", json::parse(schema), [](const Invocation& call) -> Task<ToolResult> {
                    co_return ToolResult::ok(json::serialize(call.args()));
                  }};
  return Loop{}.run(echo.call(json::parse(args).as_object()));
}

}  // namespace

TEST_CASE("invalid arguments are explained") {
  const char* schema =
      R"({"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false})";
  CHECK_THAT(call_echo(schema, "{}").text, has(R"("n" is missing)"));
  CHECK_THAT(call_echo(schema, R"({"n":"5"})").text, has(R"("n" must be an integer)"));
  CHECK_THAT(call_echo(schema, R"({"n":1,"typo":2})").text, has("typo"));
  CHECK(call_echo(schema, R"({"n":5.5})").is_error);
  CHECK(call_echo(schema, R"({"n":5.0,"other":null})").text == R"({"n":5})");
}

TEST_CASE("patterns hold on long strings and on arguments named pattern") {
  const char* schema =
      R"({"properties":{"pattern":{"type":"string","pattern":"^(a|b)*$","format":"date"}}})";
  CHECK_FALSE(call_echo(schema, R"({"pattern":")" + repeat("ab", 200'000) + "\"}").is_error);
  CHECK_THAT(call_echo(schema, R"({"pattern":"c"})").text, has("must match"));
}

TEST_CASE("a tool that cannot work is refused when it is defined") {
  const auto define = [](const char* name, const json::value& schema) {
    return Tool{name, "", schema,
                [](const Invocation&) -> Task<ToolResult> { co_return ToolResult{}; }};
  };
  CHECK_THROWS_WITH(define("has space", any_object()), has("letters"));
  CHECK_THROWS_WITH(define("t", {{"type", "nonsense"}}), has("\"t\""));
  CHECK_THROWS_WITH(ToolSet({define("t", any_object()), define("t", any_object())}),
                    has("already"));
}

TEST_CASE("globs follow gitignore") {
  const auto [pattern, file, matches] = GENERATE(table<const char*, const char*, bool>({
      {"package.json", "package.json", true},
      {"package.json", "a/b/package.json", true},
      {"package.json", "my-package.json", false},
      {"package.json", "packageXjson", false},
      {"/top", "a/top", false},
      {"./top", "top", true},
      {"a/*.c", "a/b/x.c", false},
      {"a/**/*.c", "a/x.c", true},
      {"a/**/*.c", "a/b/c/x.c", true},
      {"**/x", "x", true},
      {"a/**", "a/b/c", true},
      {"a/**", "a", false},
      {"build/", "x/build/y", true},
      {"build/", "build", false},
      {"*.{js,ts}", "a/b.ts", true},
      {"?.txt", "汉.txt", true},
      {"[!a-c]x", "dx", true},
      {"[!a-c]x", "bx", false},
      {"[[:digit:]]", "7", true},
      {"\\[id\\].js", "[id].js", true},
      {"文档/*.md", "文档/说明.md", true},
      {"*.c", "caf\xE9.c", true},
  }));
  CAPTURE(pattern, file);
  CHECK(Glob{pattern}.matches(std::string_view{file}) == matches);
}

TEST_CASE("a pattern that would quietly match nothing is refused") {
  CHECK_THROWS_AS(
      Glob{GENERATE("", "/", "config\\secrets.json", "config\\.env", "a[", "{a", "~/x", "../x")},
      std::invalid_argument);
}

TEST_CASE("a git index is read unless its paths are far larger than itself") {
  const std::size_t path_bytes = GENERATE(400, 4000);
  const Scratch folder;
  shell(folder.root(), fmt::format(R"(git init -q; blob=$(git hash-object -w /dev/null)
    seq -f "100644 $blob\t{}%g" 100 | xargs -d '\n' printf '%b\n' | git update-index --index-info
    git update-index --index-version 4)",
                                   repeat("abc/", path_bytes / 4)));
  CHECK(GitIndex::of(folder.root()).entries().size() == (path_bytes == 400 ? 100 : 0));
}

}  // namespace tenter::test
