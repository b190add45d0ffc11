#include "server/anthropic/multipart.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_head_bytes = 8192;

[[noreturn]] void throw_malformed() {
  throw std::invalid_argument{
      "the body is not whole multipart/form-data; send the file as a form's part named file"};
}

/// The one group of `pattern`, or the first of its two that matches.
std::string captured(const std::string& text, const char* pattern) {
  const RE2 compiled{pattern, RE2::Latin1};
  std::string first;
  std::string second;
  RE2::PartialMatch(text, compiled, &first, &second);
  return first + second;
}

MultipartReader::Part part_of(const std::string& head) {
  MultipartReader::Part part{
      captured(head, R"re((?i)\ncontent-disposition:[^\n]*?;\s*name=(?:"([^"\r]*)"|([^;\s]*)))re"),
      captured(head,
               R"re((?i)\ncontent-disposition:[^\n]*?;\s*filename=(?:"([^"\r]*)"|([^;\s]*)))re"),
      captured(head, R"re((?i)\ncontent-type:[ \t]*([\w.+-]+/[\w.+-]+)())re")};
  boost::replace_all(part.filename, "%22", "\"");
  return part;
}

}  // namespace

MultipartReader::MultipartReader(std::string_view content_type, ByteSource body)
    : body_{std::move(body)} {
  const std::string boundary = captured(
      std::string{content_type},
      R"re((?i)^multipart/form-data\s*;.*?\bboundary=(?:"([^"]{1,200})"|([^;\s]{1,200})))re");
  if (boundary.empty()) throw_malformed();
  delimiter_ = "\r\n--" + boundary;
}

Task<std::optional<MultipartReader::Part>> MultipartReader::next_part() {
  for (bool has_more = true; has_more;) has_more = !(co_await read()).empty();
  while (unread_.size() < delimiter_.size() + 2) co_await fill();
  if (unread_.compare(delimiter_.size(), 2, "--") == 0) {
    for (bool has_more = true; has_more;) has_more = !(co_await body_()).empty();
    co_return std::nullopt;
  }
  constexpr std::string_view blank_line = "\r\n\r\n";
  while (unread_.find(blank_line) == std::string::npos && unread_.size() <= max_head_bytes)
    co_await fill();
  const std::size_t end = unread_.find(blank_line);
  if (end > max_head_bytes) throw_malformed();
  const Part part = part_of(unread_.substr(0, end));
  unread_.erase(0, end + blank_line.size());
  co_return part;
}

Task<std::string> MultipartReader::read() {
  while (true) {
    const std::size_t found = unread_.find(delimiter_);
    // The last bytes may be the start of a delimiter.
    const std::size_t certain = found != std::string::npos
                                    ? found
                                    : unread_.size() - std::min(unread_.size(), delimiter_.size());
    if (found == 0 || certain > 0) {
      std::string piece = unread_.substr(0, certain);
      unread_.erase(0, certain);
      co_return piece;
    }
    co_await fill();
  }
}

Task<> MultipartReader::fill() {
  const std::string piece = co_await body_();
  if (piece.empty()) throw_malformed();
  unread_ += piece;
}

}  // namespace tenter::app::anthropic
