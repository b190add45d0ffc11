#pragma once

#include <set>

#include "policy/policy.hpp"

namespace tenter {

/// The policy of a long-lived process, which follows its settings files. Its functions block.
class LivePolicy {
 public:
  /// Throws `UsageError`.
  LivePolicy(SettingsSources sources, Workspace workspace, PolicyOptions options);

  /// Loads the settings again if a file has changed. After a mistake it warns, and the last good
  /// policy stays.
  void refresh();

  [[nodiscard]] const std::shared_ptr<Policy>& current() const { return current_; }

  /// Why nothing may go on until `tenter trust` has run again; usually empty.
  [[nodiscard]] const std::string& lapse() const { return lapse_; }

 private:
  void load();

  SettingsSources sources_;
  Workspace workspace_;
  PolicyOptions options_;
  std::shared_ptr<Policy> current_;
  /// Each file that the policy came from, with its digest when that was last acted on.
  std::vector<std::pair<FileWatch, std::string>> watched_;
  /// The settings files that were not empty.
  std::set<std::filesystem::path> filled_;
  std::string lapse_;
};

}  // namespace tenter
