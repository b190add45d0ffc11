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
      {skill_file("other"), "not its folder's"},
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
