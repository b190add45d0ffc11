#include "trust/script_watch.hpp"

#include <memory>
#include <mutex>

#include <fmt/format.h>

namespace tenter {
namespace {

struct Watch {
  Fingerprint trusted;
  std::map<std::string, FileWatch> files;
  std::mutex mutex;

  std::string objection() {
    const std::scoped_lock lock{mutex};
    for (auto& [path, file] : files) {
      if (file.digest() == trusted[path]) continue;
      return fmt::format(
          "{}, which the settings run, has changed since it was trusted, so nothing more can run. "
          "The user must read it before the next run.",
          path);
    }
    return {};
  }
};

}  // namespace

std::function<std::string()> watch_scripts(const std::filesystem::path& workspace,
                                           const Fingerprint& scripts) {
  if (scripts.empty()) return {};
  auto watch = std::make_shared<Watch>(scripts);
  for (const auto& [path, digest] : scripts) watch->files.emplace(path, workspace / path);
  return [watch] { return watch->objection(); };
}

}  // namespace tenter
