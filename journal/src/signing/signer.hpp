#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "signing/signature.hpp"
#include "store/chain.hpp"

// A signature costs about a fifth of a step, so heads are signed when a run starts and ends, and
// now and then during a long one. Every commit is sealed with a MAC instead. That is how the next
// writer, after a crash too, tells Tenter's unsigned records from forged ones before it signs.

namespace tenter {

inline constexpr std::string_view broken_seal = "its records are not those that Tenter stored";

/// Whether the commit that has this record comes with a statement, even during a run.
bool is_signed_at_once(const Record& record);
/// Whether a run that grows from `before` to `after` records gets a statement on the way.
bool is_signature_due(std::int64_t before, std::int64_t after);

/// A row's `seal`, without its MAC.
struct Seal {
  /// Empty if the session has never been signed.
  std::string key_id;
  /// How many statements the session has, and the link to the last.
  std::int64_t statements = 0;
  std::string link{no_value};
  /// That statement says `running`.
  bool is_running = false;
  /// Every record of the session was sealed by this key.
  bool covers_all = false;

  static Seal parse(std::string_view stored);
};

/// A store's keys. Any thread may use it, and its functions block.
class Signer {
 public:
  /// The keys are in `state_folder` unless the options name a folder.
  Signer(const SigningOptions& options, const std::filesystem::path& state_folder);

  /// The store calls this before its first commit, if there is no key yet.
  void note_missing_key(bool is_journal_signed);
  /// Whether commits are signed.
  bool signs();
  [[nodiscard]] bool has_key_file() const;
  [[nodiscard]] std::filesystem::path private_file() const { return folder_.private_file(); }
  /// Makes one if there is none. Throws `JournalError`.
  const PrivateKey& key();
  /// Null if there is none that can be read. Reading a journal needs no key.
  const PrivateKey* key_if_any();
  /// The present one and the earlier ones.
  PublicKeys public_keys();

  /// Whether our key has sealed the row as it stands.
  bool has_sealed(const SessionRow& row);
  /// Sets `is_authentic`; or `damage`, if our seal on the row is broken.
  void check_seal(const SessionRow& row, StoredSession& stored);

 private:
  KeyFolder folder_;
  bool is_enabled_;
  bool is_folder_chosen_;
  bool is_key_lost_ = false;
  std::atomic<bool> must_warn_of_no_key_ = false;
  std::mutex mutex_;
  std::unique_ptr<const PrivateKey> key_;
  bool is_published_ = false;
};

/// A row of the table `signatures`.
struct StoredSignature {
  std::string session_id;
  std::int64_t session_key = 0;
  std::int64_t number = 0;
  std::string line;
};

/// Seals the commits of one transaction, and signs their heads together.
class SigningBatch {
 public:
  explicit SigningBatch(Signer& signer) : signer_{signer} {}

  /// Call this before `row` is extended, and give its result to `end_commit` afterwards. That
  /// brings `row.seal` up to date.
  /// `is_damaged` is for a deletion, which would otherwise hide that.
  Seal begin_commit(const SessionRow& row, bool is_damaged = false);
  void end_commit(Seal seal, SessionRow& row, std::span<const Record> records);
  /// For a row that an import copies: says so, unless it is signed from its first record.
  void add_copy(SessionRow& row);

  /// Gives what must be stored in the same transaction, and starts afresh.
  std::vector<StoredSignature> sign();
  void discard();

 private:
  void add_statement(Seal& seal, const SessionRow& row, HeadStatement::State state);

  Signer& signer_;
  std::vector<std::string> statements_;
  std::vector<StoredSignature> signatures_;
};

}  // namespace tenter
