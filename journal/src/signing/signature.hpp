#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "signing/keys.hpp"

// What is signed, and how it is written. docs/reference/evidence.md has the format.

namespace tenter {

/// Stands for a field that has no value.
inline constexpr std::string_view no_value = "-";

/// Nothing unless `digits` are a number as Tenter writes one, with no sign and no leading zero.
std::optional<std::int64_t> count_in(std::string_view digits);

/// Gives a line for each statement: `STATEMENT KEY PATH SIGNATURE`. The statements are the leaves
/// of a Merkle tree, so that one signature serves many.
std::vector<std::string> sign_statements(std::span<const std::string> statements,
                                         const PrivateKey& key);

/// The parts of such a line, which must outlive this.
struct SignedLine {
  static std::optional<SignedLine> parse(std::string_view line);

  [[nodiscard]] bool is_signed_by(const PublicKey& key) const;

  std::string_view statement;
  std::string_view key_id;
  std::string_view path;
  std::string_view signature;
};

/// By which the session's next statement, or a checkpoint, refers to this one.
std::string link_to(std::string_view statement, std::string_view key_id);

/// A statement of where a session stands.
struct HeadStatement {
  enum class State {
    /// These two vouch for the records since the previous statement. Only after `running` may
    /// records follow that have no statement yet.
    running,
    idle,
    /// These two vouch for nothing: the key found the session so, or made it as a copy.
    found,
    copied,
    /// The key found the session damaged, and was about to delete the records that showed it.
    damaged,
  };

  static std::optional<HeadStatement> parse(std::string_view statement, std::string_view session);

  [[nodiscard]] std::string text(std::string_view session) const;
  [[nodiscard]] bool vouches() const { return state == State::running || state == State::idle; }

  std::int64_t length = 0;
  std::string_view head;
  State state = State::idle;
  /// The link to the previous statement.
  std::string_view previous;
};

/// Adds a last line that signs all of `text`, whose lines each end with a line break.
std::string signed_file(std::string text, const PrivateKey& key);

/// The lines before that one. A byte order mark, carriage returns and blank lines do not count.
/// Throws `std::runtime_error` unless one of `keys` has signed them. `name` is for its message.
std::vector<std::string_view> lines_of_signed_file(std::string_view text, const PublicKeys& keys,
                                                   std::string_view name);

}  // namespace tenter
