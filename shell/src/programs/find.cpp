#include "programs/find.hpp"

#include <algorithm>

#include <tenter/shell/arguments.hpp>

namespace tenter::shell {
namespace {

/// What stands between two `-o` of the top level.
struct Alternative {
  /// Empty: it takes everything.
  std::vector<std::string> names;
  bool acts = false;
  bool deletes = false;
  std::vector<Words> commands;
};

struct Search {
  Words starts;
  std::vector<Alternative> alternatives{1};
  std::string depth{mark::any_depth, '/'};
  bool only_starts = false;
  Words written;

  [[nodiscard]] Words results(const Alternative& alternative) const {
    if (only_starts) return starts;
    if (starts.size() * alternative.names.size() > 10'000) return {Word::unknown()};
    Words paths;
    for (const Word& start : starts) {
      if (alternative.names.empty()) paths.push_back({start.text + '/' + depth + mark::star});
      for (const std::string& name : alternative.names)
        paths.push_back({start.text + '/' + depth + name});
    }
    return paths;
  }
};

std::string name_in_path(std::string_view pattern) {
  while (one_of(pattern, "./*|/*") || pattern.starts_with("*/"))
    pattern.remove_prefix(pattern.find('/') + 1);
  return as_pattern(pattern);
}

/// `rest` starts after the test. Returns how many of its words the test takes.
std::size_t read_test(std::string_view test, std::span<const Word> rest, bool negated,
                      Search& search) {
  Alternative& current = search.alternatives.back();
  if (one_of(test, "-exec|-execdir|-ok|-okdir")) {
    const auto end =
        std::ranges::find_if(rest, [](const Word& w) { return one_of(w.text, ";|+"); });
    if (end != rest.begin()) current.commands.emplace_back(rest.begin(), end);
    current.acts = true;
    return static_cast<std::size_t>(end - rest.begin());
  }
  current.deletes |= test == "-delete";
  current.acts |= one_of(test, "-delete|-print*|-ls");
  if (test == "-empty" && !negated) current.names.push_back({mark::some_name});
  if (rest.empty()) return 0;

  const std::string value = as_written(rest[0].text);
  if (one_of(test, "-fprint*|-fls")) search.written.push_back(rest[0]);
  if (test == "-maxdepth" && value == "1") search.depth.clear();
  if (test == "-maxdepth" && value == "0") search.only_starts = true;
  if (one_of(test, "-type|-xtype") && value == "l" && !negated)
    current.names.push_back({mark::some_name});
  if (!one_of(test, "-*name|-*path|-*regex|-printf")) return 0;
  if (!negated && test != "-printf")
    current.names.push_back(test.ends_with("regex") ? std::string{mark::some_name}
                                                    : name_in_path(value));
  return 1;
}

Search read_find(std::span<const Word> words) {
  Search search;
  while (!words.empty() && one_of(words[0].text, "-H|-L|-P|-O*")) words = words.subspan(1);
  for (; !words.empty() && !one_of(words[0].text, "-*|(|!"); words = words.subspan(1))
    search.starts.push_back(words[0]);

  int open = 0;
  /// The level of parentheses at which a `!` was met.
  std::optional<int> negation;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i].text;
    if (one_of(word, "!|-not")) {
      if (!negation) negation = open;
      continue;
    }
    if (word == "(") ++open;
    if (word == ")") --open;
    if (open == 0 && one_of(word, "-o|-or|,")) search.alternatives.emplace_back();
    i += read_test(word, words.subspan(i + 1), negation.has_value(), search);
    if (negation == open) negation.reset();
  }
  return search;
}

Search read_fd(const Words& words) {
  const auto action = std::ranges::find_if(
      words, [](const Word& word) { return one_of(word.text, "-x|-X|--exec|--exec-batch"); });
  const Arguments args{{words.begin(), action},
                       "-e|-t|-d|-E|-S|--extension|--type|--exclude|--max-depth"};
  Search search;
  Alternative& only = search.alternatives.back();
  if (!args.operands().empty())
    search.starts.assign(args.operands().begin() + 1, args.operands().end());
  if (args.has("-e|--extension") || (!args.operand(0).empty() && args.operand(0) != "."))
    only.names.push_back({mark::some_name});
  if (words.end() - action > 1) {
    Words& command = only.commands.emplace_back(action + 1, words.end());
    if (!holds(joined(command).text, "{}")) command.push_back({"{}"});
  }
  return search;
}

Search search_of(const Command& command) {
  Search search = command.program == "find" ? read_find(command.args) : read_fd(command.args);
  if (search.starts.empty()) search.starts = {{"."}};
  if (std::ranges::any_of(search.alternatives, &Alternative::acts))
    std::erase_if(search.alternatives, [](const Alternative& one) { return !one.acts; });
  return search;
}

}  // namespace

Words found_by(const Command& command) {
  const Search search = search_of(command);
  Words paths;
  for (const Alternative& alternative : search.alternatives) {
    if (paths.size() > 10'000) return {Word::unknown()};
    std::ranges::move(search.results(alternative), std::back_inserter(paths));
  }
  return paths;
}

void follow_find(const Command& command, Behaviour& behaviour) {
  const Search search = search_of(command);
  for (const Word& start : search.starts) behaviour.add(Access::inspect, start.text, true);
  for (const Word& file : search.written) behaviour.add(Access::write, file.text);
  for (const Alternative& alternative : search.alternatives) {
    const Words paths = search.results(alternative);
    for (const Word& path : alternative.deletes ? paths : Words{})
      behaviour.add(Access::remove, path.text, true);
    for (const Words& words : alternative.commands) behaviour.launch_for_each(paths, words, "{}");
  }
}

}  // namespace tenter::shell
