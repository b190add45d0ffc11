#include "session/session_shadows.hpp"

#include <map>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "log/log.hpp"
#include "session/session.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

/// How long late records wait for a session that another process holds, and how often they look.
constexpr Duration busy_patience = 5s;
constexpr Duration busy_pause = 100ms;

std::map<std::string, std::weak_ptr<SessionShadows>>& unhosted() {
  thread_local std::map<std::string, std::weak_ptr<SessionShadows>> by_id;
  return by_id;
}

bool is_of_shadow(const Record& stored) {
  const Record& record = stored.unwrapped().second;
  if (const auto* hooked = record.as<record::Hooked>()) return hooked->hook.shadow;
  const auto* value = record.as<record::Stored>();
  return value && value->shadow;
}

}  // namespace

std::shared_ptr<SessionShadows> SessionShadows::make(Session& session,
                                                     std::function<void(Record)> take_late_record) {
  auto made = std::make_shared<SessionShadows>(session.id(), std::move(take_late_record));
  if (!made->take_late_record_) unhosted()[session.id()] = made;
  made->values_ = session.state().shadow_values;
  made->attach(session);
  return made;
}

std::shared_ptr<SessionShadows> SessionShadows::find(const std::string& id) {
  const auto found = unhosted().find(id);
  return found == unhosted().end() ? nullptr : found->second.lock();
}

Task<> SessionShadows::finish_writing(std::string id) {
  const std::shared_ptr<SessionShadows> earlier = find(id);
  while (earlier && earlier->is_writing_) co_await earlier->changed_.wait();
}

SessionShadows::~SessionShadows() {
  if (!take_late_record_ && !find(id_)) unhosted().erase(id_);
}

void SessionShadows::set_value(std::string_view key, json::value value) {
  const json::value* present = values_.if_contains(key);
  if (present ? *present == value : value.is_null()) return;
  ShadowStore::set_value(key, value);
  add(record::Stored{std::string{key}, std::move(value), true});
}

void SessionShadows::add(Record::Body body) {
  Record record{std::move(body)};
  if (!is_of_shadow(record)) return;
  if (session_) {
    session_->add(std::move(record.body));
  } else if (take_late_record_) {
    take_late_record_(std::move(record));
  } else {
    pending_.push_back(std::move(record));
  }
}

void SessionShadows::attach(Session& session) {
  session_ = &session;
  store_ = session.store();
  for (Record& record : std::exchange(pending_, {})) session.add(std::move(record.body));
  changed_.notify_all();
}

void SessionShadows::detach() {
  length_ = std::exchange(session_, nullptr)->stored_;
  changed_.notify_all();
}

bool SessionShadows::has_unsaved() const {
  if (!session_) return length_ > 0 && !pending_.empty();
  // A session that has stored nothing is not to be created for a shadow hook's sake.
  const bool can_commit = session_->is_in_use_ || session_->stored_ > 0;
  return can_commit && session_->failure().empty() &&
         std::ranges::any_of(session_->unsaved_, is_of_shadow);
}

Task<> SessionShadows::flush() {
  if (take_late_record_ || std::exchange(is_flushing_, true)) co_return;
  const ScopeExit flushing{[this] { is_flushing_ = false; }};
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (has_unsaved()) {
    if (!session_ || !session_->is_in_use_) {
      co_await write();
    } else if (is_cancelled(caller)) {
      break;
    } else {
      co_await changed_.wait();  // The run's commits take them along, all but its last.
    }
  }
}

Task<> SessionShadows::write() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const Deadline deadline = deadline_after(busy_patience);
  while (true) {
    try {
      is_writing_ = true;
      const ScopeExit writing{[this] {
        is_writing_ = false;
        changed_.notify_all();
      }};
      Task<> storing = session_ ? commit_between_runs() : append_pending();
      co_return co_await std::move(storing);
    } catch (const JournalError& error) {
      if (error.kind != JournalError::Kind::busy || is_cancelled(caller) ||
          Clock::now() >= deadline) {
        log_warning("what shadow hooks said of the session {} is lost: {}", id_,
                    printable_line(error.what()));
        pending_.clear();
        co_return;
      }
    }
    if (!session_) co_await changed_.wait(deadline_after(busy_pause));
    if (session_) co_return;  // It has them now.
  }
}

/// Unlike `Session::commit`, this lets the session go meanwhile.
Task<> SessionShadows::commit_between_runs() {
  const Session* const committer = session_;
  const std::int64_t expected = session_->stored_;
  const std::int64_t length = session_->stored_ += std::ssize(session_->unsaved_);
  const std::shared_ptr<JournalStore> store = store_;
  try {
    co_await store->append(id_, expected, std::exchange(session_->unsaved_, {}));
  } catch (...) {
    if (session_ == committer && session_->failure_.empty())
      session_->failure_ = current_exception_text();
  }
  if (session_ != committer) co_return;
  session_->settled_ = std::max(session_->settled_, length);
  session_->commit_ended_.notify_all();
}

Task<> SessionShadows::append_pending() {
  const std::shared_ptr<JournalStore> store = store_;
  co_await store->claim(id_);
  const ScopeExit claim{[&] { store->release(id_); }};
  const std::vector<Record> records = pending_;
  bool has_grown = false;
  try {
    co_await store->append(id_, length_, records);
  } catch (const JournalError& error) {
    if (error.kind != JournalError::Kind::busy) throw;
    has_grown = true;
  }
  if (has_grown) {
    const StoredSession stored = co_await store->read(id_);
    require_intact(id_, stored);
    if (stored.records.back().as<record::Deleted>()) co_return pending_.clear();
    length_ = stored.length;
    co_await store->append(id_, length_, records);
  }
  length_ += std::ssize(records);
  pending_.erase(pending_.begin(), pending_.begin() + std::ssize(records));
}

}  // namespace tenter
