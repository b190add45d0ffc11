#include "loop/change_judges.hpp"

#include <mutex>

#include <fmt/format.h>

#include <tenter/tools/git.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "core/context_data.hpp"
#include "permission/rule_book.hpp"
#include "snapshots/net_change.hpp"

namespace tenter {
namespace {

/// Reads the session's history when it is first asked. Any thread may call it.
std::function<Original(const Change&)> originals_for(const Store& locked, std::string session,
                                                     bool are_on_record) {
  struct History {
    Store store;
    std::string session;
    std::once_flag is_read;
    Originals originals;
  };
  return [history = std::make_shared<History>(Store{locked.folder(), locked.workspace()},
                                              std::move(session)),
          are_on_record](const Change& change) {
    Store& store = history->store;
    std::call_once(history->is_read, [&] {
      auto sets = load_change_sets(store.folder(), history->session);
      if (are_on_record && !sets.empty()) sets.pop_back();
      history->originals = originals_in(store, sets);
    });
    const auto known = history->originals.find(change.path());
    const Change::Version& now = change.before();
    const bool is_sessions =
        known != history->originals.end() && known->second.latest.exists() == now.exists() &&
        (now.file.empty() || store.has_bytes_of(now.file, known->second.latest));
    if (!is_sessions) return Original{now.exists(), {}, now};
    Original original = known->second.original;
    if (lstat_of(original.version.file).st_mode == 0) original.version.file.clear();
    return original;
  };
}

Rejection rejection_by(const PermissionRule& rule) {
  return {"rule:" + rule.text(),
          fmt::format("The rule {} denies this. Do without it, or ask the user.", rule.text())};
}

}  // namespace

Task<std::vector<Rejection>> rejections_by_rules(const PermissionGuard& guard, Invocation call,
                                                 std::span<const Change> changes,
                                                 std::int64_t started) {
  const auto& book = detail::RuleBook::of(guard);
  std::vector<Rejection> rejections;
  if (changes.empty() || !book.restricts_editing()) co_return rejections;
  const std::filesystem::path root = call.workspace();
  const auto rule_for = [&](const Change& change) { return book.rule_denying(change, root); };

  const std::vector<Change> stored = co_await uncancellable(stored_in_git(call, changes, rule_for));
  if (!stored.empty()) {
    Rejection& all = rejections.emplace_back(rejection_by(*rule_for(stored.front())));
    all.reason.insert(0, fmt::format("It gives git another {}. ", stored.front().path()));
    std::ranges::transform(changes, std::back_inserter(all.paths), &Change::path);
    co_return rejections;
  }

  std::map<const PermissionRule*, std::vector<const Change*>> caught;
  co_await slow_blocking([&] {
    for (const Change& change : changes) {
      if (const PermissionRule* rule = rule_for(change)) caught[rule].push_back(&change);
    }
  });
  for (const auto& [rule, suspects] : caught) {
    const auto gits = co_await uncancellable(checked_out(call, changes, suspects, started));
    Rejection& rejection = rejections.emplace_back(rejection_by(*rule));
    for (const Change* change : suspects) {
      if (!std::ranges::binary_search(gits, change->path()))
        rejection.paths.push_back(change->path());
    }
  }
  co_return rejections;
}

ApplyContext apply_context(const Judgement& judgement, std::vector<Change> changes,
                           std::int64_t started, const Store& store, std::string session,
                           bool are_on_record) {
  return detail::ApplyData::context_of(judgement.call,
                                       {std::move(changes), judgement.hooks_question, started,
                                        originals_for(store, std::move(session), are_on_record)});
}

}  // namespace tenter
