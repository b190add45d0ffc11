#include "tracing/otlp.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include <boost/algorithm/hex.hpp>

#include <tenter/io/text.hpp>

namespace tenter::otlp {
namespace {

// The numbers of the fields, from opentelemetry-proto.
// clang-format off
namespace any_value { constexpr unsigned text = 1, flag = 2, integer = 3, real = 4, array = 5; }
namespace array_value { constexpr unsigned values = 1; }
namespace key_value { constexpr unsigned key = 1, value = 2; }
namespace span {
constexpr unsigned trace_id = 1, span_id = 2, trace_state = 3, parent_id = 4, name = 5, kind = 6,
                   start = 7, end = 8, attributes = 9, events = 11, status = 15, flags = 16;
}
namespace event { constexpr unsigned time = 1, name = 2, attributes = 3; }
namespace status { constexpr unsigned message = 2, code = 3; }
namespace resource { constexpr unsigned attributes = 1; }
namespace scope { constexpr unsigned name = 1, version = 2; }
namespace scope_spans { constexpr unsigned scope = 1, spans = 2; }
namespace resource_spans { constexpr unsigned resource = 1, scope_spans = 2; }
namespace request { constexpr unsigned resource_spans = 1; }
namespace response { constexpr unsigned partial_success = 1; }
namespace partial_success { constexpr unsigned rejected_spans = 1; }
// clang-format on

constexpr unsigned status_error = 2;
/// In a span's flags.
constexpr unsigned knows_if_parent_is_remote = 0x100;
constexpr unsigned parent_is_remote = 0x200;

enum class WireType : unsigned { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

constexpr std::uint64_t tag_of(unsigned field, WireType type) {
  return field << 3U | static_cast<unsigned>(type);
}

void put_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

void put_integer(std::string& out, unsigned field, std::uint64_t number) {
  put_varint(out, tag_of(field, WireType::varint));
  put_varint(out, number);
}

template <class Number>
void put_fixed(std::string& out, unsigned field, Number number) {
  put_varint(out, tag_of(field, sizeof number == 8 ? WireType::fixed64 : WireType::fixed32));
  for (std::size_t i = 0; i < sizeof number; ++i) out += static_cast<char>(number >> (8 * i));
}

/// Also for a message within another.
void put_bytes(std::string& out, unsigned field, std::string_view bytes) {
  put_varint(out, tag_of(field, WireType::bytes));
  put_varint(out, bytes.size());
  out += bytes;
}

/// One text that is not UTF-8 would have a collector refuse the whole batch.
void put_text(std::string& out, unsigned field, std::string_view text) {
  put_bytes(out, field, to_utf8(std::string{text}));
}

void put_id(std::string& out, unsigned field, std::string_view hexadecimal) {
  put_bytes(out, field, boost::algorithm::unhex(std::string{hexadecimal}));
}

void put_time(std::string& out, unsigned field, WallTime time) {
  put_fixed<std::uint64_t>(out, field, time.time_since_epoch() / std::chrono::nanoseconds{1});
}

struct ValueWriter {
  void operator()(std::string_view text) { put_text(out, any_value::text, text); }
  void operator()(bool flag) { put_integer(out, any_value::flag, flag ? 1 : 0); }
  void operator()(std::int64_t number) { put_integer(out, any_value::integer, number); }
  void operator()(double number) {
    put_fixed(out, any_value::real, std::bit_cast<std::uint64_t>(number));
  }
  void operator()(std::span<const std::string_view> texts) {
    std::string array;
    for (const std::string_view text : texts) {
      ValueWriter item;
      item(text);
      put_bytes(array, array_value::values, item.out);
    }
    put_bytes(out, any_value::array, array);
  }

  std::string out;
};

void put_attribute(std::string& out, unsigned field, const Attribute& attribute) {
  const auto* text = std::get_if<std::string_view>(&attribute.value);
  if (text && text->empty()) return;
  ValueWriter value;
  std::visit(value, attribute.value);
  std::string pair;
  put_text(pair, key_value::key, attribute.key);
  put_bytes(pair, key_value::value, value.out);
  put_bytes(out, field, pair);
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

/// What follows `tag` in a message whose fields are integers and bytes: the integer, or the bytes.
std::string_view find_field(std::string_view message, std::uint64_t tag) {
  while (!message.empty()) {
    const std::uint64_t found = take_varint(message);
    const auto type = static_cast<WireType>(found & 7U);
    if (type != WireType::varint && type != WireType::bytes) break;
    if (found == tag && type == WireType::varint) return message;
    const std::uint64_t size = take_varint(message);
    if (type == WireType::varint) continue;
    if (size > message.size()) break;
    if (found == tag) return message.substr(0, size);
    message.remove_prefix(size);
  }
  return {};
}

}  // namespace

Span::Span(std::string_view name, const SpanContext& context, std::string_view parent_id,
           WallTime began, Kind kind, bool has_remote_parent)
    : began_{began} {
  put_id(bytes_, span::trace_id, context.trace_id);
  put_id(bytes_, span::span_id, context.span_id);
  if (!context.state.empty()) put_text(bytes_, span::trace_state, context.state);
  if (!parent_id.empty()) put_id(bytes_, span::parent_id, parent_id);
  put_text(bytes_, span::name, name);
  put_integer(bytes_, span::kind, static_cast<unsigned>(kind));
  put_time(bytes_, span::start, began);
  put_fixed<std::uint32_t>(
      bytes_, span::flags,
      context.flags | knows_if_parent_is_remote | (has_remote_parent ? parent_is_remote : 0));
}

void Span::set(std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) put_attribute(bytes_, span::attributes, attribute);
}

void Span::add_event(std::string_view name, std::initializer_list<Attribute> attributes) {
  std::string bytes;
  put_time(bytes, event::time, std::chrono::system_clock::now());
  put_text(bytes, event::name, name);
  for (const Attribute& attribute : attributes) put_attribute(bytes, event::attributes, attribute);
  put_bytes(bytes_, span::events, bytes);
}

void Span::fail(std::string_view message) {
  std::string bytes;
  if (!message.empty()) put_text(bytes, status::message, message);
  put_integer(bytes, status::code, status_error);
  put_bytes(bytes_, span::status, bytes);
}

std::string Span::end() && {
  // It may have begun by another machine's clock.
  put_time(bytes_, span::end, std::max(began_, std::chrono::system_clock::now()));
  return std::move(bytes_);
}

std::string export_request(const std::map<std::string, std::string>& resource,
                           std::string_view version, std::span<const std::string> spans) {
  std::string attributes;
  for (const auto& [key, value] : resource)
    put_attribute(attributes, resource::attributes, {key, value});
  std::string library;
  put_text(library, scope::name, "tenter");
  put_text(library, scope::version, version);

  std::string of_scope;
  put_bytes(of_scope, scope_spans::scope, library);
  for (const std::string& one : spans) put_bytes(of_scope, scope_spans::spans, one);
  std::string of_resource;
  put_bytes(of_resource, resource_spans::resource, attributes);
  put_bytes(of_resource, resource_spans::scope_spans, of_scope);
  std::string whole;
  put_bytes(whole, request::resource_spans, of_resource);
  return whole;
}

std::uint64_t rejected_spans(std::string_view response) {
  std::string_view count =
      find_field(find_field(response, tag_of(response::partial_success, WireType::bytes)),
                 tag_of(partial_success::rejected_spans, WireType::varint));
  return take_varint(count);
}

}  // namespace tenter::otlp
