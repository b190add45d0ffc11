#include "loop/connection_gate.hpp"

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>

#include "loop/live_questions.hpp"
#include "permission/rule_book.hpp"
#include "proxy/page_url.hpp"

namespace tenter {
namespace {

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

/// What a yes to a fetch grants. `domain:` would also let commands send that host anything.
std::string fetches_from(const Destination& to) {
  return fmt::format("WebFetch(pages:{})", to.host);
}

std::string remedy_for(const Destination& to) {
  return fmt::format(R"(The user can add "{}" to sandbox.network.allow.)", to.host);
}

std::string reason_to_ask(const ConnectionRequest& request, const Decision& hooks) {
  return fmt::format(
      "it connects to {}{}{}", request.to.text(),
      request.offers_credentials ? ", where git and its hooks may use your saved credentials" : "",
      hooks.action == Verdict::Action::ask ? ". " + hooks.text : "");
}

class CallGate final : public ConnectionGate {
 public:
  CallGate(const RunContext& run, Invocation call, std::optional<Fetch> fetch)
      : call_{std::move(call)},
        fetch_{std::move(fetch)},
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

    std::optional<Finding> finding = policy_on(request, hooks);
    const bool needs_approval = !finding;
    if (!finding) finding = earlier_answer_for(to);
    if (!finding) finding = co_await ask(request, hooks);
    // A server without keys knows no names, and in the audit a refusal by nobody is undecided.
    if (needs_approval && finding->by.empty()) finding->by = "approver";
    if (finding->refusal.empty()) {
      std::string refusal = co_await request.check_resolved(is_named(to));
      if (!refusal.empty()) finding = {"address", std::move(refusal)};
    }

    session_->add(record::Connected{call_.step(),
                                    call_.call_id(),
                                    {to.host, to.port, finding->refusal.empty(), finding->by},
                                    std::move(traces),
                                    needs_approval});
    if (const auto open = open_call()) open->commit_soon(co_await asio::this_coro::executor);
    co_return hooks_.redacted(finding->refusal);
  }

  /// As `rule_on_connection`.
  Task<Ruling> rule_on(ConnectionRequest request, const HookObserver& observer) const {
    const Destination& to = request.to;
    const Decision hooks =
        co_await hooks_.execute_before_connect(ConnectContext{call_, to.host, to.port}, observer);
    if (std::optional<Finding> finding = policy_on(request, hooks)) {
      co_return Ruling{finding->refusal.empty() ? Ruling::Action::allow : Ruling::Action::deny,
                       std::move(finding->by), std::move(finding->refusal)};
    }
    Ruling question{.action = mode_asks() ? Ruling::Action::ask : Ruling::Action::deny,
                    .decided_by = mode_name(),
                    .reason = reason_to_ask(request, hooks),
                    .needed_approval = true};
    if (const PermissionRule* rule = rule_for(to, book().ask))
      question.decided_by = "rule:" + rule->text();
    if (hooks.action == Verdict::Action::ask) question.decided_by = hooks.decided_by;
    co_return question;
  }

  [[nodiscard]] Duration time_waited() const override {
    return waited_ + (askers_ > 0 ? Clock::now() - waiting_since_ : Duration{});
  }

 private:
  [[nodiscard]] const detail::RuleBook& book() const { return detail::RuleBook::of(guard_); }
  [[nodiscard]] SessionResources::HostQuestions& questions() const {
    return host_questions_of(*session_);
  }
  /// Through which a question can be put now; or null.
  [[nodiscard]] std::shared_ptr<LiveQuestions> open_call() const {
    return fetch_ ? fetch_->questions : questions().open_call.lock();
  }

  /// A rule for the whole of `web_fetch` is one for each of its hosts, and for none of a command's.
  [[nodiscard]] bool allows(const PermissionRule& rule, const Destination& to) const {
    if (rule.host()) return rule.host()->matches(to);
    return fetch_ && (rule.covers_tool(call_.tool()) || rule.text() == fetches_from(to));
  }

  /// Whether whoever allowed the call saw this host in its URL.
  [[nodiscard]] bool was_allowed_with_call(const Destination& to) const {
    return fetch_ && !fetch_->allowed_by.empty() &&
           std::ranges::any_of(call_.effects().urls, [&](const std::string& url) {
             return destination_of(url).value_or(Destination{}).host == to.host;
           });
  }

  [[nodiscard]] bool is_named(const Destination& to) const {
    return std::ranges::any_of(book().allow, [&](const PermissionRule& rule) {
      return rule.host() && rule.host()->names(to);
    });
  }

  /// Nothing if it takes a person's answer.
  [[nodiscard]] std::optional<Finding> policy_on(const ConnectionRequest& request,
                                                 const Decision& hooks) const {
    if (auto objection = objection_to(request, hooks)) return objection;
    return leave_for(request, hooks);
  }

  [[nodiscard]] std::optional<Finding> objection_to(const ConnectionRequest& request,
                                                    const Decision& hooks) const {
    if (hooks.outcome == Outcome::cancelled) return Finding{"cancellation", hooks.text};
    if (hooks.skipped())
      return Finding{hooks.decided_by,
                     fmt::format("The hook \"{}\" says: {}", hooks.decided_by, hooks.text)};
    if (const PermissionRule* rule = rule_for(request.to, book().deny))
      return Finding{"rule:" + rule->text(), fmt::format("The rule {} denies it.", rule->text())};
    if (!request.denied_by.empty())
      return Finding{request.denied_by, "It is listed in sandbox.network.deny."};
    if (std::string refusal = request.check_literal(is_named(request.to)); !refusal.empty())
      return Finding{"address", std::move(refusal)};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Finding> leave_for(const ConnectionRequest& request,
                                                 const Decision& hooks) const {
    if (hooks.action == Verdict::Action::ask) return std::nullopt;
    const PermissionRule* asking = rule_for(request.to, book().ask);
    if (was_allowed_with_call(request.to) && (!asking || asking->catches(call_) == Match::yes))
      return Finding{fetch_->allowed_by};
    if (asking) return std::nullopt;
    if (hooks.action == Verdict::Action::allow) return Finding{hooks.decided_by};
    if (!request.allowed_by.empty()) return Finding{request.allowed_by};
    for (const PermissionRule& rule : book().allow) {
      if (allows(rule, request.to)) return Finding{"rule:" + rule.text()};
    }
    if (guard_.mode() == PermissionMode::bypass) return Finding{mode_name()};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Finding> earlier_answer_for(const Destination& to) const {
    for (const auto& rule : session_->root().granted_rules) {
      if (allows(*rule, to)) return Finding{"rule:" + rule->text()};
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

  [[nodiscard]] bool mode_asks() const {
    const PermissionMode mode = guard_.mode();
    // Reading a page is part of planning.
    return mode != PermissionMode::dont_ask && (mode != PermissionMode::plan || fetch_);
  }

  Task<Finding> ask(const ConnectionRequest& request, const Decision& hooks) {
    if (!can_ask_ || !mode_asks())
      co_return Finding{mode_name(),
                        "It needs approval, and there is nobody to ask. " + remedy_for(request.to)};
    session_->add(
        record::Connecting{call_.step(), call_.call_id(), request.to.host, request.to.port});
    // Its own question may have to wait for another's answer.
    if (const auto open = open_call()) open->commit_soon(co_await asio::this_coro::executor);
    if (askers_++ == 0) waiting_since_ = Clock::now();
    Finding finding{"cancellation", "The question was withdrawn before anybody answered."};
    try {
      const Semaphore::Permit turn = co_await take_turn();
      finding = (co_await ask_in_turn(request, hooks)).value_or(finding);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it was cancelled
    }
    if (--askers_ == 0) waited_ += Clock::now() - waiting_since_;
    co_return finding;
  }

  /// Between two calls, a background command has nobody through whom to ask. It does not hold the
  /// turn meanwhile, since a fetch may need that.
  Task<Semaphore::Permit> take_turn() {
    const auto caller = co_await asio::this_coro::cancellation_state;
    while (!is_cancelled(caller)) {
      if (!open_call()) {
        co_await questions().call_opened.wait();
        continue;
      }
      Semaphore::Permit turn = co_await questions().turn.acquire();
      if (open_call() && !is_cancelled(caller)) co_return turn;
    }
    throw_cancelled();
  }

  Task<std::optional<Finding>> ask_in_turn(const ConnectionRequest& request,
                                           const Decision& hooks) {
    const Destination& to = request.to;
    if (auto earlier = earlier_answer_for(to)) co_return earlier;

    ApprovalRequest question{.call = call_, .host = to.host};
    question.reason = reason_to_ask(request, hooks);
    question.rules.push_back(fetch_ ? fetches_from(to)
                                    : fmt::format("WebFetch(domain:{})", to.host));
    const std::shared_ptr<LiveQuestions> open = open_call();
    const std::optional<Approval> answer = co_await open->ask(std::move(question));
    if (!answer) co_return std::nullopt;
    if (answer->action() == Approval::Action::allow) co_return Finding{answer->by()};
    questions().refusals.insert_or_assign(to.host, *answer);
    co_return earlier_answer_for(to);
  }

  Invocation call_;
  std::optional<Fetch> fetch_;
  HookManager hooks_;
  PermissionGuard guard_;
  std::shared_ptr<SessionResources> session_;
  bool can_ask_;
  std::size_t askers_ = 0;
  Clock::time_point waiting_since_;
  Duration waited_{};
};

}  // namespace

SessionResources::HostQuestions& host_questions_of(SessionResources& session) {
  if (!session.host_questions)
    session.host_questions = std::make_unique<SessionResources::HostQuestions>();
  return *session.host_questions;
}

std::shared_ptr<ConnectionGate> connection_gate_for(const RunContext& run, Invocation call,
                                                    std::optional<Fetch> fetch) {
  return std::make_shared<CallGate>(run, std::move(call), std::move(fetch));
}

Task<Ruling> rule_on_connection(const RunContext& run, Invocation call, std::optional<Fetch> fetch,
                                ConnectionRequest request, const HookObserver& observer) {
  const CallGate gate{run, std::move(call), std::move(fetch)};
  co_return co_await gate.rule_on(std::move(request), observer);
}

}  // namespace tenter
