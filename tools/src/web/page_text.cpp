#include "web/page_text.hpp"

#include <re2/re2.h>

#include "text/slices.hpp"
#include "web/charset.hpp"
#include "web/compression.hpp"
#include "web/markdown.hpp"
#include "web/media_type.hpp"

namespace tenter {
namespace {

bool looks_like_html(std::string_view body) {
  static const RE2 start{R"((?i)^\s*<(!doctype html|html|head|body)[\s>])", RE2::Latin1};
  const std::string_view head = without_bom(body).substr(0, 1'024);
  return RE2::PartialMatch({head.data(), head.size()}, start);
}

/// Gives whether there was more.
bool cut(std::string& text, std::size_t max_bytes) {
  const bool is_longer = text.size() > max_bytes;
  text.resize(head_of(text, max_bytes).size());
  return is_longer;
}

}  // namespace

std::optional<PageText> text_of(Download page, const FetchLimits& limits) {
  PageFormat format = format_of(page.content_type);
  if (format == PageFormat::binary) return std::nullopt;
  PageText result{.is_cut = page.body.size() > limits.max_bytes};
  std::string body =
      decompressed(std::move(page.body), page.content_encoding, limits.max_bytes, result.is_cut);
  result.is_cut |= cut(body, limits.max_bytes);
  if (format == PageFormat::unknown && looks_like_html(body)) format = PageFormat::html;

  result.text = decoded_text(body, page.content_type,
                             format == PageFormat::html || format == PageFormat::xml);
  if (format == PageFormat::html) {
    std::erase(result.text, '\0');
    const auto deadline = [&] { return std::chrono::steady_clock::now() + limits.html_timeout; };
    const PageTree tree = page_tree_of(result.text, deadline());
    PageText markdown = markdown_of(tree, page.url, limits.max_bytes, deadline());
    result.text = std::move(markdown.text);
    result.is_cut |= tree.is_cut || markdown.is_cut;
  }
  result.is_cut |= cut(result.text, limits.max_bytes);
  if (result.text.find('\0') != std::string::npos) return std::nullopt;
  return result;
}

}  // namespace tenter
