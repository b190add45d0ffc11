#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include <tenter/hooks/builtin/redact_secrets.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/file_redaction.hpp>
#include <tenter/tools/redaction.hpp>

#include "changes/secret_files.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::array own_key_variables{"OPENAI_API_KEY", "ANTHROPIC_API_KEY",
                                       "ANTHROPIC_AUTH_TOKEN", "TENTER_TOKEN"};

constexpr std::size_t max_remembered_workspaces = 256;
constexpr std::size_t max_folders_searched_each_time = 500;
constexpr std::chrono::microseconds pause_per_folder{50};

/// The values in each workspace's secret files. Any thread may use it.
class SecretFiles {
 public:
  /// Reads them anew.
  Task<FileRedactor> read(const Invocation& call) {
    const FileRedactor older = co_await history_.redactor_for(call);
    const fs::path workspace = call.workspace();
    Known known = of(workspace);
    if (const auto& directory = call.effects().directory) known.is_fenced = directory->fenced;
    const auto work = [&] {
      if (Deadline::clock::now() >= known.next_search) search(workspace, known);
      std::vector<fs::path> files = known.files;
      // What a tenant's link leads to is not the tenant's to learn of.
      std::erase_if(files,
                    [&](const fs::path& file) { return known.is_fenced && is_symlink(file); });
      return FileRedactor{FileRedactor::Part::secret_values, files, is_secret_file, workspace,
                          older};
    };
    const FileRedactor values = co_await blocking(work);
    known.values = values;
    known.is_stale = false;
    keep(workspace, std::move(known));
    co_return values;
  }

  /// A command without output may still have copied a value into another file.
  void mark_stale(const Invocation& call) {
    Known known = of(call.workspace());
    known.is_stale = true;
    if (const auto& directory = call.effects().directory) known.is_fenced = directory->fenced;
    keep(call.workspace(), std::move(known));
  }

  struct Known {
    std::vector<fs::path> files;
    Deadline next_search;
    bool is_fenced = false;
    /// As the last command with output left them.
    std::optional<FileRedactor> values;
    bool is_stale = false;
  };

  Known of(const fs::path& workspace) {
    const std::scoped_lock lock{mutex_};
    const auto found = known_.find(workspace);
    return found == known_.end() ? Known{} : found->second;
  }

  [[nodiscard]] bool has_seen_commands() const { return has_seen_commands_; }

 private:
  /// Blocks.
  void search(const fs::path& workspace, Known& known) const {
    FileFinder::Found found = finder_.find(
        known.is_fenced ? workspace : repository_above(workspace).value_or(workspace), workspace);
    known.files = std::move(found.paths);
    // A large tree is searched for new ones only so often that it takes a small part of the time.
    if (found.folders_searched > max_folders_searched_each_time)
      known.next_search =
          deadline_after(pause_per_folder * static_cast<int>(found.folders_searched));
  }

  void keep(const fs::path& workspace, Known known) {
    const std::scoped_lock lock{mutex_};
    if (known_.size() == max_remembered_workspaces) known_.clear();
    known_.insert_or_assign(workspace, std::move(known));
    has_seen_commands_ = true;
  }

  FileFinder finder_{is_secret_file};
  FileHistory history_{FileRedactor::Part::secret_values, is_secret_file};
  std::mutex mutex_;
  std::map<fs::path, Known> known_;
  std::atomic<bool> has_seen_commands_ = false;
};

bool has_command_output(const AfterToolContext& call) {
  return call.kind() == ToolKind::execute && call.result() != call.details().note;
}

/// A person has had the chance to refuse that.
bool names_secret_file(const Invocation& call) {
  return std::ranges::any_of(call.effects().reads, [](const ResolvedPath& path) {
    return holds_secrets(path.real.native());
  });
}

Task<std::optional<FileRedactor>> values_for(const AfterToolContext& call, SecretFiles& files) {
  if (has_command_output(call)) co_return co_await files.read(call);
  if (call.kind() == ToolKind::execute) {
    files.mark_stale(call);
    co_return std::nullopt;
  }
  if (names_secret_file(call)) co_return std::nullopt;
  const SecretFiles::Known known = files.of(call.workspace());
  if (known.is_stale) co_return co_await files.read(call);
  co_return known.values;
}

std::string redacted_result(const std::string& result, std::span<const std::string> secrets,
                            const std::optional<FileRedactor>& values) {
  const std::string text = redact_known_formats(with_markers_for(secrets, result));
  return values ? values->redact(text) : text;
}

}  // namespace

Hook redact_secrets_hook(const RedactionOptions& options) {
  std::vector<std::string> secrets = options.secrets;
  for (const char* variable : own_key_variables)
    secrets.emplace_back(trimmed(environment_variable(variable)));
  secrets = worth_redacting(std::move(secrets));
  std::ignore = redact_known_formats({});  // so that no call waits for them to be compiled

  const Redactor redactor = [secrets](std::string_view text) {
    return redact_known_formats_exactly(with_markers_for(secrets, std::string{text}));
  };
  const auto files = std::make_shared<SecretFiles>();
  const HookHandler<AfterToolContext, Amendment> handler =
      [secrets, redactor, files](const AfterToolContext& call) -> Task<Amendment> {
    // For the audit log of a manager that is used alone.
    co_await redact(call, [&](std::string_view text) { return redactor(text); });
    std::optional<FileRedactor> values;
    if (call.kind() == ToolKind::execute || files->has_seen_commands())
      values = co_await values_for(call, *files);
    const auto work = [&] { return redacted_result(call.result(), secrets, values); };
    std::string text;
    if (call.result().size() <= max_bytes_redacted_on_loop) {
      text = work();
    } else {
      text = co_await blocking(work);
    }
    if (text == call.result()) co_return Amendment::keep();
    if (!call.images().empty())
      append_line(text, "[The result's images are withheld, since they may show the secret too.]");
    co_return Amendment::replace(std::move(text));
  };
  const auto output_redactor = [secrets, files](Invocation call,
                                                std::string output) -> Task<std::string> {
    const std::optional values{co_await files->read(call)};
    co_return co_await blocking([&] { return redacted_result(output, secrets, values); });
  };
  return after_tool("redact_secrets", handler,
                    {.on_failure = OnFailure::block,
                     .every_call = true,
                     .redactor = redactor,
                     .output_redactor = output_redactor});
}

}  // namespace tenter
