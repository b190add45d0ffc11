#include "fuzz/targets.hpp"

#include <sys/mman.h>

#include <array>
#include <set>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/tenter.hpp>
#include <tenter/tools/git.hpp>
#include <tenter/tools/glob.hpp>

#include "chat/chat_decoder.hpp"
#include "evidence/checkpoint.hpp"
#include "external/reply.hpp"
#include "files/line_diff.hpp"
#include "files/patch.hpp"
#include "git/index.hpp"
#include "image/formats.hpp"
#include "instructions/front_matter.hpp"
#include "mcp/oauth/challenge.hpp"
#include "mcp/result_text.hpp"
#include "messages/messages_decoder.hpp"
#include "postgres/encoding.hpp"
#include "proxy/page_url.hpp"
#include "proxy/proxy_request.hpp"
#include "records/record_codec.hpp"
#include "responses/responses_decoder.hpp"
#include "rpc/json_rpc.hpp"
#include "rules/permission_rule.hpp"
#include "server/anthropic/multipart.hpp"
#include "server/files/tar_reader.hpp"
#include "server/http/message.hpp"
#include "signing/signature.hpp"
#include "text/json_text.hpp"
#include "text/json_view.hpp"
#include "text/utf16.hpp"
#include "text/utf8.hpp"
#include "tracing/span_context.hpp"
#include "web/page_text.hpp"

namespace tenter::fuzz {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) throw std::domain_error{promise};
}

std::string_view take_until(std::string_view& input, char end) {
  const std::string_view part = input.substr(0, input.find(end));
  input.remove_prefix(std::min(part.size() + 1, input.size()));
  return part;
}

/// Gives false if `work` refused its input with an `Error` that says why.
template <class Error>
bool accepts(auto work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal has a message");
    return false;
  }
}

template <class T>
T run(Task<T> task) {
  asio::io_context loop{1};
  auto result = asio::co_spawn(loop, std::move(task), asio::use_future);
  loop.run();
  return result.get();
}

void each_event(std::string_view input, std::size_t piece_size, auto take) {
  SseParser parser;
  for (std::size_t at = 0; at < input.size(); at += piece_size) {
    const std::string copy{input.substr(at, piece_size)};  // so that a stale view is noticed
    std::string_view piece = copy;
    while (const auto event = parser.next(piece)) take(*event);
  }
  if (const auto event = parser.finish()) take(*event);
}

void sse(std::string_view input) {
  const auto events = [&](std::size_t piece_size) {
    std::vector<std::pair<std::string, std::string>> all;
    each_event(input, piece_size,
               [&](const SseEvent& event) { all.emplace_back(event.type, event.data); });
    return all;
  };
  const auto whole = events(input.size());
  require(events(1) == whole && events(7) == whole, "the split makes no difference");
}

template <class Decoder>
void codec(std::string_view input) {
  struct Listener : ReplyListener {
    void on_text(std::string_view delta) override { text += delta; }
    std::string text;
  } heard;
  Decoder decoder{heard};
  Reply reply;
  const bool is_whole = accepts<ModelError>([&] {
    each_event(input, input.size(), [&](const SseEvent& event) {
      if (!decoder.ended()) decoder.decode(event);
    });
    reply = decoder.finish();
  });
  require(is_utf8(heard.text), "text is UTF-8");
  if (!is_whole) return;
  require(reply.message.text == heard.text, "the deltas add up to the reply");
  const Usage usage = reply.usage.value_or(Usage{});
  require(usage.input_tokens >= 0 && usage.output_tokens >= 0, "no reply gives tokens back");
  Usage sum;
  for (int step = 0; step < 100; ++step) sum += usage;
  std::set<std::string> ids;
  for (const ToolCall& call : reply.message.calls) {
    require(!call.id.empty() && ids.insert(call.id).second, "each call has an id of its own");
    require(is_utf8(call.id) && is_utf8(call.name) && is_utf8(call.arguments), "calls are UTF-8");
  }
}

/// Stdout, a NUL, and stderr.
void hook_reply(std::string_view input) {
  HookOutput output{.out = std::string{take_until(input, '\0')}, .err = std::string{input}};
  for (const ExternalEvent& event : external_events) {
    for (const int code : {0, 2}) {
      output.ending.code = code;
      HookReply reply;
      const bool is_read = accepts<std::runtime_error>([&] { reply = read_reply(event, output); });
      if (code == 2 && event.timing == Timing::before_tool)
        require(is_read && reply.decision == HookReply::Decision::deny, "exit code 2 blocks");
    }
  }
}

/// A rule or a pattern on the first line, and then a command or a path.
void rule(std::string_view input) {
  const std::string text = to_utf8(std::string{take_until(input, '\n')});
  const std::string subject = to_utf8(std::string{input});
  accepts<std::invalid_argument>(
      [&] { std::ignore = Glob{text}.matches(std::string_view{subject}); });
  std::optional<PermissionRule> parsed;
  PermissionGuard guard;
  const bool is_valid = accepts<std::invalid_argument>([&] {
    parsed.emplace(text);
    guard = PermissionGuard{PermissionMode::standard, {}, {.allow = {text}, .deny = {text}}};
  });
  if (!is_valid) return;
  for (const char* tool : {"run_command", "write_file", "mcp__a__b"}) {
    const Invocation call{tool, {{"command", subject}, {"path", subject}}};
    std::ignore = parsed->selects(call);
    require(
        guard.judge(call).action != Ruling::Action::allow || parsed->catches(call) != Match::yes,
        "a deny rule comes first");
  }
}

/// The command is judged, and never run.
void shell(std::string_view input) {
  static const HookManager guards = [] {
    HookManager hooks{{.stall_threshold = std::chrono::minutes{1}}};
    hooks.register_hook(risk_guard_hook());
    return hooks;
  }();
  const Invocation call{"run_command", {{"command", to_utf8(std::string{input})}}};
  run(guards.execute_before_tool(call));
  require(guards.stats()[0].failures == 0, "the guard never fails");
  const PermissionGuard guard{PermissionMode::standard,
                              {},
                              {.allow = {"Bash(git *)", "Edit(src/**)"}, .deny = {"Read(.env)"}}};
  std::ignore = guard.judge(call);
}

/// The file, the old text and the new text, with NULs between them.
void patch(std::string_view input) {
  const std::string content{take_until(input, '\0')};
  const std::string old_text{take_until(input, '\0')};
  for (const bool all : {false, true}) {
    PatchedText result;
    if (!accepts<std::invalid_argument>(
            [&] { result = apply_patch(content, {old_text, input, all}, 1U << 20U); }))
      continue;
    require(all || result.replacements == 1, "one place changes");
    const auto bare = [](std::string_view text) {
      return boost::erase_all_copy(std::string{text}, "\r");
    };
    const auto has_lone_cr = [](std::string_view text) {
      return boost::erase_all_copy(std::string{text}, "\r\n").find('\r') != std::string::npos;
    };
    if (!has_lone_cr(content) && !has_lone_cr(old_text) && !has_lone_cr(input)) {
      require(bare(result.content) ==
                  boost::replace_all_copy(bare(content), bare(old_text), bare(input)),
              "line ends aside, it is a plain replacement");
    }
    require(hunks_between(content, result.content).empty() == (content == result.content),
            "a diff shows every change");
  }
}

/// A message on each line.
void json_rpc(std::string_view input) {
  asio::io_context loop{1};
  detail::RpcPeer peer{
      loop.get_executor(),
      {.send =
           [](const std::string& message) {
             require(parse_object(message) && message.find('\n') == std::string::npos,
                     "an answer is one line of JSON");
           },
       .on_request = [](const detail::RpcCall&) -> Task<json::object> { co_return json::object{}; },
       .on_notification = [&](const detail::RpcCall& call) { peer.cancel(call.params); }}};
  detail::RpcPeer::Request request{peer, "tools/call", {}};
  while (!input.empty()) peer.receive(take_until(input, '\n'));
  loop.run();
  json::object result;
  if (request.is_settled() && accepts<std::runtime_error>([&] { result = request.take_result(); }))
    require(is_utf8(mcp::read_result(result).text), "a result is UTF-8");
}

void front_matter(std::string_view input) {
  const std::string document = boost::erase_all_copy(to_utf8(std::string{input}), "\r");
  accepts<std::runtime_error>([&] {
    const FrontMatter matter{document};
    require(document.ends_with(matter.body()), "the body is the file's end");
    require(is_utf8(matter.sentence("description")) && is_utf8(matter.text("name")),
            "values are UTF-8");
  });
}

void web_page(std::string_view input) {
  const auto page = text_of({"https://a.test/b/c", 200, "text/html", "", std::string{input}}, {});
  require(page && is_utf8(page->text), "any HTML gives text in UTF-8");
}

void image(std::string_view input) {
  accepts<std::invalid_argument>([&] {
    const ImageShape shape = shape_of(input);
    require(shape.width > 0 && shape.height > 0, "it has pixels");
    require(shape.media_type == image_type_of(input), "its start tells its type");
  });
}

void stored_text(std::string_view input) {
  const std::string escaped = postgres::escaped(input);
  require(is_utf8(escaped) && escaped.find('\0') == std::string::npos, "PostgreSQL takes it");
  require(postgres::unescaped(escaped) == input, "it comes back");
  const auto object = parse_object(input);
  const FlatJson flat{input};
  require(flat.root().is_object() == object.has_value(), "both readers of JSON take the same");
  if (object) require(flat.root().to_object() == *object, "and read the same");
  Record record;
  if (accepts<std::exception>([&] { record = decode(input); }))
    require(encode(decode(encode(record))) == encode(record), "a record keeps its form");
}

/// An export or a checkpoint. The input is also tried with signatures, to get past their checks.
void evidence(std::string_view input) {
  static const PrivateKey key{std::string(32, 'k')};
  const VerifyOptions trusted{key.public_key().pem()};
  accepts<std::invalid_argument>([&] { parse_public_keys(input); });
  require(!verify_export(input, trusted).verification.damage.empty(), "no input has a signature");

  std::string text;
  for (std::string_view line : lines_of(input)) {
    line = trimmed(line);
    const std::array statement{std::string{line}};
    if (line.empty()) continue;
    text += line.starts_with("tenter-head/") ? sign_statements(statement, key).at(0) : statement[0];
    text += '\n';
  }
  text = signed_file(std::move(text), key);
  const PublicKeys keys = parse_public_keys(trusted.public_keys);
  accepts<JournalError>([&] {
    const std::string written = AuditCheckpoint::parse(text, keys).signed_text(key);
    require(AuditCheckpoint::parse(written, keys).signed_text(key) == written, "it keeps its form");
  });
  const Verification result = verify_export(text, trusted).verification;
  require(!result.is_signed() || !result.keys.empty(), "what is signed has a key");
  for (const UnsignedRecords& range : result.unsigned_records)
    require(range.first > 0 && range.first <= range.last, "a range has records");
}

Task<std::vector<std::string>> read_parts(std::string_view body, std::size_t piece_size) {
  app::anthropic::MultipartReader reader{"multipart/form-data; boundary=b",
                                         [&]() -> Task<std::string> {
                                           const std::string piece{body.substr(0, piece_size)};
                                           body.remove_prefix(piece.size());
                                           co_return piece;
                                         }};
  std::vector<std::string> parts;
  while (const auto part = co_await reader.next_part()) {
    std::string& text = parts.emplace_back(part->name + '\0' + part->filename + '\0');
    for (auto piece = co_await reader.read(); !piece.empty(); piece = co_await reader.read())
      text += piece;
  }
  co_return parts;
}

void multipart(std::string_view input) {
  const auto parts = [&](std::size_t piece_size) {
    std::optional<std::vector<std::string>> all;
    accepts<std::invalid_argument>([&] { all = run(read_parts(input, piece_size)); });
    return all;
  };
  require(parts(3) == parts(input.size()), "the split makes no difference");
}

void tar(std::string_view input) {
  const Descriptor file{::memfd_create("tar", MFD_CLOEXEC)};
  file.write_all(input);
  const auto read = [&] {
    app::TarReader reader{fmt::format("/proc/self/fd/{}", file.get()), 1U << 20U};
    std::array<char, 4096> buffer{};
    // Only the start of each, since a sparse file can be of any size.
    while (const auto entry = reader.next())
      require(reader.read_some(buffer).size() <= entry->size, "no entry is longer than it says");
  };
  accepts<app::HttpError>([&] { accepts<std::invalid_argument>(read); });
}

void proxy_request(std::string_view input) {
  constexpr std::string_view blank_line = "\r\n\r\n";
  const std::size_t end = input.find(blank_line);
  if (end == std::string_view::npos) return;
  const std::string_view body = input.substr(end + blank_line.size());
  accepts<std::invalid_argument>([&] {
    ProxyRequest request{input.substr(0, end + blank_line.size())};
    if (request.is_connect()) return;
    const std::string head = request.head_for(nullptr);
    require(head.find(blank_line) + blank_line.size() == head.size(), "one head goes on");
    require(request.take_body(body) <= body.size(), "the body lies within the input");
  });
}

/// A page's URL on the first line, and then a link on it.
void url(std::string_view input) {
  const std::string_view page = take_until(input, '\n');
  for (const std::string& text : {std::string{page}, resolve_link(page, input)}) {
    Url parsed;
    if (!accepts<std::invalid_argument>([&] { parsed = page_url(text); })) continue;
    require(normal_host(parsed.host) == parsed.host, "a host has one spelling");
    require((parsed.authority() + parsed.target()).find_first_of(" \r\n") == std::string::npos,
            "it fits in a request's line");
  }
}

/// `WWW-Authenticate`; or `traceparent` and `tracestate`, on a line each.
void headers(std::string_view input) {
  const oauth::Challenge challenge = oauth::parse_challenge(input);
  require(challenge.is_bearer || challenge.scope.empty(), "only Bearer's scope is read");
  const std::string parent{take_until(input, '\n')};
  const auto span = SpanContext::parse({parent, std::string{input}});
  if (!span) return;
  const auto again = SpanContext::parse({span->traceparent(), span->state});
  require(again && again->traceparent() == span->traceparent() && again->state == span->state,
          "a context keeps its form");
}

void utf16(std::string_view input) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    std::string_view rest = input;
    const std::string text = take_utf16(rest, order);
    require(is_utf8(text) && rest.size() < 4, "all whole characters become UTF-8");
    if (text.starts_with('\0')) continue;  // Its start would be UTF-32's byte order mark.
    const std::string encoded = encode_utf16(text, order);
    rest = std::string_view{encoded}.substr(2);
    require(utf16_order(encoded) == order && take_utf16(rest, order) == text, "they come back");
  }
}

void git_index(std::string_view input) {
  const GitIndex index{input};
  for (const GitIndex::Entry& entry : index.entries()) {
    require(entry.offset < input.size(), "an entry lies within the file");
    std::ignore = index.find(entry.path);
  }
  std::ignore = staged_digest(input);
}

}  // namespace

std::span<const Target> targets() {
  static constexpr auto all = std::to_array<Target>({{"sse", sse},
                                                     {"chat", codec<ChatDecoder>},
                                                     {"messages", codec<MessagesDecoder>},
                                                     {"responses", codec<ResponsesDecoder>},
                                                     {"hook_reply", hook_reply},
                                                     {"rule", rule},
                                                     {"shell", shell},
                                                     {"patch", patch},
                                                     {"json_rpc", json_rpc},
                                                     {"front_matter", front_matter},
                                                     {"web_page", web_page},
                                                     {"image", image},
                                                     {"evidence", evidence},
                                                     {"multipart", multipart},
                                                     {"tar", tar},
                                                     {"proxy_request", proxy_request},
                                                     {"url", url},
                                                     {"headers", headers},
                                                     {"utf16", utf16},
                                                     {"git_index", git_index},
                                                     {"stored_text", stored_text}});
  return all;
}

}  // namespace tenter::fuzz
