#include <algorithm>
#include <charconv>
#include <deque>
#include <set>
#include <stdexcept>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "instructions/front_matter.hpp"
#include "instructions/prose_file.hpp"
#include "instructions/subagent_tool.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_subagents = 500;
constexpr std::size_t max_definition_bytes = std::size_t{128} << 10U;
constexpr std::size_t max_agent_name_length = 64;
/// Of the entries in one folder of definitions, with those of the folders in it.
constexpr std::size_t max_definition_entries = 10'000;

/// The items of a list such as `Read, Bash(git log, git diff) Grep`.
std::vector<std::string> tools_in(const FrontMatter& front, const std::string& key) {
  std::vector<std::string> tools{""};
  int depth = 0;
  for (const std::string& item : front.patterns(key)) {
    for (const char c : item + ',') {
      depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
      if (depth > 0 || (c != ',' && c != ' ')) {
        tools.back() += c;
      } else {
        tools.emplace_back();
      }
    }
  }
  std::erase(tools, "");
  return tools;
}

/// `Bash(git *, gh *)` stands for `Bash(git *)` and `Bash(gh *)`. A comma in braces is a glob's.
void add_each_pattern(std::string_view entry, std::vector<std::string>& tools) {
  const std::size_t bracket = entry.find('(');
  if (bracket == std::string_view::npos || !entry.ends_with(')') ||
      entry.find('{') != std::string_view::npos) {
    tools.emplace_back(entry);
    return;
  }
  for (std::size_t start = bracket + 1; start < entry.size();) {
    const std::size_t end = std::min(entry.find(',', start), entry.size() - 1);
    tools.push_back(
        fmt::format("{}({})", entry.substr(0, bracket), trimmed(entry.substr(start, end - start))));
    start = end + 1;
  }
}

Restrictions restrictions_in(const FrontMatter& front) {
  Restrictions restrictions{.deny = tools_in(front, "disallowedtools")};
  std::vector<std::string> tools;
  for (const std::string& entry : tools_in(front, "tools")) add_each_pattern(entry, tools);
  const bool names_none = tools.empty() && front.written("tools").starts_with('[');
  if (names_none || (!tools.empty() && std::ranges::count(tools, "*") == 0)) {
    // These come with the tools that Claude Code has in their place.
    if (std::ranges::any_of(tools, [](const auto& tool) { return boost::iequals(tool, "Bash"); }))
      tools.emplace_back("use_process");
    if (std::ranges::count(tools, "MultiEdit") > 0) tools.emplace_back("Edit");
    if (std::ranges::count(tools, "LS") > 0) tools.emplace_back("Glob");
    restrictions.tools = std::move(tools);
  }
  // Claude Code has modes that Tenter lacks, and none of them is stricter than the parent's.
  restrictions.mode = parse_permission_mode(front.text("permissionmode"));
  try {
    std::ignore = PermissionGuard{}.restricted(restrictions);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error{fmt::format("in its tools or disallowedTools, {}", error.what())};
  }
  return restrictions;
}

int max_steps_in(const FrontMatter& front) {
  const std::string text = front.text("maxturns");
  int steps = 0;
  const char* end = text.data() + text.size();
  if (!text.empty() && (std::from_chars(text.data(), end, steps).ptr != end || steps < 1))
    throw std::runtime_error{"its maxTurns is not a whole number above 0; write one, such as 20"};
  return steps;
}

Subagent parse_subagent(const FrontMatter& front, const fs::path& file) {
  std::string name = front.sentence("name");
  name = printable_line(to_utf8(name.empty() ? file.stem().native() : name));
  if (preview(name, max_agent_name_length) != name)
    throw std::runtime_error{"its name is longer than 64 characters; shorten it"};
  std::string description = front.sentence("description");
  if (description.empty())
    throw std::runtime_error{"it has no description; add one that says when to use it"};
  return {std::move(name),
          to_utf8(std::move(description)),
          std::string{trimmed(front.body())},
          restrictions_in(front),
          max_steps_in(front),
          front.patterns("skills")};
}

class SubagentReader {
 public:
  explicit SubagentReader(std::vector<std::string>& warnings) : warnings_{warnings} {}

  /// Those nearer the top come first.
  void read_all_in(const fs::path& top, const fs::path& project) {
    std::size_t budget = max_definition_entries;
    std::set<fs::path> visited;
    for (std::deque ahead{top}; !ahead.empty(); ahead.pop_front()) {
      const fs::path& path = ahead.front();
      std::error_code missing;
      if (!is_directory(path, missing)) {
        if (boost::iequals(path.extension().native(), ".md")) read(path, project);
        continue;
      }
      const fs::path real = fs::canonical(path, missing);
      if (!project.empty() && !ResolvedPath{project, real}.inside_workspace()) {
        warn(path, "it is a link out of the project; put a copy there");
      } else if (visited.insert(real).second) {
        std::ranges::move(entries_of(path, budget), std::back_inserter(ahead));
      }
    }
    if (budget == 0) warn(top / "…", "the folder has over 10,000 entries; remove some");
  }

  std::vector<Subagent> subagents;

 private:
  void warn(const fs::path& file, std::string_view reason) {
    warnings_.push_back(fmt::format("the subagent {} is left out: {}", file.native(), reason));
  }

  void read(const fs::path& file, const fs::path& project) {
    if (boost::iequals(file.stem().native(), "README") || ++tried_ > max_subagents + 1) return;
    try {
      if (tried_ > max_subagents)
        throw std::runtime_error{"it and the rest are past the limit of 500; remove some"};
      const Prose prose = read_prose(file, project, max_definition_bytes);
      if (prose.is_cut) throw std::runtime_error{"it is over 128 KiB; shorten it"};
      const FrontMatter front{prose.text};
      Subagent subagent = parse_subagent(front, file);
      if (find_subagent(subagents, subagent.name)) return;
      subagents.push_back(std::move(subagent));
      // A definition is text that loads without trust, so it starts no program.
      for (const char* key : {"hooks", "mcpservers"}) {
        if (front.written(key).empty()) continue;
        warnings_.push_back(fmt::format(
            "the hooks and servers in {} are not used; put them in the settings", file.native()));
        break;
      }
    } catch (const std::exception& error) {
      warn(file, error.what());
    }
  }

  std::vector<std::string>& warnings_;
  std::size_t tried_ = 0;
};

}  // namespace

std::vector<Subagent> read_subagents(const Workspace& workspace, const SubagentOptions& options,
                                     std::vector<std::string>& warnings) {
  SubagentReader reader{warnings};
  const auto folders = project_folders(workspace.root(), options.workspace_only);
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    // In the home folder, these are the user's own.
    if (const fs::path place = *folder / ".claude/agents";
        std::ranges::count(options.user_folders, place) == 0)
      reader.read_all_in(place, folders.front());
  }
  for (const fs::path& folder : options.user_folders) reader.read_all_in(folder, {});
  return std::move(reader.subagents);
}

}  // namespace tenter
