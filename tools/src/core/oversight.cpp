#include "core/oversight.hpp"

#include "core/invocation_data.hpp"
#include "core/standard_names.hpp"
#include "paths/resolve.hpp"

namespace tenter {
namespace {

using Data = detail::InvocationData;

}  // namespace

void analyse_commands(const Invocation& call, bool use_disk) {
  const Effects& effects = call.effects();
  const std::filesystem::path root = root_of(call);
  const shell::Surroundings surroundings{root, effects.directory ? effects.directory->real : root,
                                         use_disk, effects.directory && effects.directory->fenced};
  auto analysis = std::make_shared<shell::Analysis>();
  for (const std::string& code : effects.commands) shell::analyse(code, surroundings, *analysis);
  Data::of(call).analysis = std::move(analysis);
}

const shell::Analysis& analysis_of(const Invocation& call) {
  static const shell::Analysis nothing;
  if (call.effects().commands.empty()) return nothing;
  if (!Data::of(call).analysis) analyse_commands(call, false);
  return *Data::of(call).analysis;
}

std::filesystem::path root_of(const Invocation& call) {
  const Effects& effects = call.effects();
  if (effects.directory) return effects.directory->root;
  if (!effects.writes.empty()) return effects.writes.front().root;
  const auto& session = session_of(call);
  const bool has_workspace = session && !session->workspace.empty();
  if (!effects.reads.empty() && !(has_workspace && is_opened_to_reading(effects.reads.front())))
    return effects.reads.front().root;
  return has_workspace ? session->workspace : std::filesystem::current_path();
}

std::vector<shell::FileUse> file_uses_of(const Invocation& call) {
  using shell::Access;
  std::vector<shell::FileUse> uses = analysis_of(call).files;
  const auto add = [&](Access access, const ResolvedPath& path) {
    uses.push_back(
        {.access = access, .path = path.real, .real = path.real, .found = {path}, .located = true});
  };
  for (const ResolvedPath& path : call.effects().reads)
    add(external_name(call.tool()) == "Glob" ? Access::inspect : Access::read, path);
  for (const ResolvedPath& path : call.effects().writes) add(Access::write, path);
  return uses;
}

void add_veil(const Invocation& call, Veil veil) {
  Data::of(call).veils.push_back(std::move(veil));
}

std::span<const Veil> veils_of(const Invocation& call) {
  return Data::of(call).veils;
}

void add_custodian(const Invocation& call, std::unique_ptr<Custodian> custodian) {
  Data::of(call).custodians.push_back(std::move(custodian));
}

}  // namespace tenter
