#include <algorithm>
#include <cctype>
#include <utility>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "api/api.hpp"
#include "api/encoding.hpp"
#include "chat/chat_decoder.hpp"
#include "stream/decoding.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_id_length = 40;

bool is_short_id(std::string_view id) {
  return id.size() == invented_id_length &&
         std::ranges::all_of(id, [](unsigned char c) { return std::isalnum(c) != 0; });
}

class ChatEncoder final : public HistoryEncoder {
 public:
  ChatEncoder(std::string_view provider, const Quirks& quirks)
      : HistoryEncoder{provider}, quirks_{quirks} {}

  void append(const Message& message, bool with_reasoning) override {
    if (message.role == Role::assistant) flush();
    results_ = message.role == Role::tool ? results_ + 1 : 0;
    const bool follows_result = std::exchange(last_role_, message.role) == Role::tool;
    if (quirks_.needs_reply_after_results && follows_result && message.role == Role::user) {
      separate();
      append_reply({.text = "I have the results."}, false);
      text_ += '}';
    }
    separate();
    switch (message.role) {
      case Role::user:
        append_prompt(message);
        break;
      case Role::assistant:
        append_reply(message, with_reasoning);
        break;
      case Role::tool:
        append_id(R"({"role":"tool","tool_call_id":)", message.call_id);
        append_field(text_, R"(,"content":)", message.text);
        if (!message.images.empty()) hold_images(message);
        break;
    }
    text_ += '}';
  }

  void flush() override {
    if (!held_parts_.empty()) append({}, false);
  }

  void claim(Message& reply) override {
    // A long id can hold a signature, so its own provider must get it back.
    bool has_data = !reply.provider_data.empty();
    for (ToolCall& call : reply.calls) {
      has_data |= call.id.size() > max_id_length;
      if (!call.provider_data.empty()) file_as_own(call.provider_data);
    }
    if (has_data) file_as_own(reply.provider_data);
  }

 private:
  static void append_part(std::string& parts, std::string_view text) {
    append_field(parts, R"(,{"type":"text","text":)", text);
    parts += '}';
  }

  static void append_parts(std::string& parts, const Images& images) {
    for (const Image& image : images) {
      append_data_url(parts, R"(,{"type":"image_url","image_url":{"url":)", image);
      parts += "}}";
    }
  }

  /// A tool message takes only text, so its images go into a user message after all the results.
  void hold_images(const Message& result) {
    append_part(held_parts_,
                fmt::format("[These images belong to result {} of the latest calls, and are not "
                            "from the user.]",
                            results_));
    append_parts(held_parts_, result.images);
  }

  void append_prompt(const Message& prompt) {
    text_ += R"({"role":"user","content":)";
    if (held_parts_.empty() && prompt.images.empty()) return append_json_string(text_, prompt.text);
    std::string parts = std::exchange(held_parts_, {});
    if (!trimmed(prompt.text).empty()) append_part(parts, prompt.text);
    append_parts(parts, prompt.images);
    parts.front() = '[';
    text_.append(parts) += ']';
  }

  void append_reply(const Message& message, bool with_reasoning) {
    text_ += R"({"role":"assistant","content":)";
    if (!trimmed(message.text).empty()) {
      append_json_string(text_, message.text);
    } else {
      // Some servers refuse an empty reply, and others the two user messages around a missing one.
      text_ += message.calls.empty() ? R"json("(no reply)")json" : "null";
    }
    const json::object* echo = with_reasoning ? own(message.provider_data) : nullptr;
    keeps_long_ids_ = echo != nullptr;
    if (echo) append_echo(*echo);
    if (quirks_.needs_reasoning_content && !(echo && echo->contains("reasoning_content")))
      text_ += R"json(,"reasoning_content":"(not recorded)")json";
    if (message.calls.empty()) return;
    for (std::string_view separator = R"(,"tool_calls":[)"; const ToolCall& call : message.calls) {
      text_ += std::exchange(separator, ",");
      append_call(call, with_reasoning, &call == message.calls.data());
    }
    text_ += ']';
  }

  void append_call(const ToolCall& call, bool with_reasoning, bool is_first) {
    append_id(R"({"id":)", call.id);
    append_replayed_name(text_, R"(,"type":"function","function":{"name":)", call);
    append_field(text_, R"(,"arguments":)", replayed_arguments(call));
    text_ += '}';
    if (const json::object* echo = with_reasoning ? own(call.provider_data) : nullptr) {
      append_echo(*echo);
    } else if (quirks_.needs_thought_signatures && is_first) {
      // Google's own stand-in for the signature of another model's call.
      text_ +=
          R"(,"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}})";
    }
    text_ += '}';
  }

  void append_echo(const json::object& echo) {
    has_reasoning_ = true;
    append_members(text_, echo);
  }

  void append_id(std::string_view prefix, const std::string& id) {
    const bool will_do = quirks_.needs_short_call_ids
                             ? is_short_id(id)
                             : keeps_long_ids_ || id.size() <= max_id_length;
    if (will_do) return append_field(text_, prefix, id);
    append_field(text_, prefix, derived_id(id));
  }

  const Quirks& quirks_;
  /// Each after a comma.
  std::string held_parts_;
  Role last_role_ = Role::user;
  /// Since the latest reply.
  int results_ = 0;
  bool keeps_long_ids_ = false;
};

class ChatApi final : public Api {
 public:
  [[nodiscard]] std::string_view name() const override { return "chat"; }
  [[nodiscard]] const Vendor& vendor() const override { return openai; }
  [[nodiscard]] std::string_view route(std::string_view /*base_path*/) const override {
    return "/chat/completions";
  }

  [[nodiscard]] json::object fields(const ModelOptions& options,
                                    const Quirks& quirks) const override {
    json::object fields{{"model", options.model}};
    fields["stream_options"].emplace_object()["include_usage"] = true;
    if (quirks.output_cap)
      fields[quirks.needs_max_completion_tokens ? "max_completion_tokens" : "max_tokens"] =
          *quirks.output_cap;
    if (quirks.takes_cache_control) fields["cache_control"].emplace_object()["type"] = "ephemeral";
    if (!options.reasoning_effort.empty()) fields["reasoning_effort"] = options.reasoning_effort;
    return fields;
  }

  void append_tool_list(std::string& out, std::span<const ToolSpec> tools) const override {
    append_tools(out, tools, R"({"type":"function","function":{"name":)", R"(,"parameters":)",
                 "}}");
  }

  void append_prompt(std::string& out, std::string_view system_prompt) const override {
    out += R"(,"messages":[)";
    if (system_prompt.empty()) return;
    append_field(out, R"({"role":"system","content":)", system_prompt);
    out += "},";
  }

  [[nodiscard]] std::unique_ptr<HistoryEncoder> encoder(std::string_view provider,
                                                        Preamble /*preamble*/,
                                                        const Quirks& quirks) const override {
    return std::make_unique<ChatEncoder>(provider, quirks);
  }

  [[nodiscard]] std::unique_ptr<ReplyDecoder> decoder(ReplyListener& listener) const override {
    return std::make_unique<ChatDecoder>(listener);
  }
};

constexpr ChatApi chat_api;

}  // namespace

ChatCompletionsModel::ChatCompletionsModel(const ModelOptions& options)
    : ApiModel{chat_api, options} {}

}  // namespace tenter
