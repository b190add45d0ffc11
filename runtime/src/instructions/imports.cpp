#include "instructions/imports.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>

#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr auto npos = std::string_view::npos;

std::string without_fenced_code(std::string_view markdown) {
  std::string prose;
  std::string_view fence;
  for (const std::string_view line : lines_of(markdown)) {
    const std::string_view text = trimmed(line);
    const std::string_view marks = text.substr(0, text.find_first_not_of("`~"));
    if (!fence.empty()) {
      if (text == marks && marks.starts_with(fence)) fence = {};
    } else if (marks.size() >= 3 && text.find('`', marks.size()) == npos) {
      fence = marks;
    } else {
      prose += line;
    }
    prose += '\n';
  }
  return prose;
}

}  // namespace

std::vector<std::string> imports_in(std::string_view markdown) {
  if (markdown.find('@') == npos) return {};
  // A code span ends with its paragraph at the latest.
  static const RE2 quoted{R"(``(?:[^`\n]|`[^`\n])+``|`(?:[^`\n]|\n[^`\n])+`|(?s:<!--.*?-->))"};
  static const RE2 import{R"((?:^|[\s\pZ(*>\x{FF1A}])@((?:[^\s\pZ\\#\x{3002}\x{FF0C}]|\\ )+))"};
  std::string prose = without_fenced_code(markdown);
  RE2::GlobalReplace(&prose, quoted, " ");
  std::vector<std::string> paths;
  re2::StringPiece rest{prose};
  for (std::string path; RE2::FindAndConsume(&rest, import, &path);) {
    // The sentence around it may go on, or end.
    path.erase(path.find_last_not_of(".,;:!?)*") + 1);
    if (!path.empty()) paths.push_back(boost::algorithm::replace_all_copy(path, "\\ ", " "));
  }
  return paths;
}

}  // namespace tenter
