#include "session/session.hpp"

#include <algorithm>

#include <tenter/io/text.hpp>

namespace tenter {

void Session::add_prompt(std::string text) {
  add({.role = Role::user, .text = to_utf8(std::move(text))});
}

void Session::add_reply(Message reply) {
  reply.role = Role::assistant;
  open_calls_.resize(reply.calls.size());
  ++step_;
  add(std::move(reply));
}

void Session::set_result(std::size_t index, std::string text, bool is_error) {
  open_calls_[index] = {.result = Message{.role = Role::tool,
                                          .text = std::move(text),
                                          .call_id = requested_call(index).id,
                                          .is_error = is_error}};
}

bool Session::close_calls() {
  if (std::ranges::any_of(open_calls_, [](const OpenCall& call) { return !call.result; })) {
    return false;
  }
  for (OpenCall& call : open_calls_) add(std::move(call.result).value());
  open_calls_.clear();
  return true;
}

void Session::add(Message message) {
  size_ += message.text.size();
  for (const ToolCall& call : message.calls) size_ += call.arguments.size();
  history_.push_back(std::move(message));
}

}  // namespace tenter
