#include <random>

#include <tenter/shell/analysis.hpp>
#include <tenter/shell/command_pattern.hpp>

#include "support/program.hpp"

namespace tenter::test {
namespace {

namespace sh = tenter::shell;

sh::Analysis analysed(const std::string& code) {
  sh::Analysis analysis;
  sh::analyse(code, {"/w", "/w", false}, analysis);
  return analysis;
}

Strings commands_in(const std::string& code) {
  Strings texts;
  for (const sh::Command& command : analysed(code).commands)
    texts.push_back(sh::shown(joined(command.words).text));
  return texts;
}

Strings changed_by(const std::string& code) {
  Strings paths;
  for (const sh::FileUse& use : analysed(code).files) {
    if (use.access > sh::Access::create) paths.push_back(sh::shown(use.path));
  }
  return paths;
}

template <class Items>
const auto& pick(std::mt19937& random, const Items& items) {
  return items[random() % items.size()];
}

}  // namespace

TEST_CASE("a command is taken apart into what it would run") {
  const auto [code, expected] = GENERATE(table<std::string, Strings>({
      {"a 1 && b || c; d | e &", {"a 1", "b", "c", "d", "e"}},
      {"a $(b `c`) <(d)", {"c", "b …", "d", "a … /dev/fd/63"}},
      {"for x in 1 2; do a $x; done", {"a 1", "a 2"}},
      {"f() { a $1; }; f x", {"f x", "a x"}},
      {"sudo -u x timeout 5 a", {"sudo -u x timeout 5 a", "timeout 5 a", "a"}},
      {"sh -c 'a $1' _ x", {"sh -c a $1 _ x", "a x"}},
      {"sh -c 'a $0 $1' x y", {"sh -c a $0 $1 x y", "a x y"}},
      {"echo x | cat - f | xargs a", {"echo x", "cat - f", "xargs a", "a …"}},
      {"echo x | xargs -I% a %/y", {"echo x", "xargs -I% a %/y", "a x/y"}},
      {"a >f b 2>&1 c", {"a b c"}},
      {"r\\\nm x # y \\\nb", {"rm x", "b"}},
      {"a '\\\n' <<'E'\n$(b)\nE\nc", {"a \\\n", "c"}},
      {"a <<E 2>&1 | d\n`b` $(c)\n E\nE", {"b", "c", "a", "d"}},
      {"a ${x:-`b`}", {"b", "a …"}},
      {"a | b | c\nd >f", {"a", "b", "c", "d"}},
      {"a \\ #; b", {"a  #", "b"}},
      {"a\r#; b", {"a\r#", "b"}},
      {"[ a ] && b == c; d", {"[ a ]", "b == c", "d"}},
      {"git commit -m 'a; b $(c)'", {"git commit -m a; b $(c)"}},
  }));
  CHECK(analysed(code).problem.empty());
  CHECK(commands_in(code) == expected);
}

TEST_CASE("paths follow the directory and the variables") {
  const auto [code, expected] = GENERATE(table<std::string, Strings>({
      {"cd a && rm ../b; (cd /x); rm c", {"/w/b", "/w/a/c"}},
      {"d=$(mktemp -d); rm -r $d/{a,b}", {"/tmp/tmp.…/a", "/tmp/tmp.…/b"}},
      {"d=a; sh -c 'rm $d/x'; export d; sh -c 'rm $d/x'", {"…/x", "/w/a/x"}},
      {"d=a; if x; then d=b; fi; rm $d", {"…"}},
      {"find a -name '*.o' -delete", {"/w/a/**/*.o"}},
      {"sed -i -e s/a/b/ x y >z", {"/w/z", "/w/x", "/w/y"}},
      {R"(find a -name '*.db' -exec sh -c 'rm "$0"' {} \;)", {"/w/a/**/*.db"}},
      {"d=a; f() { local d=b; rm $d; }; f; rm $d", {"/w/b", "/w/a"}},
      {"d=a; f() { local d; d=b; g; rm $d; }; g() { d=c; }; f; rm $d", {"/w/c", "/w/a"}},
      {"d=a; f() { declare d=(b c); }; f; rm $d", {"/w/a"}},
      {"d=a; f() { declare -g d=b; }; f; rm $d", {"/w/b"}},
      {"d=a; f() { (local d); d=b; }; f; rm $d", {"/w/b"}},
      {"d=a; f() { if x; then local d; fi; d=b; }; f; rm $d", {"…"}},
      {"tar cfz a.tgz b; tar cCf d c.tar e", {"/w/a.tgz", "/w/c.tar"}},
      {"git -C a rm b", {"/w/a/b"}},
      {"cp a b/; mv c d", {"/w/b/a", "/w/c", "/w/d"}},
      {R"p(python -c 'open("a", "w"); open("b"); print("os.remove(1)")')p", {"/w/a"}},
  }));
  CHECK(changed_by(code) == expected);
}

TEST_CASE("the words of a command are those that bash passes") {
  const Strings pieces{
      ".a",    "-x",     "'b c'",        R"("d $v")",         "$v",           "${v}e",
      R"(\ )", R"(\$v)", "''",           R"("\"")",           R"($'\x41\'')", ".{1,2}",
      ".{}",   "é",      "\\\n",         "${e:-f g}",         "${v#p}",       "${v%% *}",
      "$e",    "\"$e\"", "$(echo h  i)", "`echo j`",          R"("${l[@]}")", "%",
      "=",     "/x#",    R"("'")",       R"p("$(echo ")")")p"};
  const Strings frames{"@",
                       "{ @; }",
                       "(@)",
                       "if true; then\n@\nfi",
                       "true && @",
                       "true | true | true\n@",
                       "cat <<'E' >/dev/null\n'\nE\n@",
                       "# '\n@",
                       "for i in 1; do @; done"};
  std::mt19937 random{20261226};  // NOLINT(bugprone-random-generator-seed): repeatable
  const std::string start = "v='p q'; e=; l=(m 'n o')\n";
  std::string script = "show() { for w; do printf '<%s>' \"$w\"; done; echo; }\n" + start;
  Strings codes;
  Strings ours;
  for (int i = 0; i < 400; ++i) {
    std::string line = "show";
    for (int parts = 0; parts < 6; ++parts)
      line += (parts == 0 || random() % 2 == 0 ? " " : "") + pick(random, pieces);
    std::string code = pick(random, frames);
    codes.push_back(code.replace(code.find('@'), 1, line + " z"));
    script += code + '\n';
    const sh::Analysis analysis = analysed(start + code);
    std::string words = analysis.problem;
    for (const sh::Word& word :
         analysis.commands.empty() ? sh::Words{} : analysis.commands.back().args)
      words += '<' + word.text + '>';
    ours.push_back(words);
  }
  const Scratch folder;
  folder.write("script", script);
  std::istringstream theirs{shell(folder.root(), "bash script")};
  for (std::size_t i = 0; i < codes.size(); ++i) {
    std::string line;
    std::getline(theirs, line);
    INFO(codes[i]);
    CHECK(ours[i] == line);
  }
}

TEST_CASE("a command past a limit is refused with the reason") {
  const auto [code, reason] = GENERATE(table<std::string, std::string>({
      {"echo 'a", "does not parse"},
      {"a\0b"s, "NUL"},
      {repeat("a", 200'000), "128 KiB"},
      {repeat("(", 5000) + " a " + repeat(") ", 5000), ""},
      {repeat("{ ", 5000) + "a" + repeat("; }", 5000), "too deeply"},
      {repeat("a $(", 100) + repeat(")", 100), ""},
      {repeat("sudo ", 100) + "a", "too deeply"},
      {"f() { f; }; f", "too deeply"},
      {"a " + repeat("{1,2}", 40), "too much"},
      {"x=aaaaaaaa; " + repeat("x=$x$x; ", 60), "too much"},
      {"x=aaaaaaaa; " + repeat("x=$x$x; ", 17) + "a " + repeat("${x:+}", 2000), "too much"},
      {"x=aaaaaaaa; " + repeat("x=$x$x; ", 17) + repeat("x+=a; ", 2000), "too much"},
      {repeat("a;", 10'001), "10,000"},
      {repeat("a|", 3000), "2,500 pipes"},
      {repeat("cd a;", 1000), "too much"},
      {repeat("pushd a;", 1000), "too much"},
      {"cd " + repeat("a", 60'000) + ';' + repeat(":;", 9000), "too much"},
      {"set -- " + repeat("a ", 30'000) + ';' + repeat("shift;", 9000), "too much"},
      {repeat("a+=(x);", 15'000), "too much"},
      {"x='a a a a '; " + repeat("x=$x$x; ", 19) + "xargs <<<$x", "too much"},
      {repeat("for i in 1 2 3 4 5 6 7 8; do ", 12) + "x=1" + repeat("; done", 12), "too much"},
      {"python -c '" + repeat("f(", 5000) + "'", "too deeply"},
  }));
  const sh::Analysis analysis = analysed(code);
  CHECK_THAT(analysis.problem, has(reason));
  CHECK_FALSE(analysis.problem.empty());
  CHECK_FALSE(analysis.complete);
}

TEST_CASE("long commands as people bring them are within the limits") {
  CHECK(analysed("cat >f <<'E'\n" + repeat("some `text` $(here)\n", 6000) + "E").complete);
  CHECK(analysed("a" + repeat(" && b >f", 200)).complete);
  CHECK(analysed(repeat("cp a b | tee c\n", 2000)).complete);
  CHECK(analysed(repeat("(cd a/b/c && make); pushd d; make; popd\n", 300)).problem.empty());
  CHECK(analysed("rm" + repeat(" some/file", 10'000)).complete);
}

TEST_CASE("a rule may hold what the analysis uses as notation") {
  const auto match = [](std::string_view rule, const std::string& code) {
    return CommandPattern{rule}.catches(analysed(code).commands.at(0));
  };
  CHECK(match("git push ... *", "git push origin") == Match::yes);
  CHECK(match("a \x01x b", "a $y c") == Match::no);
}

TEST_CASE("no mixture of shell syntax makes the analysis fail") {
  const Strings tokens{
      "$(",     ")",     "(",    "`",          "'",       "\"",        "${",     "}",      "{ ",
      "<<E",    "\nE\n", "\n",   " ",          ";",       "|",         "&&",     "||",     ">",
      "<",      "<<<",   "\\",   "#",          "$((",     "[[ ",       " ]]",    "x=",     "$x",
      "😀",     "{😀",   "if ",  "then ",      "fi",      "for i in ", "do ",    "done",   "case ",
      " in ",   ";;",    "esac", "f() ",       "rm ",     "cd ",       "sh -c ", "xargs ", "find ",
      "-exec ", "git ",  "-c ",  "python -c ", "printf ", "cp ",       "-",      "~",      "*",
      "/",      "..",    ","};
  std::mt19937 random{5};  // NOLINT(bugprone-random-generator-seed): repeatable
  std::size_t parsed = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string code;
    for (auto count = 1 + random() % 10; count > 0; --count) code += pick(random, tokens);
    INFO(code);
    sh::Analysis analysis;
    REQUIRE_NOTHROW(analysis = analysed(code));
    parsed += analysis.problem.empty() ? 1 : 0;
  }
  CHECK(parsed > 100);
}

TEST_CASE("shell analysis needs only a command and a folder") {
  const Scratch folder;
  folder.write("a.log", "");
  const sh::Analysis analysis = sh::analyse("sudo rm *.log", folder.root());
  CHECK(analysis.commands.back().program == "rm");
  CHECK(analysis.files.at(0).access == sh::Access::remove);
  CHECK(analysis.files.at(0).found.at(0).real == folder / "a.log");
}

}  // namespace tenter::test
