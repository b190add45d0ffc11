#pragma once

#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>

namespace tenter {

struct RedactionOptions {
  /// Values to take out whatever their form, beside the model keys in this process's environment.
  /// One shorter than 8 bytes is passed over, as it would match ordinary text.
  std::vector<std::string> secrets;
};

/// `redact_secrets`: puts a marker in place of private keys and of tokens in well-known formats, in
/// every result, in what the manager's other hooks report, and in arguments as events, logs and the
/// audit show them. It also takes the values of the workspace's secret files, such as `.env`, out
/// of results. Register it after the hooks that add to a result. If it fails, the result is
/// withheld.
Hook redact_secrets_hook(const RedactionOptions& options = {});

}  // namespace tenter
