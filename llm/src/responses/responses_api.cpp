#include <tenter/io/strings.hpp>

#include "api/api.hpp"
#include "api/encoding.hpp"
#include "responses/responses_decoder.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

class ResponsesEncoder final : public HistoryEncoder {
 public:
  using HistoryEncoder::HistoryEncoder;

  void append(const Message& message, bool with_reasoning) override {
    if (message.role == Role::assistant) return append_reply(message, with_reasoning);
    separate();
    if (message.role == Role::user) {
      append_content(R"({"type":"message","role":"user","content":)", message);
    } else {
      append_field(text_, R"({"type":"function_call_output","call_id":)",
                   ids_.for_result(message.call_id));
      append_content(R"(,"output":)", message);
    }
    text_ += '}';
  }

  void claim(Message& reply) override { file_as_own(reply.provider_data); }

 private:
  void append_content(std::string_view prefix, const Message& message) {
    if (message.images.empty()) return append_field(text_, prefix, message.text);
    text_.append(prefix) += '[';
    if (!trimmed(message.text).empty()) {
      append_field(text_, R"({"type":"input_text","text":)", message.text);
      text_ += "},";
    }
    for (const Image& image : message.images) {
      append_data_url(text_, R"({"type":"input_image","detail":"auto","image_url":)", image);
      text_ += "},";
    }
    text_.back() = ']';
  }

  void append_reply(const Message& message, bool with_reasoning) {
    ids_.begin_reply();
    // The ids of a reply's other items tie them to its reasoning, so they go with it.
    const json::object* echo = with_reasoning ? own(message.provider_data) : nullptr;
    if (echo) return append_own(message, *echo);
    if (!trimmed(message.text).empty()) {
      separate();
      append_field(text_, R"({"type":"message","role":"assistant","content":)", message.text);
      text_ += '}';
    }
    for (const ToolCall& call : message.calls) append_call(call, nullptr);
  }

  void append_own(const Message& message, const json::object& echo) {
    std::size_t next_call = 0;
    for (const json::value& item : echo.at("items").as_array()) {
      const std::string_view type = string_in(item.as_object(), "type");
      has_reasoning_ |= type == "reasoning";
      if (type == "function_call") {
        append_call(message.calls.at(next_call++), &item.get_object());
      } else {
        separate();
        text_ += json::serialize(item);
      }
    }
  }

  void append_call(const ToolCall& call, const json::object* own_item) {
    separate();
    append_field(text_, R"({"call_id":)", ids_.for_call(call.id, own_item != nullptr));
    append_replayed_name(text_, R"(,"name":)", call);
    append_field(text_, R"(,"arguments":)", replayed_arguments(call));
    if (own_item) append_members(text_, *own_item);
    text_ += own_item ? "}" : R"(,"type":"function_call"})";
  }

  CallIds ids_;
};

class ResponsesApi final : public Api {
 public:
  [[nodiscard]] std::string_view name() const override { return "responses"; }
  [[nodiscard]] const Vendor& vendor() const override { return openai; }
  [[nodiscard]] std::string_view route(std::string_view /*base_path*/) const override {
    return "/responses";
  }

  [[nodiscard]] json::object fields(const ModelOptions& options,
                                    const Quirks& quirks) const override {
    json::object fields{{"model", options.model}, {"store", false}};
    if (!quirks.refuses_encrypted_reasoning)
      fields["include"].emplace_array().emplace_back("reasoning.encrypted_content");
    if (quirks.output_cap) fields["max_output_tokens"] = *quirks.output_cap;
    if (!options.reasoning_effort.empty())
      fields["reasoning"].emplace_object()["effort"] = options.reasoning_effort;
    return fields;
  }

  void append_tool_list(std::string& out, std::span<const ToolSpec> tools) const override {
    // A strict schema could have no optional argument.
    append_tools(out, tools, R"({"type":"function","name":)", R"(,"parameters":)",
                 R"(,"strict":false})");
  }

  void append_prompt(std::string& out, std::string_view system_prompt) const override {
    if (!system_prompt.empty()) append_field(out, R"(,"instructions":)", system_prompt);
    out += R"(,"input":[)";
  }

  [[nodiscard]] std::unique_ptr<HistoryEncoder> encoder(std::string_view provider,
                                                        Preamble /*preamble*/,
                                                        const Quirks& /*quirks*/) const override {
    return std::make_unique<ResponsesEncoder>(provider);
  }

  [[nodiscard]] std::unique_ptr<ReplyDecoder> decoder(ReplyListener& listener) const override {
    return std::make_unique<ResponsesDecoder>(listener);
  }
};

}  // namespace

const Api& responses_api() {
  static constexpr ResponsesApi api;
  return api;
}

ResponsesModel::ResponsesModel(const ModelOptions& options) : ApiModel{responses_api(), options} {}

}  // namespace tenter
