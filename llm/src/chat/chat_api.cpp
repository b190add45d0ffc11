#include <algorithm>
#include <utility>

#include "api/api.hpp"
#include "api/encoding.hpp"
#include "chat/chat_decoder.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_id_length = 40;

class ChatEncoder final : public HistoryEncoder {
 public:
  using HistoryEncoder::HistoryEncoder;

  void append(const Message& message) override {
    separate();
    switch (message.role) {
      case Role::user:
        append_field(text_, R"({"role":"user","content":)", message.text);
        break;
      case Role::assistant:
        append_reply(message);
        break;
      case Role::tool:
        append_id(R"({"role":"tool","tool_call_id":)", message.call_id);
        append_field(text_, R"(,"content":)", message.text);
        break;
    }
    text_ += '}';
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
  void append_reply(const Message& message) {
    if (message.text.empty() && !message.calls.empty()) {
      text_ += R"({"role":"assistant","content":null)";
    } else {
      append_field(text_, R"({"role":"assistant","content":)", message.text);
    }
    const json::object* echo = own(message.provider_data);
    keeps_long_ids_ = echo != nullptr;
    if (echo) append_members(text_, *echo);
    if (message.calls.empty()) return;
    for (std::string_view separator = R"(,"tool_calls":[)"; const ToolCall& call : message.calls) {
      text_ += std::exchange(separator, ",");
      append_call(call);
    }
    text_ += ']';
  }

  void append_call(const ToolCall& call) {
    append_id(R"({"id":)", call.id);
    append_field(text_, R"(,"type":"function","function":{"name":)", replayed_name(call));
    append_field(text_, R"(,"arguments":)", replayed_arguments(call));
    text_ += '}';
    if (const json::object* echo = own(call.provider_data)) append_members(text_, *echo);
    text_ += '}';
  }

  void append_id(std::string_view prefix, const std::string& id) {
    if (keeps_long_ids_ || id.size() <= max_id_length) return append_field(text_, prefix, id);
    append_field(text_, prefix, derived_id(id));
  }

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
                                    bool is_vendors_server) const override {
    json::object fields{{"model", options.model}};
    fields["stream_options"].emplace_object()["include_usage"] = true;
    // OpenAI's reasoning models refuse the old name, and other servers the new one.
    if (options.max_output_tokens)
      fields[is_vendors_server ? "max_completion_tokens" : "max_tokens"] =
          *options.max_output_tokens;
    if (!options.reasoning_effort.empty()) fields["reasoning_effort"] = options.reasoning_effort;
    return fields;
  }

  void append_preamble(std::string& out, const ConversationSetup& setup) const override {
    append_tools(out, setup.tools, R"({"type":"function","function":{"name":)", R"(,"parameters":)",
                 "}}");
    out += R"(,"messages":[)";
    if (setup.system_prompt.empty()) return;
    append_field(out, R"({"role":"system","content":)", setup.system_prompt);
    out += "},";
  }

  [[nodiscard]] std::unique_ptr<HistoryEncoder> encoder(
      std::string_view provider, std::string_view /*preamble*/) const override {
    return std::make_unique<ChatEncoder>(provider);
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
