#include "proxy/page_url.hpp"
#include "support/program.hpp"
#include "web/page_text.hpp"

namespace tenter::test {
namespace {

std::optional<PageText> read(std::string body, std::string type, std::string encoding = {},
                             const FetchLimits& limits = {}) {
  return text_of(
      {"https://a.test/docs/page?v=1", 200, std::move(type), std::move(encoding), std::move(body)},
      limits);
}

std::string markdown(const std::string& html) {
  return read(html, "text/html").value().text;
}

std::string times(std::size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// What Python makes of an expression of bytes.
std::string bytes_of(const std::string& expression) {
  const Scratch folder;
  folder.write("make.py", "import gzip, zlib\nopen('out', 'wb').write(" + expression + ")");
  shell(folder.root(), "python3 make.py");
  return folder.read("out");
}

}  // namespace

TEST_CASE("a page becomes Markdown") {
  CHECK(markdown(R"html(<!DOCTYPE html><html><head><title>The
      guide</title><style>p { color: red }</style>
    <script>if (a < b) document.write("<p>no</p>");</script></head>
    <body><nav><a href="/">Home</a></nav><!-- a comment -->
    <h1>Install <a href="#install">¶</a></h1>
    <p>Run   <code>make</code> &amp; read <a href="../faq?a=1&amp;b=2">the <b>FAQ</b></a>.<br>1 < 2
    <p hidden>Hidden</p><svg><title>Icon</title></svg><img src=a.png alt="A chart">
    <ol start=3><li>One<ul><li><p>Inner</p><li></ul><li>Two</ol>
    <blockquote>Said<br>twice</blockquote>
    <pre><code class="language-py">
def f():

    return "&lt;```&gt;"
</code></pre>
    <table><tr><th>Key<th colspan=2>Value<tr><td rowspan=2>a|b<td><p>1</p><p>2</p><td>
    <tr><td>3<td>4</table></body></html><p>After the end)html") ==
        R"md(Title: The guide

# Install

Run `make` & read [the FAQ](https://a.test/faq?a=1&b=2).
1 < 2

[Image: A chart]

3. One
   - Inner
4. Two

> Said
> twice

````py
def f():

    return "<```>"
````

| Key | Value | |
| --- | --- | --- |
| a\|b | 1 2 | |
| | 3 | 4 |

After the end

[Home](https://a.test/))md");
}

TEST_CASE("a page's layout, base and redirect are understood") {
  CHECK(markdown("<table><tr><td>Intro<td><pre>a\n b</pre></table>") == "Intro\n\n```\na\n b\n```");
  CHECK(markdown(
            "<base href=/v2/><a href='a b'>A</a> <a href='javascript:x()'>B</a><a href=c></a>") ==
        "[A](https://a.test/v2/a%20b) B");
  CHECK(markdown("<meta http-equiv=Refresh content='0; URL=new/'>") ==
        "[This page redirects](https://a.test/docs/new/)");
  CHECK(
      markdown("<b>a</b> <i>b</i><span>c</span><wbr>d<svg/> e<div role=tabpanel hidden>f</div>") ==
      "a bcd e\nf");
  CHECK(markdown("<body style=display:none><div style='color:red; DISPLAY: none !important'>a</div>"
                 "<p style=visibility:hidden>b</p><p style='--display:none'>c</p>") == "c");
  CHECK(markdown("").empty());
}

TEST_CASE("boxes, items' own numbers and formulas keep their meaning") {
  CHECK(markdown("<ul><li><input type=checkbox checked>Done<li><input type=Radio> Open</ul>") ==
        "- [x] Done\n- [ ] Open");
  CHECK(markdown("<ol><li>a<li value=9>b<li>c</ol>") == "1. a\n9. b\n10. c");
  CHECK(markdown("<math><mfrac> <mi>a</mi> <mi>b</mi> </mfrac></math>") == "a/b");
  CHECK(markdown("<math><mfrac><msqrt><mi>x</mi></msqrt><mrow><mn>2</mn><msup><mi>a</mi><mn>3</"
                 "mn></msup></mrow></mfrac></math>") == "(√(x))/(2a^3)");
}

TEST_CASE("a page is read in its charset") {
  using namespace std::string_literals;
  const auto [body, type, text] = GENERATE(table<std::string, const char*, const char*>({
      {"caf\xE9 \x80", "text/plain; charset=\"iso-8859-1\"", "café €"},
      {"caf\xE9", "text/html", "café"},
      {"it&#146;s", "text/html", "it’s"},
      {"café", "text/html", "café"},
      {"café \xFF 日本", "text/html", "café \uFFFD 日本"},
      {"<meta charset=Shift_JIS>\x93\xFA\x96\x7B", "text/html", "日本"},
      {"<meta http-equiv=content-type content='text/html; charset=koi8-r'>\xC4\xC1", "text/html",
       "да"},
      {"<meta charset=koi8-r>да", "text/html; charset=utf-8", "да"},
      {"\xEF\xBB\xBFé", "text/html; charset=latin1", "é"},
      {"\xFF\xFE<\0p\0>\0\xE9\0"s, "text/html", "é"},
      {"é", "text/plain; charset=unheard-of", "é"},
      {"a\xFFz", "text/plain; charset=gbk", "a\uFFFDz"},
      {"{\"a\":  \"<b>\"}\r\n", "application/problem+json", "{\"a\":  \"<b>\"}\r\n"},
      {"echo  <a>", "application/octet-stream", "echo  <a>"},
      {"<!doctype html><p>a  b", "", "a b"},
  }));
  CHECK(read(body, type).value().text == text);
}

TEST_CASE("a compressed body is unpacked, and a damaged one refused") {
  const std::string twice = bytes_of("gzip.compress(b'ab') + gzip.compress(b'cd')");
  CHECK(read(twice, "text/plain", "gzip").value().text == "abcd");
  const std::string deflated = bytes_of("zlib.compress(b'ab')");
  CHECK(read(deflated, "text/plain", "deflate").value().text == "ab");
  CHECK(read(deflated.substr(2), "text/plain", "deflate").value().text == "ab");
  CHECK_THROWS_WITH(read(twice.substr(0, 14), "text/plain", "gzip"), has("damaged"));
  CHECK_THROWS_WITH(read("ab", "text/plain", "br"), has("\"br\""));
}

TEST_CASE("a page is bounded in size, nesting and time") {
  const PageText large =
      read(bytes_of("gzip.compress(b'a' * 500000)"), "text/plain", "gzip", {.max_bytes = 1000})
          .value();
  CHECK((large.is_cut && large.text == times(1000, "a")));
  const PageText links =
      read(times(60, "<a href=a>a</a>"), "text/html", "", {.max_bytes = 1000}).value();
  CHECK((links.is_cut && links.text.size() == 1000));

  CHECK(markdown(times(1000, "<div>") + "deep" + times(1000, "</div>") + "<h2>On</h2>") ==
        "deep\n\n## On");
  const PageText nested = read("start" + times(20'000, "<div>") + "end", "text/html").value();
  CHECK((nested.is_cut && nested.text == "start"));
  const auto now = std::chrono::steady_clock::now();
  CHECK(page_tree_of("<p>late", now - 1s).is_cut);
  const PageText late = markdown_of(page_tree_of("<p>late", now + 1h), "", 1000, now - 1s);
  CHECK((late.is_cut && late.text.empty()));
}

TEST_CASE("a URL has one host, and links resolve as in a browser") {
  const Url url = page_url(" HTTPS://Example.TEST./a b/ü%2F[1]?q=50%&r=a|b#top ");
  CHECK(url.host_and_port() + url.target() ==
        "example.test:443/a%20b/%C3%BC%2F%5B1%5D?q=50%25&r=a%7Cb");
  CHECK(destination_of("http://0x7f.1:81") == Destination{"127.0.0.1", 81});
  CHECK(destination_of("http://[::1]/") == Destination{"::1", 80});
  for (const char* bad :
       {"", "a.test/b", "file:///a", "ftp://a.test", "http://", "http://u:p@a.test",
        "http://a.test\\@b.test", "http://a.test\\.b.test", "http://a.\ntest", "http://bücher.test",
        "http://a.test:0", "http://a.test:65616"})
    CHECK_FALSE(destination_of(bad));

  const auto [link, whole] = GENERATE(table<const char*, const char*>({
      {"../../../x", "https://a.test/x"},
      {"//b.test/y", "https://b.test/y"},
      {"?page=2", "https://a.test/d/e?page=2"},
      {"/p/a%2Fb%2B%40c?s=%2B%3D", "https://a.test/p/a%2Fb%2B%40c?s=%2B%3D"},
      {"%2541%", "https://a.test/d/%2541%25"},
      {" f\n.html#g", "https://a.test/d/f.html#g"},
  }));
  CHECK(resolve_link("https://a.test/d/e?q#old", link) == whole);
}

}  // namespace tenter::test
