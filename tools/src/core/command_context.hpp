#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include <tenter/io/task.hpp>

#include "proxy/destination.hpp"

namespace tenter {

/// A host that a command wants to reach, with what the sandbox's own settings say of it.
struct ConnectionRequest {
  Destination to;
  /// What denies it, and what allows it, for the audit; or nothing.
  std::string denied_by;
  std::string allowed_by;
  /// Git may be given the user's credentials for it.
  bool offers_credentials = false;
  /// Gives the refusal for an address that must not be dialled, or nothing. It takes whether an
  /// allow rule names the host. Only the second looks a name up, since even that tells others
  /// something.
  std::function<std::string(bool)> check_literal;
  std::function<Task<std::string>(bool)> check_resolved;
};

/// Decides and records the connections of one call. It lasts as long as the call's command.
class ConnectionGate {
 public:
  virtual ~ConnectionGate() = default;

  /// Gives the reason for a refusal, or nothing. Must be awaited shielded.
  virtual Task<std::string> decide(ConnectionRequest request) = 0;
  /// The time that people have taken over its questions.
  [[nodiscard]] virtual Duration time_waited() const = 0;
};

/// A file or folder that a command must not read.
struct MaskedFile {
  std::filesystem::path path;
  /// It reads as empty, so that a program which loads it still runs. Git might commit that, so any
  /// file that git could take is unreadable instead.
  bool reads_as_empty = false;
};

/// What the runtime gives a call's commands.
struct CommandContext {
  std::shared_ptr<ConnectionGate> gate;
  std::vector<MaskedFile> masked;
  /// A host's leave to run a command in the background.
  std::shared_ptr<void> permit;
  /// It may have had an effect elsewhere.
  bool has_connected = false;
  /// While it runs in the foreground: gives what it has printed, without the credentials that it
  /// was given.
  std::function<std::string()> output_so_far;
};

/// What the sandbox has to say about a command.
struct CommandReport {
  /// For the model.
  std::string notes;
  /// The credentials that it was given.
  std::vector<std::string> secrets;
};

}  // namespace tenter
