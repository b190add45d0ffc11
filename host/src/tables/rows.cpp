#include "tables/rows.hpp"

#include <fmt/format.h>

#include "records/release_1.hpp"
#include "text/json_text.hpp"

namespace tenter {

Usage usage_in(const json::object& stored) {
  const auto count = [&](std::string_view name) { return integer_in(stored, name).value_or(0); };
  Usage usage{count("input_tokens"), count("output_tokens"), count("cached_tokens"),
              count("cache_write_tokens")};
  if (const auto* cost = stored.if_contains("cost_usd"))
    usage.cost = from_dollars(cost->to_number<double>());
  return usage;
}

std::optional<RunResult> result_in(std::string_view text) {
  const auto stored = parse_object(text);
  if (!stored) return std::nullopt;
  RunResult result{.session_id = std::string{string_in(*stored, "session_id")},
                   .text = std::string{string_in(*stored, "text")},
                   .steps = static_cast<int>(integer_in(*stored, "steps").value_or(0)),
                   .error = std::string{string_in(*stored, "error")}};
  result.reason = parse_end_reason(string_in(*stored, "reason"))
                      .value_or(reason_for_status(string_in(*stored, "status")));
  result.status = status_of(result.reason);
  result.usage = usage_in(stored->at("usage").as_object());
  if (const auto* output = stored->if_contains("output")) result.output.emplace(*output);
  result.message_id = integer_in(*stored, "message_id").value_or(0);
  return result;
}

void throw_no_session() {
  throw HostError{HostError::Kind::not_found,
                  "there is no such session; list the sessions to find its id"};
}

void throw_key_reused(std::string_view what) {
  throw HostError{
      HostError::Kind::conflict,
      fmt::format("this idempotency key was used for another {0}; give each {0} its own", what),
      {},
      "key_reused"};
}

Cursor::Cursor(const PageQuery& page, std::int64_t start) : time{start} {
  constexpr std::size_t max_page = 1000;
  if (page.limit < 1 || page.limit > max_page)
    throw std::invalid_argument{fmt::format("a page's limit is from 1 to {}", max_page)};
  if (page.after.empty()) return;
  const char* end = page.after.data() + page.after.size();
  const auto [rest, error] = std::from_chars(page.after.data(), end, time);
  if (error != std::errc{} || *rest != '-')
    throw std::invalid_argument{R"("after" must be the "next" of the page before)"};
  id.assign(rest + 1, end);
}

}  // namespace tenter
