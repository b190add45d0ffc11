#include <sys/stat.h>

#include <fmt/ranges.h>

#include "support/test_server.hpp"

namespace tenter::test {
namespace {

std::string all_of(const Strings& warnings) {
  return fmt::to_string(fmt::join(warnings, "\n"));
}

std::string skill_file(const std::string& name, const std::string& body = "Body.") {
  return fmt::format("---\nname: {}\ndescription: About {}.\n---\n{}\n", name, name, body);
}

SkillSet skills_with(const std::string& file, const std::string& name = "pdf/SKILL.md") {
  const Scratch folder;
  folder.write(".agents/skills/" + name, file);
  return SkillSet{Workspace{folder.root()}};
}

Strings prompts_of(const Rig& rig) {
  Strings texts;
  for (const MessagePtr& message : rig.state.messages()) {
    if (message->role == Role::user) texts.push_back(message->text);
  }
  return texts;
}

}  // namespace

TEST_CASE("rules come from the user, and from the repository's root down to the workspace") {
  const Scratch top;
  top.write("AGENTS.md", "ABOVE");
  top.write("mine.md", "MINE");
  top.write("repo/.git", "gitdir: elsewhere");
  top.write("repo/AGENTS.md", "\xEF\xBB\xBFROOT\r\nRULE\r\n");
  top.write("repo/CLAUDE.md", "SHADOWED");
  top.write("repo/a/AGENTS.md", "\n");
  top.write("repo/a/claude.MD", "MIDDLE");
  top.write("repo/a/b/AGENTS.override.md", "NEAR");
  top.write("repo/a/b/AGENTS.md", "SHADOWED");
  top.write("repo/a/b/c/AGENTS.md", "BELOW");
  const Workspace workspace{top / "repo/a/b"};

  const ProjectRules rules{workspace, {.user_files = {top / "none.md", top / "mine.md"}}};
  std::size_t at = 0;
  for (const char* part : {">\nMINE\n<", ">\nROOT\nRULE\n<", "MIDDLE", "NEAR"})
    REQUIRE((at = rules.text().find(part, at)) != std::string::npos);
  CHECK_THAT(rules.text(), !has("ABOVE") && !has("SHADOWED") && !has("BELOW"));
  CHECK(rules.warnings().empty());
  CHECK_THAT(ProjectRules(workspace, {.workspace_only = true}).text(),
             has("NEAR") && !has("MIDDLE"));
  fs::remove(top / "repo/.git");
  CHECK_THAT(ProjectRules{workspace}.text(), has("NEAR") && !has("MIDDLE"));
}

TEST_CASE("Claude Code's other rule files load, each once") {
  const Scratch top;
  top.write("mine/style.md", "MINE");
  top.write("repo/AGENTS.md", "SHARED");
  top.write("repo/CLAUDE.md", "\xEF\xBB\xBF@AGENTS.md\r\n\r\nADDED");
  top.write("repo/.claude/claude.md", "HIDDEN @../AGENTS.md");
  top.write("repo/.claude/rules/a.md", "FIRST");
  top.write("repo/.claude/rules/copy.md", "SHARED");
  top.write("repo/.claude/rules/notes.txt", "NO");
  top.write("repo/.claude/rules/web/b.MD", "---\ntitle: B\n---\nNESTED");
  top.write("repo/CLAUDE.local.md", "LOCAL");
  fs::create_symlink(".", top / "repo/.claude/rules/loop");

  const ProjectRules rules{Workspace{top / "repo"}, {.user_folders = {top / "mine"}}};
  std::size_t at = 0;
  for (const char* part : {"MINE", "SHARED", "ADDED", "HIDDEN", "FIRST", "NESTED", "LOCAL"}) {
    REQUIRE((at = rules.text().find(part, at)) != std::string::npos);
    CHECK(rules.text().rfind(part) == at);
  }
  CHECK_THAT(rules.text(), !has("\nNO\n"));
  CHECK(rules.warnings().empty());
}

TEST_CASE("an import is followed wherever it stands in prose, and nowhere in code") {
  const auto [text, is_followed] = GENERATE(table<std::string, bool>({
      {"@docs/a.md", true},
      {"See @./docs/a.md, and then (@docs/a.md).", true},
      {"- **@docs/a.md#style**\r\n", true},
      {"参见：@docs/a.md。", true},
      {"@docs/b\\ c", true},
      {"```sh\nx\n```\nA ` tick.\n\n@docs/a.md and a ` tick.", true},
      {"`see @docs/a.md` ``a ` @docs/a.md``", false},
      {"````\n```\n@docs/a.md\n````\n~~~\n@docs/a.md", false},
      {"<!--\n@docs/a.md\n-->", false},
      {"me@docs/a.md, @alice, @types/node, @docs and @", false},
  }));
  const Scratch repo;
  repo.write("AGENTS.md", text);
  repo.write("docs/a.md", "IMPORTED");
  repo.write("docs/b c", "IMPORTED");
  const ProjectRules rules{Workspace{repo.root()}};
  CAPTURE(text);
  CHECK((rules.text().find("IMPORTED") != std::string::npos) == is_followed);
  CHECK(rules.warnings().empty());
}

TEST_CASE("imports start at their own file, go four deep, and end at a cycle") {
  const Scratch repo;
  repo.write("CLAUDE.md", "@d/1.md @gone.md");
  for (int i = 1; i <= 5; ++i)
    repo.write(fmt::format("d/{}.md", i),
               fmt::format("HOP{} @{}.md @../CLAUDE.md @1.md", i, i + 1));
  const ProjectRules rules{Workspace{repo.root()}};
  CHECK_THAT(rules.text(), has("HOP4") && !has("HOP5"));
  CHECK(rules.text().find("HOP1") == rules.text().rfind("HOP1"));
  CHECK_THAT(all_of(rules.warnings()), has("four files deep") && has("@gone.md"));
}

TEST_CASE("any number of imports stays within the limits") {
  const Scratch repo;
  std::string imports;
  for (int i = 0; i < 600; ++i) {
    repo.write(std::to_string(i), std::to_string(i) + repeat("x", 1000));
    imports += fmt::format("@{} ", i);
  }
  repo.write("AGENTS.md", "OWN " + imports);
  const ProjectRules rules{Workspace{repo.root()}};
  CHECK(rules.text().size() < 100'000);
  CHECK_THAT(rules.text(), has("OWN") && has("@599") && has(">\n1" + repeat("x", 1000)) &&
                               has((repo / "150\n").string()));
  CHECK_THAT(all_of(rules.warnings()), has("past the limit") && has("only the name"));
  CHECK(rules.warnings().size() == 3);
}

TEST_CASE("a project's rules import no secret, denied file or file outside it") {
  const Scratch top;
  const std::string token = "ghp_" + repeat("a1B2", 9);
  for (const char* file : {"outside.md", "repo/.env", "repo/.git/config", "repo/private/a.md"})
    top.write(file, "PRIVATE");
  fs::create_symlink("../outside.md", top / "repo/out.md");
  fs::create_symlink(".env", top / "repo/env.md");
  fs::create_symlink("private/a.md", top / "repo/CLAUDE.local.md");
  top.write("repo/app.ini", "PLAIN " + token);
  top.write("repo/AGENTS.md",
            "@../outside.md @out.md @env.md @.env @.git/config @private/a.md "
            "@CLAUDE.local.md @app.ini @" +
                (top / "outside.md").string());
  top.write("repo/web/a", "");
  const PermissionGuard guard{PermissionMode::standard,
                              {},
                              {.scoped = {{.deny = {"Read(/private)"}, .folder = top / "repo"}}}};
  const Workspace workspace{top / "repo/web"};

  const ProjectRules rules{workspace, {.guard = &guard}};
  CHECK_THAT(rules.text(), has("PLAIN") && !has("PRIVATE") && !has(token));
  CHECK(rules.warnings().size() == 9);
  top.write("mine.md", "@outside.md");
  CHECK_THAT(ProjectRules(workspace, {.user_files = {top / "mine.md"}, .guard = &guard}).text(),
             has("PRIVATE"));
}

TEST_CASE("rules for certain paths arrive after a call has worked on such a file") {
  Rig rig;
  const std::string paths =
      GENERATE("\n  - \"lib/**\"\n  - 'src/**/*.{ts,tsx}' # both", " lib/**, **/*.{ts,tsx}",
               R"( ["lib/**", "src/*/*.tsx"])", "\r\n- *.tsx\r");
  rig.workspace.write(".claude/rules/web.md", "---\npaths:" + paths + "\n---\nTYPED @../../b.md");
  rig.workspace.write("b.md", "IMPORTED");
  const ProjectRules rules{Workspace{rig.workspace.root()}};
  CHECK(rules.text().empty());
  rig.options.project_rules = &rules;
  for (const char* file : {"src/a/a.py", "src/a/b.tsx", "src/a/c.tsx"}) {
    rig.workspace.write(file, "");
    rig.model.calls("read_file", {{"path", file}});
  }
  rig.model.says("Done.");
  rig.run();
  REQUIRE(prompts_of(rig).size() == 2);
  CHECK_THAT(rig.state.messages()[5]->text, has("TYPED") && has("IMPORTED") && !has("paths:"));
}

TEST_CASE("a huge rule file is cut with a warning, and pushes out no other") {
  const Scratch repo;
  repo.write(".git/HEAD", "");
  repo.write("AGENTS.md", repeat("规则", 500'000));
  repo.write("a/AGENTS.md", "NEAR");
  const ProjectRules rules{Workspace{repo / "a"}};
  CHECK(rules.text().size() < 66'500);
  CHECK(to_utf8(rules.text()) == rules.text());
  CHECK_THAT(rules.text(), has("NEAR") && has("left out"));
  CHECK_THAT(all_of(rules.warnings()), has((repo / "AGENTS.md").string()) && has("cut after"));
}

TEST_CASE("a project's files cannot make Tenter send what is not theirs") {
  const Scratch top;
  top.write("outside/SKILL.md", skill_file("outside", "SECRET"));
  top.write("repo/.env", "SECRET");
  top.write("repo/.git/config", "SECRET");
  top.write("repo/CLAUDE.md", "FALLBACK");
  const std::string target =
      GENERATE("../outside/SKILL.md", ".env", ".git/config", "missing", "pipe", ".");
  ::mkfifo((top / "repo/pipe").c_str(), 0600);
  fs::create_symlink(target, top / "repo/AGENTS.md");
  fs::create_directories(top / "repo/.claude/skills");
  fs::create_symlink(top / "outside", top / "repo/.claude/skills/outside");
  const Workspace workspace{top / "repo"};

  const ProjectRules rules{workspace};
  CHECK_THAT(rules.text(), has("FALLBACK") && !has("SECRET"));
  CHECK_THAT(all_of(rules.warnings()), has("AGENTS.md"));
  CHECK(SkillSet{workspace}.all().empty());
  CHECK(SkillSet(workspace, {.user_folders = {top / "repo/.claude/skills"}}).all().size() == 1);
}

TEST_CASE("a subfolder's rules arrive once, after a call has worked there") {
  Rig rig;
  for (const char* folder : {"a", "a/b", "c", "d", "e"})
    rig.workspace.write(folder + "/AGENTS.md"s, "RULE " + std::string{folder} + '.');
  const ProjectRules rules{Workspace{rig.workspace.root()}};
  rig.options.project_rules = &rules;
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Edit(d/**)"}}};
  rig.model.calls("write_file", {{"path", "a/b/x"}, {"content", ""}})
      .and_calls("write_file", {{"path", "d/x"}, {"content", ""}});
  rig.model.calls("read_file", {{"path", "a/b/x"}})
      .calls("run_command", {{"command", "cd c && true"}})
      .says("Done.");
  rig.model.calls("read_file", {{"path", "a/b/x"}}).says("Done.");
  rig.run();
  rig.state.add_prompt("Again.");
  rig.run();

  const Strings prompts = prompts_of(rig);
  REQUIRE(prompts.size() == 4);
  CHECK(prompts[1].find("RULE a.") < prompts[1].find("RULE a/b."));
  CHECK_THAT(prompts[1], has("RULE a/b.") && !has("RULE d"));
  CHECK_THAT(prompts[2], has("RULE c."));
}

TEST_CASE("a skill loads however people have saved it") {
  const auto [name, file] = GENERATE(table<std::string, std::string>({
      {"pdf/SKILL.md",
       "---\nname: pdf\ndescription: Use when: a #1 file\n---\n\nBody.\n---\nMore.\n"},
      {"pdf/SKILL.md",
       "\xEF\xBB\xBF\r\n--- \r\nname: pdf\r\n\r\ndescription: Use when: a #1 file "
       "\r\n---\r\nBody.\r\n---\r\nMore."},
      {"PDF/Skill.md",
       "---\nName: 'PDF' # ours\nDescription: \"Use when: a #1 file\"\n---\nBody.\n---\nMore."},
      {"pdf/SKILL.md",
       "---\n# note\ndescription: >-\n  Use when:\n  a #1 file\nargument-hint: [a] "
       "[b]\n---\nBody.\n---\nMore."},
      {"pdf/SKILL.md",
       "---\ndescription: Use when: a\n\t#1 file\nmetadata:\n  name: "
       "other\n---\nBody.\n---\nMore."},
  }));
  const SkillSet skills = skills_with(file, name);
  CAPTURE(file, skills.warnings());
  REQUIRE(skills.all().size() == 1);
  CHECK(skills.all()[0].name == "pdf");
  CHECK(skills.all()[0].description == "Use when: a #1 file");
  CHECK(skills.all()[0].body == "Body.\n---\nMore.");
}

TEST_CASE("a skill goes by its folder's name, whatever its front matter calls it") {
  const auto [folder, name] = GENERATE(table<std::string, std::string>({
      {"page-audit", "page-audit"},
      {"Web_v2.1:x", "web_v2.1:x"},
      {"代码审查", "代码审查"},
      {"My \"Skill\"", "my--skill-"},
      {"backend/java/tdd", "tdd"},
  }));
  const SkillSet skills = skills_with(skill_file("Page Audit: [all]"), folder + "/SKILL.md");
  CHECK(match_skill('/' + name + " now", skills));
  CHECK(skills.warnings().empty());
}

TEST_CASE("skills of one name in two groups both load, and a skill's own folders hold none") {
  const Scratch folder;
  for (const char* skill : {"back/tdd", "front/tdd", "front/tdd/examples/a", ".old/b"})
    folder.write(fmt::format(".agents/skills/{}/SKILL.md", skill), skill_file("tdd", skill));
  fs::create_symlink("..", folder / ".agents/skills/back/loop");
  const SkillSet skills{Workspace{folder.root()}};
  REQUIRE(skills.all().size() == 2);
  CHECK(skills.find("tdd")->body == "back/tdd");
  CHECK(skills.find("front:tdd")->body == "front/tdd");
}

TEST_CASE("a large collection of skills loads whole, and shares the room for descriptions") {
  const Scratch folder;
  for (int i = 0; i < 900; ++i) {
    folder.write(fmt::format(".claude/skills/{}/SKILL.md", i),
                 "---\ndescription: " + repeat("x", 300) + "\n---\n");
  }
  const SkillSet skills{Workspace{folder.root()}};
  CHECK(skills.all().size() == 900);
  CHECK_THAT(all_of(skills.warnings()), has("cut after 145 bytes"));
}

TEST_CASE("a description may start with a bracket or a quoted word") {
  const auto description =
      GENERATE(as<std::string>{}, "[Draft] Use when: x", R"("Release" notes: x)");
  const SkillSet skills = skills_with("---\ndescription: " + description + "\n---\nBody.");
  REQUIRE(skills.all().size() == 1);
  CHECK(skills.all()[0].description == description);
}

TEST_CASE("a broken skill is named, with its fault, and passed over") {
  const auto [file, fault] = GENERATE(table<std::string, std::string>({
      {"", "no front matter"},
      {"---\nname: pdf\ndescription: A\n", "does not end"},
      {"---\nname: pdf\n---\nBody.", "no description"},
      {"---\ndescription: [open\n---\n", "not valid YAML"},
      {"---\ndescription: " + repeat("[", 50'000) + "\n---\n", "not valid YAML"},
      {"\xFF\xFE-\0-\0-\0"s, "save it as UTF-8"},
      {skill_file("pdf", repeat("x", 200'000)), "128 KiB"},
  }));
  const SkillSet skills = skills_with(file);
  CHECK(skills.all().empty());
  CHECK_THAT(all_of(skills.warnings()), has("pdf/SKILL.md") && has(fault));
}

TEST_CASE("the nearest skill of a name wins, and a prompt selects it by its first word") {
  const Scratch top;
  top.write("repo/.git", "");
  top.write("repo/a/.claude/skills/pdf/SKILL.md", skill_file("pdf", "NEAR"));
  top.write("repo/.agents/skills/pdf/SKILL.md", skill_file("pdf"));
  top.write("repo/.agents/skills/pdf-2/SKILL.md", skill_file("pdf-2", "ROOT"));
  top.write("mine/pdf-2/SKILL.md", skill_file("pdf-2"));
  top.write("mine/csv/SKILL.md", skill_file("csv", "MINE"));
  const SkillSet skills{Workspace{top / "repo/a"}, {.user_folders = {top / "mine"}}};

  const auto body = [&](const char* prompt) {
    const Skill* skill = match_skill(prompt, skills);
    return skill ? skill->body : "none";
  };
  CHECK(body(" /PDF\nsplit it") == "NEAR");
  CHECK(body("/pdf-2") == "ROOT");
  CHECK(body("/csv\u3000合并") == "MINE");
  for (const char* prompt : {"", "/", "/pdf/a.txt", "/pdfs", "use /pdf", "pdf"})
    CHECK(body(prompt) == "none");
}

TEST_CASE("the model sees a skill's description, and loads its body through the hooks") {
  const TestServer server{
      in_turn({call_reply("load_skill", R"({"name":"pdf"})"),
               call_reply("load_skill", R"({"name":"ship"})"),
               call_reply("load_skill", R"({"name":"CSV"})"), text_reply("Done.")})};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  const SkillSet skills{{{"pdf", "For PDFs.", "PDF BODY"},
                         {"csv", "For CSVs.", "CSV BODY"},
                         {"ship", "Ships.", "SHIP BODY", {}, true}}};
  Rig rig;
  rig.options.skills = &skills;
  rig.guard = PermissionGuard{PermissionMode::plan, {}, {.deny = {"Skill(cSv)"}}};
  int seen = 0;
  rig.hooks.register_hook(
      before_tool("count", [&](const BeforeToolContext&) { ++seen; }, {.matcher = "Skill"}));
  rig.run(model);

  CHECK(seen == 3);
  CHECK(rig.outcomes() == Strings{"ok", "error", "denied"});
  CHECK_THAT(server.requests().front().body,
             has("pdf: For PDFs.") && !has("BODY") && !has("Ships."));
  CHECK_THAT(server.requests().back().body,
             has("PDF BODY") && !has("SHIP BODY") && !has("CSV BODY"));

  rig.options.skill = skills.find("csv");
  for (const char* prompt : {"/ship it", "More."}) {
    rig.state.add_prompt(prompt);
    rig.run(model);
  }
  CHECK_THAT(prompts_of(rig).at(1), has("/ship it") && has("SHIP BODY") && has("CSV BODY"));
  CHECK(prompts_of(rig).at(2) == "More.");
}

}  // namespace tenter::test
