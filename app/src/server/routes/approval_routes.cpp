#include <tenter/runtime/ask_user.hpp>

#include "assembly/small_pools.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_reason_bytes = 10'000;

Task<Response> list_approvals(const Call& call) {
  const auto page = co_await call.services.host.approvals(call.key->tenant, page_asked(call),
                                                          text_asked(call, "session_id"));
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> show_approval(const Call& call) {
  co_return json_response(to_json(co_await call.services.host.approval(call.key->tenant, call.id)));
}

Task<Response> answer_approval(const Call& call) {
  const Field body = body_of(call, {"decision", "reason", "answer"});
  const auto answer = body.find("answer");
  const bool allows = (answer && !body.find("decision")) ||
                      choice_of(body.at("decision").text(), "decision", {"allow", "deny"}) == 0;
  if (answer && (!allows || body.find("reason")))
    answer->reject("an answer goes with no reason and no denial; send it alone");
  // Or else a client that takes an approval for a question would allow it by accident.
  if (answer) {
    const HostedApproval asked = co_await call.services.host.approval(call.key->tenant, call.id);
    if (asked.status == "pending" && asked.tool != ask_user_tool().name())
      answer->reject("this approval is no question; give it a decision");
  }
  const auto given = answer ? answer : body.find("reason");
  const std::string reason = given ? given->text() : "";
  if (reason.size() > max_reason_bytes) given->reject("this is over 10,000 bytes; shorten it");
  const std::string& by = call.key->name;
  const Approval approval = allows ? Approval::allow(by, reason) : Approval::deny(reason, by);
  co_await call.services.host.answer(call.key->tenant, call.id, approval);
  co_return json_response(
      {{"id", call.id}, {"decision", allows ? "allow" : "deny"}, {"decided_by", by}});
}

}  // namespace

Routes approval_routes() {
  using enum Role;
  return {
      {"GET", "/v1/approvals", {use, approve}, list_approvals, {"limit", "after", "session_id"}},
      {"GET", "/v1/approvals/{id}", {use, approve}, show_approval},
      {"POST", "/v1/approvals/{id}", {approve}, answer_approval},
  };
}

}  // namespace tenter::app
