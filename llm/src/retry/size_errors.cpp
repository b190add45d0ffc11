#include "retry/size_errors.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include <re2/re2.h>

namespace tenter {
namespace {

/// A smaller number in a message is something else, such as a status.
constexpr std::int64_t min_tokens = 1000;
/// Compaction keeps a fifth of the context free.
constexpr std::int64_t context_per_reply = 5;
constexpr std::int64_t modest_output_cap = 4096;
constexpr std::size_t usual_max_tools = 128;

bool says(const std::string& words, const RE2& expression) {
  return RE2::PartialMatch(words, expression);
}

std::int64_t number_in(std::string digits) {
  std::erase(digits, ',');
  std::int64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::vector<std::int64_t> numbers_in(const std::string& words) {
  static const RE2 number{R"(\b(\d{1,3}(?:,\d{3})+|\d+)\b)"};
  std::vector<std::int64_t> numbers;
  re2::StringPiece rest{words};
  for (std::string digits; RE2::FindAndConsume(&rest, number, &digits);)
    numbers.push_back(number_in(digits));
  return numbers;
}

bool names_output_cap(const std::string& words) {
  static const RE2 cap{
      R"(max(imum)?.?(completion|output|new)?.?tokens?\b.?(:|=|>|is|must|should|value|cannot|exceed|you|\())"
      R"(|max_(\w+_)?tokens|(output|completion).?(tokens?|length|limit)|in the (completion|output))"};
  return says(words, cap);
}

/// Validators call any field "input", and errors call themselves "invalid request".
std::string without_stock_phrases(std::string words) {
  static const RE2 phrase{
      R"(input (validation|should be|value)|invalid.(input|prompt)|extra inputs|"message":|)"
      R"((bad|invalid) request|context (deadline|cancell?ed)|(access|api|auth\w*|bearer) token)"};
  RE2::GlobalReplace(&words, phrase, " ");
  return words;
}

}  // namespace

bool says_context_overflow(const std::string& words) {
  static const RE2 rate{
      R"(rate.?limit|(\bper[ _-]|tokens? ?/ ?)(sec|min|hour|day|week|month)|\b[tr]p[md]\b|quota|)"
      R"(throttl|too many requests|concurren|credits|balance|\b(daily|weekly|monthly|usage|spend\w*) )"
      R"((token )?limit|please wait)"};
  static const RE2 code{"context_length_exceeded|exceed_context_size|request_too_large"};
  static const RE2 context{R"(context.?(length|window|size|limit)|max.?model.?len|n_ctx|上下文)"};
  static const RE2 prompt{
      R"(\b(prompt|inputs?|messages?|conversation|history|payload)\b|输入|)"
      R"((prompt|input).(tokens?|length|too)|request.(body|entity|size|(is )?too|has|exceed))"};
  static const RE2 amount{R"(\b(tokens?|context|sequence length)\b|too_many_tokens|token_limit)"};
  static const RE2 excess{
      R"(exceed|overflow|surpass|too.(long|large|big|many)|(longer|larger|greater|bigger|more) than|)"
      R"(\b(over|above|beyond) (the|its|this|\w+'s|\d)|(not|n't) fit|no room|is full|reduce|shorten|)"
      R"((must|should) (be|have) (<|less|fewer|at most|under|no more|\[)|tokens > \d|limit reached|)"
      R"(max(imum)? (number of )?(context|prompt|input)|context (size|length|window) (is|of) \d|)"
      R"((at most|up to|only|limited to|(maximum|limit) (is|of)) [\d,]+ (input |prompt )?tokens|)"
      R"(context.{0,12}(exhausted|full)|超|过长)"};
  static const RE2 one_field{
      R"((tools?|functions?|messages|input|content)(\[\d|\.\d)|(tool|function).?(name|call.id|desc))"};
  static const RE2 other_part{
      R"(\b(tools|functions|schema|images?|array|stop|cache_control|headers?|logprobs|timeout)\b)"};

  if (says(words, rate)) return false;
  if (says(words, code)) return true;
  const std::string text = without_stock_phrases(words);
  if (!says(text, excess)) return false;
  if (names_output_cap(text) && !says(text, prompt)) return false;
  if (says(text, context)) return true;
  if (says(text, one_field)) return false;
  if (says(text, other_part)) return says(text, prompt) && says(text, amount);
  return says(text, prompt) || says(text, amount);
}

std::optional<std::int64_t> stated_context_size(const std::string& words) {
  static const RE2 compared{R"((?:\d(?: tokens)? >|<=|\[1,) ?(\d[\d,]*))"};
  static const RE2 named{
      R"((?:context.(?:length|window|size)|prompt length is|model.len|tokens allowed|limit))"
      R"([^\d.,]{0,12}(\d[\d,]*))"};
  for (const RE2* expression : {&compared, &named}) {
    std::string digits;
    if (RE2::PartialMatch(words, *expression, &digits) && number_in(digits) >= min_tokens)
      return number_in(digits);
  }
  return std::nullopt;
}

std::optional<std::int64_t> stated_output_cap(const std::string& words, std::int64_t sent) {
  if (!names_output_cap(words) || words.find("budget_tokens") != std::string::npos)
    return std::nullopt;
  std::optional<std::int64_t> cap;
  for (const std::int64_t number : numbers_in(words)) {
    if (number >= min_tokens && number < sent) cap = std::max(cap.value_or(0), number);
  }
  return cap;
}

std::optional<std::int64_t> output_cap_that_leaves_room(const std::string& words,
                                                        std::int64_t sent) {
  if (!names_output_cap(words) || std::ranges::count(numbers_in(words), sent) == 0)
    return std::nullopt;
  const auto context = stated_context_size(words);
  const std::int64_t cap =
      context ? *context / context_per_reply : std::max(sent / 2, modest_output_cap);
  return cap < sent ? std::optional{cap} : std::nullopt;
}

std::optional<std::size_t> stated_max_tools(const std::string& words, std::size_t sent) {
  static const RE2 too_many{
      R"(\b(tools|functions)['"`]?[ :].{0,40}(too long|too many|maximum|at most|limit|exceed)|)"
      R"((too many|number of|(maximum|at most|more than|up to)( of)? \d+) (tools|functions))"};
  static const RE2 stated{R"((?:max|at most|limit|more than|up to)\D{0,30}(\d+))"};
  if (!says(words, too_many)) return std::nullopt;
  std::size_t most = usual_max_tools;
  RE2::PartialMatch(words, stated, &most);
  return most > 0 && most < sent ? std::optional{most} : std::nullopt;
}

}  // namespace tenter
