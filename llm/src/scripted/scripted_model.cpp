#include <algorithm>

#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/llm/scripted_model.hpp>

namespace tenter {
namespace {

class ScriptedConversation final : public Conversation {
 public:
  ScriptedConversation(const std::vector<Reply>& replies, int first_step)
      : replies_{replies}, step_{static_cast<std::size_t>(first_step)} {}

  Task<Reply> reply_to(History history, ReplyListener& listener) override {
    // Like a real model, it lets the other sessions run.
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
    step_ += std::ranges::count(history.subspan(seen_), Role::assistant, &Message::role);
    seen_ = history.size();
    if (step_ >= replies_.size()) {
      throw ModelError{ModelError::Kind::permanent,
                       fmt::format("the script has no reply for step {}; end it with a reply "
                                   "that makes no call",
                                   step_ + 1)};
    }
    const Reply& reply = replies_[step_];
    if (!reply.message.text.empty()) listener.on_text(reply.message.text);
    co_return reply;
  }

 private:
  const std::vector<Reply>& replies_;
  std::size_t seen_ = 0;
  std::size_t step_;
};

void add_call(ScriptedModel& model, const json::value& entry) {
  const json::object* call = entry.if_object();
  const json::value* tool = call ? call->if_contains("tool") : nullptr;
  const json::value* args = call ? call->if_contains("args") : nullptr;
  if (!tool || !tool->is_string() || (args && !args->is_object()) ||
      call->size() != (args ? 2 : 1)) {
    throw std::invalid_argument{R"(write each call as {"tool": "NAME", "args": {...}})"};
  }
  model.and_calls(std::string{tool->get_string()}, args ? args->get_object() : json::object{});
}

void add_reply(ScriptedModel& model, const json::value& entry) {
  const json::object* reply = entry.if_object();
  const json::value* text = reply ? reply->if_contains("text") : nullptr;
  const json::value* calls = reply ? reply->if_contains("calls") : nullptr;
  const std::size_t known =
      (text && text->is_string() ? 1 : 0) + (calls && calls->is_array() ? 1 : 0);
  if (!reply || reply->size() != known) {
    throw std::invalid_argument{R"(write it as {"text": "...", "calls": [...]})"};
  }
  model.says(text ? std::string{text->get_string()} : "");
  if (!calls) return;
  for (const json::value& call : calls->get_array()) add_call(model, call);
}

}  // namespace

ScriptedModel::ScriptedModel(const json::value& script) {
  if (!script.is_array()) {
    throw std::invalid_argument{R"(a script is a list of replies, such as [{"text": "Done."}])"};
  }
  for (std::size_t number = 1; const json::value& entry : script.get_array()) {
    try {
      add_reply(*this, entry);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{fmt::format("reply {}: {}", number, error.what())};
    }
    ++number;
  }
}

ScriptedModel& ScriptedModel::says(std::string text) {
  return replies({.message = {.role = Role::assistant, .text = to_utf8(std::move(text))}});
}

ScriptedModel& ScriptedModel::calls(std::string tool, const json::object& args) {
  return says("").and_calls(std::move(tool), args);
}

ScriptedModel& ScriptedModel::and_calls(std::string tool, const json::object& args) {
  if (replies_.empty()) says("");
  Reply& reply = replies_.back();
  reply.stop = StopReason::tool_calls;
  reply.message.calls.push_back(
      {.id = fmt::format("call_{}_{}", replies_.size(), reply.message.calls.size() + 1),
       .name = std::move(tool),
       .arguments = json::serialize(args)});
  return *this;
}

ScriptedModel& ScriptedModel::replies(Reply reply) {
  replies_.push_back(std::move(reply));
  return *this;
}

std::unique_ptr<Conversation> ScriptedModel::open(const ConversationSetup& setup) {
  static const std::vector<Reply> summary{
      {.message = {.role = Role::assistant, .text = "The earlier steps followed the script."}}};
  return std::make_unique<ScriptedConversation>(setup.asks_for_summary ? summary : replies_,
                                                setup.summarised_steps);
}

}  // namespace tenter
