#include "records/record_codec.hpp"

#include <algorithm>
#include <array>
#include <concepts>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "image/image_data.hpp"
#include "records/names.hpp"
#include "records/release_1.hpp"
#include "text/json_text.hpp"

// The names in this file are the stored format. Add to them; never change or reorder them.

namespace tenter {
namespace {

using namespace std::string_view_literals;
using std::chrono::microseconds;

/// An export may come from anyone, and a larger number would overflow in nanoseconds.
microseconds microseconds_in(const json::value& stored) {
  constexpr std::int64_t most = Duration::max() / microseconds{1};
  const std::int64_t count = stored.as_int64();
  if (count > most || count < -most) throw std::invalid_argument{"a time is out of range"};
  return microseconds{count};
}

constexpr std::size_t usual_record_bytes = 1000;

constexpr std::array record_names{
    "opened"sv,    "prompt"sv,    "run_started"sv, "replied"sv,      "asked"sv,     "answered"sv,
    "intent"sv,    "result"sv,    "changed"sv,     "run_finished"sv, "undone"sv,    "deleted"sv,
    "hooked"sv,    "compacted"sv, "took"sv,        "granted"sv,      "spent"sv,     "noted"sv,
    "continued"sv, "halted"sv,    "stored"sv,      "moved"sv,        "connected"sv, "configured"sv,
    "nested"sv,    "forked"sv,    "image"sv,       "connecting"sv};
static_assert(record_names.size() == std::variant_size_v<Record::Body>);

template <class T, class Kind>
concept Is = std::same_as<std::remove_const_t<T>, Kind>;

// Each of these serves for writing and for reading.
// clang-format off
void fields(auto& io, Is<ToolCall> auto& x) {
  io("id", x.id)("name", x.name)("arguments", x.arguments)("provider_data", x.provider_data);
}
void fields(auto& io, Is<detail::ImageData> auto& x) {
  io("media_type", x.media_type)("width", x.width)("height", x.height)("bytes", x.size)
    ("sha256", x.digest)("data", x.base64);
}
void fields(auto& io, Is<Message> auto& x) {
  io("role", x.role)("text", x.text)("calls", x.calls)("provider_data", x.provider_data)
    ("call_id", x.call_id)("is_error", x.is_error)("images", x.images);
}
void fields(auto& io, Is<Usage> auto& x) {
  io("input_tokens", x.input_tokens)("output_tokens", x.output_tokens)
    ("cached_tokens", x.cached_tokens)("cache_write_tokens", x.cache_write_tokens)("cost", x.cost);
}
void fields(auto& io, Is<HookTrace> auto& x) {
  io("name", x.name)("timing", x.timing)("verdict", x.verdict)("us", x.duration)("error", x.error)
    ("notice", x.notice)("reason", x.reason)("shadow", x.shadow);
}
void fields(auto& io, Is<CallTrace> auto& x) {
  io("args", x.args)("decided_by", x.decided_by)("paths", x.paths)("hooks", x.hooks)
    ("redacted_args", x.redacted_args)("decider", x.decider)("needed_approval", x.needed_approval)
    ("on_overlay", x.on_overlay);
}
void fields(auto& io, Is<SeenFile> auto& x) {
  io("path", x.path)("digest", x.digest)("unread_from", x.unread_from)("reread_at", x.reread_at)
    ("created", x.created);
}
void fields(auto& io, Is<record::Opened> auto& x) {
  io("workspace", x.workspace)("tenant", x.tenant)("metadata", x.metadata)
    ("forked_from", x.forked_from);
}
void fields(auto& io, Is<record::Configured> auto& x) { io("agent", x.agent); }
void fields(auto& io, Is<record::Part> auto& x) {
  io("source", x.source)("start", x.start)("size", x.size);
}
void fields(auto& io, Is<record::StoredImage> auto& x) { io("image", x.image); }
void fields(auto& io, Is<record::Prompt> auto& x) { io("message", x.message)("parts", x.parts); }
void fields(auto& io, Is<record::Took> auto& x) {
  io("message", x.message)("discarded_by", x.discarded_by)("reason", x.reason);
}
void fields(auto& io, Is<RunSpan> auto& x) {
  io("traceparent", x.traceparent)("tracestate", x.tracestate)("parent", x.parent)
    ("began", x.began);
}
void fields(auto& io, Is<PolicyStamp> auto& x) {
  io("mode", x.mode)("is_mode_chosen", x.is_mode_chosen)("rules", x.rules)("protect", x.protect)
    ("risk_guard", x.risk_guard);
}
void fields(auto& io, Is<record::RunStarted> auto& x) {
  io("restarts", x.restarts)("policy", x.policy)("span", x.span);
}
void fields(auto& io, Is<record::Replied> auto& x) {
  io("message", x.message)("stop", x.stop)("usage", x.usage)("call_cut_off", x.call_cut_off)
    ("redacted_args", x.redacted_args)("by_user", x.by_user)("is_typed", x.is_typed);
}
void fields(auto& io, Is<record::Asked> auto& x) {
  io("index", x.index)("args", x.args)("reason", x.reason)("id", x.id)("seen", x.seen)
    ("redacted_args", x.redacted_args)("diff", x.diff)("paths", x.paths)("hooks", x.hooks)
    ("context", x.context)("rules", x.rules)("redacted_rules", x.redacted_rules)
    ("has_run", x.has_run)("is_live", x.is_live)("began", x.began);
}
void fields(auto& io, Is<record::Answered> auto& x) {
  io("index", x.index)("allowed", x.allowed)("by", x.by)("reason", x.reason)
    ("cancelled", x.cancelled)("denies_rest", x.denies_rest);
}
void fields(auto& io, Is<record::Intent> auto& x) {
  io("index", x.index)("may_write", x.may_write)("trace", x.trace)("places", x.places)
    ("is_tracked", x.is_tracked)("wait_id", x.wait_id)("context", x.context)("child", x.child)
    ("agent", x.agent)("began", x.began);
}
void fields(auto& io, Is<record::Result> auto& x) {
  io("index", x.index)("message", x.message)("outcome", x.outcome)("us", x.duration)
    ("trace", x.trace)("seen", x.seen)("temporary", x.temporary)("exit_code", x.exit_code);
}
void fields(auto& io, Is<record::Changed> auto& x) {
  io("index", x.index)("paths", x.paths)("error", x.error)("rejected", x.rejected)
    ("total", x.total)("step", x.step)("call_id", x.call_id)("hooks", x.hooks)
    ("unlisted_folders", x.unlisted_folders);
}
void fields(auto& io, Is<record::Connecting> auto& x) {
  io("step", x.step)("call_id", x.call_id)("host", x.host)("port", x.port);
}
void fields(auto& io, Is<record::Connected> auto& x) {
  io("step", x.step)("call_id", x.call_id)("host", x.connection.host)("port", x.connection.port)
    ("allowed", x.connection.allowed)("decided_by", x.connection.decided_by)("hooks", x.hooks)
    ("needed_approval", x.needed_approval);
}
void fields(auto& io, Is<record::Moved> auto& x) { io("workspace", x.workspace); }
void fields(auto& io, Is<record::Forked> auto& x) {
  io("session", x.session)("step", x.step)("workspace", x.workspace)("notes", x.notes)
    ("was_unsigned", x.was_unsigned);
}
void fields(auto& io, Is<record::RunFinished> auto& x) {
  io("status", x.status)("steps", x.steps)("usage", x.usage)("error", x.error)("reason", x.reason)
    ("output", x.output);
}
void fields(auto& io, Is<record::LeftAlone> auto& x) { io("path", x.path)("reason", x.reason); }
void fields(auto& io, Is<record::Undone> auto& x) {
  io("summary", x.summary)("to_step", x.to_step)("is_redo", x.is_redo)("left_alone", x.left_alone)
    ("left_alone_total", x.left_alone_total)("not_undoable", x.not_undoable);
}
void fields(auto& io, Is<record::Deleted> auto& x) { io("head", x.head); }
void fields(auto& io, Is<record::Hooked> auto& x) {
  io("hook", x.hook)("step", x.step)("call_id", x.call_id)("tool", x.tool);
}
void fields(auto& io, Is<record::Cut> auto& x) {
  io("position", x.position)("bytes", x.bytes)("images", x.images);
}
void fields(auto& io, Is<record::Compacted> auto& x) {
  io("trigger", x.outcome.trigger)("tokens_before", x.outcome.tokens_before)
    ("tokens_after", x.outcome.tokens_after)("summary", x.outcome.summary)("cuts", x.cuts)
    ("recap", x.recap)("kept_from", x.kept_from)("recap_images", x.recap_images);
}
void fields(auto& io, Is<record::Granted> auto& x) { io("rules", x.rules); }
void fields(auto& io, Is<record::Spent> auto& x) {
  io("usage", x.usage)("estimated_tokens", x.estimated_tokens);
}
void fields(auto& io, Is<record::Noted> auto& x) { io("text", x.text); }
void fields(auto& io, Is<record::Continued> auto& x) { io("reason", x.reason); }
void fields(auto& io, Is<record::Halted> auto& x) { io("hook", x.hook)("reason", x.reason); }
void fields(auto& io, Is<record::Stored> auto& x) {
  io("key", x.key)("json", x.value)("shadow", x.shadow);
}
void fields(auto& io, Is<record::Nested> auto& x) { io("child", x.child)("record", x.record); }
// clang-format on

using RecordPtr = std::shared_ptr<const Record>;

Record record_in(const json::value& stored);

/// Leaves out what is empty.
class Writer {
 public:
  explicit Writer(std::string& out) : out_{out} {}

  template <class T>
  Writer& operator()(std::string_view name, const T& value) {
    if constexpr (requires { value.empty(); }) {
      if (value.empty()) return *this;
    } else if constexpr (std::same_as<T, bool> || requires { value.has_value(); }) {
      if (!value) return *this;
    } else if constexpr (std::same_as<T, Decider>) {
      if (value == Decider::none) return *this;
    } else if constexpr (std::same_as<T, WallTime>) {
      if (value == WallTime{}) return *this;
    }
    out_ += out_.ends_with('{') ? "\"" : ",\"";
    out_ += name;
    out_ += "\":";
    write(value);
    return *this;
  }

 private:
  void write(std::string_view text) { append_json_string(out_, text); }
  void write(const std::string& text) { append_json_string(out_, text); }
  void write(const json::object& object) { out_ += json::serialize(object); }
  void write(bool flag) { out_ += flag ? "true" : "false"; }
  void write(Duration duration) { write(duration / microseconds{1}); }
  void write(WallTime time) { write(time.time_since_epoch()); }
  void write(const MessagePtr& message) { write(*message); }
  void write(const RecordPtr& record) { out_ += encode(*record); }
  /// Only a `StoredImage` has the bytes.
  void write(const std::optional<Image>& stored) { write(detail::ImageData::of(stored.value())); }
  void write(const Image& image) {
    write(detail::ImageData{image.media_type(), image.width(), image.height(), image.size(),
                            image.digest()});
  }
  void write(const PackedHooks& hooks) { write(hooks.unpacked()); }
  void write(const json::value& value) { out_ += json::serialize(value); }
  void write(const Metadata& metadata) {
    json::object object;
    for (const auto& [key, value] : metadata) object[key] = value;
    write(object);
  }

  template <class T>
  void write(const std::optional<T>& value) {
    write(*value);
  }

  template <class T>
  void write(const std::vector<T>& items) {
    for (char separator = '['; const T& item : items) {
      out_ += std::exchange(separator, ',');
      write(item);
    }
    out_ += ']';
  }

  template <class T>
  void write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      write(names_of(value).at(static_cast<std::size_t>(value)));
    } else if constexpr (std::is_integral_v<T>) {
      const fmt::format_int digits{value};
      out_.append(digits.data(), digits.size());
    } else {
      out_ += '{';
      fields(*this, value);
      out_ += '}';
    }
  }

  std::string& out_;
};

std::size_t position_of(const json::value& name, const auto& names) {
  const auto found = std::ranges::find(names, std::string_view{name.as_string()});
  if (found == names.end()) throw UnknownRecord{json::serialize(name)};
  return static_cast<std::size_t>(found - names.begin());
}

class Reader {
 public:
  explicit Reader(const json::object& object) : object_{object} {}

  template <class T>
  Reader& operator()(std::string_view name, T& value) {
    constexpr bool is_required = std::same_as<T, MessagePtr> || std::same_as<T, RecordPtr>;
    const json::value* stored = is_required ? &object_.at(name) : object_.if_contains(name);
    if (stored) read(*stored, value);
    return *this;
  }

 private:
  static void read(const json::value& from, std::string& text) { text = from.as_string(); }
  static void read(const json::value& from, json::object& object) { object = from.as_object(); }
  static void read(const json::value& from, bool& flag) { flag = from.as_bool(); }
  static void read(const json::value& from, Duration& duration) {
    duration = microseconds_in(from);
  }
  static void read(const json::value& from, WallTime& time) {
    time = WallTime{microseconds_in(from)};
  }
  static void read(const json::value& from, json::value& value) { value = from; }
  static void read(const json::value& from, Metadata& metadata) {
    for (const auto& [key, value] : from.as_object()) metadata.emplace(key, value.as_string());
  }

  template <class T>
  static void read(const json::value& from, std::optional<T>& value) {
    read(from, value.emplace());
  }

  static void read(const json::value& from, MessagePtr& message) {
    auto fresh = std::make_shared<Message>();
    read(from, *fresh);
    message = std::move(fresh);
  }

  static void read(const json::value& from, RecordPtr& record) {
    record = std::make_shared<const Record>(record_in(from));
  }

  static Image read_image(const json::value& from) {
    detail::ImageData data;
    read(from, data);
    return detail::ImageData::image_of(std::move(data));
  }
  static void read(const json::value& from, std::optional<Image>& image) {
    image = read_image(from);
  }
  static void read(const json::value& from, Images& images) {
    for (const json::value& item : from.as_array()) images.push_back(read_image(item));
  }

  static void read(const json::value& from, PackedHooks& hooks) {
    for (const json::value& item : from.as_array()) {
      HookTrace hook;
      read(item, hook);
      hooks.push_back(hook);
    }
  }

  template <class T>
  static void read(const json::value& from, std::vector<T>& items) {
    for (const json::value& item : from.as_array()) read(item, items.emplace_back());
  }

  template <class T>
  static void read(const json::value& from, T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(position_of(from, names_of(value)));
    } else if constexpr (std::is_integral_v<T>) {
      value = from.to_number<T>();
    } else {
      Reader reader{from.as_object()};
      fields(reader, value);
    }
  }

  const json::object& object_;
};

template <std::size_t... Indexes>
Record::Body empty_body(std::size_t index, std::index_sequence<Indexes...> /*all*/) {
  Record::Body body;
  ((Indexes == index ? void(body.emplace<Indexes>()) : void()), ...);
  return body;
}

Record record_in(const json::value& stored) {
  Record record{empty_body(position_of(stored.at("type"), record_names),
                           std::make_index_sequence<record_names.size()>{}),
                WallTime{microseconds_in(stored.at("time"))}};
  Reader reader{stored.as_object()};
  std::visit([&](auto& body) { fields(reader, body); }, record.body);
  return record;
}

}  // namespace

UnknownRecord::UnknownRecord(std::string_view name)
    : JournalError{Kind::unusable,
                   fmt::format("the session was written by a newer release of Tenter, and this one "
                               "does not know {}; upgrade Tenter",
                               preview(name))} {}

std::string encode(const Record& record) {
  std::string text = "{";
  text.reserve(usual_record_bytes);
  Writer writer{text};
  writer("type", record_names.at(record.body.index()))("time", record.time.time_since_epoch());
  std::visit([&](const auto& body) { fields(writer, body); }, record.body);
  text += '}';
  return text;
}

Record decode(std::string_view text) {
  json::parse_options options;
  options.max_depth = 2 * max_json_depth;
  options.allow_invalid_utf8 = true;  // A path is any bytes.
  json::monotonic_resource memory{2 * text.size()};
  Record record = record_in(json::parse(text, &memory, options));
  add_missing_facts(record);
  return record;
}

std::string encode_images(const Images& images) {
  if (images.empty()) return {};
  const std::vector<std::optional<Image>> stored{images.begin(), images.end()};
  std::string text = "{";
  Writer{text}("images", stored);
  return text + '}';
}

Images decode_images(std::string_view text) {
  Images images;
  if (!text.empty()) Reader{json::parse(text).as_object()}("images", images);
  return images;
}

}  // namespace tenter
