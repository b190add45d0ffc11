#include "web/charset.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>

#include <boost/algorithm/string/case_conv.hpp>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/word.hpp>

#include "text/utf8.hpp"

namespace tenter {
namespace {

/// Browsers look at 1,024, and start again if they meet a declaration later.
constexpr std::size_t max_declaration_offset = 16'384;

struct Alias {
  std::string_view labels;
  const char* charset;
};

/// On the web these labels stand for a wider charset, as the WHATWG's Encoding Standard has it.
constexpr auto aliases = std::to_array<Alias>({
    {"iso-8859-1|iso8859-1|latin1|us-ascii|ascii", "CP1252"},
    {"iso-8859-9|latin5", "CP1254"},
    {"iso-8859-8-i", "ISO-8859-8"},
    {"iso-8859-11|tis-620|windows-874", "CP874"},
    {"gb2312|gbk|x-gbk", "GB18030"},
    {"big5", "BIG5-HKSCS"},
    {"shift_jis|shift-jis|sjis|x-sjis", "CP932"},
    {"euc-kr|ks_c_5601-1987|windows-949", "CP949"},
    {"utf-16", "utf-16le"},
});

std::string label_in(std::string_view text, const RE2& pattern) {
  std::string label;
  RE2::PartialMatch({text.data(), text.size()}, pattern, &label);
  return boost::algorithm::to_lower_copy(label);
}

std::string label_of(std::string_view body, std::string_view content_type, bool is_markup) {
  static const RE2 in_header{R"((?i)charset\s*=\s*["']?([\w.:-]{1,40}))", RE2::Latin1};
  static const RE2 in_markup{
      R"((?i)(?:<meta\s[^>]*?charset|^\s*<\?xml\s[^>]*?encoding)\s*=\s*["']?([\w.:-]{1,40}))",
      RE2::Latin1};
  if (body.starts_with(utf8_bom)) return "utf-8";
  if (body.starts_with("\xFF\xFE")) return "utf-16le";
  if (body.starts_with("\xFE\xFF")) return "utf-16be";
  std::string label = label_in(content_type, in_header);
  if (!label.empty() || !is_markup) return label;
  label = label_in(body.substr(0, max_declaration_offset), in_markup);
  // A declaration that could be read as ASCII is not in UTF-16.
  return label.starts_with("utf-16") ? "utf-8" : label;
}

/// Text in another charset seldom has a sequence that is valid in UTF-8.
bool is_mostly_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return true;
  const std::string text = to_utf8(std::string{bytes});
  std::ptrdiff_t surplus = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool starts_sequence = static_cast<unsigned char>(text[at]) >= 0xC0;
    if (starts_sequence)
      surplus += std::string_view{text}.substr(at).starts_with("\uFFFD") ? -1 : 1;
  }
  return surplus >= 0;
}

/// Nothing if the system does not know the charset.
std::optional<std::string> converted(std::string_view bytes, const std::string& charset) {
  iconv_t opened = ::iconv_open("UTF-8", charset.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter{opened, ::iconv_close};
  const std::size_t unit = charset.starts_with("utf-16") ? 2 : 1;
  std::string text;
  for (std::array<char, 16'384> part{}; !bytes.empty();) {
    char* from = const_cast<char*>(bytes.data());
    char* to = part.data();
    std::size_t unread = bytes.size();
    std::size_t room = part.size();
    const bool is_stuck = ::iconv(opened, &from, &unread, &to, &room) == SIZE_MAX && errno != E2BIG;
    text.append(part.data(), to);
    if (is_stuck) text += "\uFFFD";
    bytes.remove_prefix(std::min(bytes.size(), bytes.size() - unread + (is_stuck ? unit : 0)));
  }
  return text;
}

}  // namespace

std::string decoded_text(std::string_view body, std::string_view content_type, bool is_markup) {
  std::string charset = label_of(body, content_type, is_markup);
  for (const Alias& alias : aliases) {
    if (shell::one_of(charset, alias.labels)) charset = alias.charset;
  }
  std::optional<std::string> text;
  if (shell::one_of(charset, "utf-8|utf8")) {
    text = body;
  } else if (!charset.empty()) {
    text = converted(body, charset);
  }
  if (!text && !is_mostly_utf8(body)) text = converted(body, "CP1252");
  return to_utf8(std::string{without_bom(text ? *text : body)});
}

}  // namespace tenter
