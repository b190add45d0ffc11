#include "providers/quirks.hpp"

#include <array>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include "retry/size_errors.hpp"

namespace tenter {
namespace {

/// A gateway hides the provider's host, and may rename its models, so most quirks are also learnt
/// from a refusal. A wrong guess costs one request: only what led to a reply is remembered.
struct Rule {
  bool Quirks::* quirk;
  std::string_view apis;
  /// Expressions for "HOST MODEL" and for a refusal, both in lower case. Null matches nothing.
  const char* known_for;
  const char* refusal;
  bool value = true;
};

constexpr const char* openai_host = R"(^api\.openai\.com )";

// clang-format off
constexpr auto rules = std::to_array<Rule>({
    // OpenAI's reasoning models take tools only through Responses, and only the cap's new name.
    {&Quirks::needs_responses, "chat", openai_host,
     R"(\b(use|only|requires?|switch)\b.{0,40}(/responses|responses (api|endpoint))|)"
     R"(not (supported|accessible).{0,80}/chat/completions)"},
    {&Quirks::needs_max_completion_tokens, "chat", openai_host, "use .?max_completion_tokens"},
    {&Quirks::takes_cache_key, "chat responses", openai_host, nullptr},
    // Its other models have no reasoning to encrypt.
    {&Quirks::refuses_encrypted_reasoning, "responses", nullptr,
     R"(encrypted.content.{0,40}(not |un)supported|(not |un)support.{0,60}encrypted.content|)"
     R"(['"`=]include\b)"},

    // Claude caches only what is marked, also through OpenRouter. Strict servers refuse the mark.
    {&Quirks::takes_cache_control, "messages", "", nullptr},
    {&Quirks::takes_cache_control, "chat", R"( ~?anthropic/|^openrouter\.ai .*claude)", nullptr},
    {&Quirks::takes_cache_control, "chat messages", nullptr, "cache_control", false},
    {&Quirks::needs_plain_property_names, "messages", "", nullptr},
    {&Quirks::needs_plain_property_names, "chat responses", " .*claude", "property (keys|names)"},

    // Mistral, and the chat templates of its models.
    {&Quirks::needs_reply_after_results, "chat", "mi[sx]tral|(code|dev|magi|mini)stral|pixtral",
     R"(user.{0,40}(after|follow).{0,20}tool|roles must alternate|message_order)"},
    {&Quirks::needs_short_call_ids, "chat", nullptr, "call.ids? .{0,120}(length (of )?9|9 char)"},

    // DeepSeek, Kimi and Gemini want reasoning on earlier replies, even on another model's.
    {&Quirks::needs_reasoning_content, "chat", R"(^api\.deepseek\.com )", "reasoning_content"},
    {&Quirks::needs_thought_signatures, "chat", nullptr, "missing.{0,20}thought.signature"},
});

constexpr const char* stale_reasoning =
    "encrypted.content|bound to a different conversation|item with id .rs_|of type .reasoning|"
    "(invalid|corrupted).{0,20}signature|signature.{0,20}(invalid|not valid)";

// This is remembered for all sessions, so it must not match the refusal of one bad image.
constexpr const char* no_images =
    R"(image_url is only supported|unknown variant .?(image|input_image)|content must be a string|)"
    R"((not|n't|no endpoints found that) (support|accept|take) )"
    R"((image.(inputs?|content|understanding)|images( ?[^\w ]|$)|vision|multi.?modal)|)"
    R"((image.(inputs?|content)|vision|multi.?modal\w*( inputs?)?) (is |are )?not (supported|enabled)|)"
    R"(not an? (multi.?modal|vision) model|required for image input|)"
    R"(at most 0 image)";
constexpr const char* too_many_images =
    R"(too many images|number of images|images, exceeding|(at most|more than|up to|maximum of) \d+ image)";
constexpr const char* stated_max_images = R"((?:max|at most|limit|more than|up to)\D{0,30}(\d+))";
// clang-format on

bool matches(const char* expression, const std::string& text) {
  return expression && RE2::PartialMatch(text, expression);
}

bool applies(const Rule& rule, std::string_view api) {
  return rule.apis.find(api) != std::string_view::npos;
}

/// An outage or a wrong key says nothing of the request, whatever its text quotes. llama.cpp
/// answers 500 when a chat template objects.
bool is_about_the_request(const ServerError& refusal) {
  return refusal.status <= 500 && refusal.status != 429 && refusal.status != 401;
}

}  // namespace

Quirks known_quirks(std::string_view api, std::string_view host, std::string_view model) {
  const std::string names = boost::to_lower_copy(fmt::format("{} {}", host, model));
  Quirks quirks;
  for (const Rule& rule : rules) {
    if (applies(rule, api) && matches(rule.known_for, names)) quirks.*rule.quirk = rule.value;
  }
  return quirks;
}

std::optional<Quirks> quirks_after(const ServerError& refusal, std::string_view api, Quirks quirks,
                                   std::size_t tools) {
  if (!is_about_the_request(refusal)) return std::nullopt;
  const bool overflows = refusal.kind == ModelError::Kind::context_overflow;
  if (quirks.output_cap && (!overflows || quirks.output_cap_is_default)) {
    const auto lower_cap = overflows ? output_cap_that_leaves_room : stated_output_cap;
    if (const auto cap = lower_cap(refusal.words, *quirks.output_cap)) {
      quirks.output_cap = cap;
      return quirks;
    }
  }
  if (overflows) return std::nullopt;
  if (const auto most = stated_max_tools(refusal.words, tools)) {
    quirks.max_tools = *most;
    return quirks;
  }
  const std::string complaint = fmt::format("{} param={}", refusal.words, refusal.parameter);
  for (const Rule& rule : rules) {
    if (!applies(rule, api) || quirks.*rule.quirk == rule.value) continue;
    if (!matches(rule.refusal, complaint)) continue;
    quirks.*rule.quirk = rule.value;
    return quirks;
  }
  return std::nullopt;
}

std::optional<Quirks> image_quirks_after(const ServerError& refusal, Quirks quirks,
                                         ImageLoad images, std::size_t history_bytes) {
  if (images.count == 0 || !is_about_the_request(refusal)) return std::nullopt;
  if (matches(no_images, refusal.words)) {
    quirks.refuses_images = true;
  } else if (images.count > 1 && matches(too_many_images, refusal.words)) {
    std::size_t most = 0;
    RE2::PartialMatch(refusal.words, stated_max_images, &most);
    quirks.max_images.count = most > 0 && most < images.count ? most : images.count / 2;
  } else if (refusal.status == 413 && images.bytes > history_bytes / 2) {
    // The latest may fit alone, which is worth finding out.
    quirks.max_images.bytes = images.bytes * 2 / 3;
  } else {
    return std::nullopt;
  }
  return quirks;
}

bool mentions_images(const ServerError& refusal) {
  return matches(R"(image|\bvision|multi.?modal)", refusal.words);
}

bool may_be_about_images(const ServerError& refusal) {
  if (refusal.kind == ModelError::Kind::context_overflow || !is_about_the_request(refusal))
    return false;
  return refusal.status == 400 || refusal.status == 415 || refusal.status == 422 ||
         mentions_images(refusal);
}

bool refuses_earlier_reasoning(const ServerError& refusal) {
  return is_about_the_request(refusal) && matches(stale_reasoning, refusal.words);
}

}  // namespace tenter
