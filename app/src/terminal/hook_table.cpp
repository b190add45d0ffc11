#include "terminal/hook_table.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "settings/hook_entries.hpp"
#include "terminal/screen.hpp"
#include "terminal/table.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

/// The order in which a run meets them.
std::ptrdiff_t rank_of(const Policy::Entry& entry) {
  using enum Timing;
  static constexpr std::array order{
      session_start,  user_prompt_submit, before_model,   pre_compact,
      post_compact,   after_model,        before_tool,    permission_request,
      before_connect, notification,       subagent_start, subagent_stop,
      before_apply,   after_tool,         stop,           session_end};
  return std::ranges::find(order, entry.hook.timing()) - order.begin();
}

/// A name does not say this. A URL's password and query are left out.
std::string target_of(const ExternalHookSpec& spec) {
  if (spec.type == ExternalHookSpec::Type::http) {
    auto url = boost::urls::parse_uri(spec.target);
    if (!url) return {};
    return boost::urls::url{*url}.remove_userinfo().remove_query().remove_fragment().buffer();
  }
  std::string words = spec.target;
  for (const std::string& word : spec.args.value_or(std::vector<std::string>{}))
    words += ' ' + word;
  return words;
}

std::string_view type_of(const Policy::Entry& entry) {
  if (entry.external) return to_string(entry.external->type);
  return entry.is_builtin ? "builtin" : "c++";
}

json::object to_json(const Policy::Entry& entry) {
  const HookOptions& options = entry.hook.options();
  json::object row{{"timing", to_string(entry.hook.timing())},
                   {"name", entry.hook.name()},
                   {"type", type_of(entry)},
                   {"matcher", options.matcher.empty() ? "*" : options.matcher},
                   {"timeout_ms", options.timeout / 1ms},
                   {"on_failure", std::array{"continue", "block", "ask"}.at(
                                      static_cast<std::size_t>(options.on_failure))},
                   {"async", entry.external && entry.external->async},
                   {"shadow", options.shadow},
                   {"source", to_utf8(entry.source)}};
  if (entry.external) {
    row["event"] = entry.external->event;
    row["runs"] = target_of(*entry.external);
  }
  return row;
}

Row to_row(const Policy::Entry& entry) {
  const json::object fields = to_json(entry);
  const auto text = [&](const char* key) { return std::string{fields.at(key).get_string()}; };
  return {text("timing") + (entry.external ? fmt::format(" ({})", text("event")) : ""),
          text("name"),
          text("type") + (fields.at("async") == true ? ", async" : "") +
              (entry.hook.options().shadow ? ", shadow" : ""),
          text("matcher"),
          short_duration(entry.hook.options().timeout),
          text("on_failure"),
          text("source"),
          entry.external ? preview(text("runs"), 200) : ""};
}

}  // namespace

void print_hooks(const Policy& policy, bool as_json) {
  std::multimap<std::ptrdiff_t, Policy::Entry> chain;
  for (const Policy::Entry& entry : policy.chain()) chain.emplace(rank_of(entry), entry);
  std::vector<Row> rows{
      {"TIMING", "HOOK", "TYPE", "MATCHER", "TIMEOUT", "ON FAILURE", "SOURCE", "RUNS"}};
  for (const auto& [rank, entry] : chain) {
    as_json ? Screen::out().write_json(to_json(entry)) : rows.push_back(to_row(entry));
  }
  if (rows.size() > 1) print_table(rows);
  if (chain.empty()) Screen::err().write("No hooks are set.\n");
}

}  // namespace tenter::app
