#include <set>

#include <fmt/format.h>

#include <tenter/io/time_text.hpp>
#include <tenter/journal/evidence.hpp>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "evidence/damage.hpp"
#include "evidence/export.hpp"
#include "records/record_codec.hpp"
#include "search/index_check.hpp"
#include "signing/signer.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

/// Reads what the stores have on their sessions, a page at a time, so that commits go on between.
class EvidenceReader {
 public:
  /// Either must outlive this.
  explicit EvidenceReader(SqlStore& store) : store_{&store} {}
  explicit EvidenceReader(const Journal& journal)
      : store_{dynamic_cast<SqlStore*>(JournalStore::of(journal).get())} {
    if (store_) return;
    throw std::invalid_argument{
        "a journal in memory has no digests and no signatures; use Journal::sqlite"};
  }

  [[nodiscard]] SqlStore& store() const { return *store_; }
  [[nodiscard]] Signer& signer() const { return *store_->signer; }

  Task<TrustedEvidence> trust(const VerifyOptions& options) const {
    return blocking(
        [&] { return TrustedEvidence{options, [this] { return signer().public_keys(); }}; });
  }

  /// Whether a session's seal starts with `key_id`, which may be empty.
  Task<bool> has_seal_by(std::string key_id) {
    if (!co_await has_signatures()) co_return false;
    const Statement select{"SELECT 1 FROM sessions WHERE seal LIKE ?1 LIMIT 1", key_id + "_%"};
    const auto found = co_await store_->query({select});
    co_return !found[0].empty();
  }

  /// Calls `visit` with the id and the entry of each session, or of each of one tenant.
  Task<> for_each(std::optional<std::string> tenant,
                  std::function<Task<>(std::string, AuditCheckpoint::Entry)> visit) {
    constexpr std::string_view last_signature =
        "(SELECT body FROM signatures WHERE session = key ORDER BY number DESC LIMIT 1)";
    const bool is_current = co_await has_signatures();
    const std::string sql = fmt::format(
        "SELECT id, length, head, {} AS signature, {} FROM sessions WHERE id > ?1 {} "
        "ORDER BY id LIMIT 1000",
        is_current ? last_signature : "''", tenant ? tenant_columns : "0",
        tenant ? "AND " + may_belong_to("?2") : "");
    for (std::string after;;) {
      Statements page{Statement{sql, after}};
      if (tenant) page[0].values.emplace_back(*tenant);
      const auto found = co_await store_->scan(std::move(page));
      if (found[0].empty()) co_return;
      for (const Row& row : found[0]) {
        if (tenant && *tenant != tenant_of(row)) continue;
        AuditCheckpoint::Entry entry{row.integer("length"), row.text("head"),
                                     std::string{no_value}};
        if (const auto line = SignedLine::parse(row.text("signature")))
          entry.link = link_to(line->statement, line->key_id);
        co_await visit(row.text("id"), std::move(entry));
      }
      after = found[0].back().text("id");
    }
  }

  /// Nothing if there is no such session. `copy`, unless null, is given its records.
  Task<std::optional<SessionEvidence>> read(std::string id, ExportWriter* copy = nullptr) {
    while (true) {
      const auto found = co_await store_->query(first_page(id, co_await has_signatures()));
      if (found[0].empty()) co_return std::nullopt;
      SessionRow row = SessionRow::of(found[0][0]);
      row.seal = found[0][0].text("seal");
      SessionEvidence session{id};
      for (const Row& signature : found[2]) session.signatures.push_back(signature.text("body"));
      if (copy) copy->restart();
      if (co_await read_records(row, found[0][0].integer("last"), found[1], session, copy))
        co_return session;
    }
  }

 private:
  static constexpr std::string_view select_records =
      "SELECT sequence, body, digest FROM records "
      "WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND sequence > ?2 AND sequence <= "
      "?3 "
      "ORDER BY sequence LIMIT 256";

  /// The row, the first records and the signatures, which one transaction must see together.
  static Statements first_page(const std::string& id, bool is_current) {
    constexpr std::string_view select_row =
        "SELECT {}, {} AS seal, (SELECT max(sequence) FROM records WHERE session = key) AS last "
        "FROM sessions WHERE id = ?1";
    static const std::string with_seal = fmt::format(select_row, SessionRow::columns, "seal");
    static const std::string without_seal = fmt::format(select_row, SessionRow::columns, "''");
    return {Statement{is_current ? with_seal : without_seal, id},
            Statement{select_records, id, 0, INT64_MAX},
            is_current ? Statement{"SELECT body FROM signatures WHERE session = "
                                   "(SELECT key FROM sessions WHERE id = ?1) ORDER BY number",
                                   id}
                       : Statement{"SELECT 1 WHERE false"}};
  }

  /// False if the session was deleted meanwhile.
  Task<bool> read_records(const SessionRow& row, std::int64_t last, Rows page,
                          SessionEvidence& session, ExportWriter* copy) {
    ChainReader chain{session.id};
    const auto take_page = [&] {
      for (const Row& record : page)
        session.digests.emplace(record.integer("sequence"), record.text("digest"));
      if (copy) copy->add(page);
      return chain.take(page, row) && !page.empty() && page.back().integer("sequence") < last;
    };
    while (co_await computing(take_page)) {
      auto found = co_await store_->query(
          {Statement{select_records, session.id, page.back().integer("sequence"), last},
           Statement{"SELECT 1 FROM sessions WHERE id = ?1 AND status = 'deleted' AND length != ?2",
                     session.id, row.length}});
      if (!found[1].empty()) co_return false;
      page = std::move(found[0]);
    }
    session.stored = co_await computing([&] { return chain.finish(row, false); });
    session.has_broken_seal = co_await blocking([&] { return has_broken_seal(row, session); });
    co_return true;
  }

  /// The signatures say whose seal it should have, even if that was wiped.
  [[nodiscard]] bool has_broken_seal(const SessionRow& row, const SessionEvidence& session) const {
    const PrivateKey* own = signer().key_if_any();
    if (!own) return false;
    const auto last =
        session.signatures.empty() ? std::nullopt : SignedLine::parse(session.signatures.back());
    const Seal seal = Seal::parse(row.seal);
    if (seal.key_id != own->id() && (!last || last->key_id != own->id())) return false;
    return !signer().has_sealed(row) || !last ||
           seal.link != link_to(last->statement, last->key_id);
  }

  /// A database of format 1 is read without a migration.
  Task<bool> has_signatures() {
    if (!store_->is_shared() || is_known_current_) co_return true;
    const auto found =
        co_await store_->query({Statement{"SELECT 1 FROM format WHERE version > 1"}});
    is_known_current_ = !found[0].empty();
    co_return is_known_current_;
  }

  SqlStore* store_;
  bool is_known_current_ = false;
};

Verification removed(std::string id) {
  return {.session_id = std::move(id), .damage = "it was removed after the checkpoint"};
}

/// A forged record that cannot be understood must not keep the other sessions from being verified.
Task<std::optional<Verification>> verify_among_others(EvidenceReader& reader, std::string id,
                                                      const TrustedEvidence& trusted) {
  try {
    const auto session = co_await reader.read(id);
    if (!session) co_return std::nullopt;
    co_return co_await computing([&] { return verify(*session, trusted); });
  } catch (const UnknownRecord& error) {
    co_return Verification{.session_id = id,
                           .damage = fmt::format("it was changed, or {}", error.what())};
  } catch (const std::logic_error&) {
    co_return Verification{.session_id = id, .damage = "a record was changed"};
  }
}

Task<std::string> damage_in(EvidenceReader reader, std::string id) {
  const VerifyOptions own_keys;
  const TrustedEvidence trusted = co_await reader.trust(own_keys);
  const auto result = co_await verify_among_others(reader, id, trusted);
  if (!result) throw_not_found(id);
  co_return result->damage;
}

}  // namespace

Task<std::string> find_damage(SqlStore& store, std::string session) {
  return damage_in(EvidenceReader{store}, std::move(session));
}

Task<std::string> find_damage(Journal journal, std::string session_id) {
  co_return co_await damage_in(EvidenceReader{journal}, std::move(session_id));
}

Task<KeyStatus> key_status(Journal journal) {
  EvidenceReader reader{journal};
  KeyStatus status{reader.signer().private_file()};
  const PublicKeys known = co_await blocking([&] {
    status.exists = reader.signer().has_key_file();
    return reader.signer().public_keys();
  });
  status.is_journal_signed = co_await reader.has_seal_by("");
  for (const auto& each : known) {
    if (!status.has_signed_here) status.has_signed_here = co_await reader.has_seal_by(each.first);
  }
  co_return status;
}

Task<std::string> public_keys(Journal journal) {
  const EvidenceReader reader{journal};
  co_return co_await blocking([&] {
    const PublicKey& present = reader.signer().key().public_key();
    std::string pem = present.pem();
    for (const auto& [id, key] : reader.signer().public_keys()) {
      if (id != present.id()) pem += key.pem();
    }
    return pem;
  });
}

Task<std::string> take_checkpoint(Journal journal, std::optional<std::string> tenant) {
  EvidenceReader reader{journal};
  AuditCheckpoint checkpoint{iso_timestamp(std::chrono::system_clock::now()), tenant};
  const auto add = [&](std::string id, AuditCheckpoint::Entry entry) -> Task<> {
    checkpoint.sessions.emplace(std::move(id), std::move(entry));
    co_return;
  };
  co_await reader.for_each(tenant, add);
  co_return co_await blocking([&] { return checkpoint.signed_text(reader.signer().key()); });
}

Task<Verification> verify_session(Journal journal, std::string session_id, VerifyOptions options) {
  EvidenceReader reader{journal};
  const TrustedEvidence trusted = co_await reader.trust(options);
  if (const auto session = co_await reader.read(session_id))
    co_return co_await computing([&] { return verify(*session, trusted); });
  if (!trusted.checkpoint || !trusted.checkpoint->sessions.contains(session_id))
    throw_not_found(session_id);
  co_return removed(std::move(session_id));
}

Task<> verify_journal(Journal journal, VerifyOptions options,
                      std::function<void(const Verification&)> report) {
  EvidenceReader reader{journal};
  const TrustedEvidence trusted = co_await reader.trust(options);
  std::set<std::string_view> missing;
  if (trusted.checkpoint) {
    for (const auto& listed : trusted.checkpoint->sessions) missing.insert(listed.first);
  }
  const auto visit = [&](std::string id, AuditCheckpoint::Entry /*entry*/) -> Task<> {
    auto result = co_await verify_among_others(reader, id, trusted);
    if (!result) co_return;
    if (result->damage.empty()) result->damage = co_await index_damage(reader.store(), id);
    missing.erase(id);
    report(*result);
  };
  co_await reader.for_each(std::nullopt, visit);
  for (const std::string_view id : missing) report(removed(std::string{id}));
}

Task<std::string> export_session(Journal journal, std::string session_id, std::size_t max_bytes) {
  EvidenceReader reader{journal};
  const VerifyOptions own_keys;
  const TrustedEvidence trusted = co_await reader.trust(own_keys);
  ExportWriter writer{session_id, max_bytes};
  const auto session = co_await reader.read(session_id, &writer);
  if (!session) throw_not_found(session_id);
  co_return co_await blocking([&] {
    if (const std::string damage = verify(*session, trusted).damage; !damage.empty()) {
      throw ExportRefused{ExportRefused::Cause::damaged,
                          fmt::format("the session {} is damaged: {}; compare it with a backup",
                                      session_id, damage)};
    }
    return writer.finish(session->signatures, reader.signer().key());
  });
}

}  // namespace tenter
