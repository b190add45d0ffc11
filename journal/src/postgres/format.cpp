#include "postgres/format.hpp"

#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tenter::postgres {
namespace {

// Never edit an entry that has been released. Add one. The tables are those of SQLite's format,
// whose comments explain them, and these: format, nodes and watchers.
constexpr std::array<std::string_view, 2> all_migrations{R"(
  CREATE TABLE format (
    version integer NOT NULL,
    -- Any role may listen to any channel, so the name is a secret.
    channel text    NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''));
  INSERT INTO format VALUES (0);

  CREATE FUNCTION clock() RETURNS bigint LANGUAGE sql STABLE
    AS 'SELECT (date_part(''epoch'', statement_timestamp()) * 1000000)::bigint';
  CREATE FUNCTION insist(condition boolean) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
    IF condition THEN RETURN true; END IF;
    RAISE 'the session is in use by another run; wait for that to end, or stop it'
      USING ERRCODE = 'TN001';
  END $$;

  CREATE TABLE nodes (
    id          text   PRIMARY KEY,
    application text   NOT NULL,
    expires     bigint NOT NULL,
    volume      text   NOT NULL DEFAULT '',
    places      bigint NOT NULL DEFAULT 0,
    taken       bigint NOT NULL DEFAULT 0) WITH (fillfactor = 20);
  CREATE TABLE watchers (
    session text COLLATE "C",
    node    text REFERENCES nodes ON DELETE CASCADE,
    PRIMARY KEY (session, node));
  CREATE INDEX watchers_by_node ON watchers (node);

  CREATE TABLE sessions (
    key       bigint GENERATED ALWAYS AS IDENTITY,
    id        text COLLATE "C" PRIMARY KEY,
    workspace text COLLATE "C" NOT NULL DEFAULT '',
    title     text   NOT NULL DEFAULT '',
    status    text   NOT NULL DEFAULT '',
    steps     bigint NOT NULL DEFAULT 0,
    created   bigint NOT NULL DEFAULT 0,
    updated   bigint NOT NULL DEFAULT 0,
    length    bigint NOT NULL DEFAULT 0,
    head      text   NOT NULL DEFAULT '',
    holder    text   -- the node that has claimed it
  ) WITH (fillfactor = 70);
  CREATE INDEX sessions_by_time ON sessions (updated);
  CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);
  CREATE TABLE records (
    session  bigint,
    sequence bigint,
    body     text NOT NULL,
    digest   text NOT NULL,
    PRIMARY KEY (session, sequence));

  CREATE TABLE hosted (
    id        text COLLATE "C" PRIMARY KEY,
    tenant    text COLLATE "C" NOT NULL,
    created   bigint NOT NULL,
    volume    text   NOT NULL DEFAULT '',
    status    text   NOT NULL DEFAULT 'idle',
    since     bigint NOT NULL DEFAULT 0,
    node      text,
    message   bigint,
    cancelled bigint NOT NULL DEFAULT 0,
    crashes   bigint NOT NULL DEFAULT 0,
    last_run  text   NOT NULL DEFAULT '');
  CREATE INDEX hosted_by_tenant ON hosted (tenant, created, id);
  CREATE INDEX hosted_by_status ON hosted (status, tenant, created, id);
  CREATE INDEX hosted_by_node ON hosted (node) WHERE node IS NOT NULL;
  CREATE INDEX hosted_ready ON hosted (tenant, (message IS NULL), since)
    WHERE status = 'queued' AND node IS NULL AND cancelled = 0;
  CREATE INDEX hosted_cancelled ON hosted (since)
    WHERE status = 'queued' AND node IS NULL AND cancelled = 1;

  CREATE TABLE messages (
    session text COLLATE "C",
    number  bigint,
    tenant  text COLLATE "C" NOT NULL,
    pending bigint NOT NULL DEFAULT 1,
    if_busy text   NOT NULL,
    token   text COLLATE "C" NOT NULL,
    digest  text   NOT NULL,
    body    text   NOT NULL,
    PRIMARY KEY (session, number));
  CREATE INDEX messages_pending ON messages (tenant, session, number) WHERE pending = 1;
  CREATE UNIQUE INDEX messages_by_token ON messages (session, token) WHERE token != '';

  CREATE TABLE approvals (
    id         text COLLATE "C" PRIMARY KEY,
    session    text COLLATE "C" NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    stage      text   NOT NULL DEFAULT 'pending',
    expires    bigint NOT NULL,
    place      bigint NOT NULL,
    allowed    bigint NOT NULL DEFAULT 0,
    decided_by text   NOT NULL DEFAULT '',
    remark     text   NOT NULL DEFAULT '',
    call_id    text   NOT NULL,
    tool       text   NOT NULL,
    reason     text   NOT NULL,
    args       text   NOT NULL);
  CREATE INDEX approvals_by_session ON approvals (session, stage);
  CREATE INDEX approvals_pending ON approvals (tenant, expires, id) WHERE stage = 'pending';
  CREATE INDEX approvals_by_expiry ON approvals (expires) WHERE stage = 'pending';

  -- A count is the sum of one row for each writer, so that no commit waits for another's.
  CREATE TABLE spending (
    tenant text COLLATE "C",
    writer integer DEFAULT current_setting('tenter.writer')::integer,
    period bigint NOT NULL,
    tokens bigint NOT NULL,
    PRIMARY KEY (tenant, writer)) WITH (fillfactor = 20);
  CREATE TABLE tallies (
    kind   text COLLATE "C",
    tenant text COLLATE "C",
    writer integer DEFAULT current_setting('tenter.writer')::integer,
    count  bigint NOT NULL,
    PRIMARY KEY (kind, tenant, writer)) WITH (fillfactor = 20);

  CREATE FUNCTION count_message() RETURNS trigger LANGUAGE plpgsql AS $$
  DECLARE change bigint := new.pending - coalesce(old.pending, 0);
  BEGIN
    INSERT INTO tenter.tallies AS t (kind, tenant, count)
    VALUES ('queued', new.tenant, change), ('all queued', '', change)
    ON CONFLICT (kind, tenant, writer) DO UPDATE SET count = t.count + change;
    RETURN NULL;
  END $$;
  CREATE TRIGGER counted AFTER INSERT OR UPDATE OF pending ON messages
    FOR EACH ROW EXECUTE FUNCTION count_message();

  CREATE FUNCTION count_run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO tenter.tallies AS t (kind, tenant, count)
    VALUES ('running', new.tenant, CASE new.status WHEN 'running' THEN 1 ELSE -1 END)
    ON CONFLICT (kind, tenant, writer) DO UPDATE SET count = t.count + excluded.count;
    RETURN NULL;
  END $$;
  CREATE TRIGGER counted AFTER UPDATE OF status ON hosted FOR EACH ROW
    WHEN ((old.status = 'running') != (new.status = 'running')) EXECUTE FUNCTION count_run();
)",
                                                         R"(
  ALTER TABLE hosted ADD token text COLLATE "C" NOT NULL DEFAULT '',
    ADD digest text NOT NULL DEFAULT '', ADD usage text NOT NULL DEFAULT '';
  CREATE UNIQUE INDEX hosted_by_token ON hosted (tenant, token) WHERE token != '';

  ALTER TABLE sessions ADD seal text NOT NULL DEFAULT '';
  CREATE TABLE signatures (
    session bigint NOT NULL,
    number  bigint NOT NULL,
    body    text   NOT NULL);
  CREATE INDEX signatures_by_session ON signatures (session, number);

  CREATE TABLE labels (
    session text COLLATE "C",
    digest  text COLLATE "C",
    created bigint NOT NULL,
    PRIMARY KEY (session, digest));
  CREATE INDEX labels_by_digest ON labels (digest, created, session);

  ALTER TABLE messages ADD cancelled bigint NOT NULL DEFAULT 0,
    ADD run bigint NOT NULL DEFAULT 0, ADD result text NOT NULL DEFAULT '',
    ADD images text NOT NULL DEFAULT '', ADD trace text NOT NULL DEFAULT '';

  CREATE TABLE cancellations (
    session text COLLATE "C",
    token   text COLLATE "C",
    asked   bigint NOT NULL,
    message bigint NOT NULL,
    PRIMARY KEY (session, token));

  ALTER TABLE approvals ADD for_client bigint NOT NULL DEFAULT 0, ADD agent text NOT NULL DEFAULT '',
    ADD images text NOT NULL DEFAULT '';

  ALTER TABLE spending ADD cost bigint NOT NULL DEFAULT 0;
  CREATE TABLE usage (
    tenant      text COLLATE "C",
    day         bigint,
    model       text COLLATE "C",
    writer      integer DEFAULT current_setting('tenter.writer')::integer,
    input       bigint NOT NULL,
    output      bigint NOT NULL,
    cached      bigint NOT NULL,
    cache_write bigint NOT NULL,
    cost        bigint NOT NULL,
    priced      bigint NOT NULL,
    PRIMARY KEY (tenant, day, model, writer)) WITH (fillfactor = 50);

  CREATE TABLE outbox (
    id       text COLLATE "C" PRIMARY KEY,
    endpoint text COLLATE "C" NOT NULL,
    session  text   NOT NULL,
    created  bigint NOT NULL,
    due      bigint NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    body     text   NOT NULL,
    bare     text   NOT NULL);
  CREATE INDEX outbox_by_session ON outbox (session);
  CREATE INDEX outbox_by_endpoint ON outbox (endpoint, due);
  CREATE INDEX outbox_by_age ON outbox (created);

  CREATE TABLE documents (
    tenant  text COLLATE "C",
    kind    text COLLATE "C",
    id      text COLLATE "C",
    version bigint,
    session text COLLATE "C" NOT NULL DEFAULT '',
    created bigint NOT NULL,
    body    text   NOT NULL,
    PRIMARY KEY (tenant, kind, id, version));
  CREATE INDEX documents_by_time ON documents (tenant, kind, created, id);
  CREATE INDEX documents_by_session ON documents (session, kind, created, id) WHERE session != '';

  ALTER TABLE sessions ADD indexed bigint NOT NULL DEFAULT 0;
  CREATE INDEX sessions_by_key ON sessions (key);
  CREATE TABLE index_backlog (
    session bigint PRIMARY KEY,
    suspect bigint NOT NULL DEFAULT 0);
  INSERT INTO index_backlog (session) SELECT key FROM sessions;
  CREATE TABLE index_states (
    session bigint PRIMARY KEY,
    body    text NOT NULL);
  CREATE TABLE index_chunks (
    session   bigint,
    child     bigint,
    number    bigint,
    tenant    text COLLATE "C" NOT NULL,
    workspace bigint NOT NULL,
    oldest    bigint NOT NULL,
    newest    bigint NOT NULL,
    b0 bigint NOT NULL, b1 bigint NOT NULL, b2 bigint NOT NULL, b3 bigint NOT NULL,
    b4 bigint NOT NULL, b5 bigint NOT NULL, b6 bigint NOT NULL, b7 bigint NOT NULL,
    body      text   NOT NULL,
    PRIMARY KEY (session, child, number));
  CREATE INDEX index_chunks_by_time ON index_chunks (newest)
    INCLUDE (b0, b1, b2, b3, b4, b5, b6, b7, oldest, workspace, tenant, session, child, number);

  CREATE FUNCTION add_to_backlog() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO tenter.index_backlog VALUES (new.key) ON CONFLICT DO NOTHING;
    RETURN NULL;
  END $$;
  CREATE TRIGGER added AFTER INSERT ON sessions FOR EACH ROW
    WHEN (new.length > 0) EXECUTE FUNCTION add_to_backlog();
  CREATE TRIGGER grown AFTER UPDATE OF length ON sessions FOR EACH ROW
    WHEN (old.length = old.indexed) EXECUTE FUNCTION add_to_backlog();

  CREATE FUNCTION mark_suspect() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO tenter.index_backlog SELECT DISTINCT session, 1 FROM former WHERE session != 0
    ON CONFLICT (session) DO UPDATE SET suspect = 1;
    IF TG_OP = 'UPDATE' THEN RETURN NULL; END IF;
    DELETE FROM tenter.index_chunks WHERE session = ANY (ARRAY(SELECT DISTINCT session FROM former));
    DELETE FROM tenter.index_states WHERE session = ANY (ARRAY(SELECT DISTINCT session FROM former));
    RETURN NULL;
  END $$;
  CREATE TRIGGER changed AFTER UPDATE ON records REFERENCING OLD TABLE AS former
    EXECUTE FUNCTION mark_suspect();
  CREATE TRIGGER removed AFTER DELETE ON records REFERENCING OLD TABLE AS former
    EXECUTE FUNCTION mark_suspect();
)"};

constexpr int oldest_server = 140'000;
constexpr std::chrono::minutes migration_patience{10};

struct Found {
  bool has_schema = false;
  std::size_t format = 0;
  std::string channel;
};

[[noreturn]] void refuse(const Address& address, std::string_view why) {
  throw JournalError{JournalError::Kind::unusable,
                     fmt::format("the database {} {}", address.description, why)};
}

Found inspect(const Address& address, Connection& connection, std::size_t newest) {
  const Row server = connection
                         .transact({Statement{R"(
    SELECT current_setting('server_version_num') AS version,
      current_setting('server_encoding') AS encoding,
      (SELECT count(*) FROM pg_namespace WHERE nspname = 'tenter') AS schemas,
      (SELECT count(*) FROM pg_tables WHERE schemaname = 'tenter' AND tablename = 'format')
        AS formats)"}})[0]
                         .at(0);
  if (server.integer("version") < oldest_server)
    refuse(address, "is older than PostgreSQL 14; upgrade it");
  if (server.text("encoding") != "UTF8" && server.text("encoding") != "SQL_ASCII") {
    refuse(address, fmt::format("has the encoding {}; create one with ENCODING 'UTF8'",
                                server.text("encoding")));
  }
  if (server.integer("formats") == 0) return {.has_schema = server.integer("schemas") > 0};

  const Row stored =
      connection
          .transact({Statement{
              "SELECT max(version) AS version, max(channel) AS channel FROM tenter.format"}})[0]
          .at(0);
  if (std::cmp_greater(stored.integer("version"), newest)) {
    refuse(address, fmt::format("has format {}, newer than this Tenter's {}, and was left as it "
                                "is; upgrade Tenter",
                                stored.integer("version"), newest));
  }
  return {true, static_cast<std::size_t>(stored.integer("version")), stored.text("channel")};
}

}  // namespace

std::span<const std::string_view> migrations() {
  return all_migrations;
}

std::string set_up(const Address& address, std::span<const std::string_view> steps) {
  Connection reader{address, Connection::Use::read};
  if (Found found = inspect(address, reader, steps.size()); found.format == steps.size())
    return std::move(found.channel);

  // The lock goes with the connection, which the server closes if we stall.
  Connection connection{address, Connection::Use::write, migration_patience};
  connection.run_script("SET idle_session_timeout = '20s'; SELECT pg_advisory_lock(1416524914, 0)");
  const Found found = inspect(address, connection, steps.size());
  connection.run_script(fmt::format("{}; {}; UPDATE format SET version = {}",
                                    found.has_schema ? "" : "CREATE SCHEMA tenter",
                                    fmt::join(steps.subspan(found.format), ";"), steps.size()));
  return inspect(address, connection, steps.size()).channel;
}

std::string require_set_up(const Address& address) {
  Connection reader{address, Connection::Use::read};
  Found found = inspect(address, reader, migrations().size());
  if (found.format == 0) refuse(address, "holds no sessions of Tenter's; check its name");
  return std::move(found.channel);
}

}  // namespace tenter::postgres
