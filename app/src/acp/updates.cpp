#include "acp/updates.hpp"

#include <map>

#include <boost/json/parse.hpp>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "settings/folders.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

json::object text_block(std::string_view text) {
  return {{"type", "text"}, {"text", to_utf8(std::string{text})}};
}

json::object chunk(std::string_view kind, std::string_view text) {
  return {{"sessionUpdate", kind}, {"content", text_block(text)}};
}

json::object image_block(const Image& image) {
  return {{"type", "image"}, {"mimeType", image.media_type()}, {"data", image.base64()}};
}

void add_images(json::array& content, const Images& images) {
  for (const Image& image : images)
    content.emplace_back(json::object{{"type", "content"}, {"content", image_block(image)}});
}

/// Editors render Markdown, and this is other people's text.
std::string fenced(std::string_view text) {
  std::size_t longest = 2;
  for (std::size_t run = 0; const char c : text)
    longest = std::max(longest, run = c == '`' ? run + 1 : 0);
  return fmt::format("{0}\n{1}{2}{0}", std::string(longest + 1, '`'), text,
                     text.ends_with('\n') ? "" : "\n");
}

json::object text_content(std::string_view text) {
  return {{"type", "content"}, {"content", text_block(fenced(text))}};
}

json::object diff_content(const fs::path& file, const FileEdit& edit) {
  return {{"type", "diff"},
          {"path", to_utf8(file)},
          {"oldText", edit.creates_file ? json::value{} : json::value(to_utf8(edit.before))},
          {"newText", to_utf8(edit.after)}};
}

/// Models use the same id at every step.
std::string id_of(int step, std::string_view call_id) {
  return fmt::format("{}.{}", step, call_id);
}

json::object describe(int step, std::string_view call_id, const Invocation& call) {
  const json::object& args = call.args();
  return {{"toolCallId", id_of(step, call_id)},
          {"title",
           fmt::format("{}{}{}", excerpt(call.tool()), args.empty() ? "" : " ", subject_of(args))},
          {"kind", to_string(call.kind())},
          {"rawInput", args}};
}

json::object describe(const Invocation& call, std::string_view status) {
  json::object about = describe(call.step(), call.call_id(), call);
  about["status"] = status;
  if (!call.agent().empty())
    about["title"] =
        fmt::format("{}: {}", excerpt(call.agent()), std::string_view{about["title"].get_string()});
  json::array& locations = about["locations"].emplace_array();
  for (const auto* paths : {&call.effects().writes, &call.effects().reads}) {
    for (const ResolvedPath& path : *paths)
      locations.emplace_back(json::object{{"path", to_utf8(path.real)}});
  }
  return about;
}

json::object as(std::string_view kind, json::object update) {
  update["sessionUpdate"] = kind;
  return update;
}

json::object ending_of(const Invocation& call, const CallResult& result) {
  json::object update = describe(call, result.outcome == Outcome::ok ? "completed" : "failed");
  json::array& content = update["content"].emplace_array();
  if (const FileEdit* edit = call.edit())
    content.emplace_back(diff_content(call.effects().writes.at(0).real, *edit));
  content.emplace_back(text_content(result.text));
  add_images(content, result.images);
  return as("tool_call_update", std::move(update));
}

/// The journal has no file's content, so the diff is of the arguments.
json::object replay_of(int step, const ToolCall& request, const Message* result,
                       const fs::path& workspace, const HookManager& hooks) {
  boost::system::error_code broken;
  const json::value parsed = json::parse(request.arguments, broken);
  const Invocation call{
      request.name, parsed.is_object() ? hooks.redacted_args(parsed.get_object()) : json::object{}};
  json::object update = describe(step, request.id, call);
  const bool succeeded = result && !result->is_error;
  update["status"] = succeeded ? "completed" : "failed";
  json::array& content = update["content"].emplace_array();
  if (succeeded && call.kind() == ToolKind::edit) {
    const bool writes = call.tool() == "write_file";
    content.emplace_back(diff_content(
        (workspace / with_home(std::string{call.string_arg("path")})).lexically_normal(),
        {std::string{call.string_arg("old_string")},
         std::string{call.string_arg(writes ? "content" : "new_string")}, writes}));
  }
  content.emplace_back(text_content(result ? result->text : "The call was interrupted."));
  if (result) add_images(content, result->images);
  return as("tool_call", std::move(update));
}

json::object option(std::string_view kind, const std::string& name) {
  return {{"optionId", kind}, {"kind", kind}, {"name", name}};
}

}  // namespace

std::string id_of(const Invocation& call) {
  return id_of(call.step(), call.call_id());
}

json::object remark(std::string_view text) {
  return chunk("agent_message_chunk", fmt::format("\n\n{}\n\n", fenced(text)));
}

std::optional<json::object> update_for(const Event& event) {
  switch (event.type) {
    case EventType::text_delta:
      return chunk("agent_message_chunk", event.text);
    case EventType::reasoning_delta:
      return chunk("agent_thought_chunk", event.text);
    case EventType::tool_started:
      return as("tool_call", describe(*event.call, "in_progress"));
    case EventType::approval_resolved:
      if (event.approval->action() != Approval::Action::allow) return std::nullopt;
      return as("tool_call_update", describe(*event.call, "in_progress"));
    case EventType::tool_finished:
      return ending_of(*event.call, *event.call_result);
    case EventType::hook_message:
      return remark(fmt::format("{}: {}", event.hook->name, event.hook->notice));
    case EventType::retry:
      return remark(
          fmt::format("The reply starts again in {}: {}", short_duration(event.delay), event.text));
    default:
      return std::nullopt;
  }
}

std::vector<json::object> updates_for(const AgentState& state, const HookManager& hooks) {
  const History history = state.messages();
  std::vector<json::object> updates;
  int step = 0;
  for (std::size_t i = 0; i < history.size(); ++i) {
    const Message& message = *history[i];
    if (const std::string_view words = state.users_words(i); !words.empty())
      updates.push_back(chunk("user_message_chunk", words));
    for (const Image& image : message.images)
      updates.push_back({{"sessionUpdate", "user_message_chunk"}, {"content", image_block(image)}});
    if (message.role != tenter::Role::assistant) continue;
    ++step;
    if (!message.text.empty()) updates.push_back(chunk("agent_message_chunk", message.text));
    for (const ToolCall& call : message.calls) {
      const bool has_result = i + 1 < history.size() && history[i + 1]->role == tenter::Role::tool;
      updates.push_back(replay_of(step, call, has_result ? history[++i].get() : nullptr,
                                  state.workspace(), hooks));
    }
  }
  return updates;
}

json::object question_about(const ApprovalRequest& request) {
  const Invocation& call = request.call;
  json::object about = describe(call, "pending");
  json::array& content = about["content"].emplace_array();
  content.emplace_back(
      text_content((request.is_question ? "" : "This needs approval: ") + request.reason));
  if (request.is_question) return {{"toolCall", std::move(about)}};
  // A title is cut short, and what will run must be seen whole.
  const std::string_view command = call.tool() == "run_command" ? call.string_arg("command") : "";
  content.emplace_back(
      request.edit
          ? diff_content(call.effects().writes.at(0).real, *request.edit)
          : text_content(printable(command.empty() ? json::serialize(call.args()) : command)));
  if (!request.edit && !request.diff.empty())
    content.emplace_back(text_content(printable(request.diff)));

  json::array options;
  options.emplace_back(
      option("allow_once", request.host.empty() ? "Allow" : "Allow in this session"));
  if (!request.rules.empty() && request.host.empty()) {
    options.emplace_back(option(
        "allow_always",
        excerpt(fmt::format("Allow {} in this session", fmt::join(request.rules, " and ")), 200)));
  }
  options.emplace_back(option("reject_once", "Reject"));
  return {{"toolCall", std::move(about)}, {"options", std::move(options)}};
}

Approval approval_in(const json::object& answer) {
  const json::value* outcome = answer.if_contains("outcome");
  const auto has = [&](std::string_view key, const char* value) {
    const json::value* found =
        outcome && outcome->is_object() ? outcome->get_object().if_contains(key) : nullptr;
    return found && *found == value;
  };
  if (has("outcome", "selected") && has("optionId", "allow_once")) return Approval::allow("editor");
  if (has("outcome", "selected") && has("optionId", "allow_always"))
    return Approval::allow_always("editor");
  return Approval::deny({}, "editor");
}

}  // namespace tenter::app
