#include "acp/questions.hpp"

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "acp/updates.hpp"

namespace tenter::app {
namespace {

constexpr std::string_view in_chat = "answer_in_chat";

/// Null if the JSON Pointer leads nowhere.
json::value value_at(const json::object& message, std::string_view pointer) {
  const json::value whole(message);
  boost::system::error_code missing;
  const json::value* found = whole.find_pointer(pointer, missing);
  return found ? *found : json::value{};
}

std::string text_at(const json::object& message, std::string_view pointer) {
  const json::value found = value_at(message, pointer);
  return found.is_string() ? std::string{found.get_string()} : "";
}

std::string id_of_option(std::size_t index) {
  return fmt::format("option_{}", index + 1);
}

}  // namespace

bool shows_forms(const json::object& introduction) {
  return value_at(introduction, "/clientCapabilities/elicitation/form").is_object();
}

json::object form_for(const ApprovalRequest& question) {
  json::object fields;
  if (!question.options.empty()) {
    fields["choice"] = {{"type", "string"},
                        {"title", "Choice"},
                        {"enum", json::array(question.options.begin(), question.options.end())}};
  }
  fields["answer"] = {{"type", "string"},
                      {"title", fields.empty() ? "Answer" : "Or in your own words"}};
  return {{"mode", "form"},
          {"message", question.reason},
          {"toolCallId", id_of(question.call)},
          {"requestedSchema", {{"type", "object"}, {"properties", std::move(fields)}}}};
}

Approval answer_in_form(const json::object& result) {
  if (text_at(result, "/action") != "accept") return Approval::deny({}, "editor");
  std::string answer = text_at(result, "/content/choice");
  append_line(answer, text_at(result, "/content/answer"));
  return Approval::allow("editor", std::move(answer));
}

json::object choice_for(const ApprovalRequest& question) {
  json::object params = question_about(question);
  json::array& options = params["options"].emplace_array();
  for (const std::string& option : question.options)
    options.push_back(
        {{"optionId", id_of_option(options.size())}, {"kind", "allow_once"}, {"name", option}});
  options.push_back(
      {{"optionId", in_chat}, {"kind", "reject_once"}, {"name", "Answer in the chat"}});
  return params;
}

Approval answer_in_choice(const json::object& result, const ApprovalRequest& question) {
  const std::string chosen = text_at(result, "/outcome/optionId");
  for (std::size_t index = 0; index < question.options.size(); ++index) {
    if (chosen == id_of_option(index)) return Approval::allow("editor", question.options[index]);
  }
  return Approval::deny(
      chosen == in_chat ? "They will answer in their next message, so end your turn." : "",
      "editor");
}

}  // namespace tenter::app
