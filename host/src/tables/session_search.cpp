#include "tables/session_search.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "store/chain.hpp"
#include "tables/host_tables.hpp"
#include "tables/rows.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_text_bytes = 500;
constexpr std::size_t sessions_per_read = 500;
constexpr int max_reads = 20;

std::string searched_text(const HostedSession& session) {
  const std::string_view workspace = session.workspace;
  std::string text = session.key.id;
  append_line(text, session.title);
  append_line(text, workspace.substr(workspace.rfind('/') + 1));
  for (const auto& [key, value] : session.metadata) append_line(text, value);
  if (session.last_run) append_line(text, session.last_run->error);
  return to_nfc(to_utf8(std::move(text)));
}

/// Not SQL's `LIKE`, which in SQLite knows the cases of ASCII letters only.
class SessionMatcher {
 public:
  explicit SessionMatcher(const SessionFilter& filter) : last_run_{filter.last_run} {
    RE2::Options options;
    options.set_literal(true);
    options.set_case_sensitive(false);
    const std::string text = to_nfc(to_utf8(filter.text));
    for (std::string_view rest = text; !rest.empty();) {
      const std::string word{take_field(rest, " \t\r\n")};
      if (!word.empty()) words_.emplace_back(word, options);
    }
  }

  [[nodiscard]] bool matches(const HostedSession& session) const {
    if (last_run_ && (!session.last_run || session.last_run->status != *last_run_)) return false;
    if (words_.empty()) return true;
    const std::string text = searched_text(session);
    return std::ranges::all_of(words_,
                               [&](const RE2& word) { return RE2::PartialMatch(text, word); });
  }

 private:
  std::optional<RunStatus> last_run_;
  std::deque<RE2> words_;
};

}  // namespace

Task<Page<HostedSession>> search_sessions(HostTables& tables, std::string tenant, PageQuery page,
                                          SessionFilter filter) {
  if (!filter.last_run && filter.text.empty())
    co_return co_await tables.sessions(std::move(tenant), std::move(page), filter.status,
                                       std::move(filter.metadata));
  if (filter.text.size() > max_text_bytes)
    throw std::invalid_argument{"the text to search for is over 500 bytes; give a few words"};
  const Cursor checked{page, 0};
  const SessionMatcher matcher = co_await computing([&] { return SessionMatcher{filter}; });

  Page<HostedSession> found{.next = page.after};
  for (int reads = 0; reads < max_reads; ++reads) {
    const PageQuery query{found.next, sessions_per_read};
    auto read = co_await tables.sessions(tenant, query, filter.status, filter.metadata);
    co_await computing([&] {
      for (HostedSession& session : read.items) {
        if (matcher.matches(session)) found.items.push_back(std::move(session));
      }
    });
    found.next = std::move(read.next);
    if (found.next.empty() || found.items.size() > page.limit) break;
  }
  if (found.items.size() > page.limit) {
    found.items.resize(page.limit);
    const HostedSession& last = found.items.back();
    found.next = Cursor::text_of(ticks_of(last.created), last.key.id);
  }
  co_return found;
}

}  // namespace tenter
