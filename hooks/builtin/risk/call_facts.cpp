#include "risk/call_facts.hpp"

#include <algorithm>

#include <tenter/io/environment.hpp>
#include <tenter/io/path.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

namespace tenter::risk {
namespace {

constexpr std::size_t max_upstream = 16;
constexpr std::size_t max_read_bytes = std::size_t{4} << 20U;
/// What opening a file counts for.
constexpr std::size_t min_read_bytes = 1024;

}  // namespace

using shell::is_within;

CallFacts::CallFacts(const Invocation& judged, bool may_block)
    : call{judged},
      analysis{judged.parsed_command()},
      root{judged.workspace()},
      home{home_folder()},
      may_block_{may_block} {}

bool CallFacts::is_temporary(std::string_view path) const {
  const std::string chosen = shell::absolute_path("/", environment_variable("TMPDIR"));
  for (const auto temp :
       std::to_array<std::string_view>({chosen, "/tmp", "/var/tmp", "/dev/shm"})) {
    if (temp == "/" || path == temp || !is_within(path, temp) || is_in_workspace(temp)) continue;
    const auto top_of = [&](std::string_view inner) {
      return inner.substr(0, inner.find('/', temp.size() + 1));
    };
    if (!shell::fits_pattern(top_of(root), top_of(path)) &&
        !shell::fits_pattern(top_of(home), top_of(path)))
      return true;
  }
  return false;
}

bool CallFacts::is_in_workspace(std::string_view path) const {
  return is_within(path, root);
}

std::vector<const shell::Command*> CallFacts::upstream(int source) const {
  std::vector<const shell::Command*> found;
  const auto add = [&](int index) {
    if (index == shell::no_command || found.size() == max_upstream) return;
    if (std::ranges::count(found, &analysis.commands[index]) == 0)
      found.push_back(&analysis.commands[index]);
  };
  add(source);
  for (std::size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const shell::Command& command = *found[i];
    add(command.input.source);
    if (shell::one_of(command.program, "echo|printf|cat") && !command.args.empty())
      add(command.args.back().source);
  }
  return found;
}

const shell::Command* CallFacts::parent_of(const shell::Command& command) const {
  return command.parent == shell::no_command ? nullptr : &analysis.commands[command.parent];
}

bool CallFacts::feeds_another(const shell::Command& command) const {
  if (!feeding_) {
    feeding_.emplace();
    const auto add = [&](const shell::Word& word) {
      if (word.source != shell::no_command) feeding_->insert(&analysis.commands[word.source]);
    };
    for (const shell::Command& other : analysis.commands) {
      add(other.input);
      std::ranges::for_each(other.words, add);
    }
  }
  return feeding_->contains(&command);
}

bool CallFacts::names_files(const shell::Command& command) const {
  if (!naming_files_) {
    naming_files_.emplace();
    for (const shell::FileUse& use : analysis.files) {
      if (use.command != shell::no_command) naming_files_->insert(&analysis.commands[use.command]);
    }
  }
  return naming_files_->contains(&command);
}

bool CallFacts::may_look_at(std::string_view path) const {
  if (!is_in_workspace(path) || shell::holds_any(path, shell::mark::all)) return false;
  needs_disk_ = !may_block_;
  return may_block_;
}

std::optional<std::string> CallFacts::read(const std::string& path) const {
  if (!may_look_at(path) || bytes_left_ == 0) return std::nullopt;
  std::optional<std::string> content;
  try {
    content = open_for_reading(resolve_path(root, path, true)).read_all(max_read_bytes);
  } catch (const std::exception&) {
    content.reset();  // Missing, or not a file.
  }
  const std::size_t size = content ? content->size() : 0;
  bytes_left_ -= std::min(bytes_left_, std::max(size, min_read_bytes));
  return size > max_read_bytes ? std::nullopt : content;
}

std::span<const std::string> CallFacts::unpushed_repositories(const std::string& folder) const {
  if (!may_look_at(folder)) return {};
  return repositories_.unpushed_under(folder);
}

}  // namespace tenter::risk
