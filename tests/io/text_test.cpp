#include <tenter/io/output_capture.hpp>
#include <tenter/io/time_text.hpp>

#include "http/proxy.hpp"
#include "http/sse.hpp"
#include "support/support.hpp"

namespace tenter::test {

TEST_CASE("a preview counts characters and never cuts one") {
  CHECK(preview(repeat("汉", 150)) == repeat("汉", 100));
  CHECK(preview("a" + repeat("😀", 150)) == "a" + repeat("😀", 99));
  CHECK(preview("short") == "short");
  CHECK(preview("ab", 0).empty());
}

TEST_CASE("invalid bytes are replaced and their neighbours kept") {
  CHECK(to_utf8("caf\xE9\nnext") == "caf\uFFFD\nnext");
  CHECK(to_utf8("end\xE6\xB1") == "end\uFFFD");
  CHECK(to_utf8("\xED\xA0\x80") == "\uFFFD");
}

TEST_CASE("printable text holds nothing that a terminal obeys") {
  CHECK(printable("a\x1b[2J\tb\r\nc\rd\u009b") == "a\\x1b[2J\tb\nc\\rd\\x9b");
  CHECK(printable_line("a\nb\u202e汉\u202c") == "a\\nb\\u202e汉\\u202c");
}

TEST_CASE("timestamps are UTC with milliseconds") {
  CHECK(iso_timestamp(std::chrono::system_clock::time_point{1'709'164'805'042ms}) ==
        "2024-02-29T00:00:05.042Z");
}

TEST_CASE("a capture keeps both ends whole however it is fed") {
  const std::string text = "start" + repeat("汉", 1000) + "end";
  for (const std::size_t piece : {1, 7, 100, 5000}) {
    OutputCapture capture{30};
    for (std::size_t at = 0; at < text.size(); at += piece) capture.append(text.substr(at, piece));
    CHECK(capture.text("Ask.") == "start汉汉汉\n[2979 bytes omitted. Ask.]\n汉汉汉汉end");
  }
}

TEST_CASE("events are the same wherever the bytes are split") {
  const std::string stream =
      "\xEF\xBB\xBF"
      "data:a\r\ndata: b\r\n\r\n: note\n\nevent: e\rdata: 汉\r\rdata: last";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    SseParser parser;
    Strings seen;
    const auto note = [&](const SseEvent& event) {
      seen.push_back(fmt::format("{}={}", event.type, event.data));
    };
    for (const std::string& piece : {stream.substr(0, cut), stream.substr(cut)}) {
      std::string_view rest = piece;
      while (const auto event = parser.next(rest)) note(*event);
    }
    note(parser.finish().value());
    REQUIRE(seen == Strings{"=a\nb", "e=汉", "=last"});
  }
}

TEST_CASE("an endless event is refused") {
  SseParser parser;
  const std::string line(SseParser::max_event_bytes + 1, 'x');
  std::string_view input = line;
  CHECK_THROWS_AS(parser.next(input), std::length_error);
}

TEST_CASE("proxy variables choose a route") {
  const ScopedVariable https{"https_proxy", "proxy.test:3128"};
  const ScopedVariable exempt{"no_proxy", ".Inner.test, other.test:8443,10.0.0.0/8"};
  const auto proxied = [](const char* url) { return proxy_for(Url::parse(url, "it")).has_value(); };

  CHECK(proxy_for(Url::parse("https://a.test", "it")).value().host_and_port() == "proxy.test:3128");
  CHECK(proxied("https://notinner.test"));
  CHECK(proxied("https://other.test"));
  for (const char* direct :
       {"https://inner.test", "https://a.INNER.test", "https://other.test:8443", "https://10.1.2.3",
        "https://localhost", "https://127.0.0.2", "https://[::1]:1"}) {
    CAPTURE(direct);
    CHECK_FALSE(proxied(direct));
  }
  const ScopedVariable socks{"https_proxy", "socks5://proxy.test"};
  CHECK_THROWS_WITH(proxied("https://a.test"), has("HTTPS_PROXY"));
}

}  // namespace tenter::test
