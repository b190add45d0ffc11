#include "postgres/connection.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <optional>

#include <boost/algorithm/string/trim_all.hpp>
#include <fmt/format.h>

#include "postgres/encoding.hpp"
#include "postgres/libpq.hpp"

namespace tenter::postgres {
namespace {

using namespace std::chrono_literals;

/// Of `bigint`, `text` and `text[]`, in the order of `Statement::Value`.
constexpr std::array<Oid, 3> type_ids{20, 25, 1009};

/// Every statement has an index for it, and must keep to that though it was planned while the
/// tables were empty. An intent that a crash took back would let a call run twice.
constexpr std::string_view session_settings = R"(
  SET search_path = tenter; SET plan_cache_mode = force_generic_plan; SET jit = off;
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
  SET enable_mergejoin = off; SET enable_sort = off; SET enable_incremental_sort = off;
  SET max_parallel_workers_per_gather = 0;
  SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';)";

constexpr std::string_view reader_settings =
    "SET default_transaction_isolation = 'repeatable read'";

/// Each writer has a number that no other has, and counts in rows of its own.
constexpr std::string_view writer_settings = R"(
  SET default_transaction_isolation = 'read committed';
  SELECT set_config('tenter.writer', n::text, false) FROM (
    SELECT n FROM generate_series(1, 10000) n WHERE pg_try_advisory_lock(1416524914, n) LIMIT 1) free)";

std::string one_line(std::string_view text) {
  return boost::trim_fill_copy(std::string{text}, " ");
}

/// Trouble with the connection, resources, the operator or the disk; or a standby.
bool is_outage(std::string_view sql_state) {
  constexpr std::array classes{"08", "53", "57", "58", "55P03", "25006"};
  return sql_state.empty() ||
         std::ranges::any_of(classes, [&](auto start) { return sql_state.starts_with(start); });
}

Rows rows_of(const PGresult& result) {
  Rows rows;
  const int count = TENTER_PQ(ntuples)(&result);
  if (count == 0) return rows;
  const int columns = TENTER_PQ(nfields)(&result);
  const auto names = std::make_shared<std::vector<std::string>>();
  for (int column = 0; column < columns; ++column)
    names->emplace_back(TENTER_PQ(fname)(&result, column));
  for (int index = 0; index < count; ++index) {
    std::vector<std::string> texts(columns);
    for (int column = 0; column < columns; ++column)
      texts[column] = unescaped(TENTER_PQ(getvalue)(&result, index, column));
    rows.emplace_back(names, std::move(texts));
  }
  return rows;
}

}  // namespace

Address::Address(std::string database_url, std::string application_name)
    : url{std::move(database_url)}, application{std::move(application_name)} {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
      TENTER_PQ(conninfoParse)(url.c_str(), nullptr), TENTER_PQ(conninfoFree)};
  std::map<std::string_view, std::string_view> given;
  for (const auto* option = options.get(); option && option->keyword; ++option) {
    if (option->val) given[option->keyword] = option->val;
  }
  const char* variable_hosts = std::getenv("PGHOST");
  has_several_hosts = std::ranges::any_of(
      std::initializer_list<std::string_view>{given["host"], given["hostaddr"],
                                              variable_hosts ? variable_hosts : ""},
      [](std::string_view hosts) { return hosts.find(',') != std::string_view::npos; });
  // With an unescaped @ or / in it, a part of the password passes for the host or the name.
  description = fmt::format("{}{}{}/{}", given["host"], given["port"].empty() ? "" : ":",
                            given["port"], given["dbname"]);
  if (!options || url.empty() || description.find('@', 1) != std::string::npos ||
      description.find("password=") != std::string::npos) {
    throw std::invalid_argument{
        "the database's URL is not one that libpq takes; write "
        "postgresql://USER@HOST:PORT/NAME, with %40 for an @ and %2F for a / in a password"};
  }
}

Refusal::Refusal(const std::string& message, std::string_view sql_state)
    : JournalError{sql_state == "TN001" ? Kind::busy : Kind::unusable, message},
      may_pass{sql_state.starts_with("40")} {}

void Connection::Close::operator()(pg_conn* connection) const {
  TENTER_PQ(finish)(connection);
}

void Connection::Close::operator()(pg_result* result) const {
  TENTER_PQ(clear)(result);
}

bool Connection::open() {
  if (address_.is_given_up()) fail("it was away when this node stopped");
  for (pollfd input{socket(), POLLIN}; connection_ && ::poll(&input, 1, 0) > 0;) {
    if (TENTER_PQ(consumeInput)(connection_.get()) == 0) connection_.reset();
  }
  if (connection_) return false;
  connect();
  return true;
}

void Connection::connect() {
  const std::string seconds = std::to_string(std::clamp<std::int64_t>(patience_ / 1s, 2, 10));
  // What comes before the URL is a default, and what comes after it overrides it.
  constexpr std::array<const char*, 6> keys{"connect_timeout", "target_session_attrs", "dbname",
                                            "application_name", "client_encoding"};
  // Left to itself, libpq takes the first host that answers, standby or not.
  const bool seeks_primary =
      (use_ == Use::write || address_.has_several_hosts) && !std::getenv("PGTARGETSESSIONATTRS");
  const std::array<const char*, 6> values{seconds.c_str(), seeks_primary ? "read-write" : "",
                                          address_.url.c_str(), address_.application.c_str(),
                                          "UTF8"};
  names_.clear();
  connection_.reset(TENTER_PQ(connectdbParams)(keys.data(), values.data(), 1));
  check(TENTER_PQ(status)(connection_.get()) == CONNECTION_OK);
  check(TENTER_PQ(setnonblocking)(connection_.get(), 1) == 0);
  TENTER_PQ(setNoticeProcessor)(connection_.get(), [](void*, const char*) {}, nullptr);
  try {
    run_script(fmt::format("{}{}", session_settings,
                           use_ == Use::read ? reader_settings : writer_settings));
  } catch (const Refusal&) {
    connection_.reset();
    throw;
  }
}

std::vector<Rows> Connection::transact(const Statements& statements) {
  std::vector<const Statement*> pointers;
  pointers.reserve(statements.size());
  for (const Statement& statement : statements) pointers.push_back(&statement);
  return transact(pointers);
}

std::vector<Rows> Connection::transact(std::span<const Statement* const> statements) {
  static const Statement begin{"BEGIN"};
  static const Statement commit{"COMMIT"};
  open();
  prepared(begin);
  prepared(commit);
  for (std::size_t index = 0; index < statements.size(); ++index) {
    try {
      prepared(*statements[index]);
    } catch (Refusal& refusal) {
      refusal.statement = index;
      throw;
    }
  }

  check(TENTER_PQ(enterPipelineMode)(connection_.get()));
  send(begin);
  for (const Statement* statement : statements) send(*statement);
  send(commit);
  check(TENTER_PQ(pipelineSync)(connection_.get()));
  std::vector<Rows> results = receive();
  results.pop_back();
  results.erase(results.begin());
  return results;
}

void Connection::run_script(const std::string& sql) {
  open();
  check(TENTER_PQ(sendQuery)(connection_.get(), sql.c_str()));
  finish_simple_command();
}

const std::string& Connection::prepared(const Statement& statement) {
  if (const auto known = names_.find(statement.sql); known != names_.end()) return known->second;
  std::string name = fmt::format("s{}", names_.size());
  std::vector<Oid> types;
  types.reserve(statement.values.size());
  for (const Statement::Value& value : statement.values)
    types.push_back(type_ids.at(value.index()));
  check(TENTER_PQ(sendPrepare)(connection_.get(), name.c_str(), dialect_of(statement.sql).c_str(),
                               static_cast<int>(types.size()), types.data()));
  finish_simple_command();
  return names_.emplace(statement.sql, std::move(name)).first->second;
}

void Connection::send(const Statement& statement) {
  std::vector<std::string> texts(statement.values.size());
  std::vector<const char*> values(texts.size());
  std::ranges::transform(statement.values, texts.begin(), text_of);
  std::ranges::transform(texts, values.begin(), [](const auto& text) { return text.c_str(); });
  check(TENTER_PQ(sendQueryPrepared)(connection_.get(), prepared(statement).c_str(),
                                     static_cast<int>(values.size()), values.data(), nullptr,
                                     nullptr, 0));
}

/// Each statement gives a result and then null. After a refusal, the others are skipped.
std::vector<Rows> Connection::receive() {
  std::vector<Rows> results;
  std::optional<Refusal> refusal;
  while (true) {
    const Result result = next_result();
    if (!result) continue;
    const ExecStatusType status = TENTER_PQ(resultStatus)(result.get());
    if (status == PGRES_PIPELINE_SYNC) break;
    if (status == PGRES_FATAL_ERROR) {
      refusal.emplace(refusal_in(*result)).statement = results.size() - 1;
    } else {
      results.push_back(rows_of(*result));
    }
  }
  check(TENTER_PQ(exitPipelineMode)(connection_.get()));
  if (!refusal) return results;
  run_script("ROLLBACK");
  throw Refusal{*refusal};
}

void Connection::finish_simple_command() {
  std::optional<Refusal> refusal;
  while (const Result result = next_result()) {
    if (TENTER_PQ(resultStatus)(result.get()) == PGRES_FATAL_ERROR) refusal = refusal_in(*result);
  }
  if (refusal) throw Refusal{*refusal};
}

Connection::Result Connection::next_result() {
  while (true) {
    const int unsent = TENTER_PQ(flush)(connection_.get());
    check(unsent >= 0 && TENTER_PQ(status)(connection_.get()) == CONNECTION_OK);
    if (unsent == 0 && TENTER_PQ(isBusy)(connection_.get()) == 0) break;
    exchange(unsent > 0);
  }
  return Result{TENTER_PQ(getResult)(connection_.get())};
}

void Connection::exchange(bool has_output) {
  pollfd wanted{socket(), static_cast<short>(has_output ? POLLIN | POLLOUT : POLLIN)};
  if (::poll(&wanted, 1, static_cast<int>(patience_ / 1ms)) == 0)
    fail(fmt::format("no answer for {} ms", patience_ / 1ms));
  check(TENTER_PQ(consumeInput)(connection_.get()));
}

Refusal Connection::refusal_in(const pg_result& result) {
  const auto field = [&](int code) {
    const char* text = TENTER_PQ(resultErrorField)(&result, code);
    return std::string_view{text ? text : ""};
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  const std::string_view cause = field(PG_DIAG_MESSAGE_PRIMARY);
  if (is_outage(state)) {
    if (use_ == Use::write) address_.on_failed_write();
    fail(cause.empty() ? TENTER_PQ(resultErrorMessage)(&result) : cause);
  }
  if (state == "TN001") return {std::string{cause}, state};
  return {fmt::format("the database {} refused a statement ({}); check the role's rights, and that "
                      "nobody has changed the schema \"tenter\"",
                      address_.description, one_line(cause)),
          state};
}

std::vector<std::string> Connection::take_notifications() {
  std::vector<std::string> payloads;
  // NOLINTNEXTLINE(misc-const-correctness): freeing it takes a void*
  while (PGnotify* notification = TENTER_PQ(notifies)(connection_.get())) {
    if (notification->be_pid != TENTER_PQ(backendPID)(connection_.get()))
      payloads.push_back(unescaped(notification->extra));
    TENTER_PQ(freemem)(notification);
  }
  return payloads;
}

int Connection::socket() const {
  return connection_ ? TENTER_PQ(socket)(connection_.get()) : -1;
}

void Connection::check(int success) {
  if (success == 0) fail(TENTER_PQ(errorMessage)(connection_.get()));
}

void Connection::fail(std::string_view cause) {
  const std::string message =
      fmt::format("cannot use the database {} ({}); check its URL, and that it is running",
                  address_.description, one_line(cause));
  connection_.reset();
  throw Outage{message};
}

}  // namespace tenter::postgres
