#include "core/matcher.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/tool.hpp>

#include "core/standard_names.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

/// Claude Code's tools, whose hooks Tenter loads too; and MCP's, which appear during a run.
constexpr std::string_view known_elsewhere =
    "Agent|AskUserQuestion|Bash|BashOutput|Edit|EnterPlanMode|ExitPlanMode|Glob|Grep|KillBash|"
    "KillShell|LS|LSP|MultiEdit|NotebookEdit|NotebookRead|PowerShell|Read|Skill|SlashCommand|Task*|"
    "TodoRead|TodoWrite|ToolSearch|WebFetch|WebSearch|Write|mcp__*|"
    "ListMcpResourcesTool|ReadMcpResourceTool|list_mcp_resources|read_mcp_resource";

bool is_list_of_names(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view{" _-,|"}.find(c) != std::string_view::npos;
  });
}

std::shared_ptr<const RE2> compile(std::string_view text) {
  auto expression = std::make_shared<const RE2>(std::string{text}, RE2::Quiet);
  if (expression->ok()) return expression;
  throw std::invalid_argument{
      fmt::format("its matcher is neither a list like Write|Edit nor a regular expression that RE2 "
                  "accepts ({})",
                  expression->error())};
}

/// The position of the bracket that closes the one at `open`.
std::size_t closing_bracket(std::string_view text, std::size_t open) {
  for (std::size_t at = open, depth = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '(') {
      ++depth;
    } else if (text[at] == ')' && --depth == 0) {
      return at;
    }
  }
  return std::string_view::npos;
}

}  // namespace

Matcher::Matcher(std::string_view text) {
  text = trimmed(text);
  if (text == "*") return;
  if (is_list_of_names(text)) {
    while (!text.empty()) names_.emplace_back(trimmed(take_field(text, ",|")));
    if (std::ranges::count(names_, "Task") > 0) names_.emplace_back(standard_spelling("Task"));
    return;
  }
  // "All but these" is the one use of a lookahead that matchers make, and RE2 has none.
  constexpr std::string_view lookahead = "^(?!";
  const auto end = text.starts_with(lookahead) ? closing_bracket(text, 1) : std::string_view::npos;
  const std::string_view rest = text.substr(end + 1);
  if (end == std::string_view::npos || rest.find('|') < rest.find('(')) {
    expression_ = compile(text);
    return;
  }
  exception_ = compile(fmt::format("^(?:{})", text.substr(0, end).substr(lookahead.size())));
  expression_ = compile(fmt::format("^{}", rest));
}

bool Matcher::could_match_any(const ToolSet& tools) const {
  const auto is_known = [](const std::string& name) {
    return standard_kind(name) != ToolKind::other || shell::one_of(name, known_elsewhere);
  };
  return names_.empty() || std::ranges::any_of(names_, is_known) ||
         std::ranges::any_of(tools.all(), [&](const Tool& tool) { return matches(tool.name()); });
}

std::string Matcher::other_name(std::string_view tool) {
  return has_short_form(tool) ? short_form(tool) : std::string{external_name(tool)};
}

bool Matcher::matches_either_name(std::string_view tool) const {
  const std::string shortened = has_short_form(tool) ? short_form(tool) : "";
  const std::array names{tool,
                         shortened.empty() ? external_name(tool) : std::string_view{shortened}};
  const auto finds = [&](const RE2& expression) {
    return std::ranges::any_of(names, [&](std::string_view name) {
      return RE2::PartialMatch({name.data(), name.size()}, expression);
    });
  };
  if (!expression_) return std::ranges::find_first_of(names, names_) != names.end();
  return finds(*expression_) && !(exception_ && finds(*exception_));
}

}  // namespace tenter
