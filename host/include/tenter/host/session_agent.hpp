#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/runtime/permission_guard.hpp>

namespace tenter {

/// A tool that the host's caller runs. Its calls cross the hooks and the guard like any other, and
/// then wait for `SessionHost::send_result`.
struct ClientTool {
  std::string name;
  std::string description;
  json::value input_schema;
};

/// How one session differs from what the operator has set up. What is left out stays as the
/// operator has it, and nothing here can loosen the operator's policy.
struct SessionAgent {
  /// One of those that the operator offers.
  std::string model;
  /// In place of `coding_prompt`. What the operator has written comes before it.
  std::string system;
  /// Its `tools` are the operator's. Client tools need no entry there.
  Restrictions restrictions;
  std::optional<int> max_steps;
  std::optional<std::int64_t> token_budget;
  /// For all of the session's runs together.
  std::optional<double> max_cost_usd;
  /// As in `RunOptions`.
  json::value output_schema;
  std::vector<ClientTool> client_tools;
};

/// As `agent` in the routes of `tenter serve`. Parsing throws `std::invalid_argument`.
json::object to_json(const SessionAgent& agent);
SessionAgent parse_session_agent(const json::value& agent);

}  // namespace tenter
