#include "web/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include <tenter/io/text.hpp>
#include <tenter/shell/word.hpp>

#include "web/shared_library.hpp"

#define TENTER_ZLIB(name) TENTER_LIBRARY_FUNCTION("libz.so.1", name)

namespace tenter {
namespace {

/// Has zlib tell gzip's header from its own.
constexpr int either_header = MAX_WBITS + 32;
constexpr int gzip_header = MAX_WBITS + 16;
constexpr int no_header = -MAX_WBITS;

/// Some servers send `deflate` without the header that RFC 9110 asks for.
int format_of(std::string_view body, std::string_view encoding) {
  if (encoding != "deflate" || body.size() < 2) return either_header;
  const unsigned method = static_cast<unsigned char>(body[0]);
  const unsigned flags = static_cast<unsigned char>(body[1]);
  return method % 16 == Z_DEFLATED && (method * 256 + flags) % 31 == 0 ? either_header : no_header;
}

}  // namespace

std::string decompressed(std::string body, std::string_view encoding, std::size_t max_bytes,
                         bool is_cut) {
  if (body.empty() || encoding.empty() || encoding == "identity") return body;
  if (!shell::one_of(encoding, "gzip|x-gzip|deflate")) {
    throw std::runtime_error{fmt::format(
        "the server sent the encoding \"{}\", though it was not offered; use another source",
        preview(encoding))};
  }
  auto* const inflate_some = TENTER_ZLIB(inflate);
  auto* const restart = TENTER_ZLIB(inflateReset);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(body.data()),
                  .avail_in = static_cast<uInt>(body.size())};
  int status =
      TENTER_ZLIB(inflateInit2_)(&stream, format_of(body, encoding), ZLIB_VERSION, sizeof stream);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending{&stream, TENTER_ZLIB(inflateEnd)};

  std::string text;
  for (std::array<char, 16'384> part{}; status == Z_OK && text.size() <= max_bytes;) {
    stream.next_out = reinterpret_cast<Bytef*>(part.data());
    stream.avail_out = part.size();
    status = inflate_some(&stream, Z_NO_FLUSH);
    text.append(part.data(), part.size() - stream.avail_out);
    // One gzip stream may follow another.
    if (status == Z_STREAM_END &&
        std::string_view{body}.substr(body.size() - stream.avail_in).starts_with("\x1f\x8b"))
      status = restart(&stream);
  }
  if (status == Z_OK || status == Z_STREAM_END || (status == Z_BUF_ERROR && is_cut)) return text;
  throw std::runtime_error{"the compressed body is damaged; try again, or use another source"};
}

std::string gzipped(std::string_view body) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(body.data()),
                  .avail_in = static_cast<uInt>(body.size())};
  if (TENTER_ZLIB(deflateInit2_)(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_header, MAX_MEM_LEVEL,
                                 Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof stream) != Z_OK)
    throw std::bad_alloc{};
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending{&stream, TENTER_ZLIB(deflateEnd)};
  std::string packed(TENTER_ZLIB(deflateBound)(&stream, body.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  TENTER_ZLIB(deflate)(&stream, Z_FINISH);  // With that much room, it cannot fail.
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace tenter
