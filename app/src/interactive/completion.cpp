#include "interactive/completion.hpp"

#include <set>

#include <boost/algorithm/string/predicate.hpp>

#include "interactive/mentions.hpp"
#include "interactive/permission_modes.hpp"
#include "interactive/slash_commands.hpp"
#include "prompts/custom_commands.hpp"

namespace tenter::app {
namespace {

std::string_view last_word_of(std::string_view line) {
  std::size_t start = line.size();
  const auto ends_word = [&](std::size_t at) {
    return line[at] == '\n' || line[at] == '\t' ||
           (line[at] == ' ' && (at == 0 || line[at - 1] != '\\'));
  };
  while (start > 0 && !ends_word(start - 1)) --start;
  return line.substr(start);
}

std::set<std::string> command_names(const Agent& agent) {
  std::set<std::string> names = built_in_commands();
  const SkillSet skills = agent.skills();
  for (const Skill& skill : skills.all()) names.insert('/' + skill.name);
  for (const CustomCommand& command : read_custom_commands(agent.workspace().root()))
    names.insert('/' + command.name);
  return names;
}

Completions among(const std::set<std::string>& names, std::string_view word) {
  Completions found{std::string{word}};
  for (const std::string& name : names) {
    if (boost::istarts_with(name, word)) found.choices.push_back(name);
  }
  return found;
}

}  // namespace

Completions complete(const InteractiveSession& session, std::string_view line) {
  const std::string_view word = last_word_of(line);
  const std::string_view before = line.substr(0, line.size() - word.size());
  if (before.empty() && word.starts_with('/')) return among(command_names(session.agent), word);
  if (boost::iequals(before, "/mode ") || boost::iequals(before, "/permissions "))
    return among(mode_names(), word);

  const bool is_mention = word.starts_with('@');
  if (!is_mention && (!line.starts_with('!') || before.empty())) return {};
  Completions found{std::string{word}};
  found.choices =
      paths_starting_with(word.substr(is_mention ? 1 : 0), session.agent.workspace().root());
  if (!is_mention) return found;
  for (std::string& choice : found.choices) choice.insert(0, "@");
  return found;
}

}  // namespace tenter::app
