#include <tenter/runtime/project_rules.hpp>

#include "context/fair_share.hpp"
#include "instructions/rule_file.hpp"

namespace tenter {

ProjectRules::ProjectRules(const Workspace& workspace, const ProjectRuleOptions& options)
    : workspace_{workspace.root()}, max_bytes_{options.max_bytes} {
  const auto folders = project_folders(workspace_, options.workspace_only);
  project_ = folders.front();

  std::vector<RuleFile> files;
  std::vector<std::size_t> sizes;
  const auto add = [&](std::optional<RuleFile> file) {
    if (file) sizes.push_back(files.emplace_back(std::move(*file)).prose.text.size());
  };
  add(RuleFile::first_of(options.user_files, {}, max_bytes_, warnings_));
  for (const auto& folder : folders) add(RuleFile::in(folder, project_, max_bytes_, warnings_));
  if (files.empty()) return;

  // One huge file must not push out the others.
  const std::size_t share = fair_share(std::move(sizes), max_bytes_);
  text_ =
      "Follow these rules. Where they differ, a later file wins, and the user's messages win over "
      "all.";
  for (const RuleFile& file : files) text_ += "\n\n" + file.quoted(share, warnings_);
}

}  // namespace tenter
