#include "support/strict_provider.hpp"

#include <boost/algorithm/string/trim.hpp>

#include "image/formats.hpp"
#include "support/api_streams.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::test {
namespace {

struct Refused : std::runtime_error {
  explicit Refused(const std::string& message, const char* error_code = "")
      : runtime_error{message}, code{error_code} {}
  const char* code;
};

void require(bool condition, const std::string& complaint) {
  if (!condition) throw Refused{complaint};
}

bool is_name(std::string_view text, std::string_view punctuation = "_-") {
  return !text.empty() && text.size() <= 64 && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

bool is_blank(std::string_view text) {
  return boost::trim_copy(std::string{text}).empty();
}

std::vector<json::object> objects_in(const json::object& parent, std::string_view key) {
  std::vector<json::object> objects;
  if (const json::array* list = array_in(parent, key)) {
    for (const json::value& element : *list) objects.push_back(element.as_object());
  }
  return objects;
}

void for_each_object(const json::value& node, const std::function<void(const json::object&)>& see) {
  if (const json::array* list = node.if_array()) {
    for (const json::value& element : *list) for_each_object(element, see);
  } else if (const json::object* object = node.if_object()) {
    see(*object);
    for (const auto& member : *object) for_each_object(member.value(), see);
  }
}

void check_openai_tool(const json::object& tool) {
  require(is_name(string_in(tool, "name")),
          "Invalid 'tools[6].function.name': string too long. Expected a string with maximum "
          "length 64.");
  for_each_object(tool.at("parameters"), [](const json::object& schema) {
    require(string_in(schema, "type") != "array" || object_in(schema, "items"),
            "Invalid schema for function: array schema missing items.");
  });
}

/// The `data:` URL of a part that is an image, in any of the APIs. `key` holds the history.
std::string image_url_in(const json::object& part, std::string_view key) {
  const std::string_view type = string_in(part, "type");
  if (type != "image" && type != "input_image" && type != "image_url") return {};
  if (key == "input") {
    require(type == "input_image" && part.contains("detail"), "Invalid value: 'image_url'.");
    return text_at(part, "image_url");
  }
  if (type == "image_url") return text_at(part.at("image_url").as_object(), "url");
  const json::object& source = part.at("source").as_object();
  return fmt::format("data:{};{},{}", string_in(source, "media_type"), string_in(source, "type"),
                     string_in(source, "data"));
}

void check_images(const json::object& body, const ProviderRules& rules) {
  const std::string_view key = body.contains("input") ? "input" : "messages";
  std::size_t count = 0;
  for_each_object(body.at(key), [&](const json::object& part) {
    const std::string url = image_url_in(part, key);
    if (url.empty()) return;
    ++count;
    require(rules.max_images > 0,
            "Invalid content type. image_url is only supported by certain models.");
    const std::string data = url.substr(url.find(',') + 1);
    require(data.size() <= std::size_t{5} << 20U, "image exceeds 5 MB maximum");
    require(data != rules.unreadable_image, "Could not process image");
    const std::string bytes = from_base64(data).value_or("");
    require(url.starts_with(fmt::format("data:{};base64,", image_type_of(bytes))),
            "Image does not match the provided media type");
  });
  require(count <= rules.max_images,
          fmt::format("Too many images in request: {} images provided, but the model supports a "
                      "maximum of {} images.",
                      count, rules.max_images));
}

/// Every call needs its result, and every result its call.
class OpenCalls {
 public:
  void open(std::string_view id, std::string_view name) {
    require(is_name(name), "A call's name does not match the pattern.");
    ids_.emplace(id);
  }
  void close(std::string_view id) { require(ids_.erase(std::string{id}) == 1, "No such call."); }
  void require_none() const { require(ids_.empty(), "A call has no result."); }

 private:
  std::set<std::string> ids_;
};

void check_chat_reply(const json::object& reply, const ProviderRules& rules, OpenCalls& open) {
  const auto calls = objects_in(reply, "tool_calls");
  require(!calls.empty() || !is_blank(string_in(reply, "content")),
          "Invalid request: the message at position 2 with role 'assistant' must not be empty");
  if (calls.empty()) return;
  require(!rules.needs_reasoning_content || !string_in(reply, "reasoning_content").empty(),
          "The `reasoning_content` in the thinking mode must be passed back to the API.");
  require(!rules.needs_thought_signatures || calls.front().contains("extra_content"),
          "Function call is missing a thought_signature in functionCall parts.");
  for (const json::object& call : calls) {
    const std::string id = text_at(call, "id");
    require(!rules.needs_nine_character_ids || (id.size() == 9 && is_name(id, "")),
            "Tool call id was " + id + " but must be a-z, A-Z, 0-9, with a length of 9.");
    open.open(id, string_in(call.at("function").as_object(), "name"));
  }
}

void check_chat(const json::object& body, const ProviderRules& rules) {
  const auto tools = objects_in(body, "tools");
  require(!rules.takes_tools_only_in_responses || tools.empty() ||
              string_in(body, "reasoning_effort") == "none",
          "Function tools with reasoning_effort are not supported for this model in "
          "/v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort "
          "to 'none'.");
  require(rules.takes_cache_control_in_chat || !body.contains("cache_control"),
          "Unrecognized request argument supplied: cache_control");
  require(tools.size() <= 128,
          fmt::format("Invalid 'tools': array too long. Expected an array with maximum length 128, "
                      "but got an array with length {} instead.",
                      tools.size()));
  for (const json::object& tool : tools) check_openai_tool(tool.at("function").as_object());

  OpenCalls open;
  for (std::string last_role; const json::object& message : objects_in(body, "messages")) {
    const std::string role = text_at(message, "role");
    role == "tool" ? open.close(string_in(message, "tool_call_id")) : open.require_none();
    require(!rules.refuses_user_after_tool || role != "user" || last_role != "tool",
            "Unexpected role 'user' after role 'tool'");
    require(rules.needs_reasoning_content || !message.contains("reasoning_content"),
            "property 'reasoning_content' is unsupported");
    require(role == "user" || !array_in(message, "content"),
            "Image URLs are only allowed for messages with role 'user'");
    if (role == "assistant") check_chat_reply(message, rules, open);
    last_role = role;
  }
  open.require_none();
}

void check_responses(const json::object& body, const ProviderRules& rules) {
  require(rules.reasons || !body.contains("include"),
          "Encrypted content is not supported with this model.");
  for (const json::object& tool : objects_in(body, "tools")) check_openai_tool(tool);

  OpenCalls open;
  std::string last_type;
  for (const json::object& item : objects_in(body, "input")) {
    const std::string type = text_at(item, "type");
    if (type == "function_call") open.open(string_in(item, "call_id"), string_in(item, "name"));
    if (type == "function_call_output") open.close(string_in(item, "call_id"));
    if (type == "reasoning" && string_in(item, "encrypted_content") != rules.organisation)
      throw Refused{"The encrypted content gAAA...Rg== could not be verified.",
                    "invalid_encrypted_content"};
    require(type == "reasoning" || !item.contains("id") || last_type == "reasoning",
            "An item was provided without its required 'reasoning' item.");
    for (const json::object& part : objects_in(item, "content"))
      require(part.contains("image_url") || !is_blank(string_in(part, "text")),
              "A message must not be empty.");
    last_type = type;
  }
  open.require_none();
}

void check_anthropic_tool(const json::object& tool) {
  require(is_name(string_in(tool, "name")), "tools.6.custom.name: String should match pattern");
  for_each_object(tool.at("input_schema"), [](const json::object& schema) {
    const json::object* properties = object_in(schema, "properties");
    require(
        !properties || std::ranges::all_of(
                           *properties, [](const auto& one) { return is_name(one.key(), "_.-"); }),
        "tools.6.custom.input_schema.properties: Property keys should match pattern "
        "'^[a-zA-Z0-9_.-]{1,64}$'");
  });
}

void check_messages(const json::object& body, const ProviderRules& rules) {
  const std::int64_t cap = body.at("max_tokens").as_int64();
  require(cap <= rules.output_cap,
          fmt::format("max_tokens: {} > {}, which is the maximum allowed number of output tokens "
                      "for claude-opus-4-1-20250805",
                      cap, rules.output_cap));
  for (const json::object& tool : objects_in(body, "tools")) check_anthropic_tool(tool);

  OpenCalls open;
  for (const json::object& message : objects_in(body, "messages")) {
    const auto blocks = objects_in(message, "content");
    require(!blocks.empty(), "messages.1: all messages must have non-empty content");
    for (const json::object& part : blocks) {
      const std::string type = text_at(part, "type");
      if (type == "tool_use") open.open(string_in(part, "id"), string_in(part, "name"));
      if (type == "tool_result") open.close(string_in(part, "tool_use_id"));
      require(!flag_in(part, "is_error") || !array_in(part, "content"),
              "all content must be type `text` if `is_error` is true");
      require(type != "text" || !is_blank(string_in(part, "text")),
              "messages: text content blocks must be non-empty");
      require(type != "thinking" || string_in(part, "signature") == rules.organisation,
              "messages.1.content.0: Invalid `signature` in `thinking` block");
    }
    if (text_at(message, "role") == "user") open.require_none();
  }
}

std::string quoted(const std::string& text) {
  return json::serialize(json::string_view{text});
}

std::string as_message(const ModelTurn& turn, std::size_t number, const ProviderRules& rules) {
  const std::string thought = thinking_block(0, rules.organisation);
  if (turn.tool.empty()) return message_of(thought + text_block(1, turn.text));
  return message_of(
      thought +
          block(1,
                fmt::format(R"({{"type":"tool_use","id":"toolu_{}{}","name":"{}","input":{{}}}})",
                            rules.organisation, number, turn.tool),
                {R"({"type":"input_json_delta","partial_json":)" + quoted(turn.arguments) + "}"}),
      "tool_use");
}

std::string as_response(const ModelTurn& turn, std::size_t number, const ProviderRules& rules) {
  json::object item{{"type", "function_call"},
                    {"call_id", fmt::format("call_{}{}", rules.organisation, number)},
                    {"name", turn.tool},
                    {"arguments", turn.arguments}};
  if (turn.tool.empty()) {
    item = {{"type", "message"}, {"role", "assistant"}};
    item["content"].emplace_array().push_back({{"type", "output_text"}, {"text", turn.text}});
  }
  if (!rules.reasons) return response_of({json::serialize(item)});
  item["id"] = fmt::format("item_{}", number);
  return response_of(
      {fmt::format(R"({{"id":"rs_{}","type":"reasoning","summary":[],"encrypted_content":"{}"}})",
                   number, rules.organisation),
       json::serialize(item)});
}

}  // namespace

StrictProvider::StrictProvider(ProviderRules rules, Script model)
    : rules_{std::move(rules)},
      model_{std::move(model)},
      server_{[this](const Request& request, Peer& peer) { answer(request, peer); }} {}

StrictProvider::StrictProvider(ProviderRules rules, std::vector<ModelTurn> turns)
    : StrictProvider{std::move(rules),
                     [turns = std::move(turns)](std::size_t number, const Request&) {
                       return turns.at(std::min(number, turns.size() - 1));
                     }} {}

void StrictProvider::answer(const Request& request, Peer& peer) {
  const auto is_for = [&](const std::string& route) {
    return request.head.starts_with("POST /v1/" + route + ' ');
  };
  const bool is_responses = is_for("responses") && rules_.has_responses_route;
  if (!is_responses && !is_for("messages") && !is_for("chat/completions"))
    return peer.respond(404, "Not Found");
  if (request.body.size() > rules_.max_body_bytes)
    return peer.respond(413, "<html>413 Request Entity Too Large</html>");
  try {
    check_images(request.parsed(), rules_);
    if (is_responses) check_responses(request.parsed(), rules_);
    if (is_for("messages")) check_messages(request.parsed(), rules_);
    if (is_for("chat/completions")) check_chat(request.parsed(), rules_);
  } catch (const Refused& refusal) {
    const json::object error{
        {"type", "invalid_request_error"}, {"code", refusal.code}, {"message", refusal.what()}};
    return peer.respond(400, R"({"error":)" + json::serialize(error) + '}');
  }
  const std::size_t number = answers_++;
  const ModelTurn turn = model_(number, request);
  if (is_responses) return peer.stream(as_response(turn, number, rules_));
  if (is_for("messages")) return peer.stream(as_message(turn, number, rules_));
  peer.stream(turn.tool.empty() ? text_reply(turn.text) : call_reply(turn.tool, turn.arguments));
}

}  // namespace tenter::test
