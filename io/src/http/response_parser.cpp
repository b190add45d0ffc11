#include "http/response_parser.hpp"

#include <limits>
#include <optional>

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/parser.hpp>

#include <tenter/io/http.hpp>

namespace tenter {
namespace {

namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::uint32_t max_head_bytes = 65'536;

constexpr int max_interim_answers = 1000;

/// A Beast body that stores nothing: its bytes go straight to a `ResponseReader`.
struct ForwardedBody {
  using value_type = ResponseReader*;

  class reader {  // NOLINT(readability-identifier-naming): Beast looks for this name
   public:
    template <class Header>
    reader(Header& /*header*/, value_type& target) : target_{target} {}

    static void init(const boost::optional<std::uint64_t>& /*length*/, error_code& error) {
      error = {};
    }
    static void finish(error_code& error) { error = {}; }

    template <class Buffers>
    std::size_t put(const Buffers& buffers, error_code& error) {
      error = {};
      for (const auto buffer : boost::beast::buffers_range_ref(buffers)) {
        if (target_->satisfied()) break;
        target_->on_body({static_cast<const char*>(buffer.data()), buffer.size()});
      }
      return boost::asio::buffer_size(buffers);
    }

   private:
    value_type& target_;
  };
};

}  // namespace

class ResponseParser::Impl final : public ResponseHead {
 public:
  Impl(ResponseReader& reader, bool has_no_body) : reader_{reader}, has_no_body_{has_no_body} {
    start();
  }

  void feed(std::string_view bytes) {
    // Beast wants a head or a chunk's size line in one piece; bodies pass without a copy.
    if (!unparsed_.empty()) bytes = unparsed_ += bytes;
    while (!bytes.empty() && !parser->is_done()) {
      const bool had_head = parser->is_header_done();
      error_code error;
      bytes.remove_prefix(parser->put(boost::asio::buffer(bytes.data(), bytes.size()), error));
      if (error == http::error::need_more && bytes.size() <= max_head_bytes) break;
      if (error) {
        throw HttpError{HttpError::Kind::permanent,
                        "the answer is not HTTP (" + error.message() +
                            "); check the URL's port, and whether it should be https"};
      }
      if (!had_head && parser->is_header_done()) on_head();
    }
    unparsed_ = std::string{bytes};
  }

  [[nodiscard]] bool has_leftovers() const { return !unparsed_.empty(); }

  [[nodiscard]] unsigned status() const override { return parser->get().result_int(); }

  [[nodiscard]] std::string_view header(std::string_view name) const override {
    const auto value = parser->get()[{name.data(), name.size()}];
    return {value.data(), value.size()};
  }

  std::optional<http::response_parser<ForwardedBody>> parser;

 private:
  void start() {
    parser.emplace();
    parser->skip(has_no_body_);
    parser->header_limit(max_head_bytes);
    parser->body_limit(std::numeric_limits<std::uint64_t>::max());  // The reader has its own.
    parser->get().body() = &reader_;
  }

  void on_head() {
    if (http::to_status_class(status()) == http::status_class::informational) {
      if (++interim_answers_ > max_interim_answers)
        throw HttpError{HttpError::Kind::permanent,
                        "the server sends interim answers without end; check the server"};
      start();
      return;
    }
    reader_.on_head(*this);
    parser->eager(true);
  }

  ResponseReader& reader_;
  bool has_no_body_;
  std::string unparsed_;
  int interim_answers_ = 0;
};

ResponseParser::ResponseParser(ResponseReader& reader, bool has_no_body)
    : impl_{std::make_unique<Impl>(reader, has_no_body)} {}

ResponseParser::~ResponseParser() = default;

void ResponseParser::feed(std::string_view bytes) {
  impl_->feed(bytes);
}

void ResponseParser::feed_end() {
  error_code incomplete;
  if (impl_->parser->is_header_done()) impl_->parser->put_eof(incomplete);
}

bool ResponseParser::done() const {
  return impl_->parser->is_done();
}

bool ResponseParser::reusable() const {
  return done() && impl_->parser->keep_alive() && !impl_->has_leftovers();
}

}  // namespace tenter
