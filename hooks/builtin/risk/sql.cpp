#include "risk/sql.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

namespace tenter::risk {
namespace {

using shell::one_of;

/// In upper case, with one blank between words, `?` for each string, and no comments.
std::string skeleton_of(std::string_view text) {
  std::string skeleton;
  while (!text.empty()) {
    const char c = text.front();
    const bool is_client_command =
        shell::holds("\\.", c) && (skeleton.empty() || skeleton.ends_with(';'));
    if (text.starts_with("--") || is_client_command) {
      take_field(text, "\n");
    } else if (text.starts_with("/*")) {
      text.remove_prefix(std::min(text.find("*/"), text.size() - 2) + 2);
    } else if (text.remove_prefix(1); shell::holds("'\"", c)) {
      take_field(text, {&c, 1});
      skeleton += '?';
    } else if (!shell::holds(" \t\r\n", c)) {
      skeleton += c;
    } else if (!skeleton.empty() && !shell::holds(" ;", skeleton.back())) {
      skeleton += ' ';
    }
  }
  return boost::algorithm::to_upper_copy(skeleton);
}

bool is_destructive(std::string_view statement) {
  if (one_of(statement,
             "DROP TABLE *|DROP DATABASE *|DROP SCHEMA *|DROP KEYSPACE *|DROP OWNED *|DROP USER *|"
             "DROP MEASUREMENT *|DROP TABLESPACE *|DROP * CASCADE|TRUNCATE *|"
             "MATCH (*) DETACH DELETE *|ALTER TABLE * DROP COLUMN *|ALTER TABLE * DROP PARTITION *|"
             "USE * DROP *"))
    return true;
  return one_of(statement, "DELETE FROM *|UPDATE * SET *") &&
         (!shell::holds(statement, " WHERE") ||
          one_of(statement, "* WHERE 1=1|* WHERE 1 = 1|* WHERE 1|* WHERE TRUE"));
}

}  // namespace

bool destroys_data(std::string_view text) {
  const std::string skeleton = skeleton_of(text);
  bool destroys = false;
  bool destroyed_before_transaction = false;
  bool in_transaction = false;
  for (std::string_view rest = skeleton; !rest.empty();) {
    const std::string_view statement = trimmed(take_field(rest, ";"));
    if (one_of(statement, "BEGIN|BEGIN TRANSACTION")) {
      in_transaction = true;
      destroyed_before_transaction = destroys;
    } else if (one_of(statement, "COMMIT*|ROLLBACK") && std::exchange(in_transaction, false)) {
      if (statement == "ROLLBACK") destroys = destroyed_before_transaction;
    } else {
      destroys |= is_destructive(statement);
    }
  }
  return destroys;
}

}  // namespace tenter::risk
