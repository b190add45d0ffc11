#include "hosted_fork.hpp"

#include "fork/fork.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

/// One that an earlier request has made.
Task<HostedFork> repeated(HostContext& context, HostedSession fork) {
  const StoredSession stored = co_await context.store->read(fork.key.id);
  HostedFork earlier{std::move(fork)};
  for (const Record& record : stored.records) {
    if (const auto* forked = record.as<record::Forked>()) earlier.notes = forked->notes;
  }
  co_return earlier;
}

}  // namespace

Task<HostedFork> fork_hosted(HostContext& context, SessionKey session, ForkOptions options,
                             std::string key) {
  const std::string step = options.to_step ? std::to_string(*options.to_step) : "";
  const std::string request = key.empty() ? "" : sha256({"fork ", session.id, " ", step});
  // First, because the original may have been deleted since.
  if (auto earlier = co_await context.tables.find_by_key(session.tenant, key, request))
    co_return co_await repeated(context, std::move(*earlier));

  const HostedSession original = co_await context.tables.find(session);
  if (!original.is_within_reach) {
    throw HostError{HostError::Kind::unavailable,
                    "this node cannot see the session's workspace; ask another",
                    std::chrono::seconds{5}};
  }
  if (!context.options.snapshots)
    throw std::invalid_argument{"this host takes no snapshots, so nothing can be forked"};

  HostedSession stored;
  const auto write = [&](std::string id, std::vector<Record> records) -> Task<bool> {
    stored = co_await context.tables.insert(id, std::move(records), key, request);
    co_return stored.key.id == id;
  };
  ForkReport report = co_await fork_session(*context.options.snapshots, context.store, session.id,
                                            std::move(options), Reach::workspace, write);
  if (report.session_id != stored.key.id) co_return co_await repeated(context, std::move(stored));
  co_return HostedFork{std::move(stored), std::move(report.notes)};
}

}  // namespace tenter
