#include "postgres/commit_lane.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "records/record_codec.hpp"

namespace tenter::postgres {
namespace {

constexpr std::size_t max_batch_bytes = std::size_t{4} << 20U;
constexpr std::chrono::minutes outage_patience{10};

/// Rows for one statement, which takes an array for each column.
template <std::size_t Width>
struct Columns {
  template <class... Values>
  void add(Values&&... values) {
    static_assert(sizeof...(values) == Width);
    auto column = lists.begin();
    ((column++)->push_back(fmt::to_string(std::forward<Values>(values))), ...);
  }

  void move_to(Statements& statements, std::string_view sql) {
    if (lists[0].empty()) return;
    Statement& statement = statements.emplace_back(sql);
    for (Statement::List& list : lists) statement.values.emplace_back(std::move(list));
  }

  std::array<Statement::List, Width> lists;
};

}  // namespace

/// The sessions of some jobs, as they are stored and as the jobs leave them.
class CommitLane::Batch {
 public:
  Batch(Connection& connection, std::span<Job* const> jobs, Signer& signer) : signing_{signer} {
    static const std::string sql = fmt::format(
        "SELECT {}, seal, (SELECT id FROM nodes WHERE id = holder) AS holder "
        "FROM sessions WHERE id = ANY (?1)",
        SessionRow::columns);
    Statement::List ids;
    for (const Job* job : jobs) ids.push_back(job->commit.session);
    const auto found = connection.transact({Statement{sql, std::move(ids)}});
    for (const Row& row : found[0]) {
      SessionRow stored = SessionRow::of(row);
      stored.seal = row.text("seal");
      sessions_[stored.summary.session_id] = {stored, stored.length, row.text("holder")};
    }
    for (const Job* job : jobs) {
      const auto stored = sessions_.find(job->commit.session);
      if (stored != sessions_.end() && !job->sent_head.empty() &&
          job->sent_head == stored->second.row.head)
        stored->second.has_landed = true;
    }
  }

  /// Whether the job was committed, though the answer never came.
  [[nodiscard]] bool has_landed(const Job& job) const {
    const auto found = sessions_.find(job.commit.session);
    return found != sessions_.end() && found->second.has_landed && !job.sent_head.empty() &&
           job.commit.expected < found->second.stored_length;
  }

  /// Throws if the job does not follow on what the session has.
  void add(Job& job) {
    const auto& [id, expected, records, statements, holder, is_damaged] = job.commit;
    if (expected == 0 && !sessions_.contains(id)) {
      sessions_[id] = {.row = {.summary = {id}}, .holder = holder};
      created_.add(id, holder);
    }
    const auto found = sessions_.find(id);
    if (found == sessions_.end()) throw_not_found(id);
    Session& session = found->second;
    if (session.row.length != expected || session.holder != holder) throw_busy(id);
    Seal seal = signing_.begin_commit(session.row, is_damaged);
    for (std::size_t i = 0; i < records.size(); ++i) {
      session.row.extend(records[i], job.bodies[i]);
      records_.add(id, session.row.length, job.bodies[i], session.row.head);
    }
    signing_.end_commit(std::move(seal), session.row, records);
    job.sent_head = session.row.head;
  }

  /// The records come first, so that the rows are locked only once the bulk has been sent.
  Statements take_statements() {
    Columns<3> guards;
    Columns<10> rows;
    Columns<3> signatures;
    for (const StoredSignature& signature : signing_.sign())
      signatures.add(signature.session_id, signature.number, signature.line);
    for (const auto& [id, session] : sessions_) {
      const auto& [key, length, head, summary, seal] = session.row;
      if (length == session.stored_length) continue;
      guards.add(id, session.stored_length, session.holder);
      rows.add(id, length, head, summary.workspace, summary.title, summary.status, summary.steps,
               ticks_of(summary.created), ticks_of(summary.updated), seal);
    }
    Statements statements;
    created_.move_to(statements, R"(
      INSERT INTO sessions (id, holder) SELECT id, nullif(holder, '')
      FROM unnest(?1, ?2) given (id, holder) ON CONFLICT DO NOTHING)");
    records_.move_to(statements, R"(
      INSERT INTO records SELECT key, sequence, body, digest
      FROM unnest(?1, ?2::bigint[], ?3, ?4) given (id, sequence, body, digest)
        JOIN sessions USING (id) ON CONFLICT DO NOTHING)");
    signatures.move_to(statements, R"(
      INSERT INTO signatures SELECT key, number, body
      FROM unnest(?1, ?2::bigint[], ?3) given (id, number, body) JOIN sessions USING (id))");
    // Locks are taken in order. Asked for that order itself, the planner would walk every session.
    guards.move_to(statements, R"(
      SELECT insist(count(*) = cardinality(?1)) FROM (
        SELECT * FROM unnest(?1, ?2::bigint[], ?3) g (id, length, holder) ORDER BY id COLLATE "C") given,
      LATERAL (
        SELECT 1 FROM sessions s WHERE (s.id, s.length) = (given.id, given.length)
          AND (given.holder = '' OR (SELECT id FROM nodes WHERE id = s.holder) = given.holder)
        FOR UPDATE) unchanged)");
    rows.move_to(statements, R"(
      UPDATE sessions s SET length = g.length, head = g.head, seal = g.seal, workspace = g.workspace,
        title = g.title, status = g.status, steps = g.steps, created = g.created, updated = g.updated
      FROM unnest(?1, ?2::bigint[], ?3, ?4, ?5, ?6, ?7::bigint[], ?8::bigint[], ?9::bigint[], ?10)
        g (id, length, head, workspace, title, status, steps, created, updated, seal)
      WHERE s.id = g.id)");
    return statements;
  }

 private:
  struct Session {
    SessionRow row;
    std::int64_t stored_length = 0;
    /// Empty if nobody has claimed it, or if that node's lease was ended.
    std::string holder;
    bool has_landed = false;
  };

  std::map<std::string, Session> sessions_;
  SigningBatch signing_;
  Columns<2> created_;
  Columns<4> records_;
};

CommitLane::CommitLane(const Address& address, const Lease& lease, Signer& signer)
    : connection_{address, Connection::Use::write},
      lease_{lease},
      signer_{signer},
      thread_{[this](std::deque<Job>& jobs) { serve(jobs); }} {}

Task<> CommitLane::connect() {
  co_await append({});  // It names no session, so it ends after the batch's read.
}

Task<std::vector<Rows>> CommitLane::append(Commit commit) {
  std::vector<Rows> results;
  co_await hand_off([&](std::unique_ptr<Handoff> caller) {
    thread_.push({std::move(commit), &results, std::move(caller), deadline_after(outage_patience)});
  });
  co_return results;
}

void CommitLane::Job::end(std::exception_ptr failure) {
  std::exchange(caller, nullptr)->resume(std::move(failure));
}

void CommitLane::serve(std::deque<Job>& jobs) {
  bool is_outage = false;
  const std::vector<Job*> batch = next_batch(jobs);
  try {
    write(batch);
  } catch (const Outage&) {
    is_outage = true;
    for (Job& job : jobs) {
      if (job.caller && (job.commit.holder.empty() || !patient_ || Clock::now() > job.deadline))
        job.end(std::current_exception());
    }
  } catch (...) {
    for (Job* job : batch) {
      if (job->caller) job->end(std::current_exception());
    }
  }
  std::erase_if(jobs, [](const Job& job) { return !job.caller; });
  if (is_outage && !jobs.empty()) std::this_thread::sleep_for(retry_pause);
}

/// Jobs that were sent together stay together, because those of one session share their fate.
std::vector<CommitLane::Job*> CommitLane::next_batch(std::deque<Job>& jobs) {
  std::vector<Job*> batch;
  const std::size_t max_batch = limit_.next();
  std::size_t bytes = 0;
  for (Job& job : jobs) {
    if (batch.size() == max_batch || bytes > max_batch_bytes) break;
    for (const Record& record : job.commit.records.subspan(job.bodies.size()))
      job.bodies.push_back(encode(record));
    for (const std::string& body : job.bodies) bytes += body.size();
    batch.push_back(&job);
  }
  return batch;
}

/// Jobs that it does not end are tried again.
void CommitLane::write(std::vector<Job*> jobs) {
  // A tool may start once its intent is stored, and needs a lease that lasts.
  if (std::ranges::any_of(jobs, [](const Job* job) { return !job->commit.holder.empty(); }))
    lease_.require_sure();
  Batch batch{connection_, jobs, signer_};
  const std::string node = lease_.status().node;
  for (Job* job : jobs) {
    const Commit& commit = job->commit;
    try {
      if (commit.session.empty() || batch.has_landed(*job)) {
        job->end();
      } else if (commit.expected == 0 && !commit.holder.empty() && commit.holder != node) {
        // A new session has no row to show this, and the database would refuse every attempt.
        throw Outage{"this node's lease has run out; try again shortly"};
      } else {
        batch.add(*job);
      }
    } catch (const JournalError&) {
      job->end(std::current_exception());
    }
  }
  std::erase_if(jobs, [](const Job* job) { return !job->caller; });
  if (jobs.empty()) return;

  const Statements appends = batch.take_statements();
  Transaction transaction;
  transaction.add(appends);
  for (const Job* job : jobs) transaction.add(job->commit.statements);
  try {
    transaction.run(connection_);
  } catch (const Refusal& refusal) {
    const std::size_t part = transaction.part_with(refusal.statement);
    if (refusal.may_pass || (part == 0 && refusal.kind == JournalError::Kind::busy)) return;
    if (part == 0) throw;
    if (limit_.confirms_refusal_of(part - 1)) jobs.front()->end(std::current_exception());
    return;
  }
  for (std::size_t part = 0; Job * job : jobs) {
    *job->results = transaction.take_results(++part);
    job->end();
  }
}

}  // namespace tenter::postgres
