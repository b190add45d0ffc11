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

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Kind = ModelError::Kind;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t max_quoted_characters = 500;
/// Anything less is the start of a number such as 128,000.
constexpr std::int64_t smallest_context = 1000;

constexpr std::array overflow_signs{"context_length_exceeded",
                                    "exceed_context_size_error",
                                    "exceeds the context window",
                                    "prompt is too long",
                                    "prompt too long",
                                    "maximum context length",
                                    "maximum prompt length",
                                    "input token count",
                                    "reduce the length of the messages",
                                    "exceed context limit",
                                    "exceeds the available context size"};
/// What stands before the size of the context in those messages.
constexpr std::array<std::string_view, 5> context_size_signs{
    "context length is ", "prompt length is ", " tokens > ", "context size (", "tokens allowed ("};
constexpr std::array exhausted_budget_signs{"insufficient_quota", "enforced_spend_limit_reached"};
constexpr std::array bad_request_signs{"invalid_request_error", "authentication_error",
                                       "permission_error",      "not_found_error",
                                       "billing_error",         "invalid_prompt"};

struct ServerError {
  unsigned status = 0;
  std::string message;
  /// The codes and the message in lower case, for matching.
  std::string signs;

  [[nodiscard]] bool shows_any(std::span<const char* const> candidates) const {
    return std::ranges::any_of(candidates,
                               [&](const char* sign) { return signs.find(sign) != signs.npos; });
  }
};

/// Servers wrap the error in `error`, put a string there, or leave the wrapper out.
ServerError read_error(const json::object& body) {
  const json::object* wrapped = object_in(body, "error");
  const json::object& error = wrapped ? *wrapped : body;
  const json::object* details = object_in(error, "details");

  std::string message{string_in(error, "message")};
  if (message.empty()) message = string_in(body, "error");
  if (message.empty()) message = json::serialize(error);

  auto status = integer_in(error, "status_code").value_or(integer_in(error, "code").value_or(0));
  const std::string_view code = string_in(error, "code");
  std::from_chars(code.data(), code.data() + code.size(), status);

  const std::string signs = fmt::format("{} {} {} {}", code, string_in(error, "type"),
                                        details ? string_in(*details, "error_code") : "", message);
  return {status >= 400 && status < 600 ? static_cast<unsigned>(status) : 0,
          preview(message, max_quoted_characters), boost::algorithm::to_lower_copy(signs)};
}

ServerError read_error(std::string_view body) {
  boost::system::error_code not_json;
  const json::value parsed = json::parse(body, not_json);
  const json::array* list = parsed.if_array();  // Gemini sends a list of one.
  const json::object* object = (list && !list->empty() ? list->front() : parsed).if_object();
  if (object) return read_error(*object);
  const std::string message = preview(trimmed(body), max_quoted_characters);
  return {0, message, boost::algorithm::to_lower_copy(message)};
}

Kind classify(const ServerError& error) {
  if (error.shows_any(exhausted_budget_signs)) return Kind::permanent;
  if (error.status != 429 && error.signs.find("rate_limit") == std::string::npos &&
      error.shows_any(overflow_signs))
    return Kind::context_overflow;
  if (error.status == 0)
    return error.shows_any(bad_request_signs) ? Kind::permanent : Kind::transient;
  const bool passes =
      error.status == 408 || error.status == 409 || error.status == 429 || error.status >= 500;
  return passes ? Kind::transient : Kind::permanent;
}

std::string remedy_for(const ServerError& error, Kind kind, std::string_view key_variable) {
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

std::optional<std::int64_t> stated_context_size(std::string_view message) {
  for (const std::string_view sign : context_size_signs) {
    const auto found = message.find(sign);
    if (found == std::string_view::npos) continue;
    const std::string_view number = message.substr(found + sign.size());
    std::int64_t tokens = 0;
    std::from_chars(number.data(), number.data() + number.size(), tokens);
    if (tokens >= smallest_context) return tokens;
  }
  return std::nullopt;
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
  if (const auto delay = requested_delay(head)) {
    advice.retry_after = std::chrono::ceil<Duration>(
        std::clamp<Seconds>(*delay, Seconds::zero(), std::chrono::years{1}));
  }
  return advice;
}

ModelError error_from_response(unsigned status, std::string_view body, const RetryAdvice& advice,
                               std::string_view key_variable) {
  ServerError error = read_error(body);
  error.status = status;
  Kind kind = classify(error);
  if (advice.should_retry && kind != Kind::context_overflow) {
    kind = *advice.should_retry ? Kind::transient : Kind::permanent;
  }
  const std::string quote = error.message.empty() ? "" : fmt::format(" ({})", error.message);
  ModelError result{kind, fmt::format("the model's server answered HTTP {}{}{}", status, quote,
                                      remedy_for(error, kind, key_variable))};
  result.retry_after = advice.retry_after;
  result.context_tokens = stated_context_size(error.signs);
  return result;
}

ModelError error_from_event(const json::object& event) {
  const ServerError error = read_error(event);
  const Kind kind = classify(error);
  ModelError result{kind, fmt::format("the model's server broke off its reply ({}){}",
                                      error.message, remedy_for(error, kind, "the environment"))};
  result.context_tokens = stated_context_size(error.signs);
  return result;
}

}  // namespace tenter
