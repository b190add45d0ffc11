#include "signing/signer.hpp"

#include <fmt/compile.h>

#include <tenter/io/strings.hpp>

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

}  // namespace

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
    : folder_{absolute(options.key_folder.empty() ? signing_keys_in(state_folder)
                                                  : options.key_folder)},
      is_enabled_{options.enabled} {}

const PrivateKey& Signer::key() {
  const std::scoped_lock lock{mutex_};
  if (!key_) key_ = folder_.load_or_make();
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

Seal SigningBatch::begin_commit(const SessionRow& row) {
  if (!signer_.is_enabled()) return {};
  const PrivateKey& key = signer_.key();
  if (row.length == 0) return {.covers_all = true};
  Seal seal = Seal::parse(row.seal);
  if (!is_sealed_by(row, key)) add_statement(seal, row, State::found);
  return seal;
}

void SigningBatch::end_commit(Seal seal, SessionRow& row, std::span<const Record> records) {
  if (!signer_.is_enabled()) return;
  const auto is_undo = [](const Record& record) { return record.as<record::Undone>() != nullptr; };
  const std::int64_t before = row.length - std::ssize(records);
  if (std::ranges::any_of(records, is_unsigned_copy)) {
    add_statement(seal, row, State::copied);
  } else if (row.summary.status != running_status) {
    add_statement(seal, row, State::idle);
  } else if (!seal.is_running || std::ranges::any_of(records, is_undo) ||
             row.length / records_per_signature != before / records_per_signature) {
    add_statement(seal, row, State::running);
  }
  put_seal(seal, row, signer_.key());
}

void SigningBatch::add_copy(SessionRow& row) {
  Seal seal = Seal::parse(row.seal);
  if (!signer_.is_enabled() || seal.covers_all) return;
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
