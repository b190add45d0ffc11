#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/journal/journal.hpp>

// Shows to someone else that a journal's sessions are as Tenter wrote them.
// docs/reference/evidence.md has the formats. These throw `JournalError`, also for a damaged
// checkpoint; and `std::invalid_argument` for a journal in memory, or for public keys that are
// none.

namespace tenter {

/// What a session is held against.
struct VerifyOptions {
  /// One or more Ed25519 public keys, in PEM. A signature by any other key is damage, unless
  /// the checkpoint covers it. If this is empty, the journal's own keys are used, and what others
  /// signed is reported as unsigned.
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

/// What the journal's key folder has. Only a run should make a key for a journal that is signed.
struct KeyStatus {
  /// Empty if there is no place for one.
  std::filesystem::path file;
  bool exists = false;
  bool is_journal_signed = false;
  /// The folder's present key, or an earlier one, has signed in this journal.
  bool has_signed_here = false;
};

/// Makes no key.
[[nodiscard]] Task<KeyStatus> key_status(Journal journal);

/// A signed list of where each session stands: of all, or of one tenant's. Keep it where those who
/// can write the journal cannot.
[[nodiscard]] Task<std::string> take_checkpoint(Journal journal,
                                                std::optional<std::string> tenant = {});

[[nodiscard]] Task<Verification> verify_session(Journal journal, std::string session_id,
                                                VerifyOptions options = {});

/// Reports on each session of the journal, and on each that only the checkpoint has.
[[nodiscard]] Task<> verify_journal(Journal journal, VerifyOptions options,
                                    std::function<void(const Verification&)> report);

/// What is wrong with a session by the journal's own keys, or nothing. A record that cannot be
/// understood counts too.
[[nodiscard]] Task<std::string> find_damage(Journal journal, std::string session_id);

/// Its message tells of the session alone, and nothing of the store.
struct ExportRefused : JournalError {
  enum class Cause { damaged, too_large };

  ExportRefused(Cause why, const std::string& message)
      : JournalError{Kind::unusable, message}, cause{why} {}

  Cause cause;
};

inline constexpr std::size_t max_export_bytes = std::size_t{2} << 30U;

/// A session's exact records, secrets included, with their signatures. Throws `ExportRefused`.
[[nodiscard]] Task<std::string> export_session(Journal journal, std::string session_id,
                                               std::size_t max_bytes = max_export_bytes);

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
