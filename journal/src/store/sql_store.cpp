#include "store/sql_store.hpp"

#include <algorithm>
#include <random>

#include "async/scope_exit.hpp"

namespace tenter {
namespace {

/// No compression makes it small.
std::string trial_text() {
  std::string text(trial_write_bytes, ' ');
  std::minstd_rand random{std::random_device{}()};
  std::ranges::generate(text, [&] { return static_cast<char>('a' + random() % 26); });
  return text;
}

}  // namespace

Task<bool> SqlStore::can_write() {
  // No session has the key 0.
  constexpr std::string_view clear = "DELETE FROM records WHERE session = 0";
  constexpr std::string_view fill =
      "INSERT INTO records VALUES (0, 0, ?1, '') ON CONFLICT DO NOTHING";
  if (!has_failed_to_write_) co_return true;
  if (is_trying_to_write_.exchange(true)) co_return false;
  const ScopeExit trial{[this] { is_trying_to_write_ = false; }};
  try {
    co_await execute({}, {Statement{clear}, Statement{fill, trial_text()}});
    co_await execute({}, {Statement{clear}});
  } catch (const JournalError&) {
    co_return false;
  }
  has_failed_to_write_ = false;
  co_return true;
}

}  // namespace tenter
