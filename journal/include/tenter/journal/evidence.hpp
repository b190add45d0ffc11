#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/journal/journal.hpp>

// Shows to someone else that a journal's sessions are as Tenter wrote them. docs/evidence.md has
// the formats. These throw `JournalError`, and `std::invalid_argument` for a journal in memory or
// for `VerifyOptions` that cannot be used.

namespace tenter {

/// What a session is held against.
struct VerifyOptions {
  /// One or more Ed25519 public keys, in PEM. A signature by any other key is damage. If this is
  /// empty, the journal's own keys are used, and what others signed is reported as unsigned.
  std::string public_keys;
  /// What `take_checkpoint` gave earlier, if anything.
  std::string checkpoint;
};

/// Records that no known key vouches for.
struct UnsignedRecords {
  enum class Reason {
    /// They are older than the session's first signature, if it has one.
    before_signing,
    /// Their run is under way, or was interrupted.
    unfinished_run,
    /// A fork or an import copied them from a session in which they were not all signed.
    copied,
    unknown_key,
  };

  std::int64_t first = 0;
  std::int64_t last = 0;
  Reason reason = Reason::before_signing;
};

struct Verification {
  /// What has happened to the session since the checkpoint.
  enum class Change { no_checkpoint, unchanged, grown, added, deleted };

  std::string session_id;
  /// How many records verified, and the digest of the last.
  std::int64_t records = 0;
  std::string head;
  /// Empty if the session is intact. Otherwise the fields below may be incomplete.
  std::string damage;
  std::vector<UnsignedRecords> unsigned_records;
  /// The ids of the known keys that signed it.
  std::vector<std::string> keys;
  std::optional<WallTime> deleted;
  /// The session that it is a fork of.
  std::string forked_from;
  Change change = Change::no_checkpoint;

  /// Whether it is intact, and known keys vouch for every record.
  [[nodiscard]] bool is_signed() const { return damage.empty() && unsigned_records.empty(); }
};

/// As `tenter audit --verify --json` prints it.
json::object to_json(const Verification& verification);

/// In PEM: the key that signs now, which is made if there is none, and then the earlier ones.
[[nodiscard]] Task<std::string> public_keys(Journal journal);

/// A signed list of where each session stands: of all, or of one tenant's. Keep it where those who
/// can write the journal cannot.
[[nodiscard]] Task<std::string> take_checkpoint(Journal journal,
                                                std::optional<std::string> tenant = {});

[[nodiscard]] Task<Verification> verify_session(Journal journal, std::string session_id,
                                                VerifyOptions options = {});

/// Reports on each session of the journal, and on each that only the checkpoint has.
[[nodiscard]] Task<> verify_journal(Journal journal, VerifyOptions options,
                                    std::function<void(const Verification&)> report);

/// A session's exact records, secrets included, with their signatures. Refuses a damaged session.
[[nodiscard]] Task<std::string> export_session(Journal journal, std::string session_id);

struct VerifiedExport {
  Verification verification;
  /// These are empty if the export is damaged.
  SessionSummary session;
  AuditTrail trail;
};

/// Needs `options.public_keys`, and no journal. Any fault of `text` is reported as damage. Blocks.
[[nodiscard]] VerifiedExport verify_export(std::string_view text, const VerifyOptions& options,
                                           const AuditFilter& filter = {});

}  // namespace tenter
