#include "protection/file_keeper.hpp"

#include <sys/stat.h>

#include <map>
#include <set>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/log.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/git.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/files.hpp>

#include "protection/git_changes.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Kind = KeptFile::Kind;

constexpr std::size_t max_kept_files = 100'000;
constexpr std::size_t max_kept_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_converted_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_named_files = 10;

/// Files by their paths, each with the advice that goes with it.
using Listing = std::map<fs::path, std::string_view>;

/// Adds the file that `path` leads to, and the symlinks on the way.
void add_with_links(Listing& listing, const fs::path& root, const fs::path& path,
                    std::string_view advice) {
  std::error_code error;
  for (const fs::path& name : {path.parent_path(), path}) {
    if (!is_symlink(name, error)) continue;
    // A link in the workspace must not put files elsewhere in our care.
    const fs::path link = fs::canonical(name.parent_path(), error) / name.filename();
    if (shell::is_within(link.native(), root.native()) ||
        !shell::is_within(name.native(), root.native()))
      listing.emplace(link, advice);
  }
  if (const fs::path real = weakly_canonical(path, error);
      !error && (real == path || shell::is_within(real.native(), root.native())))
    listing.emplace(real, advice);
}

class FileKeeper final : public ToolWrapper {
 public:
  FileKeeper(std::shared_ptr<const Protection> protection, const Invocation& call)
      : protection_{std::move(protection)},
        root_{call.workspace()},
        reach_{call.effects().sandboxed && !shell::opens_working_tree(call.parsed_command())
                   ? root_
                   : protection_->project_of(root_)},
        session_id_{call.session_id()},
        sandboxed_{call.effects().sandboxed},
        fenced_{may_be_fenced(call)},
        git_use_{git_use_of(call)} {
    for (const Protection::Rule& rule : protection_->rules()) {
      if (!rule.glob.negated() && !rule.excepts(call)) in_force_.insert(&rule);
    }
    for (const shell::FileUse& use : call.parsed_command().files) {
      if (use.access != shell::Access::move &&
          (use.access != shell::Access::remove || !use.recursive))
        continue;
      std::ranges::transform(use.found, std::back_inserter(taken_away_), &ResolvedPath::real);
    }
  }

  Task<> before_tool() override {
    if (const std::string file = co_await settings_in_the_way(root_, git_use_); !file.empty()) {
      throw std::runtime_error{
          fmt::format("it did not run, because {} differs on that branch, and is protected. Ask "
                      "the user to switch.",
                      file)};
    }
    Listing listing;
    if (!in_force_.empty()) listing = co_await list_users_files(co_await tracked_files(reach_));
    co_await blocking([&] {
      refuse_to_take_away(listing);
      started_ = file_clock_now();
      listing.merge(list_control_files());
      std::size_t budget = max_kept_bytes;
      for (const auto& [path, advice] : listing)
        before_.emplace(path, Entry{KeptFile::read(path, budget), advice});
    });
  }

  Task<std::string> after_tool() override {
    if (!started_) co_return "";
    try {
      // These first, since git and the listing obey them.
      co_await blocking([&] { restore_control_files(); });
      co_await restore_users_files();
    } catch (const std::exception& error) {
      note(fmt::format("Protected files could not be checked after this call: {}",
                       to_utf8(error.what())));
    }
    if (restored_ > max_named_files)
      note(fmt::format("So were {} more files.", restored_ - max_named_files));
    co_return std::move(notes_);
  }

 private:
  struct Entry {
    KeptFile kept;
    std::string_view advice;

    [[nodiscard]] bool is_control() const { return advice.data() == control_file_advice.data(); }
  };

  /// Putting the one file back would leave a wreck of its folder.
  void refuse_to_take_away(const Listing& listing) const {
    for (const fs::path& folder : taken_away_) {
      const auto first = listing.lower_bound(folder);
      if (first == listing.end() || !shell::is_within(first->first.native(), folder.native()))
        continue;
      throw std::runtime_error{
          fmt::format("it did not run, because it would take away {}, which is protected. {}",
                      first->first.lexically_relative(root_).string(), first->second)};
    }
  }

  /// Of those that `.gitignore` leaves, and of `files`.
  [[nodiscard]] Task<Listing> list_users_files(std::vector<fs::path> files = {}) const {
    if (!co_await blocking([] { return find_program("rg"); }))
      throw std::runtime_error{"protected files cannot be listed; ask the user to install ripgrep"};
    std::ranges::move(co_await unignored_files(reach_), std::back_inserter(files));
    Listing listing;
    co_await blocking([&] {
      // ripgrep lists no symlink.
      for (const Protection::Rule* rule : in_force_) {
        const fs::path named = rule->start_in(root_) / rule->literal;
        if (std::error_code missing;
            is_symlink(named, missing) && shell::is_within(named.native(), reach_.native()))
          files.push_back(named);
      }
      for (const fs::path& file : files) {
        const Protection::Rule* rule = protection_->rule_for(file, root_);
        if (!in_force_.contains(rule) || !listing.emplace(file, rule->advice).second) continue;
        if (std::error_code missing; is_symlink(file, missing))
          add_with_links(listing, reach_, file, rule->advice);
      }
    });
    if (listing.size() > max_kept_files)
      throw std::runtime_error{
          "over 100,000 files are protected; ask the user to ignore some, or to protect fewer"};
    co_return listing;
  }

  /// Blocks.
  [[nodiscard]] Listing list_control_files() const {
    std::vector<fs::path> paths = fenced_ ? control_paths(root_) : reachable_control_paths(root_);
    for (const fs::path& file : protection_->options().settings_files) {
      if (!sandboxed_ || shell::is_within(file.native(), root_.native())) paths.push_back(file);
    }
    Listing listing;
    for (const fs::path& path : paths) {
      add_with_links(listing, root_, path, control_file_advice);
      std::error_code error;
      for (fs::directory_iterator at{path, error}, end; !error && at != end; at.increment(error)) {
        if (at->path().extension() != ".sample")
          add_with_links(listing, root_, at->path(), control_file_advice);
      }
    }
    return listing;
  }

  /// Blocks.
  static KeptFile read_again(const fs::path& path, const KeptFile& before) {
    std::size_t budget = before.is_whole ? max_kept_bytes : 0;
    return KeptFile::read(path, budget);
  }

  /// Blocks. One that only an ignore rule or a symlink had kept out of sight is not new.
  [[nodiscard]] bool is_new(const fs::path& path) const {
    return !before_.contains(path) && changed_since(path, *started_);
  }

  /// Blocks.
  void restore_control_files() {
    const auto restore_if_changed = [&](const fs::path& path, const Entry& entry) {
      const KeptFile now = read_again(path, entry.kept);
      if (now == entry.kept || entry.kept.kind == Kind::other ||
          (now.kind == Kind::other && entry.kept.kind == Kind::absent))
        return;
      // The sandbox had it read-only, so the change is the user's.
      if (sandboxed_ && entry.kept.kind == Kind::file) return;
      if (!is_gits_own_change(path, entry.kept, now)) restore(path, entry);
    };
    for (const auto& [path, entry] : before_) {
      if (entry.is_control()) restore_if_changed(path, entry);
    }
    for (const auto& [path, advice] : list_control_files()) {
      if (is_new(path)) restore_if_changed(path, {{}, advice});
    }
  }

  Task<> restore_users_files() {
    if (in_force_.empty() || git_use_.only_checks_out) co_return;
    const Listing listing = co_await list_users_files();
    std::vector<FileDifference> differences = co_await blocking([&] {
      for (const auto& [path, advice] : listing) {
        if (is_new(path)) before_.emplace(path, Entry{{}, advice});
      }
      std::vector<FileDifference> found;
      for (const auto& [path, entry] : before_) {
        if (entry.is_control()) continue;
        KeptFile now = read_again(path, entry.kept);
        if (now == entry.kept) continue;
        // Only a file with these line ends is looked at again.
        if (!shell::holds(now.content, "\r\n") || now.content.size() > max_converted_bytes)
          now.content = {};
        found.push_back({path, &entry.kept, std::move(now)});
      }
      return found;
    });
    if (differences.empty()) co_return;
    co_await drop_checkouts(differences, git_use_, *started_);
    co_await blocking([&] {
      for (const FileDifference& difference : differences)
        restore(difference.path, before_.at(difference.path));
    });
    if (git_use_.stores && !differences.empty())
      note("Git's index or a new commit may still hold the change. Take it out of there.");
  }

  /// Blocks.
  void restore(const fs::path& path, const Entry& entry) {
    const fs::path name =
        shell::is_within(path.native(), root_.native()) ? path.lexically_relative(root_) : path;
    if (displaced_.empty()) {
      const fs::path& chosen = protection_->options().displaced;
      displaced_ = chosen.empty()
                       ? fs::temp_directory_path() / ("tenter-displaced-" + random_id(12))
                       : absolute(chosen) / session_id_ / random_id(8);
    }
    const fs::path copy = displaced_ / name.relative_path();
    try {
      const bool has_copy = entry.kept.put_back(path, copy);
      if (++restored_ > max_named_files) return;
      note(fmt::format(
          "{} is protected, so it was {}. {}{}", name.string(),
          entry.kept.kind == Kind::absent ? "removed again" : "put back as it was", entry.advice,
          has_copy ? fmt::format(" The displaced version is kept at {}.", copy.string()) : ""));
    } catch (const std::runtime_error& error) {
      note(
          fmt::format("{} is protected and has changed, but cannot be put back: {}. Tell the user.",
                      name.string(), error.what()));
    }
  }

  void note(const std::string& text) {
    write_log(LogLevel::warning, printable_line(text));
    append_line(notes_, '[' + text + ']');
  }

  std::shared_ptr<const Protection> protection_;
  fs::path root_;
  /// The folder whose protected files the call could change. The sandbox lets git change any.
  fs::path reach_;
  std::string session_id_;
  bool sandboxed_;
  bool fenced_;
  GitUse git_use_;
  std::set<const Protection::Rule*> in_force_;
  std::vector<fs::path> taken_away_;

  std::optional<FileTime> started_;
  std::map<fs::path, Entry> before_;
  fs::path displaced_;
  std::size_t restored_ = 0;
  std::string notes_;
};

}  // namespace

std::unique_ptr<ToolWrapper> keep_files(std::shared_ptr<const Protection> protection,
                                        const Invocation& call) {
  return std::make_unique<FileKeeper>(std::move(protection), call);
}

}  // namespace tenter
