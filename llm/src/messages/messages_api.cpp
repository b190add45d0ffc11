#include <utility>

#include <tenter/io/strings.hpp>

#include "api/api.hpp"
#include "api/encoding.hpp"
#include "messages/messages_decoder.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

bool holds_thinking(const json::array& blocks) {
  return std::ranges::any_of(
      blocks, [](const json::value& block) { return is_thinking(block.as_object()); });
}

/// Newer models bind a thinking block's signature to all that came before it, and refuse it after
/// anything else. So a reply is stored with a digest of the request that it answered, and its
/// thinking goes back only after those very bytes: on a resume, but not after a compaction.
class MessagesEncoder final : public HistoryEncoder {
 public:
  MessagesEncoder(std::string_view provider, Preamble preamble)
      : HistoryEncoder{provider}, preamble_{preamble} {}

  void append(const Message& message, bool with_reasoning) override {
    if (message.role == Role::assistant) return append_reply(message, with_reasoning);
    if (message.role == Role::user) return append_prompt(message);
    begin_block(Role::user);
    append_field(text_, R"({"type":"tool_result","tool_use_id":)",
                 ids_.for_result(message.call_id));
    if (!message.images.empty()) return append_result_with_images(message);
    append_field(text_, R"(,"content":)", or_placeholder(message.text));
    text_ += message.is_error ? R"(,"is_error":true})" : "}";
  }

  [[nodiscard]] std::string_view closing() const override { return speaker_ ? "]}]" : "]"; }

  void claim(Message& reply) override {
    if (holds_thinking(reply.provider_data.at("blocks").as_array()))
      reply.provider_data["follows"] = digest_so_far();
    file_as_own(reply.provider_data);
  }

 private:
  /// The API refuses blank text.
  static std::string_view or_placeholder(std::string_view text) {
    return trimmed(text).empty() ? "(empty)" : text;
  }

  const std::string& digest_so_far() {
    if (digest_.empty()) digest_ = sha256({preamble_.tools, preamble_.prompt});
    if (digested_ < text_.size())
      digest_ = sha256({digest_, text().substr(std::exchange(digested_, text_.size()))});
    return digest_;
  }

  /// A reply's results and the text after them must share one message.
  void begin_block(Role speaker) {
    if (speaker_ == speaker) {
      text_ += ',';
      return;
    }
    if (speaker_) text_ += "]},";
    text_ += speaker == Role::user ? R"({"role":"user","content":[)"
                                   : R"({"role":"assistant","content":[)";
    speaker_ = speaker;
  }

  void append_text(Role speaker, std::string_view text) {
    begin_block(speaker);
    append_field(text_, R"({"type":"text","text":)", or_placeholder(text));
    text_ += '}';
  }

  void append_image(const Image& image) {
    append_field(text_, R"({"type":"image","source":{"type":"base64","media_type":)",
                 image.media_type());
    text_.append(R"(,"data":")").append(image.base64()).append(R"("}})");
  }

  /// Claude does best with the images first.
  void append_prompt(const Message& prompt) {
    for (const Image& image : prompt.images) {
      begin_block(Role::user);
      append_image(image);
    }
    if (prompt.images.empty() || !trimmed(prompt.text).empty())
      append_text(Role::user, prompt.text);
  }

  /// With `is_error`, the API takes only text.
  void append_result_with_images(const Message& result) {
    append_field(
        text_, R"(,"content":[{"type":"text","text":)",
        or_placeholder(result.is_error ? "[The call failed.]\n" + result.text : result.text));
    text_ += '}';
    for (const Image& image : result.images) {
      text_ += ',';
      append_image(image);
    }
    text_ += "]}";
  }

  void append_reply(const Message& message, bool with_reasoning) {
    ids_.begin_reply();
    if (const json::object* echo = own(message.provider_data))
      return append_own(message, *echo, with_reasoning);
    if (!trimmed(message.text).empty()) append_text(Role::assistant, message.text);
    for (const ToolCall& call : message.calls) append_call(call, nullptr);
  }

  void append_own(const Message& message, const json::object& echo, bool with_reasoning) {
    const std::string_view follows = string_in(echo, "follows");
    const bool thinking_holds = !follows.empty() && follows == digest_so_far() && with_reasoning;
    has_reasoning_ |= thinking_holds;
    std::size_t next_call = 0;
    for (const json::value& entry : echo.at("blocks").as_array()) {
      const json::object& block = entry.as_object();
      if (string_in(block, "type") == "tool_use") {
        append_call(message.calls.at(next_call++), &block);
      } else if (thinking_holds || !is_thinking(block)) {
        begin_block(Role::assistant);
        text_ += json::serialize(block);
      }
    }
  }

  void append_call(const ToolCall& call, const json::object* own_block) {
    begin_block(Role::assistant);
    append_field(text_, R"({"id":)", ids_.for_call(call.id, own_block != nullptr));
    append_replayed_name(text_, R"(,"name":)", call);
    text_ += R"(,"input":)";
    text_ += replayed_arguments(call);
    if (own_block) append_members(text_, *own_block);
    text_ += own_block ? "}" : R"(,"type":"tool_use"})";
  }

  Preamble preamble_;
  std::optional<Role> speaker_;
  CallIds ids_;
  std::string digest_;
  std::size_t digested_ = 0;
};

class MessagesApi final : public Api {
 public:
  [[nodiscard]] std::string_view name() const override { return "messages"; }
  [[nodiscard]] const Vendor& vendor() const override { return anthropic; }
  /// Anthropic's base URL lacks the `/v1` that people are used to writing.
  [[nodiscard]] std::string_view route(std::string_view base_path) const override {
    return base_path.ends_with("/v1") ? "/messages" : "/v1/messages";
  }

  [[nodiscard]] json::object fields(const ModelOptions& options,
                                    const Quirks& quirks) const override {
    json::object fields{{"model", options.model}, {"max_tokens", quirks.output_cap.value()}};
    // At the top level, the mark moves on with the history and changes none of it.
    if (quirks.takes_cache_control) fields["cache_control"].emplace_object()["type"] = "ephemeral";
    const std::string_view effort = options.reasoning_effort;
    if (effort.empty()) return fields;
    fields["thinking"].emplace_object()["type"] = effort == "none" ? "disabled" : "adaptive";
    if (effort != "none")
      fields["output_config"].emplace_object()["effort"] = effort == "minimal" ? "low" : effort;
    return fields;
  }

  void append_tool_list(std::string& out, std::span<const ToolSpec> tools) const override {
    append_tools(out, tools, R"({"name":)", R"(,"input_schema":)", "}");
  }

  void append_prompt(std::string& out, std::string_view system_prompt) const override {
    if (!trimmed(system_prompt).empty()) append_field(out, R"(,"system":)", system_prompt);
    out += R"(,"messages":[)";
  }

  [[nodiscard]] std::unique_ptr<HistoryEncoder> encoder(std::string_view provider,
                                                        Preamble preamble,
                                                        const Quirks& /*quirks*/) const override {
    return std::make_unique<MessagesEncoder>(provider, preamble);
  }

  [[nodiscard]] std::unique_ptr<ReplyDecoder> decoder(ReplyListener& listener) const override {
    return std::make_unique<MessagesDecoder>(listener);
  }
};

constexpr MessagesApi messages_api;

}  // namespace

MessagesModel::MessagesModel(const ModelOptions& options) : ApiModel{messages_api, options} {}

}  // namespace tenter
