#include "signing/signer.hpp"

#include <fmt/compile.h>

#include <tenter/io/strings.hpp>

#include "log/log.hpp"
#include "posix/user_folders.hpp"

namespace tenter {
namespace {

using State = HeadStatement::State;

/// A crash leaves fewer records than this unsigned.
constexpr std::int64_t records_per_signature = 128;

std::string mac_of(std::string_view fields, const SessionRow& row, const PrivateKey& key) {
  fmt::memory_buffer text;
  fmt::format_to(fmt::appender{text}, FMT_COMPILE("{}\n{}\n{}\n{}"), fields, row.length, row.head,
                 row.summary.session_id);
  return key.mac({text.data(), text.size()});
}

bool is_sealed_by(const SessionRow& row, const PrivateKey& key) {
  const std::string_view stored = row.seal;
  const std::size_t space = stored.rfind(' ');
  return space != std::string_view::npos &&
         stored.substr(space + 1) == mac_of(stored.substr(0, space), row, key);
}

void put_seal(const Seal& seal, SessionRow& row, const PrivateKey& key) {
  row.seal.clear();  // The new one fits where the last one was.
  fmt::format_to(std::back_inserter(row.seal), FMT_COMPILE("{} {} {} {:d} {:d}"), key.id(),
                 seal.statements, seal.link, seal.is_running, seal.covers_all);
  const std::string mac = mac_of(row.seal, row, key);
  row.seal.append(" ").append(mac);
}

bool is_unsigned_copy(const Record& record) {
  const auto* forked = record.as<record::Forked>();
  return forked && forked->was_unsigned;
}

/// Empty if nothing names one. The working directory is no place for a key.
std::filesystem::path folder_for(const SigningOptions& options,
                                 const std::filesystem::path& state_folder) {
  if (!options.key_folder.empty()) return absolute(options.key_folder);
  return state_folder.empty() ? state_folder : absolute(signing_keys_in(state_folder));
}

}  // namespace

bool is_signed_at_once(const Record& record) {
  return record.as<record::RunStarted>() || record.as<record::RunFinished>() ||
         record.as<record::Undone>() || record.as<record::Opened>() ||
         record.as<record::Forked>() || record.as<record::Deleted>();
}

bool is_signature_due(std::int64_t before, std::int64_t after) {
  return before / records_per_signature != after / records_per_signature;
}

Seal Seal::parse(std::string_view stored) {
  if (stored.empty()) return {};
  Seal seal;
  seal.key_id = take_field(stored, " ");
  seal.statements = count_in(take_field(stored, " ")).value_or(0);
  seal.link = take_field(stored, " ");
  seal.is_running = take_field(stored, " ") == "1";
  seal.covers_all = take_field(stored, " ") == "1";
  return seal;
}

Signer::Signer(const SigningOptions& options, const std::filesystem::path& state_folder)
    : folder_{folder_for(options, state_folder)},
      is_enabled_{options.enabled},
      is_folder_chosen_{!options.key_folder.empty()} {}

void Signer::note_missing_key(bool is_journal_signed) {
  is_key_lost_ = is_journal_signed;
  // Unsigned records do no harm in a journal that has never had a signature.
  if (!is_enabled_ || is_journal_signed || is_folder_chosen_ || folder_.is_writable()) return;
  is_enabled_ = false;
  must_warn_of_no_key_ = true;
}

bool Signer::signs() {
  if (!is_enabled_ && must_warn_of_no_key_.exchange(false)) {
    log_warning(
        "sessions are stored unsigned, as there is no folder for a signing key; set "
        "TENTER_STATE_DIR or SigningOptions::key_folder to one that this user can write to");
  }
  return is_enabled_;
}

bool Signer::has_key_file() const {
  std::error_code unseen;
  return exists(private_file(), unseen);
}

const PrivateKey& Signer::key() {
  const std::scoped_lock lock{mutex_};
  if (!key_) key_ = folder_.load();
  if (!key_) {
    key_ = folder_.load_or_make();
    if (is_key_lost_) {
      log_warning(
          "the key that signed this journal is not in {}, so a new one was made; give those who "
          "verify it the output of tenter audit --public-key again",
          private_file().parent_path().string());
    }
  }
  if (!std::exchange(is_published_, true)) folder_.publish(key_->public_key());
  return *key_;
}

const PrivateKey* Signer::key_if_any() {
  const std::scoped_lock lock{mutex_};
  try {
    if (!key_) key_ = folder_.load();
  } catch (const JournalError&) {
    return nullptr;
  }
  return key_.get();
}

PublicKeys Signer::public_keys() {
  PublicKeys keys = folder_.public_keys();
  if (const PrivateKey* own = key_if_any()) keys.emplace(own->id(), own->public_key());
  return keys;
}

bool Signer::has_sealed(const SessionRow& row) {
  const PrivateKey* own = key_if_any();
  return own && is_sealed_by(row, *own);
}

void Signer::check_seal(const SessionRow& row, StoredSession& stored) {
  const PrivateKey* own = row.seal.empty() || !stored.damage.empty() ? nullptr : key_if_any();
  if (!own) return;
  const Seal seal = Seal::parse(row.seal);
  if (is_sealed_by(row, *own)) {
    stored.is_authentic = seal.covers_all;
  } else if (seal.key_id == own->id()) {
    stored.damage = broken_seal;
  }
}

Seal SigningBatch::begin_commit(const SessionRow& row, bool is_damaged) {
  if (!signer_.signs()) return {};
  const PrivateKey& key = signer_.key();
  if (row.length == 0) return {.covers_all = true};
  Seal seal = Seal::parse(row.seal);
  if (is_damaged) {
    add_statement(seal, row, State::damaged);
  } else if (!is_sealed_by(row, key)) {
    add_statement(seal, row, State::found);
  }
  return seal;
}

void SigningBatch::end_commit(Seal seal, SessionRow& row, std::span<const Record> records) {
  if (!signer_.signs()) return;
  const std::int64_t before = row.length - std::ssize(records);
  if (std::ranges::any_of(records, is_unsigned_copy)) {
    add_statement(seal, row, State::copied);
  } else if (row.summary.status != running_status) {
    add_statement(seal, row, State::idle);
  } else if (!seal.is_running || std::ranges::any_of(records, is_signed_at_once) ||
             is_signature_due(before, row.length)) {
    add_statement(seal, row, State::running);
  }
  put_seal(seal, row, signer_.key());
}

void SigningBatch::add_copy(SessionRow& row) {
  Seal seal = Seal::parse(row.seal);
  if (!signer_.signs() || seal.covers_all) return;
  const PrivateKey& key = signer_.key();
  if (seal.key_id == key.id() && !is_sealed_by(row, key)) return;  // It stays broken.
  add_statement(seal, row, State::copied);
  put_seal(seal, row, key);
}

void SigningBatch::add_statement(Seal& seal, const SessionRow& row, State state) {
  const HeadStatement statement{row.length, row.head, state, seal.link};
  const std::string& id = row.summary.session_id;
  seal.link = link_to(statements_.emplace_back(statement.text(id)), signer_.key().id());
  seal.is_running = state == State::running;
  seal.covers_all &= statement.vouches();
  signatures_.push_back({id, row.key, ++seal.statements});
}

std::vector<StoredSignature> SigningBatch::sign() {
  if (statements_.empty()) return {};
  std::vector<StoredSignature> signatures = std::exchange(signatures_, {});
  std::vector<std::string> lines = sign_statements(std::exchange(statements_, {}), signer_.key());
  for (std::size_t i = 0; i < lines.size(); ++i) signatures[i].line = std::move(lines[i]);
  return signatures;
}

void SigningBatch::discard() {
  statements_.clear();
  signatures_.clear();
}

}  // namespace tenter
