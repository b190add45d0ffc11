#include <algorithm>

#include <tenter/shell/analysis.hpp>
#include <tenter/shell/paths.hpp>

#include "analysis/walker.hpp"
#include "programs/read_only.hpp"

namespace tenter::shell {
namespace {

bool stays_inside(const FileUse& use) {
  return use.located && !use.changes() &&
         std::ranges::all_of(use.found, &ResolvedPath::inside_workspace);
}

}  // namespace

bool Analysis::only_reads() const {
  return complete && std::ranges::all_of(commands, &Command::only_reads) &&
         std::ranges::all_of(files, stays_inside);
}

bool Analysis::only_reads_found_files(std::string_view workspace) const {
  const auto reads = [&](const Command& command) {
    // No option of these writes or runs anything, so it is no matter what a file is called.
    const bool takes_any_name =
        one_of(command.program, "cat|egrep|fgrep|grep|head|ls|md5sum|nl|sha*sum|stat|tail|wc") &&
        holds_any(joined(command.args).text, mark::all);
    return !command.altered && !command.remote && is_within(command.directory, workspace) &&
           (command.transparent || takes_any_name || is_read_only(command));
  };
  const auto was_found = [&](const FileUse& use) {
    return stays_inside(use) ||
           (!use.changes() && is_within(use.real, workspace) && holds_any(use.real, mark::all) &&
            !holds(use.real, mark::anything));
  };
  return complete && std::ranges::all_of(commands, reads) && std::ranges::all_of(files, was_found);
}

bool Analysis::redirects_blindly() const {
  return std::ranges::any_of(
      files, [](const FileUse& use) { return use.by_redirect && use.changes() && !use.located; });
}

void analyse(std::string_view code, const Surroundings& surroundings, Analysis& analysis) {
  Walker{surroundings, analysis}.walk_all(code);
  analysis.complete &= analysis.problem.empty();

  const std::string root = surroundings.root;
  for (Command& command : analysis.commands) {
    command.only_reads = !command.altered && !command.remote &&
                         is_within(command.directory, root) &&
                         (command.transparent || is_read_only(command));
  }
  for (const FileUse& use : analysis.files) {
    if (use.command != no_command && !(use.by_redirect && use.changes()) && !stays_inside(use))
      analysis.commands[use.command].only_reads = false;
  }
}

Analysis analyse(std::string_view code, const std::filesystem::path& directory) {
  const std::filesystem::path root = weakly_canonical(absolute(directory));
  Analysis analysis;
  analyse(code, {root, root}, analysis);
  return analysis;
}

}  // namespace tenter::shell
