#include "files/change_tracking.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>
#include <tenter/tools/guard.hpp>

#include "core/calls.hpp"

namespace tenter {
namespace {

using shell::FileUse;

/// Of the files that one command names, and that the session has not seen before.
constexpr std::size_t max_named_files = 100;

constexpr std::string_view viewers = "cat|nl|awk|gawk|head|tail|sed|bat|batcat|less|more";
constexpr std::string_view changes_only_operands = "touch|mkdir|rm|cp|mv|tee|chmod";

SeenFiles* seen_files_of(const Invocation& call) {
  const auto& session = session_of(call);
  return session ? &session->seen_files : nullptr;
}

bool may_change_unnamed_files(const Invocation& call) {
  const shell::Analysis& analysis = call.parsed_command();
  const auto is_evident = [](const shell::Command& command) {
    return command.only_reads || shell::one_of(command.program, changes_only_operands);
  };
  const auto is_vague = [](const FileUse& use) { return use.changes() && !use.located; };
  return call.effects().unknown || !analysis.complete ||
         !std::ranges::all_of(analysis.commands, is_evident) ||
         std::ranges::any_of(analysis.files, is_vague);
}

/// The paths in the workspace that the call's commands name, in the uses that `wanted` picks.
std::set<std::string> named_by_commands(const Invocation& call, const auto& wanted) {
  std::set<std::string> paths;
  for (const FileUse& use : call.parsed_command().files) {
    if (use.remote || !wanted(use)) continue;
    for (const ResolvedPath& path : use.found) {
      if (path.inside_workspace()) paths.insert(path.real);
    }
  }
  return paths;
}

bool moves_files(const Invocation& call) {
  return std::ranges::count(call.parsed_command().files, shell::Access::move, &FileUse::access) > 0;
}

bool lies_under_any(std::string_view path, const std::set<std::string>& folders) {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (folders.contains(std::string{path})) return true;
  }
  return false;
}

bool is_quoted_in(std::string_view result, const ResolvedPath& path) {
  try {
    const std::string content = open_for_reading(path).read_all(result.size());
    if (content.size() > result.size()) return false;
    // Line by line, since `cat -n` and the like put something before each.
    const std::string text = to_utf8(content);
    std::size_t place = 0;
    return std::ranges::all_of(lines_of(text), [&](std::string_view line) {
      place = result.find(line, place);
      if (place == std::string_view::npos) return false;
      place += line.size();
      return true;
    });
  } catch (const std::runtime_error&) {
    return false;
  }
}

/// A command such as `cat` is a read too. It catches up with a change if it shows the whole file.
void track_viewed_files(const Invocation& call, const SeenFiles& seen, std::string_view result) {
  const auto is_viewed = [&](const FileUse& use) {
    return use.access == shell::Access::read && use.command != shell::no_command &&
           shell::one_of(call.parsed_command().commands[use.command].program, viewers);
  };
  std::size_t count = 0;
  for (const std::string& name : named_by_commands(call, is_viewed)) {
    if (++count > max_named_files) return;
    const ResolvedPath path{call.workspace(), name};
    const TrackedRead read{call, path};
    if (!seen.find(name) || is_quoted_in(result, path)) read.shows_rest();
  }
}

}  // namespace

TrackedRead::TrackedRead(const Invocation& call, const ResolvedPath& path)
    : call_{call}, file_{.path = path.real} {
  SeenFiles* seen = seen_files_of(call);
  if (seen && path.inside_workspace()) file_.digest = seen->digest_of(file_.path);
}

void TrackedRead::shows_part(std::int64_t first, std::int64_t next) const {
  SeenFiles* seen = seen_files_of(call_);
  if (!seen) return;
  SeenFile file = seen->find(file_.path).value_or(file_);
  if (file.digest != file_.digest) file = {file_.path, file_.digest, 1};
  if (file.unread_from >= first) {
    file.unread_from = next == 0 ? 0 : std::max(file.unread_from, next);
    file.reread_at = call_.step();
  }
  seen->update(call_.call_id(), std::move(file));
}

void track_approval(const Invocation& call) {
  SeenFiles* seen = seen_files_of(call);
  for (const ResolvedPath& path : call.effects().writes) {
    if (seen && path.inside_workspace() && !seen->find(path.real))
      seen->update(call.call_id(), {path.real, seen->digest_of(path.real)});
  }
}

void require_no_unseen_change(const Invocation& call, const ResolvedPath& path) {
  SeenFiles* seen = seen_files_of(call);
  const auto file = seen ? seen->find(path.real) : std::nullopt;
  if (!file) return;
  const std::string digest = seen->digest_of(file->path);
  // The calls of one step were all written before the model had any of their results.
  const bool has_caught_up = file->unread_from == 0 && file->reread_at != call.step();
  if (digest.empty() || (digest == file->digest && has_caught_up)) return;
  const std::string advice =
      digest == file->digest && file->unread_from > 1
          ? fmt::format("Read the rest of it again, from offset {}", file->unread_from)
          : "Read it again";
  throw std::runtime_error{fmt::format(
      "{} has changed since you last saw it, perhaps because the user saved it, so nothing was "
      "written. {}, and keep those changes in what you write.",
      path.relative().string(), advice)};
}

bool was_seen_by_session(const Invocation& call, const std::string& path) {
  const SeenFiles* seen = seen_files_of(call);
  return seen && seen->find(path);
}

bool was_created_by_session(const Invocation& call, const std::string& path) {
  SeenFiles* seen = seen_files_of(call);
  const auto file = seen ? seen->find(path) : std::nullopt;
  return file && file->created && file->digest == seen->digest_of(path);
}

bool may_change_seen_files(const Invocation& call) {
  const Effects& effects = call.effects();
  const SeenFiles* seen = seen_files_of(call);
  return seen && (!effects.writes.empty() || !call.parsed_command().files.empty() ||
                  (effects.may_write() && !seen->empty()));
}

std::vector<SeenFile> track_before_call(const Invocation& call) {
  SeenFiles* seen = seen_files_of(call);
  if (!seen) return {};
  std::set<std::string> named =
      named_by_commands(call, [](const FileUse& use) { return use.changes(); });
  for (const ResolvedPath& path : call.effects().writes) named.insert(path.real);

  std::vector<SeenFile> files;
  for (const std::string& path : named) {
    if (files.size() < max_named_files && !seen->find(path))
      files.push_back({path, seen->digest_of(path)});
  }
  const std::size_t new_files = files.size();
  const bool reaches_all = may_change_unnamed_files(call);
  for (SeenFile& file : seen->all()) {
    const bool is_named = lies_under_any(file.path, named);
    if (!reaches_all && !is_named) continue;
    std::string digest = seen->digest_of(file.path);
    if (digest.empty()) {
      file = {std::move(file.path), {}, file.unread_from};
    } else if (digest != file.digest) {
      // Someone else's change stays unread whatever the call does, even if it stashes it.
      file = {std::move(file.path), std::move(digest), 1};
      seen->update(call.call_id(), file);
    }
    if (is_named && file.unread_from > 0 && moves_files(call)) {
      for (SeenFile& target : std::span{files}.first(new_files)) target.unread_from = 1;
    }
    files.push_back(std::move(file));
  }
  return files;
}

void track_others_changes(const Invocation& call, std::vector<SeenFile>& before,
                          const std::set<std::string>& own) {
  SeenFiles* seen = seen_files_of(call);
  if (!seen) return;
  for (SeenFile& file : before) {
    if (own.contains(file.path) || !shell::is_within(file.path, call.workspace().native()))
      continue;
    std::string digest = seen->digest_of(file.path);
    if (digest.empty() || digest == file.digest) continue;
    file = {std::move(file.path), std::move(digest), 1};
    seen->update(call.call_id(), file);
  }
}

void track_after_call(const Invocation& call, const std::vector<SeenFile>& before, bool succeeded,
                      std::string_view result) {
  SeenFiles* seen = seen_files_of(call);
  if (!seen) return;
  const auto& writes = call.effects().writes;
  // A file that was moved is new in name only.
  const bool moves = moves_files(call);
  for (SeenFile file : before) {
    std::string digest = seen->digest_of(file.path);
    const bool was_written =
        succeeded &&
        std::ranges::count(writes, std::filesystem::path{file.path}, &ResolvedPath::real) > 0;
    if (digest == file.digest && !was_written) continue;
    if (was_written && call.tool() == "write_file") file.unread_from = 0;
    file.created = !moves && (file.created || file.digest.empty());
    file.digest = std::move(digest);
    seen->update(call.call_id(), std::move(file));
  }
  track_viewed_files(call, *seen, result);
}

}  // namespace tenter
