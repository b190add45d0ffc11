#include "instructions/folder_rules.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <tenter/io/cached_path.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/guard.hpp>

#include "async/blocking.hpp"
#include "instructions/rule_reader.hpp"
#include "log/log.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

constexpr std::string_view source_prefix = "rules ";
constexpr std::size_t max_looked_up_on_loop = 16;

bool are_known_as_files(const std::set<std::filesystem::path>& paths) {
  return paths.size() <= max_looked_up_on_loop &&
         std::ranges::all_of(paths, [](const std::filesystem::path& path) {
           return look_up_cached(path.native() + '/') == CachedPath::not_a_folder;
         });
}

/// Of the subfolders' rules that the model has, those from `except` aside.
std::size_t briefed_bytes(const Session& session, std::string_view except) {
  std::size_t bytes = 0;
  for (const PinnedText& briefing : session.briefings()) {
    if (briefing.source.starts_with(source_prefix) && briefing.source != except)
      bytes += briefing.text.size();
  }
  return bytes;
}

}  // namespace

std::vector<std::string> FolderRules::new_places_of(const Invocation& call) const {
  if (!rules_) return {};
  std::set<std::string> places;
  const auto add = [&](const std::filesystem::path& path) {
    const ResolvedPath place{rules_->workspace_, path};
    if (path.is_absolute() && path != place.root && !visited_.contains(path) &&
        place.inside_workspace())
      places.insert(place.relative());
  };
  for (const shell::FileUse& use : call.file_uses()) {
    for (const ResolvedPath& path : use.found) add(path.real);
  }
  for (const shell::Command& command : call.parsed_command().commands) add(command.directory);
  return {places.begin(), places.end()};
}

Task<> FolderRules::brief(Session& session) {
  if (!rules_) co_return;
  // In this order, a folder precedes those inside it. Whether a place is itself a folder shows only
  // on reading it.
  std::set<std::filesystem::path> paths;
  for (const std::string& place : session.state().places) {
    for (std::filesystem::path path = place;
         path.has_relative_path() && visited_.insert(rules_->workspace_ / path).second;
         path = path.parent_path())
      paths.insert(rules_->workspace_ / path);
  }
  if (paths.empty()) co_return;
  if (!reader_) reader_ = std::make_shared<RuleReader>(*rules_->reader_);
  if (!reader_->has_rules_for_paths() && are_known_as_files(paths)) co_return;
  co_await blocking([&] {
    for (const auto& path : paths) {
      reader_->read_folder(path);
      reader_->read_rules_for(path);
    }
  });
  const std::vector<RuleFile> files = reader_->take_files();
  std::vector<std::string> warnings = reader_->take_warnings();
  for (const RuleFile& file : files) {
    std::string source = to_utf8(std::string{source_prefix} + file.path.native());
    const std::size_t left =
        rules_->max_bytes_ - std::min(briefed_bytes(session, source), rules_->max_bytes_);
    std::string text =
        "Follow these rules too when you work in their folder.\n" + file.quoted(left, warnings);
    if (left > 0 && !session.was_briefed(source, text))
      session.brief(std::move(source), std::move(text));
  }
  for (const std::string& warning : warnings) log_warning("{}", printable_line(warning));
}

}  // namespace tenter
