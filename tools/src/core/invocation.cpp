#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

#include "async/blocking.hpp"
#include "async/frame_cache.hpp"
#include "core/invocation_data.hpp"
#include "core/private_files.hpp"
#include "core/redaction_marker.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "text/exception_text.hpp"
#include "text/json_text.hpp"

namespace tenter {

namespace {

using Data = detail::InvocationData;
using detail::ToolDefinition;

Invocation make_invocation(Data data) {
  return Invocation{std::allocate_shared<Data>(FrameAllocator<Data>{}, std::move(data))};
}

/// Completes a valid call. What is wrong with it after all makes it invalid.
Task<> inspect(const Invocation& call) {
  const Data& data = Data::of(call);
  try {
    if (!call.effects().commands.empty())
      co_await interruptible(blocking([&] { analyse_commands(call, true); }));
  } catch (...) {
    data.problem = fmt::format("{} failed: {}", call.tool(), current_exception_text());
    co_return;
  }
  if (!call.effects().writes.empty() || !call.parsed_command().only_reads())
    data.problem = redaction_marker_problem(call.args());
}

}  // namespace

Invocation::Invocation(std::string tool, json::object args, Effects effects)
    : Invocation{make_invocation(
          {.name = std::move(tool), .args = std::move(args), .effects = std::move(effects)})} {
  analyse_commands(*this, true);
}

Invocation::Invocation(std::string tool, json::object args)
    : Invocation{make_invocation({.name = std::move(tool), .args = std::move(args)})} {}

const std::string& Invocation::tool() const {
  return data_->name;
}

ToolKind Invocation::kind() const {
  const ToolKind declared =
      data_->tool ? detail::ToolDefinition::of(*data_->tool).options.kind : ToolKind::other;
  return declared == ToolKind::other ? standard_kind(tool()) : declared;
}

const json::object& Invocation::args() const {
  return data_->args;
}

std::string_view Invocation::string_arg(std::string_view name) const {
  return string_in(data_->args, name);
}

const Effects& Invocation::effects() const {
  if (!data_->effects) {
    const auto& session = data_->origin.session;
    data_->effects = assumed_effects(data_->name, data_->args, session ? session->workspace : "");
  }
  return *data_->effects;
}

const std::string& Invocation::session_id() const {
  static const std::string none;
  return data_->origin.session ? data_->origin.session->id : none;
}

const std::string& Invocation::call_id() const {
  return data_->origin.call_id;
}

int Invocation::step() const {
  return data_->origin.step;
}

const std::string& Invocation::agent() const {
  return agent_of(data_->origin.session.get());
}

const std::string& Invocation::root_session_id() const {
  return data_->origin.session ? data_->origin.session->root().id : session_id();
}

const std::string& Invocation::tenant() const {
  return tenant_of(data_->origin.session.get());
}

const std::map<std::string, std::string>& Invocation::metadata() const {
  return metadata_of(data_->origin.session.get());
}

SessionValues Invocation::session_values() const {
  return SessionValues{data_->origin.session};
}

Task<Invocation> prepare_call(Tool tool, json::object args, CallOrigin origin) {
  const ToolDefinition& definition = ToolDefinition::of(tool);
  Schema::Finding finding;
  const auto check = [&] { finding = definition.schema.check(args, definition.translate); };
  if (definition.is_clients) {
    co_await slow_blocking(check);
  } else {
    check();
  }
  auto& [problem, mended] = finding;
  Effects effects{.unknown = !definition.options.read_only};
  if (!problem.empty()) {
    problem = fmt::format("Invalid arguments for {}:{}\nCall it again, following this schema: {}",
                          definition.name, problem, definition.schema_text.view());
  } else if (definition.options.effects) {
    try {
      effects = co_await interruptible(definition.options.effects(args));
      if (definition.in_session && origin.session)
        co_await interruptible(definition.in_session(args, origin.session, effects));
    } catch (...) {
      problem = fmt::format("{} failed: {}", definition.name, current_exception_text());
    }
  }
  Invocation call =
      make_invocation({definition.name, std::move(args), std::move(origin), std::move(tool),
                       std::move(problem), std::move(effects), mended});
  const bool acts = !call.effects().writes.empty() || !call.effects().commands.empty();
  if (acts && problem_with(call).empty()) co_await inspect(call);
  co_return call;
}

Task<Invocation> rewrite_call(const Invocation& call, json::object args) {
  const Data& data = Data::of(call);
  if (data.tool) co_return co_await prepare_call(*data.tool, std::move(args), data.origin);
  co_return make_invocation({data.name, std::move(args), data.origin});
}

Invocation invalid_call(std::string tool, json::object args, CallOrigin origin,
                        std::string problem) {
  return make_invocation({std::move(tool), std::move(args), std::move(origin), std::nullopt,
                          std::move(problem), Effects{}});
}

const std::string& problem_with(const Invocation& call) {
  return Data::of(call).problem;
}

const std::shared_ptr<SessionLink>& session_of(const Invocation& call) {
  return Data::of(call).origin.session;
}

void remember_edit(const Invocation& call, FileEdit edit) {
  if (std::max(edit.before.size(), edit.after.size()) > max_remembered_file_bytes) return;
  Data::of(call).edit = std::make_unique<const FileEdit>(std::move(edit));
}

const FileEdit* Invocation::edit() const {
  return data_->edit.get();
}

bool is_typed_command(const Invocation& call) {
  return call.tool() == process_tool && !call.effects().commands.empty();
}

bool was_mended(const Invocation& call) {
  return Data::of(call).mended;
}

json::object arguments_of(std::string_view text) {
  if (auto args = parse_object(text)) return std::move(*args);
  return {{"invalid_json", to_utf8(std::string{text})}};
}

std::string process_marker(std::string_view session_id) {
  return fmt::format("TENTER_STEP={}.", session_id);
}

std::vector<std::string> environment_for(const Invocation& call,
                                         std::span<const std::string> extra) {
  std::vector<std::string> environment = allow_listed_environment(extra);
  if (!call.session_id().empty())
    environment.push_back(process_marker(call.root_session_id()) + std::to_string(call.step()));
  return environment;
}

namespace {

std::string key_refusal(const std::filesystem::path& path) {
  return fmt::format("{} holds the key that signs the audit trail. Do without it.", path.string());
}

/// Whether it looks at names and sizes, and hands them to nothing that would open a file.
bool only_lists(const shell::Analysis& analysis) {
  constexpr std::array<std::string_view, 11> programs{"cd",   "du",   "find", "grep", "head", "ls",
                                                      "sort", "stat", "tail", "tree", "wc"};
  const auto is_harmless = [&](const shell::Command& command) {
    const auto takes_names = [](const shell::Word& word) {
      return shell::holds(word.text, "-files0");
    };
    return std::ranges::count(programs, command.program) > 0 &&
           std::ranges::none_of(command.args, takes_names);
  };
  const auto opens_nothing = [](const shell::FileUse& use) {
    return use.access == shell::Access::inspect || use.path == "/dev/null";
  };
  return analysis.complete && std::ranges::all_of(analysis.commands, is_harmless) &&
         std::ranges::all_of(analysis.files, opens_nothing);
}

/// Where no sandbox hides the signing key, this is all that stands before it, in every mode.
std::optional<std::string> refusal_of_key_use(const Invocation& call) {
  const auto& session = session_of(call);
  const std::filesystem::path folder =
      session ? session->signing_key_file().parent_path() : std::filesystem::path{};
  const bool is_exposed = !folder.empty() && !call.effects().sandboxed &&
                          !shell::is_within(call.workspace().native(), folder.native()) &&
                          !only_lists(call.parsed_command());
  for (const shell::FileUse& use : call.parsed_command().files) {
    if (use.is_guess || use.remote) continue;
    for (const std::filesystem::path& name : shell::names_of(use)) {
      if (name.native().ends_with(signing_key_extension)) return key_refusal(name);
      const bool takes_state =
          use.recursive && name == folder.parent_path() && name != call.workspace();
      if (is_exposed && (takes_state || shell::is_within(name.native(), folder.native())))
        return key_refusal(folder);
    }
  }
  // Such as the code of python -c.
  const auto names_folder = [&](const std::string& code) {
    return code.find(folder.native() + '/') != std::string::npos;
  };
  if (is_exposed && std::ranges::any_of(call.effects().commands, names_folder))
    return key_refusal(folder);
  return std::nullopt;
}

}  // namespace

std::optional<std::string> leaves_workspace(const Invocation& call) {
  for (const auto* paths : {&call.effects().reads, &call.effects().writes}) {
    for (const ResolvedPath& path : *paths) {
      if (path.real.native().ends_with(login_file_extension))
        return fmt::format("{} holds the user's login. Do without it.", path.real.string());
      if (path.real.native().ends_with(signing_key_extension)) return key_refusal(path.real);
      if (path.inside_workspace()) continue;
      return fmt::format("{} is outside the workspace. Use a path inside {}.", path.real.string(),
                         path.root.string());
    }
  }
  if (call.effects().commands.empty() || is_typed_command(call)) return std::nullopt;
  return refusal_of_key_use(call);
}

Task<ToolResult> execute_call(const Invocation& call) {
  try {
    const Tool::Handler& handler = ToolDefinition::of(Data::of(call).tool.value()).handler;
    co_return co_await interruptible(handler(call));
  } catch (...) {
    co_return ToolResult::error(
        fmt::format("{} failed: {}", call.tool(), current_exception_text()));
  }
}

}  // namespace tenter
