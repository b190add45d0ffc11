#include "web/html_parser.hpp"

#include <libxml/HTMLparser.h>

#include <exception>
#include <memory>
#include <mutex>

#include "web/shared_library.hpp"

#define TENTER_XML(name) \
  TENTER_LIBRARY_FUNCTION(LIBXML_VERSION < 21400 ? "libxml2.so.2" : "libxml2.so.16", name)

namespace tenter {
namespace {

/// Without `RECOVER`, any closing tag within a script would end the script.
constexpr int parser_options = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                               HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC;

const char* chars(const xmlChar* text) {
  return reinterpret_cast<const char*>(text);
}

struct Parse {
  std::string_view unread;
  HtmlReader& reader;
  std::exception_ptr failure;

  /// No exception may pass through libxml2.
  static void tell(void* context, auto event) noexcept {
    Parse& parse = *static_cast<Parse*>(static_cast<htmlParserCtxt*>(context)->_private);
    try {
      if (!parse.failure) event(parse.reader);
    } catch (...) {
      parse.failure = std::current_exception();
    }
  }

  static int read(void* self, char* buffer, int size) noexcept {
    Parse& parse = *static_cast<Parse*>(self);
    if (parse.failure || parse.reader.satisfied()) return 0;
    const std::size_t count = parse.unread.copy(buffer, size);
    parse.unread.remove_prefix(count);
    return static_cast<int>(count);
  }
};

/// With these in place of its own, libxml2 builds no tree.
htmlSAXHandler callbacks() {
  htmlSAXHandler handler{};
  handler.startElement = [](void* context, const xmlChar* name, const xmlChar** attributes) {
    const HtmlTag tag{chars(name), reinterpret_cast<const char* const*>(attributes)};
    Parse::tell(context, [&](HtmlReader& reader) { reader.on_open(tag); });
  };
  handler.endElement = [](void* context, const xmlChar* /*name*/) {
    Parse::tell(context, [](HtmlReader& reader) { reader.on_close(); });
  };
  handler.characters = [](void* context, const xmlChar* text, int size) {
    const std::string_view piece{chars(text), static_cast<std::size_t>(size)};
    Parse::tell(context, [&](HtmlReader& reader) { reader.on_text(piece); });
  };
  handler.ignorableWhitespace = handler.characters;
  handler.cdataBlock = [](void* /*context*/, const xmlChar* /*script*/, int /*size*/) {};
  return handler;
}

}  // namespace

const char* const* HtmlTag::find(std::string_view attribute) const {
  for (const char* const* entry = attributes_; entry && *entry; entry += 2) {
    if (*entry == attribute) return entry;
  }
  return nullptr;
}

std::string_view HtmlTag::operator[](std::string_view attribute) const {
  const char* const* entry = find(attribute);
  return entry && entry[1] ? entry[1] : "";
}

bool parse_html(std::string_view html, HtmlReader& reader) {
  static std::once_flag initialised;
  auto* const initialise = TENTER_XML(xmlInitParser);
  std::call_once(initialised, initialise);
  const std::unique_ptr<htmlParserCtxt, void (*)(htmlParserCtxt*)> parser{
      TENTER_XML(htmlNewParserCtxt)(), TENTER_XML(htmlFreeParserCtxt)};
  if (!parser) throw std::bad_alloc{};
  Parse parse{html, reader};
  parser->_private = &parse;
  *parser->sax = callbacks();
  // It is read in pieces, so that it can be stopped even within one tag.
  TENTER_XML(htmlCtxtReadIO)(parser.get(), Parse::read, nullptr, &parse, nullptr, "UTF-8",
                             parser_options);
  if (parse.failure) std::rethrow_exception(parse.failure);
  return parse.unread.empty();
}

}  // namespace tenter
