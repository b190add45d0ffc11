#include <array>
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

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::array own_key_variables{"OPENAI_API_KEY", "ANTHROPIC_API_KEY",
                                       "ANTHROPIC_AUTH_TOKEN", "TENTER_TOKEN"};

constexpr std::size_t max_remembered_workspaces = 256;

bool is_secret_file(const fs::path& path, const fs::path& /*workspace*/) {
  std::error_code missing;
  // A venv can be called `.env`.
  return holds_secrets(path.native()) && !is_directory(path, missing);
}

/// The values in each workspace's secret files. Any thread may use it.
class SecretFiles {
 public:
  /// Reads them anew. Blocks.
  FileRedactor read(const fs::path& workspace, bool is_fenced) {
    const fs::path start = is_fenced ? workspace : repository_above(workspace).value_or(workspace);
    std::vector<fs::path> files = finder_.find(start, workspace).paths;
    // What a tenant's link leads to is not the tenant's to learn of.
    std::erase_if(files, [&](const fs::path& file) { return is_fenced && is_symlink(file); });
    const FileRedactor redactor{FileRedactor::Part::secret_values, files, is_secret_file,
                                workspace};
    const std::scoped_lock lock{mutex_};
    if (latest_.size() == max_remembered_workspaces) latest_.clear();
    return latest_.insert_or_assign(workspace, redactor).first->second;
  }

  /// As a command last left them, for what that may have copied into another file.
  std::optional<FileRedactor> remembered(const Invocation& call) {
    const std::scoped_lock lock{mutex_};
    const auto found = latest_.empty() ? latest_.end() : latest_.find(call.workspace());
    return found == latest_.end() ? std::nullopt : std::optional{found->second};
  }

 private:
  FileFinder finder_{is_secret_file};
  std::mutex mutex_;
  std::map<fs::path, FileRedactor> latest_;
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
  const HookHandler<AfterToolContext, Amendment> handler =
      [secrets, redactor,
       files = std::make_shared<SecretFiles>()](const AfterToolContext& call) -> Task<Amendment> {
    // For the audit log of a manager that is used alone.
    co_await redact(call, [&](std::string_view text) { return redactor(text); });
    const bool reads_files = has_command_output(call);
    const auto work = [&] {
      std::optional<FileRedactor> values;
      if (const auto& directory = call.effects().directory; reads_files) {
        values = files->read(call.workspace(), directory && directory->fenced);
      } else if (!names_secret_file(call)) {
        values = files->remembered(call);
      }
      const std::string text = redact_known_formats(with_markers_for(secrets, call.result()));
      return values ? values->redact(text) : text;
    };
    std::string text;
    if (!reads_files && call.result().size() <= max_bytes_redacted_on_loop) {
      text = work();
    } else {
      text = co_await blocking(work);
    }
    co_return text == call.result() ? Amendment::keep() : Amendment::replace(std::move(text));
  };
  return after_tool("redact_secrets", handler,
                    {.on_failure = OnFailure::block, .every_call = true, .redactor = redactor});
}

}  // namespace tenter
