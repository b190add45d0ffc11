#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/project_rules.hpp>

#include "instructions/fair_share.hpp"
#include "instructions/rule_reader.hpp"

namespace tenter {
namespace {

/// How many bytes of each file the model gets. The main files come first, and one that is huge must
/// not push out the others. Dozens of extra ones are of more use whole than each cut to its title.
std::vector<std::size_t> shares_of(std::span<const RuleFile> files, std::size_t left) {
  std::vector<std::size_t> main_sizes;
  for (const RuleFile& file : files) {
    if (!file.is_extra) main_sizes.push_back(file.prose.text.size());
  }
  const std::size_t main_share = fair_share(std::move(main_sizes), left);
  std::vector<std::size_t> shares(files.size());
  const auto give = [&](std::size_t index, std::size_t most) {
    shares[index] = std::min({files[index].prose.text.size(), most, left});
    left -= shares[index];
  };
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!files[i].is_extra) give(i, main_share);
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].is_extra && !files[i].prose.is_cut && files[i].prose.text.size() <= left)
      give(i, left);
  }
  if (const auto first = std::ranges::find(shares, 0); first != shares.end())
    give(first - shares.begin(), left);
  return shares;
}

}  // namespace

ProjectRules::ProjectRules(const Workspace& workspace, const ProjectRuleOptions& options)
    : workspace_{workspace.root()}, max_bytes_{options.max_bytes} {
  const auto folders = project_folders(workspace_, options.workspace_only);
  RuleReader reader{workspace_, folders.front(), options};
  reader.read_users(options);
  for (const auto& folder : folders) reader.read_folder(folder);
  const std::vector<RuleFile> files = reader.take_files();
  warnings_ = reader.take_warnings();
  reader_ = std::make_shared<const RuleReader>(std::move(reader));
  if (files.empty()) return;

  text_ =
      "Follow these rules. Where they differ, a later file wins, and the user's messages win over "
      "all.";
  const std::vector<std::size_t> shares = shares_of(files, max_bytes_);
  std::vector<std::string> omitted;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (shares[i] > 0) {
      text_ += "\n\n" + files[i].quoted(shares[i], warnings_);
    } else {
      omitted.push_back(printable_line(files[i].path.native()));
    }
  }
  if (omitted.empty()) return;
  text_ += fmt::format("\n\nThese rules did not fit. Read those that bear on your task:\n{}",
                       fmt::join(omitted, "\n"));
  warnings_.push_back(fmt::format(
      "the rules are too long, so the model gets only the name of {}{}; shorten them, "
      "or move parts into skills",
      omitted.front(), omitted.size() > 1 ? fmt::format(" and {} more", omitted.size() - 1) : ""));
}

}  // namespace tenter
