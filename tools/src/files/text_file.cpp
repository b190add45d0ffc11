#include "files/text_file.hpp"

#include <stdexcept>

#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "text/utf16.hpp"

namespace tenter {

TextFile::TextFile(std::string bytes) : text_{std::move(bytes)}, order_{utf16_order(text_)} {
  if (!order_) return;
  std::string decoded = decode_utf16(text_);
  if (is_binary(decoded)) {
    order_.reset();
    return;
  }
  is_damaged_ = encode_utf16(decoded, *order_) != text_;
  text_ = std::move(decoded);
}

std::string TextFile::bytes_for(std::string_view new_text) const {
  if (!order_) return std::string{new_text};
  if (is_damaged_ && new_text.find("\xEF\xBF\xBD") != std::string_view::npos) {
    throw std::invalid_argument{
        "The file is UTF-16 with bytes that are not valid. They are shown as U+FFFD, and writing "
        "that would destroy them, so nothing was written. Edit the file with run_command."};
  }
  return encode_utf16(without_bom(new_text), *order_);
}

bool is_binary(std::string_view head) {
  return head.substr(0, 8000).find('\0') != std::string_view::npos;
}

std::string_view kind_of_binary(std::string_view head) {
  const auto starts_as = [&](const char* pattern) {
    return RE2::PartialMatch({head.data(), head.size()}, RE2{pattern, RE2::Latin1});
  };
  if (starts_as(R"(^(\xFF\xFE\x00\x00|\x00\x00\xFE\xFF))")) return "a UTF-32 file";
  if (starts_as(R"(^([\s -~]\x00){8})")) return "a UTF-16LE file, with no byte order mark,";
  if (starts_as(R"(^(\x00[\s -~]){8})")) return "a UTF-16BE file, with no byte order mark,";
  return "a binary file";
}

}  // namespace tenter
