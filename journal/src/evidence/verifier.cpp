#include "evidence/verifier.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "signing/signer.hpp"

namespace tenter {
namespace {

using Since = Verification::Change;
using Reason = UnsignedRecords::Reason;
using State = HeadStatement::State;

constexpr std::array<std::string_view, 4> reason_names{"before_signing", "unfinished_run", "copied",
                                                       "unknown_key"};
constexpr std::array<std::string_view, 5> change_names{"", "unchanged", "grown", "added",
                                                       "deleted"};

class Damage : public std::runtime_error {
 public:
  template <class... Values>
  explicit Damage(fmt::format_string<Values...> text, Values&&... values)
      : runtime_error{fmt::format(text, std::forward<Values>(values)...)} {}
};

std::string records_named(std::int64_t first, std::int64_t last) {
  return first == last ? fmt::format("record {}", first)
                       : fmt::format("records {} to {}", first, last);
}

/// Goes through a session's statements in order. Its functions throw `Damage`.
class SessionVerifier {
 public:
  SessionVerifier(const SessionEvidence& session, const TrustedEvidence& trusted,
                  Verification& result)
      : session_{session}, trusted_{trusted}, result_{result} {
    if (!trusted.checkpoint) return;
    const auto& listed = trusted.checkpoint->sessions;
    if (const auto found = listed.find(session.id); found != listed.end())
      earlier_ = &found->second;
    has_checkpoint_ = earlier_ != nullptr || !trusted.checkpoint->tenant;
    is_before_checkpoint_ = earlier_ != nullptr && earlier_->link != no_value;
  }

  void run() {
    note_records();
    if (earlier_) require_head(earlier_->length, earlier_->head, "the checkpoint");
    for (const std::string& line : session_.signatures) take(line);
    if (is_before_checkpoint_)
      throw Damage{"signatures that it had at the checkpoint were removed or replaced"};
    take_tail();
    if (session_.has_broken_seal) throw Damage{"{}", broken_seal};
    if (has_checkpoint_) compare_with_checkpoint();
  }

 private:
  void note_records() {
    std::int64_t sequence = result_.records - std::ssize(session_.stored.records);
    for (const Record& record : session_.stored.records) {
      summarise(record, summary_);
      ++sequence;
      if (is_signed_at_once(record)) signed_at_once_.insert(sequence);
      if (const auto* opened = record.as<record::Opened>())
        result_.forked_from = opened->forked_from;
      if (const auto* deletion = record.as<record::Deleted>()) {
        result_.deleted = record.time;
        heads_.emplace(result_.records - 1, deletion->head);
      }
    }
  }

  /// A deleted session has no digests, but all that name a head at one length must still agree.
  void require_head(std::int64_t length, std::string_view head, std::string_view witness) {
    if (length > result_.records) {
      throw Damage{"it was shortened to {} records, and had {} at {}", result_.records, length,
                   witness};
    }
    const auto stored = session_.digests.find(length);
    const bool agrees = stored != session_.digests.end()
                            ? stored->second == head
                            : heads_.emplace(length, head).first->second == head;
    if (!agrees) throw Damage{"it was rewritten at or before record {}, after {}", length, witness};
  }

  void take(std::string_view text) {
    const auto line = SignedLine::parse(text);
    const auto statement = line ? HeadStatement::parse(line->statement, session_.id) : std::nullopt;
    if (!line || !statement) throw Damage{"a signature was changed"};
    if (statement->previous != link_ || statement->length < covered_)
      throw Damage{"a signature before that of record {} was removed or replaced",
                   statement->length};
    const bool is_known = has_known_signer(*line, statement->length);
    if (statement->state == State::damaged) throw Damage{"it was damaged before it was deleted"};
    require_head(statement->length, statement->head, "its signing");

    if (!statement->vouches()) {
      // A key goes on from its own seal, unless that was broken.
      if (statement->state == State::found && line->key_id == key_id_)
        throw Damage{"it was changed at or before record {}, and then used again",
                     statement->length};
      is_copy_ |= is_known && statement->state == State::copied;
      add_gap(statement->length, is_known && is_copy_ ? Reason::copied : Reason::before_signing);
    } else if (!is_known) {
      add_unsigned(statement->length, Reason::unknown_key);
    }
    covered_ = statement->length;
    state_ = statement->state;
    key_id_ = line->key_id;
    link_ = link_to(line->statement, line->key_id);
    if (earlier_ && link_ == earlier_->link) is_before_checkpoint_ = false;
  }

  /// A checkpoint stands in for a key that was lost before it.
  bool has_known_signer(const SignedLine& line, std::int64_t length) {
    const auto key = trusted_.keys.find(line.key_id);
    if (key == trusted_.keys.end()) {
      if (is_before_checkpoint_ || (!trusted_.are_keys_given && !has_checkpoint_)) return false;
      throw Damage{"record {} is signed by the key {}, which was not given", length,
                   printable_line(preview(line.key_id))};
    }
    if (!line.is_signed_by(key->second))
      throw Damage{"the signature of record {} is not valid", length};
    if (std::ranges::count(result_.keys, key->first) == 0) result_.keys.push_back(key->first);
    return true;
  }

  /// Tenter signs the commit that ends a run, and each commit outside one.
  void take_tail() {
    if (state_ == State::found) throw Damage{"its last signature was removed"};
    if (state_ == State::running && summary_.status != running_status)
      throw Damage{"the end of its last run is not signed"};
    add_gap(result_.records, Reason::before_signing);
  }

  /// For records that no statement vouches for. `first_reason` is for those before all statements.
  void add_gap(std::int64_t last, Reason first_reason) {
    if (last > covered_ && state_ && state_ != State::running)
      throw Damage{"Tenter did not write {}", records_named(covered_ + 1, last)};
    if (state_ == State::running && !could_crash_leave(last))
      throw Damage{"no crash leaves {} unsigned", records_named(covered_ + 1, last)};
    add_unsigned(last, state_ ? Reason::unfinished_run : first_reason);
  }

  /// Whether Tenter would have stored the records up to `last` without a further statement.
  [[nodiscard]] bool could_crash_leave(std::int64_t last) const {
    const auto next = signed_at_once_.upper_bound(covered_);
    return !is_signature_due(covered_, last) && (next == signed_at_once_.end() || *next > last);
  }

  void add_unsigned(std::int64_t last, Reason reason) {
    if (last == covered_) return;
    auto& ranges = result_.unsigned_records;
    if (ranges.empty() || ranges.back().last != covered_ || ranges.back().reason != reason)
      ranges.push_back({covered_ + 1, last, reason});
    ranges.back().last = last;
  }

  /// Whatever Tenter has stored since the checkpoint is signed, or on its way to be.
  void compare_with_checkpoint() {
    const std::int64_t known = earlier_ ? earlier_->length : 0;
    for (const auto& [first, last, reason] : result_.unsigned_records) {
      if (last <= known || reason == Reason::unfinished_run || (!earlier_ && is_copy_)) continue;
      throw Damage{"{} came after the checkpoint, without a signature",
                   records_named(std::max(first, known + 1), last)};
    }
    if (!earlier_) {
      result_.change = Since::added;
    } else if (result_.records == known) {
      result_.change = Since::unchanged;
    } else {
      result_.change = result_.deleted ? Since::deleted : Since::grown;
    }
  }

  const SessionEvidence& session_;
  const TrustedEvidence& trusted_;
  Verification& result_;
  const AuditCheckpoint::Entry* earlier_ = nullptr;
  bool has_checkpoint_ = false;
  /// The statement that the checkpoint names has yet to come.
  bool is_before_checkpoint_ = false;
  bool is_copy_ = false;
  SessionSummary summary_;
  std::set<std::int64_t> signed_at_once_;
  std::map<std::int64_t, std::string_view> heads_;

  // Of the latest statement.
  std::int64_t covered_ = 0;
  std::optional<State> state_;
  std::string_view key_id_;
  std::string link_{no_value};
};

}  // namespace

TrustedEvidence::TrustedEvidence(const VerifyOptions& options,
                                 const std::function<PublicKeys()>& own_keys)
    : keys{options.public_keys.empty() ? own_keys() : parse_public_keys(options.public_keys)},
      are_keys_given{!options.public_keys.empty()} {
  if (!options.checkpoint.empty()) checkpoint = AuditCheckpoint::parse(options.checkpoint, keys);
}

Verification verify(const SessionEvidence& session, const TrustedEvidence& trusted) {
  Verification result{session.id, session.stored.length, session.stored.head,
                      session.stored.damage};
  try {
    if (result.damage.empty()) SessionVerifier{session, trusted, result}.run();
  } catch (const Damage& damage) {
    result.damage = damage.what();
  }
  return result;
}

json::object to_json(const Verification& verification) {
  json::object out{{"session_id", to_utf8(verification.session_id)},
                   {"intact", verification.damage.empty()},
                   {"records", verification.records},
                   {"head", verification.head},
                   {"signed", verification.is_signed()}};
  if (!verification.damage.empty()) {
    out["damage"] = verification.damage;
    return out;
  }
  out["keys"] = json::array(verification.keys.begin(), verification.keys.end());
  json::array& ranges = out["unsigned"].emplace_array();
  for (const auto& [first, last, reason] : verification.unsigned_records) {
    ranges.push_back({{"first", first},
                      {"last", last},
                      {"reason", reason_names.at(static_cast<std::size_t>(reason))}});
  }
  if (verification.deleted) out["deleted"] = iso_timestamp(*verification.deleted);
  if (!verification.forked_from.empty()) out["forked_from"] = to_utf8(verification.forked_from);
  if (verification.change != Since::no_checkpoint)
    out["since_checkpoint"] = change_names.at(static_cast<std::size_t>(verification.change));
  return out;
}

}  // namespace tenter
