#include "snapshots/retention.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include <fmt/format.h>

#include "posix/regular_file.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Why a file is kept. The lowest goes first.
struct Claim {
  enum class Kind { generated, undo, in_use };
  Kind kind = Kind::generated;
  fs::file_time_type time = fs::file_time_type::min();

  friend auto operator<=>(const Claim&, const Claim&) = default;
};
using Claims = std::unordered_map<std::string, Claim>;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator{folder, missing}, {}};
}

void add_claims(Claims& claims, const fs::path& file, bool is_in_use) {
  const fs::file_time_type time = last_write_time(file);
  for (const FileChange& change : load_change_set(file).changes) {
    Claim claim{change.is_replaceable() ? Claim::Kind::generated : Claim::Kind::undo, time};
    if (is_in_use) claim.kind = Claim::Kind::in_use;
    for (const FileState* state : {&change.before, &change.after}) {
      if (state->has_object()) claims[state->content] = std::max(claims[state->content], claim);
    }
  }
}

Claims claims_in(const fs::path& store, bool with_history) {
  Claims claims;
  for (const fs::path& session : entries_of(store / "changes")) {
    if (!with_history) break;
    for (const auto& [number, file] : change_set_files(store, session.filename()))
      add_claims(claims, file, false);
  }
  for (const fs::path& session : entries_of(store / "held")) {
    for (const fs::path& entry : entries_of(session)) {
      const fs::path file = is_directory(entry) ? entry / "changes" : entry;  // A child's.
      if (file.filename() == "changes" && exists(file)) add_claims(claims, file, true);
    }
  }
  for (const Manifest::Entry& entry : load_manifest(store).entries)
    claims[entry.state.content] = {Claim::Kind::in_use};
  return claims;
}

/// Gives the size of what stays for undo.
std::uint64_t prune(const fs::path& store, const Claims& claims, std::uint64_t max_bytes) {
  struct Kept {
    Claim claim;
    std::uint64_t size;
    fs::path file;
  };
  std::vector<Kept> files;
  std::uint64_t total = 0;
  for (fs::path& file : entries_of(store / "files")) {
    const auto claim = claims.find(file.filename());
    if (claim == claims.end()) {
      fs::remove(file);
    } else if (claim->second.kind != Claim::Kind::in_use) {
      total += files.emplace_back(claim->second, file_size(file), std::move(file)).size;
    }
  }
  if (total <= max_bytes) return total;
  std::ranges::sort(files, [](const Kept& left, const Kept& right) {
    return std::tie(left.claim, right.size) < std::tie(right.claim, left.size);
  });
  // With some room to spare, so that the next call need not do this again.
  const std::uint64_t goal = max_bytes - max_bytes / 10;
  Claim last{Claim::Kind::in_use};
  for (const Kept& kept : files) {
    // Half of a dependency folder is of no use.
    const bool continues = kept.claim == last && last.kind == Claim::Kind::generated;
    if (total <= goal && !continues) break;
    fs::remove(kept.file);
    total -= kept.size;
    last = kept.claim;
  }
  return total;
}

void note_size(const fs::path& store, std::uint64_t size) {
  // Of one width, because a file system writes out at once a file that was emptied and refilled.
  const std::string digits = fmt::format("{:<20}", size);
  try {
    std::string_view unwritten = digits;
    open_private_file(store / "size", 0).write_all(unwritten);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it is counted again
  }
}

}  // namespace

void count_kept_bytes(const Store& store, std::uint64_t added, std::uint64_t max_bytes) {
  if (added == 0) return;
  const fs::path& folder = store.folder();
  const std::string digits = read_regular_file(folder / "size", 32);
  std::uint64_t size = 0;
  const bool is_known =
      std::from_chars(digits.data(), digits.data() + digits.size(), size).ec == std::errc{};
  size += added;
  if (!is_known || size > max_bytes)
    size = prune(folder, claims_in(folder, max_bytes > 0), max_bytes);
  note_size(folder, size);
}

void drop_sessions(const Store& store, const std::vector<std::string>& sessions) {
  const fs::path& folder = store.folder();
  for (const std::string& session : sessions) {
    for (const char* kind : {"changes", "held", "rolled-back"})
      remove_tree(session_folder(folder, kind, session));
  }
  // Unless it is open, it is only a cache, and would keep the sessions' last files alive.
  const auto open = load_manifest(folder).open;
  const bool is_needed = open && std::ranges::count(sessions, open->author.session) == 0;
  if (!is_needed) discard_manifest(folder);
  if (!is_needed && entries_of(folder / "changes").empty() && entries_of(folder / "held").empty() &&
      entries_of(folder / "rolled-back").empty() && entries_of(folder / "background").empty())
    return remove_tree(folder);

  const Claims claims = claims_in(folder, true);
  note_size(folder, prune(folder, claims, UINT64_MAX));
  // Release 1.0.0 wrote loose git objects, each at objects/ab/cdef….
  for (const fs::path& fan : entries_of(folder / "objects")) {
    if (fan.filename().native().size() != 2) continue;
    for (const fs::path& object : entries_of(fan)) {
      if (!claims.contains(fan.filename().string() + object.filename().string()))
        fs::remove(object);
    }
  }
}

}  // namespace tenter
