#include "sqlite/format.hpp"

#include <fcntl.h>

#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/files.hpp>
#include <tenter/journal/journal.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x546E7472;  // "Tntr"
/// Checking every page of a larger file would slow each start. There, damage shows when it is read.
constexpr std::uintmax_t max_checked_bytes = std::uintmax_t{2} << 20U;

// Never edit an entry that has been released. Add one.
constexpr std::array<std::string_view, 2> migrations{R"(
  CREATE TABLE sessions (
    key       INTEGER PRIMARY KEY,
    id        TEXT    NOT NULL UNIQUE,
    workspace TEXT    NOT NULL DEFAULT '',
    title     TEXT    NOT NULL DEFAULT '',
    status    TEXT    NOT NULL DEFAULT '',
    steps     INTEGER NOT NULL DEFAULT 0,
    created   INTEGER NOT NULL DEFAULT 0,
    updated   INTEGER NOT NULL DEFAULT 0,
    length    INTEGER NOT NULL DEFAULT 0,
    head      TEXT    NOT NULL DEFAULT '');
  CREATE INDEX sessions_by_time ON sessions (updated);
  CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);
  CREATE TABLE records (
    session  INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    body     TEXT    NOT NULL,
    digest   TEXT    NOT NULL,
    UNIQUE (session, sequence));

  CREATE TABLE hosted (
    id        TEXT    NOT NULL PRIMARY KEY,
    tenant    TEXT    NOT NULL,
    created   INTEGER NOT NULL,
    volume    TEXT    NOT NULL DEFAULT '', -- that has its workspace; '' is any
    status    TEXT    NOT NULL DEFAULT 'idle',
    since     INTEGER NOT NULL DEFAULT 0, -- when it was queued
    node      TEXT, -- that has given it a seat
    message   INTEGER, -- whose run is unfinished
    cancelled INTEGER NOT NULL DEFAULT 0,
    crashes   INTEGER NOT NULL DEFAULT 0,
    last_run  TEXT    NOT NULL DEFAULT '');
  CREATE INDEX hosted_by_tenant ON hosted (tenant, created, id);
  CREATE INDEX hosted_by_status ON hosted (status, tenant, created, id);
  CREATE INDEX hosted_by_node ON hosted (node) WHERE node IS NOT NULL;
  CREATE INDEX hosted_ready ON hosted (tenant, (message IS NULL), since)
    WHERE status = 'queued' AND node IS NULL AND cancelled = 0;
  CREATE INDEX hosted_cancelled ON hosted (since)
    WHERE status = 'queued' AND node IS NULL AND cancelled = 1;

  CREATE TABLE messages (
    session TEXT    NOT NULL,
    number  INTEGER NOT NULL,
    tenant  TEXT    NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,
    if_busy TEXT    NOT NULL,
    token   TEXT    NOT NULL, -- the idempotency key
    digest  TEXT    NOT NULL,
    body    TEXT    NOT NULL,
    UNIQUE (session, number));
  CREATE INDEX messages_pending ON messages (tenant, session, number) WHERE pending = 1;
  CREATE UNIQUE INDEX messages_by_token ON messages (session, token) WHERE token != '';

  CREATE TABLE tallies (
    kind   TEXT    NOT NULL, -- messages that are 'queued' or 'all queued'; sessions 'running'
    tenant TEXT    NOT NULL,
    count  INTEGER NOT NULL,
    PRIMARY KEY (kind, tenant));
  CREATE TRIGGER message_queued AFTER INSERT ON messages WHEN new.pending = 1 BEGIN
    INSERT INTO tallies VALUES ('queued', new.tenant, 1), ('all queued', '', 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
  END;
  CREATE TRIGGER message_taken AFTER UPDATE OF pending ON messages BEGIN
    UPDATE tallies SET count = count + new.pending - old.pending
    WHERE (kind = 'queued' AND tenant = new.tenant) OR (kind = 'all queued' AND tenant = '');
  END;
  CREATE TRIGGER run_counted AFTER UPDATE OF status ON hosted
  WHEN (old.status = 'running') != (new.status = 'running') BEGIN
    INSERT INTO tallies VALUES ('running', new.tenant, iif(new.status = 'running', 1, -1))
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
  END;

  CREATE TABLE approvals (
    id         TEXT    NOT NULL PRIMARY KEY,
    session    TEXT    NOT NULL,
    tenant     TEXT    NOT NULL,
    stage      TEXT    NOT NULL DEFAULT 'pending', -- then decided, and closed once in the records
    expires    INTEGER NOT NULL,
    place      INTEGER NOT NULL, -- of the call in its reply
    allowed    INTEGER NOT NULL DEFAULT 0,
    decided_by TEXT    NOT NULL DEFAULT '',
    remark     TEXT    NOT NULL DEFAULT '',
    call_id    TEXT    NOT NULL,
    tool       TEXT    NOT NULL,
    reason     TEXT    NOT NULL,
    args       TEXT    NOT NULL);
  CREATE INDEX approvals_by_session ON approvals (session, stage);
  CREATE INDEX approvals_pending ON approvals (tenant, expires, id) WHERE stage = 'pending';
  CREATE INDEX approvals_by_expiry ON approvals (expires) WHERE stage = 'pending';

  CREATE TABLE spending (
    tenant TEXT    NOT NULL PRIMARY KEY,
    period INTEGER NOT NULL,
    tokens INTEGER NOT NULL);
)",
                                                     R"(
  ALTER TABLE sessions ADD COLUMN seal TEXT NOT NULL DEFAULT ''; -- a MAC of its head
  CREATE TABLE signatures ( -- of a session's heads; they stay when it is deleted
    session INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    body    TEXT    NOT NULL);
  CREATE INDEX signatures_by_session ON signatures (session, number);

  ALTER TABLE hosted ADD COLUMN token  TEXT NOT NULL DEFAULT ''; -- the idempotency key
  ALTER TABLE hosted ADD COLUMN digest TEXT NOT NULL DEFAULT ''; -- of the request with that key
  ALTER TABLE hosted ADD COLUMN usage  TEXT NOT NULL DEFAULT '';
  CREATE UNIQUE INDEX hosted_by_token ON hosted (tenant, token) WHERE token != '';

  CREATE TABLE labels ( -- each entry of a session's metadata, to list by
    session TEXT    NOT NULL,
    digest  TEXT    NOT NULL, -- of the tenant, the key and the value
    created INTEGER NOT NULL,
    PRIMARY KEY (session, digest)) WITHOUT ROWID;
  CREATE INDEX labels_by_digest ON labels (digest, created, session);

  ALTER TABLE messages ADD COLUMN cancelled INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE messages ADD COLUMN run       INTEGER NOT NULL DEFAULT 0; -- the message whose run took it
  ALTER TABLE messages ADD COLUMN result    TEXT    NOT NULL DEFAULT ''; -- of its own run
  ALTER TABLE messages ADD COLUMN images    TEXT    NOT NULL DEFAULT ''; -- like the body, until it is taken
  ALTER TABLE messages ADD COLUMN trace     TEXT    NOT NULL DEFAULT ''; -- likewise: traceparent, a space, tracestate

  CREATE TABLE cancellations ( -- that had an idempotency key
    session TEXT    NOT NULL,
    token   TEXT    NOT NULL,
    asked   INTEGER NOT NULL, -- the message that it named, or 0
    message INTEGER NOT NULL, -- whose run it ended, or 0
    PRIMARY KEY (session, token)) WITHOUT ROWID;

  -- 1 for a call that waits for a client's result. That comes as the remark, and is no error if allowed.
  ALTER TABLE approvals ADD COLUMN for_client INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE approvals ADD COLUMN agent TEXT NOT NULL DEFAULT ''; -- of a child session's call
  ALTER TABLE approvals ADD COLUMN images TEXT NOT NULL DEFAULT ''; -- of a client's result

  ALTER TABLE spending ADD COLUMN cost INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE usage (
    tenant      TEXT    NOT NULL,
    day         INTEGER NOT NULL,
    model       TEXT    NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cached      INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        INTEGER NOT NULL,
    priced      INTEGER NOT NULL, -- how many of its parts had a price
    PRIMARY KEY (tenant, day, model)) WITHOUT ROWID;

  CREATE TABLE outbox (
    id       TEXT    NOT NULL PRIMARY KEY,
    endpoint TEXT    NOT NULL, -- a digest of the webhook's URL and tenant
    session  TEXT    NOT NULL,
    created  INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    body     TEXT    NOT NULL,
    bare     TEXT    NOT NULL); -- takes the body's place when the session is deleted
  CREATE INDEX outbox_by_session ON outbox (session);
  CREATE INDEX outbox_by_endpoint ON outbox (endpoint, due);
  CREATE INDEX outbox_by_age ON outbox (created);

  CREATE TABLE documents ( -- what a tenant stores through /anthropic, such as its agents
    tenant  TEXT    NOT NULL,
    kind    TEXT    NOT NULL,
    id      TEXT    NOT NULL,
    version INTEGER NOT NULL,
    session TEXT    NOT NULL DEFAULT '', -- that it is deleted with
    created INTEGER NOT NULL,
    body    TEXT    NOT NULL,
    UNIQUE (tenant, kind, id, version));
  CREATE INDEX documents_by_time ON documents (tenant, kind, created, id);
  CREATE INDEX documents_by_session ON documents (session, kind, created, id) WHERE session != '';

  -- The index of calls. All of it is derived from the records: see search/chunk.hpp.
  ALTER TABLE sessions ADD COLUMN indexed INTEGER NOT NULL DEFAULT 0; -- so many of its records
  CREATE TABLE index_backlog ( -- the sessions that have more
    session INTEGER PRIMARY KEY,
    suspect INTEGER NOT NULL DEFAULT 0); -- it is damaged or was edited, so a search reads it whole
  INSERT INTO index_backlog (session) SELECT key FROM sessions;
  CREATE TABLE index_states (
    session INTEGER PRIMARY KEY,
    body    TEXT    NOT NULL);
  CREATE TABLE index_chunks (
    session   INTEGER NOT NULL,
    child     INTEGER NOT NULL,
    number    INTEGER NOT NULL,
    tenant    TEXT    NOT NULL,
    workspace INTEGER NOT NULL, -- a hash
    oldest    INTEGER NOT NULL,
    newest    INTEGER NOT NULL,
    b0 INTEGER NOT NULL, b1 INTEGER NOT NULL, b2 INTEGER NOT NULL, b3 INTEGER NOT NULL, -- its Bloom filter
    b4 INTEGER NOT NULL, b5 INTEGER NOT NULL, b6 INTEGER NOT NULL, b7 INTEGER NOT NULL,
    body      TEXT    NOT NULL,
    UNIQUE (session, child, number));
  CREATE INDEX index_chunks_by_time
    ON index_chunks (newest, b0, b1, b2, b3, b4, b5, b6, b7, oldest, workspace, tenant);
  CREATE TRIGGER record_changed AFTER UPDATE OF session, sequence, body, digest ON records BEGIN
    REPLACE INTO index_backlog VALUES (old.session, 1);
  END;
  CREATE TRIGGER record_removed AFTER DELETE ON records WHEN old.session != 0 BEGIN
    REPLACE INTO index_backlog VALUES (old.session, 1);
    DELETE FROM index_chunks WHERE session = old.session;
    DELETE FROM index_states WHERE session = old.session;
  END;
)"};

/// SQLite gives its other files the mode of this one. `O_EXCL` matters: closing any descriptor of
/// a file drops the locks that this process's SQLite holds on it.
void create_for_owner(const fs::path& file) {
  const Descriptor created{::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!created && errno != EEXIST) throw_errno(file.string());
}

/// Gives the file's format, which is 0 for a new one.
std::int64_t inspect(Database& database, std::int64_t newest) {
  const std::int64_t format = database.integer("PRAGMA user_version");
  const bool is_ours = database.integer("PRAGMA application_id") == application_id;
  if (is_ours && format > newest) {
    throw JournalError{
        JournalError::Kind::unusable,
        fmt::format(
            "the journal {} has format {}, newer than this Tenter's {}, and was left as it is; "
            "upgrade Tenter",
            database.file().string(), format, newest)};
  }
  // SQLite takes a file of one byte for an empty database.
  const bool is_new = format == 0 && file_size(database.file()) != 1 &&
                      database.integer("SELECT count(*) FROM sqlite_master") == 0;
  if (!is_new && (!is_ours || format < 1)) database.fail_as_damaged("it is not a Tenter journal");

  if (file_size(database.file()) <= max_checked_bytes) {
    Query check = database.query("PRAGMA quick_check(1)");
    if (check.next() && check.text(0) != "ok") database.fail_as_damaged("a page is malformed");
  }
  return format;
}

void migrate(Database& database, std::int64_t format, std::span<const std::string_view> steps) {
  database.run_script(fmt::format(
      "BEGIN IMMEDIATE; {}; PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT;",
      fmt::join(steps.subspan(format), ";"), application_id, steps.size()));
}

}  // namespace

std::span<const std::string_view> journal_migrations() {
  return migrations;
}

Database open_journal(const fs::path& file, std::span<const std::string_view> steps) {
  create_for_owner(file);
  Database database{file};
  database.checkpoint_on_close(!exists(fs::path{file} += "-wal"));
  const std::int64_t format = inspect(database, std::ssize(steps));

  // FULL, because an intent that a power cut took back would let a call run twice.
  database.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
      "PRAGMA journal_size_limit = 16777216;");
  if (format < std::ssize(steps)) migrate(database, format, steps);
  database.checkpoint_on_close(true);
  return database;
}

Database open_read_only_journal(const fs::path& file) {
  Database database{file, Database::Mode::read_only};
  const std::int64_t format = inspect(database, std::ssize(migrations));
  if (format == std::ssize(migrations)) return database;
  Database copy{file, Database::Mode::temporary_copy};
  migrate(copy, format, migrations);
  copy.run_script("PRAGMA query_only = ON");
  return copy;
}

}  // namespace tenter
