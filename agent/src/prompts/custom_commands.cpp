#include "prompts/custom_commands.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/workspace.hpp>

#include "instructions/front_matter.hpp"
#include "instructions/prose_file.hpp"
#include "log/log.hpp"
#include "settings/folders.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_bytes = std::size_t{128} << 10U;
/// In one `commands` folder, with those under it.
constexpr std::size_t max_entries = 2'000;

std::string name_of(fs::path relative) {
  std::string name = printable_line(to_utf8(relative.replace_extension()));
  std::ranges::replace(name, '/', ':');
  std::ranges::replace(name, ' ', '-');
  return boost::to_lower_copy(name);
}

/// A hint such as `[file] [focus]` is no YAML, and `[file]` is YAML that is no text.
std::string loose_text(const FrontMatter& front, const std::string& key) {
  try {
    return front.sentence(key);
  } catch (const std::runtime_error&) {
    return fmt::format("[{}]", boost::join(front.patterns(key), ", "));
  }
}

void parse(const std::string& document, CustomCommand& command) {
  std::string_view body = document;
  if (std::string_view rest = body; trimmed(take_field(rest, "\n")) == "---") {
    const FrontMatter front{document};
    command.description = loose_text(front, "description");
    command.argument_hint = loose_text(front, "argument-hint");
    for (const std::string& names : front.patterns("arguments")) {
      for (std::string_view words = names; !words.empty();)
        command.argument_names.emplace_back(take_field(words, " "));
    }
    body = trimmed(front.body());
  }
  if (body.empty()) throw std::runtime_error{"it has no text; write the prompt in it"};
  command.body = body;
  if (command.description.empty()) command.description = take_field(body, "\n");
}

/// `project` is as for `read_prose`.
CustomCommand read_command(std::string name, const fs::path& file, const fs::path& project) {
  CustomCommand command{std::move(name)};
  try {
    const Prose prose = read_prose(file, project, max_file_bytes);
    if (prose.is_cut) throw std::runtime_error{"it is over 128 KiB; move parts into other files"};
    parse(prose.text, command);
  } catch (const std::runtime_error& error) {
    command.problem = fmt::format("{} cannot be used: {}", file.native(), error.what());
  }
  return command;
}

void read_folder(const fs::path& top, const fs::path& project,
                 std::vector<CustomCommand>& commands) {
  std::size_t budget = max_entries;
  std::set<fs::path> visited;
  for (std::deque ahead{top}; !ahead.empty(); ahead.pop_front()) {
    const fs::path& path = ahead.front();
    std::error_code missing;
    if (const fs::path real = canonical(path, missing); is_directory(real, missing)) {
      const bool is_own = project.empty() || ResolvedPath{project, real}.inside_workspace();
      if (is_own && visited.insert(real).second)
        std::ranges::move(entries_of(path, budget), std::back_inserter(ahead));
    } else if (boost::iequals(path.extension().native(), ".md")) {
      std::string name = name_of(path.lexically_relative(top));
      if (std::ranges::count(commands, name, &CustomCommand::name) == 0)
        commands.push_back(read_command(std::move(name), path, project));
    }
  }
  if (budget == 0)
    log_warning("only the first 2,000 entries of {} are read", printable_line(top.native()));
}

}  // namespace

std::vector<CustomCommand> read_custom_commands(const fs::path& workspace) {
  std::vector<CustomCommand> commands;
  const fs::path users = claude_folder().empty() ? "" : claude_folder() / "commands";
  const auto folders = project_folders(workspace, false);
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    if (const fs::path top = *folder / ".claude/commands"; top != users)
      read_folder(top, folders.front(), commands);
  }
  if (!users.empty()) read_folder(users, {}, commands);
  std::ranges::sort(commands, {}, &CustomCommand::name);
  return commands;
}

const CustomCommand* find_command(std::span<const CustomCommand> commands, std::string_view name) {
  const std::string wanted = boost::to_lower_copy(std::string{name});
  const auto exact = std::ranges::find(commands, wanted, &CustomCommand::name);
  if (exact != commands.end()) return &*exact;
  const auto ends_so = [&](const CustomCommand& one) { return one.name.ends_with(':' + wanted); };
  return std::ranges::count_if(commands, ends_so) == 1 ? &*std::ranges::find_if(commands, ends_so)
                                                       : nullptr;
}

}  // namespace tenter
