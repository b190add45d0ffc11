#include "loop/connection_gate.hpp"

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>

#include "loop/live_questions.hpp"
#include "permission/rule_book.hpp"

namespace tenter {
namespace {

using Action = Verdict::Action;

struct Finding {
  std::string by;
  /// Empty if the connection is allowed.
  std::string refusal;
};

const PermissionRule* rule_for(const Destination& to, const RuleList& rules) {
  const auto found = std::ranges::find_if(
      rules, [&](const PermissionRule& rule) { return rule.host() && rule.host()->matches(to); });
  return found == rules.end() ? nullptr : &*found;
}

std::string remedy_for(const Destination& to) {
  return fmt::format(R"(The user can add "{}" to sandbox.network.allow.)", to.host);
}

class CallGate final : public ConnectionGate {
 public:
  CallGate(const RunContext& run, Invocation call)
      : call_{std::move(call)},
        hooks_{run.hooks},
        guard_{run.guard},
        session_{run.session.resources()},
        can_ask_{run.has_anybody_to_ask()} {}

  Task<std::string> decide(ConnectionRequest request) override {
    const Destination& to = request.to;
    PackedHooks traces;
    const HookObserver observer = [&](const HookReport& report) {
      session_->publish(report, &call_);
      traces.push_back(session_->trace_of(report));
    };
    const Decision hooks =
        co_await hooks_.execute_before_connect(ConnectContext{call_, to.host, to.port}, observer);
    session_->tell_model(hooks_.redacted(hooks.context));

    const bool is_named = std::ranges::any_of(book().allow, [&](const PermissionRule& rule) {
      return rule.host() && rule.host()->names(to);
    });
    std::optional<Finding> finding = objection_to(request, hooks, is_named);
    if (!finding) finding = leave_for(request, hooks);
    if (!finding) finding = co_await ask(request, hooks);
    if (finding->refusal.empty()) {
      std::string refusal = co_await request.check_resolved(is_named);
      if (!refusal.empty()) finding = {"address", std::move(refusal)};
    }

    session_->add(record::Connected{call_.step(),
                                    call_.call_id(),
                                    {to.host, to.port, finding->refusal.empty(), finding->by},
                                    std::move(traces)});
    if (const auto open = questions().open_call.lock())
      open->commit_soon(co_await asio::this_coro::executor);
    co_return hooks_.redacted(finding->refusal);
  }

  [[nodiscard]] Duration time_waited() const override {
    return waited_ + (askers_ > 0 ? Clock::now() - waiting_since_ : Duration{});
  }

 private:
  [[nodiscard]] const detail::RuleBook& book() const { return detail::RuleBook::of(guard_); }
  [[nodiscard]] SessionResources::HostQuestions& questions() const {
    return *session_->host_questions;
  }

  [[nodiscard]] std::optional<Finding> objection_to(const ConnectionRequest& request,
                                                    const Decision& hooks, bool is_named) const {
    if (hooks.outcome == Outcome::cancelled) return Finding{"cancellation", hooks.text};
    if (hooks.skipped())
      return Finding{hooks.decided_by,
                     fmt::format("The hook \"{}\" says: {}", hooks.decided_by, hooks.text)};
    if (const PermissionRule* rule = rule_for(request.to, book().deny))
      return Finding{"rule:" + rule->text(), fmt::format("The rule {} denies it.", rule->text())};
    if (!request.denied_by.empty())
      return Finding{request.denied_by, "It is listed in sandbox.network.deny."};
    if (std::string refusal = request.check_literal(is_named); !refusal.empty())
      return Finding{"address", std::move(refusal)};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Finding> leave_for(const ConnectionRequest& request,
                                                 const Decision& hooks) const {
    if (hooks.action == Action::ask || rule_for(request.to, book().ask))
      return earlier_answer_for(request.to);
    if (hooks.action == Action::allow) return Finding{hooks.decided_by};
    if (!request.allowed_by.empty()) return Finding{request.allowed_by};
    if (const PermissionRule* rule = rule_for(request.to, book().allow))
      return Finding{"rule:" + rule->text()};
    if (guard_.mode() == PermissionMode::bypass) return Finding{mode_name()};
    return earlier_answer_for(request.to);
  }

  [[nodiscard]] std::optional<Finding> earlier_answer_for(const Destination& to) const {
    for (const auto& rule : session_->root().granted_rules) {
      if (rule->host() && rule->host()->matches(to)) return Finding{"rule:" + rule->text()};
    }
    const auto refused = questions().refusals.find(to.host);
    if (refused == questions().refusals.end()) return std::nullopt;
    const Approval& answer = refused->second;
    return Finding{
        answer.by(),
        fmt::format("{} {}", answer.reason().empty() ? "The user declined it." : answer.reason(),
                    remedy_for(to))};
  }

  [[nodiscard]] std::string mode_name() const {
    return "mode:" + std::string{to_string(guard_.mode())};
  }

  Task<Finding> ask(const ConnectionRequest& request, const Decision& hooks) {
    const PermissionMode mode = guard_.mode();
    if (!can_ask_ || mode == PermissionMode::plan || mode == PermissionMode::dont_ask)
      co_return Finding{mode_name(),
                        "It needs approval, and there is nobody to ask. " + remedy_for(request.to)};
    if (askers_++ == 0) waiting_since_ = Clock::now();
    Finding finding{"cancellation", "The question was withdrawn before anybody answered."};
    try {
      const Semaphore::Permit turn = co_await questions().turn.acquire();
      finding = (co_await ask_in_turn(request, hooks)).value_or(finding);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it was cancelled
    }
    if (--askers_ == 0) waited_ += Clock::now() - waiting_since_;
    co_return finding;
  }

  Task<std::optional<Finding>> ask_in_turn(const ConnectionRequest& request,
                                           const Decision& hooks) {
    const auto caller = co_await asio::this_coro::cancellation_state;
    const Destination& to = request.to;
    if (auto earlier = earlier_answer_for(to)) co_return earlier;
    // Between two calls, a background command has nobody through whom to ask.
    while (questions().open_call.expired() && !is_cancelled(caller))
      co_await questions().call_opened.wait();
    if (is_cancelled(caller)) co_return std::nullopt;

    ApprovalRequest question{.call = call_, .host = to.host};
    question.reason =
        fmt::format("it connects to {}{}{}", to.text(),
                    request.offers_credentials ? ", where git may use your saved credentials" : "",
                    hooks.action == Action::ask ? ". " + hooks.text : "");
    question.rules.push_back(fmt::format("WebFetch(domain:{})", to.host));
    const std::shared_ptr<LiveQuestions> open = questions().open_call.lock();
    const std::optional<Approval> answer = co_await open->ask(std::move(question));
    if (!answer) co_return std::nullopt;
    if (answer->action() == Approval::Action::allow) co_return Finding{answer->by()};
    questions().refusals.insert_or_assign(to.host, *answer);
    co_return earlier_answer_for(to);
  }

  Invocation call_;
  HookManager hooks_;
  PermissionGuard guard_;
  std::shared_ptr<SessionResources> session_;
  bool can_ask_;
  std::size_t askers_ = 0;
  Clock::time_point waiting_since_;
  Duration waited_{};
};

}  // namespace

std::shared_ptr<ConnectionGate> connection_gate_for(const RunContext& run, Invocation call) {
  return std::make_shared<CallGate>(run, std::move(call));
}

}  // namespace tenter
