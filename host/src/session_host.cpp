#include <utility>

#include <tenter/host/session_host.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/agent_state.hpp>

#include "agents/session_equipment.hpp"
#include "async/blocking.hpp"
#include "hosted_fork.hpp"
#include "runs/host_loop.hpp"
#include "session/session.hpp"
#include "tables/session_search.hpp"

namespace tenter {
namespace {

std::shared_ptr<SqlStore> sql_store_of(const Journal& journal) {
  auto store = std::dynamic_pointer_cast<SqlStore>(JournalStore::of(journal));
  if (!store)
    throw std::invalid_argument{
        "a host needs a lasting journal; use Journal::sqlite or Journal::postgres"};
  return store;
}

HostOptions checked(HostOptions options) {
  const HostLimits& limits = options.limits;
  if (!options.equip) throw std::invalid_argument{"a host needs HostOptions::equip"};
  if (std::min({limits.max_running, limits.max_running_per_tenant, limits.max_processes,
                limits.max_processes_per_tenant}) == 0 ||
      limits.token_window.count() <= 0)
    throw std::invalid_argument{"with a limit of 0, nothing would ever run; raise it"};
  if (options.webhooks) std::ranges::for_each(options.webhooks(), &Webhook::check);
  return options;
}

}  // namespace

/// Whatever changes the tables is shielded, so that the dispatcher is sure to hear of it.
struct SessionHost::Parts {
  HostContext context;
  Dispatcher dispatcher{context};
  HostLoop loop{context, dispatcher};

  void require_open() const {
    if (dispatcher.is_open() && context.fleet.status().is_connected) return;
    throw HostError{HostError::Kind::unavailable,
                    dispatcher.is_open() ? "the database is out of reach; try again shortly"
                                         : "the host is not taking work; try again shortly",
                    std::chrono::seconds{5}};
  }

  void require_volume() const {
    if (context.volume == context.options.volume) return;
    throw HostError{HostError::Kind::unavailable,
                    "this node has lost sight of the workspaces; ask another",
                    std::chrono::seconds{5}};
  }

  Task<HostedSession> create(std::string tenant, Workspace workspace, Metadata metadata,
                             SessionAgent agent, std::string key) {
    require_open();
    require_volume();
    record::Opened opened = opening_of(workspace.root(), tenant, std::move(metadata));
    json::object stored = to_json(agent);
    if (auto earlier = co_await context.tables.created_with(opened, stored, key))
      co_return std::move(*earlier);
    if (!stored.empty()) {
      const SessionKey unnamed{std::move(tenant)};
      const Equipment equipment = co_await context.options.equip(unnamed, workspace.root());
      co_await slow_blocking([&] { check_agent(agent, equipment); });
    }
    co_return co_await context.tables.create(std::move(opened), std::move(stored), std::move(key));
  }

  Task<HostedFork> fork(SessionKey session, ForkOptions options, std::string key) {
    require_open();
    require_volume();
    co_return co_await fork_hosted(context, std::move(session), std::move(options), std::move(key));
  }

  Task<std::int64_t> send(SessionKey session, Submission message) {
    require_open();
    message.text = to_utf8(std::move(message.text));
    require_few_images(message.images.size());
    if (message.images.empty() && message.text.find_first_not_of(" \t\r\n") == std::string::npos)
      throw std::invalid_argument{"the message is empty; give it a text"};
    using enum Submission::IfBusy;
    const bool affects_run = message.if_busy == steer || message.if_busy == interrupt;
    const std::int64_t number = co_await context.tables.accept(session, std::move(message));
    dispatcher.announce_work();
    if (affects_run) co_await dispatcher.announce_updates(session.id);
    co_return number;
  }

  Task<> send_result(SessionKey session, std::string call_id, ToolResult result) {
    require_few_images(result.images.size());
    result.text = to_utf8(std::move(result.text));
    co_await context.tables.send_result(std::move(session), std::move(call_id), std::move(result));
    dispatcher.announce_work();
  }

  Task<bool> cancel(SessionKey session, Cancellation cancellation) {
    if (!co_await context.tables.cancel(session, std::move(cancellation))) co_return false;
    dispatcher.announce_work();
    co_await dispatcher.announce_updates(session.id);
    co_return true;
  }

  Task<> answer(std::string tenant, std::string id, Approval approval) {
    if (approval.action() == Approval::Action::defer || approval.always())
      throw std::invalid_argument{"answer with Approval::allow or Approval::deny"};
    co_await context.tables.answer(std::move(tenant), std::move(id), std::move(approval));
    dispatcher.announce_work();
  }

  Task<UndoReport> undo(SessionKey session, UndoOptions options) {
    UndoReport report;
    co_await dispatcher.while_idle(session, [&](const HostedSession& /*found*/) -> Task<> {
      if (!context.options.snapshots)
        throw std::invalid_argument{"this host takes no snapshots, so nothing can be undone"};
      AgentState state =
          co_await AgentState::resume(JournalStore::as_journal(context.store), session.id);
      report = co_await context.options.snapshots->undo(state, options);
    });
    co_return report;
  }

  Task<> remove(SessionKey session) {
    co_await dispatcher.while_idle(
        session, [&](const HostedSession& found) { return dispatcher.erase(found); });
  }
};

SessionHost::SessionHost(const Journal& journal, HostOptions options)
    : parts_{new Parts{{sql_store_of(journal), checked(std::move(options))}}} {
  events().subscribe([&dispatcher = parts_->dispatcher](const Event& event) {
    using enum EventType;
    if (event.type != text_delta && event.type != reasoning_delta && event.type != retry) return;
    if (HostedRun* run = dispatcher.run_of(event.session_id)) run->relay(event);
  });
}

SessionHost::~SessionHost() = default;

Task<> SessionHost::start() {
  return shielded(parts_->loop.start());
}

Task<> SessionHost::drain(Duration patience) {
  return shielded(parts_->loop.drain(deadline_after(patience)));
}

bool SessionHost::is_connected() const {
  return parts_->context.fleet.status().is_connected;
}

void SessionHost::report_volume(bool is_mounted) {
  HostContext& context = parts_->context;
  context.volume = (is_mounted ? "" : "lost: ") + context.options.volume;
}

Task<HostedSession> SessionHost::create(std::string tenant, Workspace workspace, Metadata metadata,
                                        SessionAgent agent, std::string idempotency_key) {
  return shielded(parts_->create(std::move(tenant), std::move(workspace), std::move(metadata),
                                 std::move(agent), std::move(idempotency_key)));
}

Task<HostedFork> SessionHost::fork(SessionKey session, ForkOptions options,
                                   std::string idempotency_key) {
  return shielded(parts_->fork(std::move(session), std::move(options), std::move(idempotency_key)));
}

Task<HostedSession> SessionHost::find(SessionKey session) {
  return parts_->context.tables.find(std::move(session));
}

Task<SessionAgent> SessionHost::agent_of(SessionKey session) {
  return parts_->context.tables.agent_of(std::move(session));
}

Task<Image> SessionHost::image(SessionKey session, std::string digest) {
  return parts_->context.tables.image(std::move(session), std::move(digest));
}

Task<Page<HostedSession>> SessionHost::sessions(std::string tenant, PageQuery page,
                                                SessionFilter filter) {
  return search_sessions(parts_->context.tables, std::move(tenant), std::move(page),
                         std::move(filter));
}

Task<std::int64_t> SessionHost::send(SessionKey session, Submission message) {
  return shielded(parts_->send(std::move(session), std::move(message)));
}

Task<Page<HostedMessage>> SessionHost::messages(SessionKey session, PageQuery page,
                                                std::optional<HostedMessage::Status> status,
                                                std::string idempotency_key) {
  return parts_->context.tables.messages(std::move(session), std::move(page), status,
                                         std::move(idempotency_key));
}

Task<bool> SessionHost::cancel(SessionKey session, Cancellation cancellation) {
  return shielded(parts_->cancel(std::move(session), std::move(cancellation)));
}

Task<> SessionHost::send_result(SessionKey session, std::string call_id, ToolResult result) {
  return shielded(parts_->send_result(std::move(session), std::move(call_id), std::move(result)));
}

Task<UndoReport> SessionHost::undo(SessionKey session, UndoOptions options) {
  return shielded(parts_->undo(std::move(session), options));
}

Task<> SessionHost::remove(SessionKey session) {
  return shielded(parts_->remove(std::move(session)));
}

Task<Page<HostedApproval>> SessionHost::approvals(std::string tenant, PageQuery page,
                                                  std::string session_id) {
  return parts_->context.tables.approvals(std::move(tenant), std::move(page),
                                          std::move(session_id));
}

Task<HostedApproval> SessionHost::approval(std::string tenant, std::string approval_id) {
  return parts_->context.tables.approval(std::move(tenant), std::move(approval_id));
}

Task<std::vector<DailyUsage>> SessionHost::usage(std::string tenant, std::chrono::sys_days first,
                                                 std::chrono::sys_days last) {
  return parts_->context.tables.usage(std::move(tenant), first, last);
}

Task<> SessionHost::answer(std::string tenant, std::string approval_id, Approval approval) {
  return shielded(parts_->answer(std::move(tenant), std::move(approval_id), std::move(approval)));
}

Task<EventStream> SessionHost::watch(SessionKey session, std::int64_t after, Partial partial) {
  HostContext& context = parts_->context;
  co_await context.tables.find(session);
  auto feed = std::make_shared<Feed>(context.feeds, context.tables, session.id, after);
  const bool wants_partial = partial == Partial::given;
  if (wants_partial) feed->give_partial_replies();
  co_await context.fleet.watch(session.id, wants_partial);
  co_await feed->catch_up();  // so that a message sent after this has its deltas seen
  if (!feed->has_found_start()) {
    throw std::invalid_argument{
        "the session has no event with that id; give the last one that you got, or 0 for all"};
  }
  if (wants_partial) parts_->dispatcher.repeat_reply(session.id);
  co_return EventStream{std::move(feed)};
}

EventEmitter& SessionHost::events() {
  return parts_->context.events;
}

Task<std::map<SessionStatus, std::int64_t>> SessionHost::count_by_status() {
  return parts_->context.tables.count_by_status();
}

}  // namespace tenter
