#include <tenter/io/text.hpp>
#include <tenter/journal/audit.hpp>

namespace tenter {
namespace {

using namespace std::chrono_literals;

std::string_view decision_text(bool is_known, bool allowed) {
  if (!is_known) return "unknown";
  return allowed ? "allow" : "deny";
}

json::object approval_json(const AuditApproval& approval) {
  return {{"kind", approval.kind},
          {"reason", to_utf8(approval.reason)},
          {"decision", decision_text(approval.decided_by.has_value(), approval.allowed)},
          {"decided_by", approval.decided_by.value_or("")}};
}

}  // namespace

json::object to_json(const HookTrace& hook) {
  json::object out{{"name", hook.name},
                   {"timing", to_string(hook.timing)},
                   {"verdict", hook.verdict},
                   {"duration_us", hook.duration / 1us}};
  if (!hook.error.empty()) out["error"] = hook.error;
  if (!hook.reason.empty()) out["reason"] = hook.reason;
  if (hook.shadow) out["shadow"] = true;
  // The notice of any other hook was an event.
  if (hook.shadow && !hook.notice.empty()) out["notice"] = hook.notice;
  return out;
}

json::object to_json(const AuditConnection& connection) {
  return {{"host", connection.host},
          {"port", connection.port},
          {"decision", decision_text(!connection.is_undecided(), connection.allowed)},
          {"decided_by", connection.decided_by}};
}

json::object to_json(const AuditEntry& entry) {
  json::object out = to_json(static_cast<const AuditRecord&>(entry));
  out["call_id"] = entry.call_id;
  if (const auto& origin = entry.origin) {
    out["agent"] = origin->agent;
    out["parent_session_id"] = origin->parent_session_id;
    out["parent_call_id"] = origin->parent_call_id;
    out["root_step"] = origin->root_step;
  }
  out["args"] = entry.args;
  if (entry.requested_args) out["requested_args"] = *entry.requested_args;
  out["decided_by"] = entry.decided_by;
  out["decider"] = to_string(entry.decider);
  if (entry.exit_code) out["exit_code"] = *entry.exit_code;
  if (!entry.images.empty()) out["images"] = to_json(entry.images);
  if (!entry.granted.empty())
    out["granted"] = json::array(entry.granted.begin(), entry.granted.end());
  out["duration_ms"] = entry.duration / 1ms;
  json::array& hooks = out["hooks"].emplace_array();
  for (const HookTrace& hook : entry.hooks) hooks.emplace_back(to_json(hook));
  for (const auto& [key, paths] :
       {std::pair{"changed", &entry.changed}, {"rejected", &entry.rejected}}) {
    for (const std::string& path : *paths)
      out.emplace(key, json::array{}).first->value().get_array().emplace_back(to_utf8(path));
  }
  for (const AuditConnection& connection : entry.connections) {
    out.emplace("connections", json::array{})
        .first->value()
        .get_array()
        .emplace_back(to_json(connection));
  }
  if (!entry.approvals.empty()) {
    json::array& approvals = out["approvals"].emplace_array();
    std::ranges::transform(entry.approvals, std::back_inserter(approvals), approval_json);
  }
  if (!entry.inherited_from.empty()) out["inherited_from"] = entry.inherited_from;
  if (entry.step_undone) out["step_undone"] = true;
  if (entry.changed_total) out["changed_total"] = *entry.changed_total;
  return out;
}

}  // namespace tenter
