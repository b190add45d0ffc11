#include <cstdlib>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "commands/policy_commands.hpp"
#include "program/exit_code.hpp"
#include "settings/folders.hpp"
#include "settings/settings.hpp"
#include "terminal/screen.hpp"
#include "trust/trust_record.hpp"

namespace tenter::app {
namespace {

using Folders = std::vector<std::filesystem::path>;

void print_offer(const Settings& settings) {
  Screen& out = Screen::out();
  std::filesystem::path file;
  for (const Grant& grant : settings.grants) {
    if (std::exchange(file, grant.file) != grant.file)
      out.write(out.paint(Colour::bold, printable_line(file.string())) + '\n');
    out.write(fmt::format("  {}: {}\n", printable_line(grant.key), printable_line(grant.value)));
  }
  if (settings.grants.empty()) out.write("These settings only restrict.\n");
  if (!settings.scripts.empty()) out.write(out.paint(Colour::bold, "Scripts") + '\n');
  for (const auto& [path, digest] : settings.scripts)
    out.write(fmt::format("  {}  {}\n", printable_line(path), preview(digest, 12)));
}

/// Returns whether any was trusted.
bool revoke(const Folders& folders, const std::filesystem::path& state) {
  bool was_trusted = false;
  for (const auto& folder : folders) {
    if (!TrustRecord{state, folder}.remove()) continue;
    was_trusted = true;
    Screen::out().write(fmt::format("{} is no longer trusted.\n", printable_line(folder.string())));
  }
  return was_trusted;
}

/// Returns whether any has settings.
bool trust(const Folders& folders, const std::filesystem::path& state) {
  // A mistake in one folder leaves all as they were.
  std::map<std::filesystem::path, FolderOffer> offers;
  for (const auto& folder : folders) offers.emplace(folder, read_folder_offer(folder));
  bool has_settings = false;
  for (const auto& [folder, offer] : offers) {
    const TrustRecord record{state, folder};
    if (offer.files.empty()) {
      std::ignore = record.remove();
      continue;
    }
    has_settings = true;
    log_warnings(offer.settings);
    print_offer(offer.settings);
    record.save(offer.files);
    Screen::out().write(
        fmt::format("Trusted {}, until these files change. To take it back, add --revoke.\n",
                    printable_line(folder.string())));
  }
  return has_settings;
}

}  // namespace

int trust_command(const TrustRequest& request) {
  if (std::getenv("TENTER_STEP"))
    throw UsageError{"an agent cannot change what is trusted. Ask the user to run tenter trust."};
  const Workspace workspace{workspace_named(request.settings.workspace)};
  const Folders folders = settings_folders(workspace.root());
  const auto state = state_folder(request.settings.state_dir);
  if (!(request.revoke ? revoke(folders, state) : trust(folders, state))) {
    Screen::out().write(
        fmt::format("{} {}.\n", printable_line(workspace.root().string()),
                    request.revoke ? "was not trusted" : "has no settings to trust"));
  }
  return exit_success;
}

}  // namespace tenter::app
