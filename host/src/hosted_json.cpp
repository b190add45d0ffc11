#include <array>

#include <tenter/host/session_host.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

namespace tenter {

std::string_view to_string(SessionStatus status) {
  constexpr std::array names{"idle", "queued", "running", "waiting"};
  return names.at(static_cast<std::size_t>(status));
}

json::object to_json(const HostedSession& session) {
  json::object out{{"id", session.key.id},
                   {"status", to_string(session.status)},
                   {"workspace", to_utf8(session.workspace)},
                   {"title", session.title},
                   {"steps", session.steps},
                   {"created", iso_timestamp(session.created)},
                   {"updated", iso_timestamp(session.updated)}};
  json::object& metadata = out["metadata"].emplace_object();
  for (const auto& [key, value] : session.metadata) metadata[key] = value;
  out["usage"] = to_json(session.usage);
  json::array calls;
  for (const auto& [call_id, tool, args, expires] : session.pending_calls)
    calls.push_back({{"call_id", call_id},
                     {"tool", tool},
                     {"args", args},
                     {"expires", iso_timestamp(expires)}});
  if (!calls.empty()) out["pending_calls"] = std::move(calls);
  if (!session.forked_from.empty()) out["forked_from"] = session.forked_from;
  if (session.last_run) out["last_run"] = to_json(*session.last_run);
  return out;
}

json::object to_json(const HostedMessage& message) {
  constexpr std::array statuses{"queued", "running", "finished"};
  json::object out{{"message_id", message.number},
                   {"status", statuses.at(static_cast<std::size_t>(message.status))},
                   {"cancelled", message.is_cancelled}};
  if (!message.text.empty()) out["text"] = message.text;
  if (message.result) out["result"] = to_json(*message.result);
  return out;
}

json::object to_json(const HostedApproval& approval) {
  json::object out{{"id", approval.id},
                   {"session_id", approval.session_id},
                   {"call_id", approval.call_id},
                   {"tool", approval.tool},
                   {"args", approval.args},
                   {"reason", approval.reason},
                   {"expires", iso_timestamp(approval.expires)},
                   {"status", approval.status}};
  if (!approval.decided_by.empty()) out["decided_by"] = approval.decided_by;
  if (!approval.agent.empty()) out["agent"] = approval.agent;
  if (!approval.kind.empty()) out["kind"] = approval.kind;
  if (!approval.diff.empty()) out["diff"] = approval.diff;
  return out;
}

json::object to_json(const DailyUsage& usage) {
  json::object out{{"day", iso_timestamp(usage.day).substr(0, 10)},
                   {"model", to_utf8(usage.model)}};
  for (const auto& [key, value] : to_json(usage.usage)) out[key] = value;
  return out;
}

}  // namespace tenter
