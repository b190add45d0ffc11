#include "stream/delta_pattern.hpp"

#include "chat/chat_decoder.hpp"
#include "messages/messages_decoder.hpp"
#include "responses/responses_decoder.hpp"
#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

/// In events, `@` stands for a string's content, `#` for a number and `~` for spaces.
struct StreamForms {
  Strings opening;
  Strings deltas;
  Strings closing;
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long events take two lines
const StreamForms chat_forms{
    {R"({"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f"}},)"
     R"({"index":1,"id":"b","function":{"name":"g"}}]}}]})"},
    {R"({"choices":[{"delta":{"content":"@"}}]~})",
     R"({"obfuscation":"@","choices":[{"delta":{"content":"@","reasoning_content":""}}]})",
     R"({"choices":[{"delta":{"content":"@"}}],"obfuscation":"@","usage":{"prompt_tokens":#}})",
     R"({"choices":[{"delta":{"reasoning":"@"}}]})",
     R"({"choices":[{"delta":{"reasoning_content":"@","content":null}}]})",
     R"({"choices":[{"delta":{"reasoning_content":"@","reasoning":"r"}}]})",
     R"({"choices":[{"delta":{"content":"@","refusal":"@"}}]})",
     R"({"choices":[{"delta":{"content":"@","reasoning_details":[{"obfuscation":"@"}]}}]})",
     R"({"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"@"}}]}}]})",
     R"({"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"@"}}]}}]})",
     R"({"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"@"}},)"
     R"({"index":1,"function":{"arguments":"x"}}]}}]})",
     R"({"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"arguments":"@"}}]}}]})",
     R"({"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"arguments":"@"},)"
     R"("extra_content":{"sequence_number":#}}]}}]})"},
    {R"({"choices":[{"delta":{},"finish_reason":"tool_calls"}]})"}};

const StreamForms messages_forms{
    {R"({"type":"content_block_start","index":1,"content_block":{"type":"thinking"}})",
     R"({"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a"}})"},
    {R"({"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"@"}~}~)",
     R"({"type":"content_block_delta","delta":{"text":"@","type":"text_delta"},"index":3~})",
     R"({"type":"content_block_delta","index":1,"delta":{"type":"thinking_delta","thinking":"@"}})",
     R"({"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"@"}})",
     R"({"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"@"~}})",
     R"({"type":"content_block_delta","delta":{"type":"text_delta","text":"@","text":"@"}})",
     R"({"type":"content_block_start","index":0,"content_block":{"type":"text","text":"@"}})",
     R"({"index":0,"delta":{"type":"text_delta","text":"@"}})"},
    {R"({"type":"message_stop"})"}};

const StreamForms responses_forms{
    {R"({"type":"response.output_item.added","output_index":2,)"
     R"("item":{"type":"function_call","call_id":"a"}})"},
    {R"({"type":"response.output_text.delta","sequence_number":#,"output_index":0,"delta":"@",)"
     R"("obfuscation":"@"})",
     R"({"type":"response.output_text.delta","obfuscation": "@","delta": "@","output_index":1,)"
     R"("sequence_number": #~})",
     R"({"type":"response.output_text.delta","output_index":#,"delta":"@"})",
     R"({"type":"response.output_text.delta","item_id":"m","delta":"@"})",
     R"({"type":"response.function_call_arguments.delta","output_index":2,"delta":"@"})",
     R"({"type":"response.reasoning_text.delta","output_index":5,"delta":"@","sequence_number":#})",
     R"({"output_index":0,"delta":"@"})"},
    {R"({"type":"response.completed","response":{}})"}};
// NOLINTEND(bugprone-suspicious-missing-comma)

class StreamMaker {
 public:
  explicit StreamMaker(unsigned seed) : random_{seed} {}

  /// Runs of one form, as real streams have. Now and then an event is damaged.
  Strings events_of(const StreamForms& forms) {
    Strings events = forms.opening;
    for (int run = 0; run < 4; ++run) {
      const std::string& form = any_of(forms.deltas);
      for (int i = 0; i < 4; ++i) events.push_back(filled(form));
      if (one_in(6)) damage(events.back());
    }
    events.insert(events.end(), forms.closing.begin(), forms.closing.end());
    return events;
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  const std::string& any_of(const Strings& all) { return all[random_() % all.size()]; }

  std::string filled(std::string_view form) {
    static const Strings texts{"",
                               "a",
                               "word ",
                               "é€😀",
                               "} }",
                               R"(\n)",
                               R"(\")",
                               R"(\\)",
                               "\x7f",
                               R"(\u00e9)",
                               R"(\/\b\f\r\t)",
                               R"(\ud83d\ude00)",
                               R"(\"sequence_number\":1,)"};
    static const Strings bad_texts{"\xc3", "\xed\xa0\x80", "\xc0\x80",  "\t",
                                   "\\",   R"(\x)",        R"(\ud83d)", R"(","error":{},"x":")"};
    static const Strings numbers{"0", "7", "12", "4096"};
    static const Strings odd_numbers{"", "01", "-1", "1.5", "1e2", "1 2", std::string(30, '9')};
    std::string event;
    for (const char c : form) {
      if (c == '@') {
        // Mostly plain, since only such an event is learnt from.
        event.append(random_() % 3, 'x');
        while (one_in(3)) event += any_of(one_in(20) ? bad_texts : texts);
      } else if (c == '#') {
        event += any_of(one_in(8) ? odd_numbers : numbers);
      } else {
        event.append(c == '~' ? random_() % 4 : 1, c == '~' ? ' ' : c);
      }
    }
    return event;
  }

  void damage(std::string& event) {
    static const Strings bytes{"", "}", " ", "\"", "1", "\\", ","};
    const std::size_t at = event.size() - 1 - (random_() % (one_in(2) ? 4 : event.size()));
    const std::size_t removed = random_() % 2;
    event.replace(at, removed, any_of(bytes));
  }

  std::minstd_rand random_;
};

struct DeltaLog final : ReplyListener {
  void on_text(std::string_view delta) override { log += fmt::format("text {}\n", delta); }
  void on_reasoning(std::string_view delta) override { log += fmt::format("thought {}\n", delta); }

  std::string log;
};

/// All that comes of `events`. No two fit one pattern if each has its own `indent`.
template <class Decoder>
std::string outcome_of(const Strings& events, std::size_t indent) {
  constexpr std::array names{"content_block_delta", "response.output_text.delta", "ping"};
  DeltaLog seen;
  Decoder decoder{seen};
  try {
    for (std::size_t i = 0; i < events.size(); ++i)
      decoder.decode({names.at(i % names.size()), std::string(i * indent, ' ') + events[i]});
    const Message reply = decoder.finish().message;
    seen.log += reply.text + json::serialize(reply.provider_data);
    for (const ToolCall& call : reply.calls)
      seen.log += call.name + call.arguments + json::serialize(call.provider_data);
  } catch (const ModelError& error) {
    seen.log += error.what() + decoder.partial().message.text;
  }
  return seen.log;
}

template <class Decoder>
void check_against_parsing(const StreamForms& forms) {
  for (unsigned seed = 1; seed <= 1000; ++seed) {
    const Strings events = StreamMaker{seed}.events_of(forms);
    CAPTURE(seed, events);
    REQUIRE(outcome_of<Decoder>(events, 0) == outcome_of<Decoder>(events, 1));
  }
}

}  // namespace

TEST_CASE("comparing deltas gives what parsing each of them gives") {
  check_against_parsing<ChatDecoder>(chat_forms);
  check_against_parsing<MessagesDecoder>(messages_forms);
  check_against_parsing<ResponsesDecoder>(responses_forms);
}

TEST_CASE("a delta pattern allows for escapes, padding and sequence numbers") {
  const std::string_view first = R"({"sequence_number":9,"obfuscation":"x","d":{"text":"Hi"} })";
  DeltaPattern pattern;
  CHECK(!pattern.text_of(first));
  REQUIRE(pattern.learn(first, first.substr(first.find("Hi"), 2)));

  CHECK(pattern.text_of(R"({"sequence_number":10,"obfuscation":"","d":{"text":"\"é\n"}}  )") ==
        "\"é\n");
  CHECK(!pattern.text_of(R"( {"sequence_number":9,"obfuscation":"x","d":{"text":"Hi"} })"));
}

}  // namespace tenter::test
