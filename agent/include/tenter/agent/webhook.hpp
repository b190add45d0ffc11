#pragma once

#include <string>

namespace tenter {

/// Where a host posts `run_finished`, `approval_requested` and `tool_result_requested`.
struct Webhook {
  std::string url;
  /// As Standard Webhooks has it: `whsec_`, and then the key in base64.
  std::string secret;
  /// Empty: it hears of all tenants.
  std::string tenant;

  /// Throws `std::invalid_argument`, with a message that does not show the secret.
  void check() const;

  friend bool operator==(const Webhook&, const Webhook&) = default;
};

}  // namespace tenter
