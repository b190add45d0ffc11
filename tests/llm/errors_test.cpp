#include "providers/quirks.hpp"
#include "retry/retry.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

using Kind = ModelError::Kind;

std::string body_of(const std::string& message) {
  const json::object error{{"type", "invalid_request_error"}, {"message", message}};
  return R"({"error":)" + json::serialize(error) + '}';
}

std::string through_openrouter(const std::string& body) {
  return R"({"error":{"message":"Provider returned error","code":400,"metadata":{"raw":)" +
         json::serialize(json::string_view{body}) + "}}}";
}

ServerError refusal(const std::string& body, unsigned status = 400) {
  return error_from_response(status, body, {}, "KEY");
}

/// With the size of the context, or 0.
const std::vector<std::pair<std::string, std::int64_t>> overflows{
    {"Input is too long for requested model.", 0},
    {"The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192},
    {"prompt token count of 9000 exceeds the limit of 8192", 8192},
    {"Invalid request: Your request exceeded model token limit: 8192 (requested: 9000)", 8192},
    {"Range of input length should be [1, 8192]", 8192},
    {"Prompt exceeds max length", 0},
    {"invalid params, context window exceeds limit", 0},
    {"The number of tokens to keep from the initial prompt is greater than the context length.", 0},
    {"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 "
     "`inputs` tokens and 100 `max_new_tokens`",
     8192},
    {"Input validation error: `inputs` must have less than 8192 tokens. Given: 9000", 0},
    {"prompt is too long: 9000 tokens > 8192 maximum", 8192},
    {"input length and `max_tokens` exceed context limit: 8000 + 1000 > 8192, decrease input "
     "length or `max_tokens` and try again",
     8192},
    {"This endpoint's maximum context length is 128,000 tokens. However, you requested about "
     "150000 "
     "tokens (140000 of text input, 10000 of tool input).",
     128'000},
    {"The input token count (9000) exceeds the maximum number of tokens allowed (8192).", 8192},
    {"This model's maximum prompt length is 8192 but the request contains 9000 tokens.", 8192},
    {"Please reduce the length of the messages or completion.", 0},
    {"request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
     8192},
    {"Your input exceeds the context window of this model.", 0},
    {"Prompt contains 9000 tokens, too large for model with 8192 maximum context length", 0},
    {"Prompt has 9000 tokens, but the configured context size is 8192 tokens", 8192},
    {"prompt (9000 tokens) leaves no room to answer in the context (8192)", 0},
    {"too many tokens: total number of tokens in the prompt cannot exceed 8192", 0},
    {"The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192},
    {"The conversation does not fit in the model's window.", 0},
    {"Total tokens (9000) over the limit of 8192 for this model", 8192},
    {"Request payload size exceeds the limit: 20971520 bytes.", 20'971'520},
    {"The messages and tools have 9000 tokens, which is more than the model takes.", 0},
    {"This model supports at most 8192 tokens, but got 9000.", 0},
    {"prompt 超长", 0},
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long messages are split over lines
const Strings other_refusals{
    "Rate limit reached for gpt-5 on tokens per min (TPM): Limit 30000, Used 29000, Requested "
    "2000.",
    "Request too large for model on tokens per minute (TPM): Limit 6000, please reduce your "
    "message size",
    "Too many tokens, please wait before trying again.",
    "You have exceeded your daily token limit.",
    "This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens.",
    "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for claude",
    "max_tokens is too large: 64000. This model supports at most 8192 completion tokens, whereas "
    "you provided 64000.",
    "The requested max_tokens (64000) exceeds the model's output limit of 8192 tokens.",
    "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less "
    "than the `context_window` for this model",
    "The maximum tokens you requested exceeds the model limit of 8192.",
    "Range of max_tokens should be [1, 8192]",
    "invalid params, model[m] does not support max tokens > 8192",
    "max_tokens: Input should be less than or equal to 8192",
    "Input validation error: `max_new_tokens` must be <= 8192. Given: 64000",
    "Invalid 'tools[6].function.name': string too long. Expected a string with maximum length 64.",
    "Invalid 'input[3].name': string too long. Expected a string with maximum length 64.",
    "Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum "
    "length 40.",
    "Invalid request: tool name exceeds the maximum length of 64 characters",
    "Invalid 'tools': array too long. Expected an array with maximum length 128.",
    "The input has too many images.",
    "upstream: context deadline exceeded",
    "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
    "temperature must be less than 2",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

TEST_CASE("an overflow is known by its kind, in any wrapping") {
  for (const auto& [message, size] : overflows) {
    CAPTURE(message);
    const std::string bare = json::serialize(json::object{{"error", message}});
    for (const std::string& body :
         {message, bare, body_of(message), through_openrouter(body_of(message))}) {
      const ServerError error = refusal(body);
      CHECK(error.kind == Kind::context_overflow);
      CHECK(error.context_tokens.value_or(0) == size);
      CHECK_THAT(error.what(), has(message));
    }
    CHECK(error_from_event(json::parse(body_of(message)).as_object()).kind ==
          Kind::context_overflow);
    CHECK(refusal(body_of(message), 429).kind == Kind::transient);
  }
  CHECK(refusal(R"({"error":{"type":"request_too_large"}})", 413).kind == Kind::context_overflow);
  CHECK(refusal("<html>Content Too Large</html>", 413).kind == Kind::context_overflow);
}

TEST_CASE("a rate limit, an output cap or a long field is no overflow") {
  for (const std::string& message : other_refusals) {
    CAPTURE(message);
    CHECK(refusal(body_of(message)).kind == Kind::permanent);
    CHECK(refusal(through_openrouter(body_of(message))).kind == Kind::permanent);
    const auto quirks = quirks_after(refusal(body_of(message)), "chat", {.output_cap = 64'000}, 6);
    CHECK(quirks.has_value() == (message.find("8192") != std::string::npos));
    if (quirks) CHECK(quirks->output_cap == 8192);
  }
  CHECK(refusal(body_of(other_refusals[0]), 429).kind == Kind::transient);
  CHECK(refusal(body_of(other_refusals[1]), 429).context_tokens == 6000);
  CHECK(refusal(body_of(other_refusals[1]), 413).kind == Kind::permanent);
}

TEST_CASE("a wrapped overflow is compacted, and the run goes on") {
  const TestServer server{[](const Request& request, Peer& peer) {
    if (request.body.size() > 20'000)
      return peer.respond(400, through_openrouter(body_of(overflows.front().first)));
    peer.stream(request.number == 0 ? call_reply("read_file", R"({"path":"long.txt"})")
                                    : text_reply("Done."));
  }};
  const ContextManager manager;
  Rig rig;
  rig.options.context_manager = &manager;
  rig.workspace.write("long.txt", repeat("A line of some length, to fill the context.\n", 600));
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  CHECK(rig.run(model).text == "Done.");
  CHECK_FALSE(rig.events_of("compacted").empty());
}

TEST_CASE("an outage teaches nothing, whatever it quotes") {
  const std::string body = body_of("The upstream failed: only /v1/responses is down");
  CHECK_FALSE(quirks_after(refusal(body, 502), "chat", {}, 6));
}

TEST_CASE("a delay is read from the body, where the headers give none") {
  const auto [body, delay] = GENERATE(table<std::string, Duration>({
      {R"([{"error":{"code":429,"message":"You exceeded your current quota.","details":[{},
         {"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"13s"}]}}])",
       13s},
      {body_of("Rate limit reached. Please try again in 1.5s. Visit us."), 1500ms},
      {body_of("Please try again in 20ms."), 20ms},
      {body_of("Please try again in 1m30.25s"), 90'250ms},
      {through_openrouter(body_of("Please retry after 7 seconds.")), 7s},
  }));
  CHECK(refusal(body, 429).retry_after == delay);
  CHECK(error_from_response(429, body, {.retry_after = 2s}, "KEY").retry_after == 2s);
}

TEST_CASE("a run waits as a failed stream tells it to") {
  const TestServer server{in_turn(
      {R"(data: {"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded",)"
       R"("message":"Rate limit reached on tokens per min (TPM). Please try again in 35ms."}}})"
       "\n\n",
       R"(data: {"type":"response.completed"})"
       "\n\n"})};
  ResponsesModel model{{.model = "m", .base_url = server.url()}};
  Rig rig;
  CHECK(rig.run(model).status == RunStatus::completed);
  CHECK(texts_at(rig.events_of("retry"), "delay_ms") == Strings{"35"});
}

TEST_CASE("by default an overload is outlasted for two minutes, and other failures for seconds") {
  const auto time_spent_on = [](const ModelError& error, int max_retries = Limits{}.max_retries) {
    RetrySchedule schedule{max_retries};
    Duration total{};
    while (const auto delay = schedule.delay_after(error)) total += *delay;
    return total;
  };
  const ServerError impatient = error_from_response(429, "", {.retry_after = 0s}, "KEY");
  for (const ServerError& overload :
       {refusal("", 529), impatient, error_from_event({{"type", "overloaded_error"}})}) {
    CHECK(time_spent_on(overload) >= 120s);
    CHECK(time_spent_on(overload) <= 128s);
    CHECK(time_spent_on(overload, 2) <= 1500ms);
  }
  CHECK(time_spent_on({Kind::transient, "cannot connect"}) <= 7500ms);
  CHECK(time_spent_on(refusal(R"({"error":{"code":"tool_use_failed"}})")) <= 7500ms);
}

}  // namespace tenter::test
