#include <cstdlib>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "commands/exit_code.hpp"
#include "commands/policy_commands.hpp"
#include "settings/folders.hpp"
#include "terminal/screen.hpp"
#include "trust/trust_record.hpp"

namespace tenter::app {
namespace {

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

}  // namespace

int trust_command(const TrustRequest& request) {
  if (std::getenv("TENTER_STEP"))
    throw UsageError{"an agent cannot change what is trusted. Ask the user to run tenter trust."};
  const Workspace workspace{workspace_named(request.settings.workspace)};
  const TrustRecord record{state_folder(request.settings.state_dir), workspace.root()};
  const std::string name = printable_line(workspace.root().string());
  Screen& out = Screen::out();
  if (request.revoke) {
    out.write(fmt::format("{} {} trusted.\n", name, record.remove() ? "is no longer" : "was not"));
    return exit_success;
  }
  const WorkspaceOffer offer = read_workspace_offer(workspace);
  if (offer.files.empty()) {
    std::ignore = record.remove();
    out.write(fmt::format("{} has no settings to trust.\n", name));
    return exit_success;
  }
  log_warnings(offer.settings);
  print_offer(offer.settings);
  record.save(offer.files);
  out.write(
      fmt::format("Trusted {}, until these files change. To take it back, add --revoke.\n", name));
  return exit_success;
}

}  // namespace tenter::app
