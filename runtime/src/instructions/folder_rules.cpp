#include "instructions/folder_rules.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "core/oversight.hpp"
#include "instructions/rule_reader.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

constexpr std::string_view source_prefix = "rules ";

/// Of the subfolders' rules that the model has, those from `except` aside.
std::size_t briefed_bytes(const Session& session, std::string_view except) {
  std::size_t bytes = 0;
  for (const Lasting& briefing : session.briefings()) {
    if (briefing.source.starts_with(source_prefix) && briefing.source != except)
      bytes += briefing.text.size();
  }
  return bytes;
}

}  // namespace

void FolderRules::visit(const Invocation& call) {
  if (!rules_) return;
  for (const shell::FileUse& use : file_uses_of(call)) {
    for (const ResolvedPath& path : use.found) visit(path.real);
  }
  for (const shell::Command& command : analysis_of(call).commands) visit(command.directory);
}

/// Whether `path` is itself a folder shows only on reading it.
void FolderRules::visit(const std::filesystem::path& path) {
  if (!path.is_absolute() || !ResolvedPath{rules_->workspace_, path}.inside_workspace()) return;
  for (auto folder = path; folder != rules_->workspace_ && visited_.insert(folder).second;
       folder = folder.parent_path())
    unread_.insert(folder);
}

Task<> FolderRules::brief(Session& session) {
  const auto paths = std::exchange(unread_, {});
  if (!reader_) reader_ = std::make_shared<RuleReader>(*rules_->reader_);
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
  for (const std::string& warning : warnings) spdlog::warn("{}", printable_line(warning));
}

}  // namespace tenter
