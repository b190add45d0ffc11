#include "interactive/slash_commands.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "interactive/mentions.hpp"
#include "interactive/permission_modes.hpp"
#include "program/exit_code.hpp"
#include "prompts/command_expansion.hpp"
#include "terminal/hook_table.hpp"
#include "terminal/patch_view.hpp"
#include "terminal/table.hpp"
#include "terminal/timeline.hpp"

namespace tenter::app {
namespace {

/// The first word, and the rest.
std::pair<std::string, std::string> split(const std::string& line) {
  const auto gap = std::min(line.find_first_of(" \t\n"), line.size());
  return {line.substr(0, gap), boost::trim_copy(line.substr(gap))};
}

std::optional<int> step_in(const std::string& argument) {
  if (argument.empty()) return std::nullopt;
  int step = 0;
  const char* end = argument.data() + argument.size();
  if (std::from_chars(argument.data(), end, step).ptr == end && step > 0) return step;
  throw UsageError{
      fmt::format("\"{}\" is not a step's number; see /audit and /help", preview(argument))};
}

/// Null, with a word to the user, before the first prompt.
AgentState* session_of(InteractiveSession& session) {
  if (!session.state) Screen::err().write("Nothing has happened in this session yet.\n");
  return session.state ? &*session.state : nullptr;
}

void audit(InteractiveSession& session, const std::string& argument) {
  const auto step = step_in(argument);
  const AgentState* state = session_of(session);
  if (!state) return;
  StoredSessions& stored = session.stored;
  AuditTrail trail = stored.loop.run(stored.journal.audit(state->session_id(), {.step = step}));
  if (step) trail.notes.clear();
  print_timeline(stored.find({.id = state->session_id()}), trail, step.has_value());
}

void diff(InteractiveSession& session, const std::string& argument) {
  const auto step = step_in(argument);
  if (const AgentState* state = session_of(session))
    print_diff(session.stored.loop.run(
        session.agent.snapshots().diff(state->journal(), state->session_id(), step)));
}

/// The first step of each run that changed files, the latest first.
std::set<int, std::greater<>> runs_that_wrote(const AuditTrail& trail) {
  std::set<int> starts{1};
  for (const AuditNote& note : trail.notes) {
    if (note.kind == AuditNote::Kind::run_finished) starts.insert(note.step + 1);
  }
  std::set<int, std::greater<>> writers;
  for (const AuditEntry& call : trail.calls) {
    if (!call.changed.empty()) writers.insert(*std::prev(starts.upper_bound(call.root_step())));
  }
  return writers;
}

bool has_news(const UndoReport& report) {
  return !report.restored.empty() || !report.removed.empty() || !report.left_alone.empty() ||
         !report.failed.empty() || !report.not_undoable.empty();
}

UndoOptions undo_options_in(std::string argument, bool& names_step) {
  UndoOptions options;
  while (!argument.empty()) {
    auto [word, rest] = split(argument);
    if (boost::iequals(word, "--force") || boost::iequals(word, "force")) {
      options.force = true;
    } else if (boost::iequals(word, "--redo") || boost::iequals(word, "redo")) {
      options.redo = true;
    } else {
      options.to_step = step_in(word).value_or(1);
      names_step = true;
    }
    argument = std::move(rest);
  }
  if (options.redo && names_step) throw UsageError{"/undo takes a step or redo, but not both"};
  return options;
}

void undo(InteractiveSession& session, const std::string& argument) {
  bool names_step = false;
  UndoOptions options = undo_options_in(argument, names_step);
  AgentState* state = session_of(session);
  if (!state) return;
  CommandLoop& loop = session.stored.loop;
  // Undoing a run again changes nothing, so each /undo gets one run further back.
  std::set<int, std::greater<>> starts;
  if (!options.redo && !names_step)
    starts = runs_that_wrote(loop.run(state->journal().audit(state->session_id())));
  if (starts.empty()) starts = {options.to_step};
  const Snapshots snapshots = session.agent.snapshots();
  UndoReport report;
  for (auto start = starts.begin(); start != starts.end() && !has_news(report); ++start) {
    options.to_step = *start;
    report = loop.run(snapshots.undo(*state, options));
  }
  const std::string forced =
      fmt::format("/undo {}{}--force", argument, argument.empty() ? "" : " ");
  print_undo(report, "/undo redo", options.force ? "" : forced);
}

void compact(InteractiveSession& session, const std::string& instructions) {
  session.refresh();
  if (!session.compact(instructions)) Screen::err().write("There is nothing to compact yet.\n");
}

void hooks(InteractiveSession& session, const std::string& /*argument*/) {
  session.refresh();
  print_hooks(policy_of(session.agent), false);
}

void model(InteractiveSession& session, const std::string& argument) {
  if (!argument.empty()) {
    session.refresh();
    const auto [name, base_url] = split(argument);
    session.agent.switch_model(name, base_url);
  }
  Screen::out().write(
      fmt::format("The model is {}.\n", printable_line(session.agent.model_name())));
}

bool is_command(std::string_view word);

void skills(InteractiveSession& session, const std::string& /*argument*/) {
  session.refresh();
  std::vector<Row> rows{{"SKILL", "USE"}};
  const SkillSet skills = session.agent.skills();
  for (const Skill& skill : skills.all())
    rows.push_back({(is_command('/' + skill.name) ? "--skill " : "/") + skill.name,
                    excerpt(skill.description)});
  if (rows.size() > 1) return print_table(rows);
  Screen::err().write("There are no skills. Put one in .agents/skills/NAME/SKILL.md.\n");
}

void start_anew(InteractiveSession& session, const std::string& /*argument*/) {
  session.end_session("clear");
}

void leave(InteractiveSession& session, const std::string& /*argument*/) {
  session.is_over = true;
}

void help(InteractiveSession& session, const std::string& argument);

struct SlashCommand {
  std::string_view name;
  std::string_view arguments;
  /// Empty for another name of the command before it.
  std::string_view purpose;
  void (*run)(InteractiveSession& session, const std::string& argument);
};

void attach_image(InteractiveSession& session, const std::string& argument) {
  if (argument.empty()) throw UsageError{"name the image, as in /image ~/Desktop/shot.png"};
  if (session.attached.size() == max_images_per_message)
    throw UsageError{"a prompt has at most 20 images; send these first"};
  // A terminal quotes or escapes the name of a file that is dragged into it.
  const std::string name = unescaped(boost::trim_copy_if(argument, boost::is_any_of("'\"")));
  const Image& image =
      session.attached.emplace_back(Image::from_file(session.agent.workspace().root() / name));
  Screen::err().write(fmt::format("The next prompt has {}\n", to_string(image)));
}

constexpr auto commands = std::to_array<SlashCommand>({
    {"/audit", "[STEP]", "Show each call and who decided it, or one step in full", audit},
    {"/diff", "[STEP]", "Show what this session changed", diff},
    {"/undo", "[STEP|redo] [--force]", "Put back the last task's files, or all since STEP", undo},
    {"/compact", "[WHAT TO KEEP]", "Summarise the conversation now", compact},
    {"/image", "FILE", "Attach an image from anywhere to the next prompt", attach_image},
    {"/hooks", "", "List the chain of hooks", hooks},
    {"/model", "[PROVIDER:NAME [URL]]", "Show the model, or go on with another", model},
    {"/mode", "[MODE]", "Show the permission modes, or go on in another", choose_mode},
    {"/permissions", "[MODE]", "The same, with the rules", choose_permissions},
    {"/skills", "", "List the skills; /NAME TASK uses one", skills},
    {"/new", "", "Start a new session", start_anew},
    {"/clear", "", "", start_anew},
    {"/help", "", "Show this", help},
    {"/exit", "", "Leave, as Ctrl-D does", leave},
    {"/quit", "", "", leave},
});

bool is_command(std::string_view word) {
  return std::ranges::count(commands, word, &SlashCommand::name) > 0;
}

void help(InteractiveSession& session, const std::string& /*argument*/) {
  std::vector<Row> rows{{"COMMAND", "DOES"}};
  for (const SlashCommand& command : commands) {
    if (!command.purpose.empty())
      rows.push_back(
          {fmt::format("{} {}", command.name, command.arguments), std::string{command.purpose}});
  }
  for (const CustomCommand& command : read_custom_commands(session.agent.workspace().root())) {
    if (is_command('/' + command.name)) continue;
    rows.push_back({fmt::format("/{} {}", command.name, excerpt(command.argument_hint, 30)),
                    command.problem.empty() ? excerpt(command.description, 80) : command.problem});
  }
  rows.push_back(
      {"!COMMAND", "Run a shell command; the model gets its output with your next prompt"});
  print_table(rows);
  Screen::out().write(
      "Anything else goes to the model, with each file that you name as @PATH. For more\n"
      "lines, paste them, press Alt-Enter, or end a line in a backslash. Up and Ctrl-R\n"
      "find earlier ones, Tab completes, and Shift-Tab changes the mode.\n");
}

/// A path such as /etc/hosts may start a prompt.
bool looks_like_command(const std::string& word) {
  std::error_code missing;
  return word.starts_with('/') && word.find_first_of("/.*", 1) == std::string::npos &&
         !std::filesystem::exists(word, missing);
}

int send_custom(InteractiveSession& session, const CustomCommand& command,
                const std::string& arguments) {
  if (!command.problem.empty()) throw UsageError{command.problem};
  Expansion expansion = expand(command, to_utf8(arguments));
  std::vector<UserCall> calls;
  calls.reserve(expansion.commands.size());
  for (const std::string& code : expansion.commands)
    calls.push_back({"run_command", {{"command", code}}});
  return session.send(std::move(expansion.prompt), std::move(calls));
}

}  // namespace

std::set<std::string> built_in_commands() {
  std::set<std::string> names;
  for (const SlashCommand& command : commands) names.emplace(command.name);
  return names;
}

int run_line(InteractiveSession& session, const std::string& line) {
  if (line.empty()) return exit_success;
  const auto [word, argument] = split(line);
  for (const SlashCommand& command : commands) {
    if (!boost::iequals(word, command.name)) continue;
    command.run(session, argument);
    return exit_success;
  }
  session.refresh();
  if (line == "!") throw UsageError{"write a shell command after the !, as in !git status"};
  // Markdown starts an image so.
  if (line.starts_with('!') && !line.starts_with("!["))
    return session.run_typed(boost::trim_copy(line.substr(1)));
  if (!word.starts_with('/') || match_skill(line, session.agent.skills()))
    return session.send(line);
  const auto custom = read_custom_commands(session.agent.workspace().root());
  if (const CustomCommand* command = find_command(custom, word.substr(1)))
    return send_custom(session, *command, argument);
  if (looks_like_command(word))
    throw UsageError{
        fmt::format("{} is neither a command nor a skill; see /help and /skills", preview(word))};
  return session.send(line);
}

}  // namespace tenter::app
