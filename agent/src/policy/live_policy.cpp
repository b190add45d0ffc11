#include "policy/live_policy.hpp"

#include <tenter/io/text.hpp>

#include "input/usage_error.hpp"
#include "log/log.hpp"

namespace tenter {

LivePolicy::LivePolicy(SettingsSources sources, Workspace workspace, PolicyOptions options)
    : sources_{std::move(sources)}, workspace_{std::move(workspace)}, options_{std::move(options)} {
  load();
}

void LivePolicy::load() {
  decltype(watched_) watched;
  std::set<std::filesystem::path> filled;
  bool can_reload = true;
  // Their digests come first, so that an edit during the load causes another.
  for (const auto& file : settings_paths(sources_, workspace_)) {
    watched.emplace_back(file, digest_of_file(file));
    std::error_code missing;
    can_reload &= !is_other(file, missing);  // A pipe can be read only once.
    const auto size = file_size(file, missing);
    if (!missing && size > 0) filled.insert(file);
    // An editor empties a file before it writes it.
    if (size == 0 && filled_.contains(file))
      throw UsageError{file.string() + " is empty; to have no settings, write {}"};
  }
  Settings settings = load_settings(sources_, workspace_);
  for (const auto& [script, digest] : settings.scripts)
    watched.emplace_back(workspace_.root() / script, digest);
  if (!current_ || settings.warnings != current_->settings().warnings) log_warnings(settings);
  current_ = std::make_shared<Policy>(std::move(settings), workspace_, options_, current_.get());
  if (can_reload) watched_ = std::move(watched);
  filled_ = std::move(filled);
  lapse_.clear();
}

void LivePolicy::refresh() {
  bool changed = false;
  for (auto& [file, known] : watched_) {
    const std::string& digest = file.digest();
    changed |= digest != known;
    known = digest;
  }
  if (!changed) return;
  try {
    load();
  } catch (const TrustLapsed& lapse) {
    lapse_ = lapse.what();
  } catch (const UsageError& mistake) {
    log_warning("the last good settings stay in force: {}", printable_line(mistake.what()));
  }
}

}  // namespace tenter
