#include "instructions/rule_reader.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/redaction.hpp>

#include "instructions/front_matter.hpp"
#include "instructions/imports.hpp"
#include "permission/rule_book.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr int max_hops = 4;  // as in Claude Code
constexpr std::size_t max_files = 200;
constexpr std::size_t max_globs = 100;

fs::path real_path(const fs::path& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

fs::path target_of(const std::string& import, const fs::path& from) {
  if (import.starts_with("~/"))
    return fs::path{home_folder() + import.substr(1)}.lexically_normal();
  return (from.parent_path() / import).lexically_normal();
}

/// Unlike `@alice` and `@types/node`.
bool is_surely_a_path(const std::string& import) {
  return shell::one_of(import, "./*|../*|~/*") || boost::iends_with(import, ".md");
}

bool is_named(const fs::path& file, std::string_view name) {
  return boost::iequals(file.filename().native(), name);
}

/// Takes the front matter off the file, and gives the patterns of its `paths`.
std::vector<std::string> take_paths(RuleFile& file) {
  try {
    const FrontMatter front{file.prose.text};
    std::vector<std::string> patterns = front.patterns("paths");
    if (!patterns.empty()) file.prose.text = std::string{trimmed(front.body())};
    return patterns;
  } catch (const std::runtime_error&) {
    return {};  // It need not have any.
  }
}

}  // namespace

RuleReader::RuleReader(fs::path workspace, fs::path project, const ProjectRuleOptions& options)
    : workspace_{std::move(workspace)},
      project_{std::move(project)},
      max_bytes_{options.max_bytes} {
  if (options.guard) guard_ = *options.guard;
}

void RuleReader::read_users(const ProjectRuleOptions& options) {
  read_first_of(options.user_files, Owner::user);
  for (const fs::path& folder : options.user_folders)
    read_collection(folder, Owner::user, project_);
}

void RuleReader::read_folder(const fs::path& folder) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude", "CLAUDE.local.md"});
  const std::vector<fs::path> found = files_named(folder, names);
  const auto others = std::ranges::find_if(found, [](const fs::path& path) {
    return is_named(path, ".claude") || is_named(path, "CLAUDE.local.md");
  });
  const std::span alternatives{found.begin(), others};
  const fs::path chosen = read_first_of(alternatives, Owner::project);

  // Beside an AGENTS.md, a CLAUDE.md that does not import it is taken for another version of it.
  if (is_named(chosen, "AGENTS.md") && chosen != alternatives.back()) {
    auto file = open(alternatives.back(), Owner::project);
    const auto is_chosen = [&](const std::string& import) {
      return boost::iequals(target_of(import, chosen).native(), chosen.native());
    };
    if (file && std::ranges::any_of(imports_in(file->prose.text), is_chosen))
      add(std::move(*file), Owner::project);
  }
  for (const fs::path& path : std::span{others, found.end()}) {
    if (!is_named(path, ".claude")) {
      read_first_of({&path, 1}, Owner::project);
      continue;
    }
    read_first_of(files_named(path, std::span{names}.subspan(2, 1)), Owner::project);
    read_collection(path / "rules", Owner::project, folder);
  }
}

void RuleReader::read_rules_for(const fs::path& file) {
  for (ForPaths& rules : waiting_) {
    const auto matches = [&](const Glob& glob) { return glob.matches(file, rules.folder); };
    if (!shell::is_within(file.native(), rules.folder.native())) continue;
    const auto last = std::find_if(rules.globs.rbegin(), rules.globs.rend(), matches);
    if (last == rules.globs.rend() || last->negated()) continue;
    rules.globs.clear();
    if (auto found = open(rules.file, rules.owner)) {
      take_paths(*found);
      add(std::move(*found), rules.owner);
    }
  }
}

std::vector<RuleFile> RuleReader::take_files() {
  return std::exchange(files_, {});
}

std::vector<std::string> RuleReader::take_warnings() {
  return std::exchange(warnings_, {});
}

std::optional<RuleFile> RuleReader::open(const fs::path& path, Owner owner) {
  if (++opened_ > max_files) {
    if (opened_ == max_files + 1)
      leave_out(path, "it and the rest are past the limit of 200 files");
    return std::nullopt;
  }
  try {
    RuleFile file{path, read_prose(path, owner == Owner::user ? "" : project_, max_bytes_)};
    if (owner == Owner::project && real_path(path) != path && is_off_limits(real_path(path)))
      throw std::runtime_error{"it is a link to a file that a permission rule covers"};
    if (!file.prose.text.empty()) return file;
  } catch (const std::exception& error) {
    leave_out(path, error.what());
  }
  return std::nullopt;
}

fs::path RuleReader::read_first_of(std::span<const fs::path> candidates, Owner owner) {
  for (const fs::path& path : candidates) {
    if (std::error_code missing; !exists(symlink_status(path, missing))) continue;
    if (added_.contains(real_path(path))) return path;
    if (auto file = open(path, owner)) {
      add(std::move(*file), owner);
      return path;
    }
  }
  return {};
}

void RuleReader::read_collection(const fs::path& collection, Owner owner, const fs::path& folder) {
  std::set<fs::path> visited;
  for (std::deque ahead{collection}; !ahead.empty(); ahead.pop_front()) {
    const fs::path real = real_path(ahead.front());
    if (real.empty() || !visited.insert(real).second) continue;
    if (owner == Owner::project && !shell::is_within(real.native(), project_.native())) {
      leave_out(ahead.front(), "it is a link out of the project; put a copy there");
      continue;
    }
    for (const fs::path& entry : entries_of(ahead.front(), lookups_left_)) {
      if (std::error_code hidden; is_directory(entry, hidden)) {
        ahead.push_back(entry);
      } else if (boost::iends_with(entry.native(), ".md")) {
        read_collected(entry, owner, folder);
      }
    }
  }
}

void RuleReader::read_collected(const fs::path& path, Owner owner, const fs::path& folder) {
  auto file = open(path, owner);
  if (!file) return;
  file->is_extra = true;
  const std::vector<std::string> patterns = take_paths(*file);
  ForPaths rules{path, owner, folder};
  try {
    for (const std::string& pattern :
         std::span{patterns}.first(std::min(patterns.size(), max_globs)))
      rules.globs.emplace_back(pattern, Glob::Brackets::also_literal);
  } catch (const std::invalid_argument& error) {
    warnings_.push_back(
        fmt::format("the rules in {} apply to all files: {}", path.native(), error.what()));
  }
  if (patterns.empty() || rules.globs.size() < patterns.size()) return add(std::move(*file), owner);
  waiting_.push_back(std::move(rules));
}

void RuleReader::add(RuleFile file, Owner owner, int hops) {
  const fs::path real = real_path(file.path);
  if (!added_.insert(real).second) return;
  for (const std::string& import : imports_in(file.prose.text)) {
    if (lookups_left_ == 0) break;
    --lookups_left_;
    follow(import, real, owner, hops + 1);
  }
  const auto is_same = [&](const RuleFile& other) { return other.prose.text == file.prose.text; };
  if (std::ranges::none_of(files_, is_same)) files_.push_back(std::move(file));
}

void RuleReader::follow(const std::string& import, const fs::path& from, Owner owner, int hops) {
  const fs::path target = target_of(import, from);
  const auto refuse = [&](std::string_view reason) {
    warnings_.push_back(
        fmt::format("@{} in {} is not imported: {}", import, from.native(), reason));
  };
  const fs::path real = real_path(target);
  if (std::error_code missing; !is_regular_file(real, missing)) {
    if (real.empty() && is_surely_a_path(import)) refuse("there is no such file");
    return;
  }
  if (added_.contains(real)) return;
  if (owner == Owner::project && !shell::is_within(real.native(), project_.native()))
    return refuse("it is outside the project; import it from your own rules instead");
  if (is_private(target) || is_private(real)) return refuse("it may hold secrets");
  if (is_off_limits(target) || is_off_limits(real)) return refuse("a permission rule covers it");
  if (hops > max_hops) return refuse("imports go four files deep; import it from higher up");
  if (auto file = open(target, owner)) {
    // Unlike a rule file, it was not written for the model.
    file->prose.text = redact_known_formats(file->prose.text);
    file->is_extra = true;
    add(std::move(*file), owner, hops);
  }
}

bool RuleReader::is_off_limits(const fs::path& file) const {
  return guard_ && detail::RuleBook::of(*guard_).restricts_reading(file, workspace_);
}

void RuleReader::leave_out(const fs::path& file, std::string_view reason) {
  warnings_.push_back(fmt::format("the rules in {} are left out: {}", file.native(), reason));
}

}  // namespace tenter
