#include "core/redacted_call.hpp"

#include <tenter/io/blocking.hpp>

#include "core/invocation_data.hpp"

namespace tenter {
namespace {

using Data = detail::InvocationData;

std::size_t text_bytes(const json::value& value);

std::size_t text_bytes(const json::object& object) {
  std::size_t bytes = 0;
  for (const auto& member : object) bytes += member.key().size() + text_bytes(member.value());
  return bytes;
}

std::size_t text_bytes(const json::value& value) {
  if (value.is_string()) return value.get_string().size();
  if (value.is_object()) return text_bytes(value.get_object());
  std::size_t bytes = 1;
  if (value.is_array()) {
    for (const json::value& item : value.get_array()) bytes += text_bytes(item);
  }
  return bytes;
}

json::object without_secrets(const json::object& object, const Redactor& redactor);

/// Some secrets are known only by the name before them, so `name` is searched with the value.
json::value without_secrets(std::string_view name, const json::value& value,
                            const Redactor& redactor) {
  if (value.is_object()) return without_secrets(value.get_object(), redactor);
  if (value.is_array()) {
    json::array items;
    for (const json::value& item : value.get_array())
      items.push_back(without_secrets({}, item, redactor));
    return items;
  }
  if (!value.is_string()) return value;
  const std::string lead = std::string{name} + '=';
  const std::string both = redactor(lead + std::string{value.get_string()});
  return json::string{both.starts_with(lead) ? both.substr(lead.size())
                                             : redactor(value.get_string())};
}

json::object without_secrets(const json::object& object, const Redactor& redactor) {
  json::object shown;
  for (const auto& member : object) {
    std::string name = redactor(member.key());
    if (shown.contains(name)) name += std::to_string(shown.size());
    shown.emplace(name, without_secrets(name, member.value(), redactor));
  }
  return shown;
}

}  // namespace

std::optional<json::object> redacted_arguments(const json::object& args, const Redactor& redactor) {
  json::object shown = without_secrets(args, redactor);
  if (shown == args) return std::nullopt;
  return shown;
}

Task<> redact(Invocation call, Redactor redactor) {
  const Data& data = Data::of(call);
  if (data.redacted) co_return;
  const Effects& effects = call.effects();
  std::shared_ptr<Data> shown;
  const auto search = [&] {
    auto args = redacted_arguments(data.args, redactor);
    if (!args) return;
    shown = std::make_shared<Data>(Data{
        .name = data.name, .args = std::move(*args), .origin = data.origin, .effects = effects});
    for (std::string& command : shown->effects->commands) command = redactor(command);
    for (std::string& url : shown->effects->urls) url = redactor(url);
  };
  if (text_bytes(data.args) <= max_bytes_redacted_on_loop) {
    search();
  } else {
    co_await blocking(search);
  }
  data.redacted = std::move(shown);
}

Invocation redacted(const Invocation& call) {
  const auto& shown = Data::of(call).redacted;
  return shown && *shown ? Invocation{*shown} : call;
}

std::string redacted_text(const Invocation& call) {
  const auto& shown = Data::of(call).redacted;
  return shown && *shown ? json::serialize((*shown)->args) : "";
}

}  // namespace tenter
