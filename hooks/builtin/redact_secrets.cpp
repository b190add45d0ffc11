#include <array>
#include <map>
#include <mutex>
#include <set>

#include <re2/re2.h>

#include <tenter/hooks/builtin/redact_secrets.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/file_redaction.hpp>
#include <tenter/tools/redaction.hpp>

#include "changes/secret_files.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::array own_key_variables{"OPENAI_API_KEY", "ANTHROPIC_API_KEY",
                                       "ANTHROPIC_AUTH_TOKEN", "TENTER_TOKEN"};

constexpr std::size_t max_remembered_workspaces = 65'536;
/// The others take only a few hundred bytes each.
constexpr std::size_t max_workspaces_with_values = 256;
constexpr std::size_t max_folders_searched_each_time = 500;
constexpr std::chrono::microseconds pause_per_folder{50};
/// Calls that run no command reuse a reading for this long, times the number of workspaces. So a
/// person's `.env` is always current, and a server's work does not grow with its sessions.
constexpr std::chrono::milliseconds reuse_per_workspace{10};
/// And for at least so many times as long as it took.
constexpr int reuse_per_time_taken = 10;

bool is_fenced(const Invocation& call) {
  const Effects& effects = call.effects();
  if (effects.directory) return effects.directory->fenced;
  if (!effects.writes.empty()) return effects.writes.front().fenced;
  if (!effects.reads.empty()) return effects.reads.front().fenced;
  return !call.tenant().empty();
}

/// The values in each workspace's secret files. Any thread may use it.
class SecretFiles {
 public:
  /// Absent if the workspace has no such file and has seen no command.
  using Values = std::optional<FileRedactor>;

  /// Reads them anew, with their old versions, which only a command can print.
  Task<Values> after_command(const Invocation& call) {
    const FileRedactor older = co_await history_.redactor_for(call);
    const fs::path workspace = call.workspace();
    co_return co_await blocking([&] {
      Known known = of(workspace);
      known.older = older;
      return read(workspace, is_fenced(call), std::move(known));
    });
  }

  /// Reads them unless that has just been done.
  Task<Values> recent(const Invocation& call) {
    const fs::path workspace = call.workspace();
    if (const Known known = of(workspace); known.is_recent()) co_return known.values;
    co_return co_await blocking([&] {
      // Many sessions of one workspace may have been waiting for a thread.
      Known known = of(workspace);
      return known.is_recent() ? known.values : read(workspace, is_fenced(call), std::move(known));
    });
  }

  /// A command without output may still have copied a value into another file.
  void mark_stale(const Invocation& call) {
    const fs::path workspace = call.workspace();
    const std::scoped_lock lock{mutex_};
    if (const auto found = known_.find(workspace); found != known_.end())
      found->second.next_reading = {};
  }

 private:
  struct Known {
    std::vector<fs::path> files;
    Deadline next_search;
    Deadline next_reading;
    Values older;
    Values values;

    [[nodiscard]] bool is_recent() const { return Deadline::clock::now() < next_reading; }
  };

  Known of(const fs::path& workspace) {
    const std::scoped_lock lock{mutex_};
    const auto found = known_.find(workspace);
    return found == known_.end() ? Known{} : found->second;
  }

  /// Blocks.
  Values read(const fs::path& workspace, bool is_fenced, Known known) {
    constexpr auto part = FileRedactor::Part::secret_values;
    const Deadline start = Deadline::clock::now();
    if (start >= known.next_search) search(workspace, is_fenced, known);
    std::vector<fs::path> files = known.files;
    // What a tenant's link leads to is not the tenant's to learn of.
    std::erase_if(files, [&](const fs::path& file) { return is_fenced && is_symlink(file); });
    Values values;
    if (known.older || !files.empty())
      values.emplace(part, files, is_secret_file, workspace,
                     known.older.value_or(FileRedactor{part}));
    known.values = values;
    keep(workspace, std::move(known), Deadline::clock::now() - start);
    return values;
  }

  /// Blocks.
  static void search(const fs::path& workspace, bool is_fenced, Known& known) {
    FileFinder::Found found = find_files_with_secrets(workspace, is_fenced);
    known.files = std::move(found.paths);
    // A large tree is searched for new ones only so often that it takes a small part of the time.
    if (found.folders_searched > max_folders_searched_each_time)
      known.next_search =
          deadline_after(pause_per_folder * static_cast<int>(found.folders_searched));
  }

  void keep(const fs::path& workspace, Known known, Duration took) {
    const std::scoped_lock lock{mutex_};
    if (with_values_.size() == max_workspaces_with_values) {
      for (const std::string& other : std::exchange(with_values_, {})) known_.erase(other);
    }
    if (known_.size() == max_remembered_workspaces) known_.clear();
    if (known.values) with_values_.insert(workspace);
    known.next_reading =
        Deadline::clock::now() +
        std::max<Duration>(reuse_per_workspace * std::ssize(known_), reuse_per_time_taken * took);
    known_.insert_or_assign(workspace, std::move(known));
  }

  FileHistory history_{FileRedactor::Part::secret_values, is_secret_file};
  std::mutex mutex_;
  std::map<std::string, Known> known_;
  std::set<std::string> with_values_;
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

Task<SecretFiles::Values> values_for(const AfterToolContext& call, SecretFiles& files) {
  if (has_command_output(call)) co_return co_await files.after_command(call);
  if (call.kind() == ToolKind::execute) {
    files.mark_stale(call);
    co_return std::nullopt;
  }
  if (names_secret_file(call)) co_return std::nullopt;
  co_return co_await files.recent(call);
}

std::string without_colours(std::string text) {
  static const RE2 colour{R"(\x1b(?:\[[\d;:]*[mK]|\(B))", RE2::Latin1};
  RE2::GlobalReplace(&text, colour, "");
  return text;
}

/// A result keeps its colours unless they hide a secret, as a highlighted match inside one does.
std::string without_keys(const std::string& result, std::span<const std::string> secrets) {
  std::string coloured = redact_known_formats(with_markers_for(secrets, result));
  if (result.find('\x1b') == std::string::npos) return coloured;
  const std::string plain = without_colours(result);
  std::string redacted = redact_known_formats(with_markers_for(secrets, plain));
  if (redacted == plain || redacted == without_colours(coloured)) return coloured;
  return redacted;
}

std::string redacted_result(const std::string& result, std::span<const std::string> secrets,
                            const SecretFiles::Values& values) {
  const std::string text = without_keys(result, secrets);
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
    const SecretFiles::Values values = co_await values_for(call, *files);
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
    const SecretFiles::Values values = co_await files->after_command(call);
    co_return co_await blocking([&] { return redacted_result(output, secrets, values); });
  };
  return after_tool("redact_secrets", handler,
                    {.on_failure = OnFailure::block,
                     .every_call = true,
                     .redactor = redactor,
                     .output_redactor = output_redactor});
}

}  // namespace tenter
