#include "commands/dry_run.hpp"

#include "replay/replay.hpp"
#include "settings/folders.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {

DryRun::DryRun(const SettingsFlags& flags, const std::filesystem::path& workspace,
               bool shadows_decide)
    : agent_{Agent::from_settings(flags.dry_run_options(workspace))},
      state_{agent_.new_session("", {}, with_dry_run_mark({}))},
      shadow_{shadows_decide} {}

DryRun::~DryRun() {
  try {
    // After Ctrl-C, nobody wants to wait for hooks in the background.
    const bool is_cut_short = std::uncaught_exceptions() > 0;
    std::ignore = loop_.run(hooks_.drain(std::chrono::seconds{is_cut_short ? 0 : 10}));
    if (is_cut_short) loop_.run(policy().close(Duration{}));
    loop_.run(agent_.close());
  } catch (const std::exception& error) {
    report_error(error.what());
  }
}

CheckedCall DryRun::check(const std::string& tool, json::object args, HookObserver observer) {
  Equipment equipment;
  try {
    equipment = equipment_for(tool);
  } catch (const TrustLapsed& lapse) {
    return {CheckedCall::Action::deny, "trust", lapse.what(), {tool, std::move(args)}};
  }
  return loop_.run(check_call(state_, equipment.tools, tool, std::move(args), equipment.options,
                              std::move(observer)));
}

PolicyDecision DryRun::check(UserCall call, const Destination& to, HookObserver observer) {
  const Equipment equipment = equipment_for(call.tool);
  return loop_.run(check_connection(state_, equipment.tools, std::move(call), to,
                                    policy().sandbox(), equipment.options, std::move(observer)));
}

PolicyDecision DryRun::check(UserCall call, std::vector<SupposedChange> changes,
                             HookObserver observer) {
  const Equipment equipment = equipment_for(call.tool);
  return loop_.run(check_changes(state_, equipment.tools, std::move(call), std::move(changes),
                                 equipment.options, std::move(observer)));
}

std::set<std::string> DryRun::untrusted_files(bool (*is_irrelevant)(std::string_view key)) const {
  std::set<std::string> files;
  const std::vector<Grant>& in_force = policy().settings().grants;
  for (const std::filesystem::path& folder : settings_folders(workspace().root())) {
    const FolderOffer offer = read_folder_offer(folder);
    for (const Grant& grant : offer.settings.grants) {
      const bool applies = std::ranges::any_of(in_force, [&](const Grant& other) {
        std::error_code missing;
        return equivalent(other.file, grant.file, missing);
      });
      if (!applies && !is_irrelevant(grant.key)) files.insert(grant.file);
    }
  }
  return files;
}

Equipment DryRun::equipment_for(const std::string& tool) {
  loop_.run(agent_.refresh());
  Equipment equipment = agent_.equipment();
  equipment.options.emitter = nullptr;
  add_stand_in(equipment.tools, tool);
  if (const auto& current = Assembly::of(agent_).setup()->policy; hooks_from_.lock() != current) {
    hooks_from_ = current;
    hooks_ = HookManager{};
    for (const Policy::Entry& entry : current->chain())
      hooks_.register_hook(shadow_.applied_to(entry.hook));
  }
  if (shadow_.is_set()) equipment.options.hook_manager = &hooks_;
  return equipment;
}

}  // namespace tenter::app
