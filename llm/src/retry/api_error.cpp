#include "retry/api_error.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <iomanip>
#include <sstream>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "retry/size_errors.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Kind = ModelError::Kind;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t max_quoted_characters = 500;
constexpr std::size_t max_read_bytes = 16'384;

constexpr std::array exhausted_budget_signs{"insufficient_quota", "enforced_spend_limit_reached"};
/// Groq refuses a call that its own model got wrong. The next may be right.
constexpr std::array malformed_call_signs{"tool_use_failed", "output_parse_failed"};
constexpr std::array bad_request_signs{"invalid_request_error", "authentication_error",
                                       "permission_error",      "not_found_error",
                                       "billing_error",         "invalid_prompt"};
constexpr std::array overload_signs{"overload",     "rate_limit", "rate limit", "unavailable",
                                    "server_error", "api_error",  "slow_down",  "capacity"};

struct ErrorBody {
  unsigned status = 0;
  std::string message;
  std::string words;
  std::string parameter;
  /// Gemini's, such as `13s`.
  std::string retry_delay;

  [[nodiscard]] bool shows_any(std::span<const char* const> signs) const {
    return std::ranges::any_of(
        signs, [&](const char* sign) { return words.find(sign) != std::string::npos; });
  }
};

std::string for_matching(std::string_view text) {
  std::string words = boost::to_lower_copy(to_utf8(std::string{head_of(text, max_read_bytes)}));
  std::ranges::replace(words, '\n', ' ');
  return words;
}

ErrorBody read_error(std::string_view body);
ErrorBody read_error(const json::object& body);

/// OpenRouter says only "Provider returned error", and has the provider's own words inside.
void add_wrapped_cause(const json::object& metadata, ErrorBody& error) {
  const json::object* parsed = object_in(metadata, "raw");
  const ErrorBody cause = parsed ? read_error(*parsed) : read_error(string_in(metadata, "raw"));
  if (cause.message.empty()) return;
  error.message = preview(error.message + ": " + cause.message, 2 * max_quoted_characters);
  error.words += ' ' + cause.words;
  if (error.parameter.empty()) error.parameter = cause.parameter;
  if (error.retry_delay.empty()) error.retry_delay = cause.retry_delay;
}

std::string_view retry_delay_in(const json::object& error) {
  const json::array* details = array_in(error, "details");
  if (!details) return {};
  for (const json::value& detail : *details) {
    if (detail.is_object() && detail.get_object().contains("retryDelay"))
      return head_of(string_in(detail.get_object(), "retryDelay"), max_quoted_characters);
  }
  return {};
}

/// Servers wrap the error in `error`, put a string there, or leave the wrapper out.
ErrorBody read_error(const json::object& body) {
  const json::object* wrapped = object_in(body, "error");
  const json::object& error = wrapped ? *wrapped : body;
  const json::object* details = object_in(error, "details");

  std::string message{string_in(error, "message")};
  if (message.empty()) message = string_in(body, "error");
  if (message.empty()) message = json::serialize(error);

  auto status = integer_in(error, "status_code").value_or(integer_in(error, "code").value_or(0));
  const std::string_view code = string_in(error, "code");
  std::from_chars(code.data(), code.data() + code.size(), status);

  ErrorBody read{
      .status = status >= 400 && status < 600 ? static_cast<unsigned>(status) : 0,
      .message = preview(message, max_quoted_characters),
      .words = for_matching(fmt::format("{} {} {} {}", code, string_in(error, "type"),
                                        details ? string_in(*details, "error_code") : "", message)),
      .parameter = for_matching(string_in(error, "param")),
      .retry_delay = std::string{retry_delay_in(error)}};
  if (const json::object* metadata = object_in(error, "metadata"))
    add_wrapped_cause(*metadata, read);
  return read;
}

ErrorBody read_error(std::string_view body) {
  body = trimmed(head_of(body, max_read_bytes));
  boost::system::error_code not_json;
  const json::value parsed = json::parse(body, not_json);
  const json::array* list = parsed.if_array();  // Gemini sends a list of one.
  const json::object* object = (list && !list->empty() ? list->front() : parsed).if_object();
  if (object) return read_error(*object);
  return {.message = preview(body, max_quoted_characters), .words = for_matching(body)};
}

bool overflows(const ErrorBody& error) {
  // One request is above the tokens of a whole minute, so no wait would help.
  if (error.status == 429 && error.words.find("request too large") != std::string::npos &&
      stated_context_size(error.words))
    return true;
  if (error.status == 401 || error.status == 402 || error.status == 429) return false;
  return says_context_overflow(error.status == 413 ? "request_too_large " + error.words
                                                   : error.words);
}

Kind classify(const ErrorBody& error, std::optional<bool> should_retry) {
  if (error.shows_any(malformed_call_signs)) return Kind::transient;
  if (overflows(error)) return Kind::context_overflow;
  if (should_retry) return *should_retry ? Kind::transient : Kind::permanent;
  if (error.shows_any(exhausted_budget_signs)) return Kind::permanent;
  if (error.status == 0)
    return error.shows_any(bad_request_signs) ? Kind::permanent : Kind::transient;
  const bool passes =
      error.status == 408 || error.status == 409 || error.status == 429 || error.status >= 500;
  return passes ? Kind::transient : Kind::permanent;
}

std::string remedy_for(const ErrorBody& error, Kind kind, std::string_view key_variable) {
  if (kind == Kind::context_overflow) {
    return "; the conversation no longer fits, so split the task or use a larger context";
  }
  if (error.shows_any(exhausted_budget_signs)) return "; check the account's balance and limits";
  if (error.status == 401 || error.status == 403) {
    return fmt::format("; check the key in {} and that it belongs to this server", key_variable);
  }
  if (error.status == 404) return "; check the model's name, and the base URL's path (often /v1)";
  if (error.status == 407) return "; check the credentials in the proxy variable";
  if (error.status / 100 == 3) return "; redirects are not followed, so give the final base URL";
  return "";
}

Duration as_delay(Seconds delay) {
  return std::chrono::round<Duration>(
      std::clamp<Seconds>(delay, Seconds::zero(), std::chrono::years{1}));
}

/// As in `20ms`, `1m30.5s` or `7 seconds`.
std::optional<Duration> delay_at_start(const std::string& text) {
  static const RE2 part{R"( ?(\d{1,9}(?:\.\d+)?) ?(ms|milli|h|m|s)[a-z]*)"};
  std::optional<Seconds> delay;
  re2::StringPiece rest{text};
  double count = 0;
  for (std::string unit; RE2::Consume(&rest, part, &count, &unit);) {
    if (unit == "h") count *= 3600;
    if (unit == "m") count *= 60;
    if (unit.size() > 1) count /= 1000;
    delay = delay.value_or(Seconds{}) + Seconds{count};
  }
  return delay ? std::optional{as_delay(*delay)} : std::nullopt;
}

std::optional<Duration> stated_delay(const ErrorBody& error) {
  static const RE2 advice{R"((?:try again|retry) (?:in|after) (\d.{0,40}))"};
  std::string text = error.retry_delay;
  if (text.empty()) RE2::PartialMatch(error.words, advice, &text);
  return delay_at_start(text);
}

ServerError classified(ErrorBody error, std::string_view what, const RetryAdvice& advice,
                       std::string_view key_variable) {
  const Kind kind = classify(error, advice.should_retry);
  const std::string quote = error.message.empty() ? "" : fmt::format(" ({})", error.message);
  ServerError result{kind, fmt::format("the model's server {}{}{}", what, quote,
                                       remedy_for(error, kind, key_variable))};
  if (kind == Kind::context_overflow) result.context_tokens = stated_context_size(error.words);
  if (kind == Kind::transient) {
    result.retry_after = advice.retry_after ? advice.retry_after : stated_delay(error);
    result.is_overload = error.status == 429 || error.status >= 500 ||
                         (error.status == 0 && error.shows_any(overload_signs));
  }
  result.status = error.status;
  result.words = std::move(error.words);
  result.parameter = std::move(error.parameter);
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool valid = error == std::errc{} && end == text.data() + text.size() && number >= 0;
  return valid ? std::optional{number} : std::nullopt;
}

std::optional<Seconds> requested_delay(const ResponseHead& head) {
  if (const auto ms = parse_number(head.header("retry-after-ms"))) return Seconds{*ms / 1000};
  const std::string_view value = head.header("retry-after");
  if (const auto seconds = parse_number(value)) return Seconds{*seconds};

  std::istringstream stream{std::string{value}};
  stream.imbue(std::locale::classic());
  std::tm date{};
  if (!(stream >> std::get_time(&date, "%a, %d %b %Y %H:%M:%S GMT"))) return std::nullopt;
  return Seconds{static_cast<double>(::timegm(&date))} -
         std::chrono::system_clock::now().time_since_epoch();
}

}  // namespace

RetryAdvice RetryAdvice::from(const ResponseHead& head) {
  RetryAdvice advice;
  const std::string_view verdict = head.header("x-should-retry");
  if (verdict == "true" || verdict == "false") advice.should_retry = verdict == "true";
  if (const auto delay = requested_delay(head)) advice.retry_after = as_delay(*delay);
  return advice;
}

ServerError error_from_response(unsigned status, std::string_view body, const RetryAdvice& advice,
                                std::string_view key_variable) {
  ErrorBody error = read_error(body);
  error.status = status;
  return classified(std::move(error), fmt::format("answered HTTP {}", status), advice,
                    key_variable);
}

ServerError error_from_event(const json::object& event) {
  return classified(read_error(event), "broke off its reply", {}, "the environment");
}

}  // namespace tenter
