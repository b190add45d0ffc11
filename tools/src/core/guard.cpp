#include <tenter/tools/guard.hpp>

#include "core/calls.hpp"
#include "core/command_context.hpp"
#include "core/invocation_data.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "paths/resolve.hpp"

namespace tenter {
namespace {

using Data = detail::InvocationData;

}  // namespace

void analyse_commands(const Invocation& call, bool use_disk) {
  const Effects& effects = call.effects();
  const std::filesystem::path root = call.workspace();
  const shell::Surroundings surroundings{root, effects.directory ? effects.directory->real : root,
                                         use_disk, effects.directory && effects.directory->fenced};
  auto analysis = std::make_shared<shell::Analysis>();
  for (const std::string& code : effects.commands) shell::analyse(code, surroundings, *analysis);
  Data::of(call).analysis = std::move(analysis);
}

const shell::Analysis& Invocation::parsed_command() const {
  static const shell::Analysis nothing;
  if (effects().commands.empty()) return nothing;
  if (!data_->analysis) analyse_commands(*this, false);
  return *data_->analysis;
}

std::filesystem::path Invocation::workspace() const {
  const Effects& declared = effects();
  if (declared.directory) return declared.directory->root;
  if (!declared.writes.empty()) return declared.writes.front().root;
  const auto& session = session_of(*this);
  const bool has_workspace = session && !session->workspace.empty();
  if (!declared.reads.empty() && !(has_workspace && is_opened_to_reading(declared.reads.front())))
    return declared.reads.front().root;
  return has_workspace ? session->workspace : std::filesystem::current_path();
}

std::vector<shell::FileUse> Invocation::file_uses() const {
  using shell::Access;
  std::vector<shell::FileUse> uses = parsed_command().files;
  const auto add = [&](Access access, const ResolvedPath& path) {
    uses.push_back(
        {.access = access, .path = path.real, .real = path.real, .found = {path}, .located = true});
  };
  for (const ResolvedPath& path : effects().reads)
    add(external_name(tool()) == "Glob" ? Access::inspect : Access::read, path);
  for (const ResolvedPath& path : effects().writes) add(Access::write, path);
  return uses;
}

void hide_files(const Invocation& call, HiddenFiles files) {
  Data::of(call).hidden_files.push_back(std::move(files));
}

std::span<const HiddenFiles> hidden_files_of(const Invocation& call) {
  return Data::of(call).hidden_files;
}

void open_control_files(const Invocation& call) {
  Data::of(call).opens_control_files = true;
}

void also_scan(const Invocation& call, std::vector<std::filesystem::path> paths) {
  std::ranges::move(paths, std::back_inserter(Data::of(call).scanned_paths));
}

std::span<const std::filesystem::path> scanned_paths_of(const Invocation& call) {
  return Data::of(call).scanned_paths;
}

bool runs_on_overlay(const Invocation& call) {
  const auto& session = session_of(call);
  const Effects& effects = call.effects();
  return session && session->has_overlay && effects.sandboxed && !effects.background &&
         stages_changes(call);
}

void freeze_files(const Invocation& call, std::string pattern,
                  std::function<bool(const std::filesystem::path&)> matches) {
  Data::of(call).frozen_files.push_back({std::move(pattern), std::move(matches)});
}

std::vector<FrozenFiles> frozen_files_of(const Invocation& call) {
  return Data::of(call).frozen_files;
}

void set_command_context(const Invocation& call, std::weak_ptr<CommandContext> context) {
  Data::of(call).command_context = std::move(context);
}

bool has_connected(const Invocation& call) {
  const auto context = Data::of(call).command_context.lock();
  return context && context->has_connected;
}

bool stages_changes(const Invocation& call) {
  const auto& tool = Data::of(call).tool;
  return tool && detail::ToolDefinition::of(*tool).stages_changes;
}

void set_stage(const Invocation& call, std::weak_ptr<ChangeStage> stage) {
  Data::of(call).stage = std::move(stage);
}

}  // namespace tenter
