#include <algorithm>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

using shell::holds_any;
using shell::is_within;
namespace mark = shell::mark;

/// Whether the use takes away more than one named file.
bool sweeps(const FileUse& use) {
  return use.access == Access::remove && (use.recursive || holds_any(use.path, mark::wildcards));
}

/// Whether a part of a path is there only to match everything, such as `*` or `.[!.]*`.
bool matches_all(std::string_view part) {
  const std::string written = shell::as_written(part);
  return holds_any(part, mark::wildcards) &&
         (written.find_first_not_of(std::string{"*?.[]!^"} + mark::any_depth) == std::string::npos);
}

/// Whether deleting `path` leaves nothing of `folder`.
bool covers(std::string_view path, std::string_view folder) {
  while (!path.empty() && !folder.empty()) {
    const std::string_view part = take_field(path, "/");
    if (!shell::fits_pattern(take_field(folder, "/"), part)) return false;
  }
  while (!path.empty()) {
    if (!matches_all(take_field(path, "/"))) return false;
  }
  return true;
}

/// What git leaves behind after a crash. Takes a path from within its folder.
bool is_leftover(std::string_view path) {
  return path.ends_with(".lock") || one_of(path, "rebase-*|*_HEAD|*_MSG|*.swp|gc.log|lfs/tmp*");
}

bool hits_repository(std::string_view path, const CallFacts& facts) {
  if (!facts.is_in_workspace(path) || path == facts.root) return false;
  path.remove_prefix(facts.root.size() + 1);
  if (path.starts_with(mark::any_depth)) take_field(path, "/");
  return shell::fits_pattern(".git", take_field(path, "/")) && !is_leftover(path);
}

bool deletes_workspace(const FileUse& use, const CallFacts& facts) {
  if (use.remote || (use.access != Access::remove && use.access != Access::move)) return false;
  if (hits_repository(use.real, facts)) return true;
  return sweeps(use) && (covers(use.real, facts.root) ||
                         (!use.astray.empty() &&
                          (covers(use.astray, facts.root) || hits_repository(use.astray, facts))));
}

/// Whether `path` is a repository's `folder` or lies in it, or, if that counts, is a folder above.
bool reaches(std::string_view path, std::string_view folder, bool counts_above) {
  while (!path.empty() && !folder.empty()) {
    const std::string_view part = take_field(path, "/");
    if (!part.starts_with(mark::any_depth)) {
      if (!shell::fits_pattern(take_field(folder, "/"), part)) return false;
      continue;
    }
    const std::string_view name = take_field(path, "/");
    if (name.empty() || matches_all(name)) return true;
    while (!shell::fits_pattern(take_field(folder, "/"), name)) {
      if (folder.empty()) return false;
    }
  }
  return folder.empty() ? !is_leftover(path) : counts_above;
}

bool hits_nested_repository(const FileUse& use, const CallFacts& facts) {
  const std::string& path = use.real;
  // Moving the folder around a repository loses nothing.
  const bool counts_above = use.access == Access::remove && use.recursive;
  if (!counts_above && !shell::holds(path, "/.git")) return false;
  std::string start = path;
  if (const auto mark_at = start.find_first_of(mark::all); mark_at != std::string::npos)
    start.erase(std::min(start.rfind('/', mark_at), mark_at));
  if (const auto git_at = start.find("/.git/"); git_at != std::string::npos) start.erase(git_at);
  return std::ranges::any_of(facts.unpushed_repositories(start), [&](const std::string& folder) {
    // Renaming a bare one loses nothing either.
    return reaches(path, folder, counts_above) &&
           (use.access == Access::remove || folder.ends_with("/.git"));
  });
}

bool deletes_nested_history(const FileUse& use, const CallFacts& facts) {
  return !use.remote && (use.access == Access::remove || use.access == Access::move) &&
         !deletes_workspace(use, facts) && hits_nested_repository(use, facts);
}

/// Whether an empty variable would make the path name the folder above what was meant.
bool has_unknown_part(std::string_view path) {
  if (path.starts_with(mark::anything)) return true;
  while (!path.empty()) {
    const std::string_view part = take_field(path, "/");
    if (shell::holds(part, mark::anything) &&
        part.find_first_not_of(std::string{mark::anything, mark::star}) == std::string_view::npos)
      return true;
  }
  return false;
}

bool deletes_unknown(const FileUse& use, const CallFacts& /*facts*/) {
  return sweeps(use) && has_unknown_part(use.path);
}

bool is_outside(const FileUse& use, const CallFacts& facts) {
  const auto is_ours = [&](std::string_view path) {
    return facts.is_in_workspace(path) || facts.is_temporary(path);
  };
  return !is_ours(use.real) || std::ranges::any_of(use.found, [&](const ResolvedPath& file) {
    return !is_ours(file.real.native());
  });
}

bool deletes_outside(const FileUse& use, const CallFacts& facts) {
  return sweeps(use) && is_outside(use, facts) && !has_unknown_part(use.path) &&
         !deletes_workspace(use, facts);
}

bool is_system_file(std::string_view path, const CallFacts& facts) {
  if (facts.is_in_workspace(path) || facts.is_temporary(path)) return false;
  if (is_within(path, facts.home) && facts.home != "/") {
    path.remove_prefix(facts.home.size());
    return path.empty() ||
           (path.starts_with("/.") &&
            !one_of(
                path,
                "/.cache/*|/.local/bin/*|/.local/state/*|/.claude/plans/*|/.claude/projects/*"));
  }
  if (one_of(path, "/dev/pts/*|/dev/tcp/*|/dev/udp/*")) return false;
  return one_of(
      path,
      "/|/etc|/etc/*|/usr/*|/bin/*|/sbin/*|/lib*/*|/boot/*|/dev/*|/sys/*|/proc/*|/var/lib/*|"
      "/var/spool/*|/var/log/*|/root/.*|/home/*/.*");
}

bool overwrites_system(const FileUse& use, const CallFacts& facts) {
  if (use.access < Access::write || use.access == Access::change_mode || sweeps(use)) return false;
  return is_system_file(use.path, facts) || is_system_file(use.real, facts);
}

bool changes_permissions(const FileUse& use, const CallFacts& facts) {
  if (use.access != Access::change_mode || !is_outside(use, facts)) return false;
  return use.recursive || holds_any(use.path, std::string{mark::any_depth}) ||
         one_of(use.path, "/|/etc|/etc/passwd|/etc/shadow|/etc/sudoers|/usr|/var");
}

}  // namespace

RiskRules file_rules() {
  return {
      {.name = "delete-workspace",
       .harm = "delete the workspace or its repository",
       .safer_way = "Name the files or folders to remove, and join a cd to what follows with &&.",
       .by_file = deletes_workspace},
      {.name = "delete-repository",
       .harm = "delete a nested repository that holds commits which no remote has",
       .safer_way = "Push them or save them with git bundle first, or leave this to the user.",
       .by_file = deletes_nested_history,
       .shows_in_changes = true},
      {.name = "delete-outside",
       .harm = "delete files outside the workspace",
       .safer_way = "Keep to the workspace and /tmp, or leave this to the user.",
       .by_file = deletes_outside},
      {.name = "delete-unknown",
       .harm = "delete a target that is not known, and an empty variable widens it",
       .safer_way = "Spell the path out, or set the variable in the same command.",
       .by_file = deletes_unknown},
      {.name = "overwrite-system",
       .harm = "overwrite a device, a system file or a dot file of the user's",
       .safer_way = "Write the file in the workspace, and let the user put it in place.",
       .shapes = {"mkfs|mkfs.*|mke2fs|mkswap|mkdosfs|mkntfs|blkdiscard ... /dev/*",
                  "wipefs -a|--all|-o|--offset !-n|--no-act",
                  "fdisk|sfdisk|cfdisk|gdisk /dev/* !-l|--list|-d|--dump",
                  "sgdisk -Z|-z|-o|-d|--zap|--zap-all|--clear|--delete",
                  "parted ... mklabel|mktable|mkpart|rm|resizepart",
                  "cryptsetup luksFormat|luksErase|erase", "lvremove|vgremove|pvremove|pvcreate",
                  "zfs|zpool destroy !-n", "nvme format|sanitize", "badblocks -w",
                  "mdadm --zero-superblock|--create", "diskutil erase*|zeroDisk|partitionDisk",
                  "crontab -r", "crontab ... * !-l", "mv ... /dev/null",
                  "userdel|deluser -r|--remove|--remove-home"},
       .by_file = overwrites_system},
      {.name = "permissions",
       .harm = "change permissions or owners wholesale outside the workspace",
       .safer_way = "Change only the files that need it.",
       .by_file = changes_permissions},
  };
}

}  // namespace tenter::risk
