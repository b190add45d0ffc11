#include "web/download.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/deadline.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "async/blocking.hpp"
#include "async/clock.hpp"
#include "http/endpoint.hpp"
#include "network/tenant_places.hpp"
#include "proxy/page_url.hpp"
#include "web/media_type.hpp"

namespace tenter {
namespace {

/// At once, for a tenant and for a process without tenants. Each may hold tens of megabytes.
constexpr std::size_t max_tenant_downloads = 8;
constexpr std::size_t max_downloads = 32;

struct Response final : ResponseReader {
  explicit Response(std::size_t limit) : max_bytes{limit} {}

  void on_head(const ResponseHead& head) override {
    using boost::algorithm::to_lower_copy;
    page.status = head.status();
    page.content_type = to_lower_copy(std::string{head.header("Content-Type")});
    page.content_encoding = to_lower_copy(std::string{head.header("Content-Encoding")});
    if (page.status / 100 == 3) location = head.header("Location");
    wants_body = location.empty() && format_of(page.content_type) != PageFormat::binary;
  }
  void on_body(std::string_view bytes) override { page.body += bytes; }
  [[nodiscard]] bool satisfied() const override {
    return !wants_body || page.body.size() > max_bytes;
  }

  std::size_t max_bytes;
  Download page;
  std::string location;
  bool wants_body = true;
};

Task<Response> get(Url url, ProxyRoute route, std::string tenant, std::size_t max_bytes) {
  static TenantPlaces places;
  const std::size_t share = tenant.empty() ? max_downloads : max_tenant_downloads;
  Response response{max_bytes};
  response.page.place = co_await shielded(places.take(tenant, share));
  HttpEndpointOptions options{
      .url = std::move(url),
      .headers = {{"Accept", "text/markdown, text/html;q=0.9, */*;q=0.8"},
                  {"Accept-Encoding", "gzip, deflate"}},
      .route = HttpRoute{std::move(route.addresses), std::move(route.next_proxy)}};
  // It loads the system's certificates.
  const auto endpoint =
      co_await slow_blocking([&] { return std::make_unique<HttpEndpoint>(std::move(options)); });
  co_await endpoint->send({.method = "GET"}, response);
  co_return response;
}

Task<ProxyRoute> route_to(const Url& url, HostRouter& router) {
  const Destination to{url.host, url.port};
  ProxyRoute route = co_await shielded(router.route(to, url.secure));
  if (!route.refusal.empty()) throw std::runtime_error{route.refusal};
  if (route.addresses.empty()) {
    throw std::runtime_error{
        fmt::format("cannot find the {}; check its spelling and the network",
                    route.next_proxy ? "proxy " + route.next_proxy->host : "host " + url.host)};
  }
  co_return route;
}

std::string redirected(const std::string& url, std::string_view location) {
  std::string next = resolve_link(url, location);
  if (destination_of(next)) return next;
  throw std::runtime_error{fmt::format(
      "it redirects to \"{}\", which is not a plain http or https URL; use another source",
      printable_line(preview(location.substr(location.rfind('@') + 1), 200)))};
}

}  // namespace

Task<Download> download(std::string url, HostRouter& router, FetchLimits limits) {
  Duration time_left = limits.timeout;
  for (int redirects = 0; redirects <= limits.max_redirects; ++redirects) {
    const Url parts = page_url(url);
    ProxyRoute route = co_await route_to(parts, router);
    const Deadline deadline = deadline_after(time_left);
    Response response{0};
    try {
      response = co_await with_deadline(
          deadline, get(parts, std::move(route), router.tenant, limits.max_bytes));
    } catch (const TimedOut&) {
      throw std::runtime_error{
          fmt::format("{} did not finish its answer in {}; try later, or use another source",
                      parts.authority(), duration_text(limits.timeout))};
    }
    time_left = deadline - Clock::now();
    if (response.location.empty()) {
      response.page.url = std::move(url);
      co_return std::move(response.page);
    }
    url = redirected(url, response.location);
  }
  throw std::runtime_error{fmt::format(
      "it redirects more than {} times, as a page does that needs cookies; use another source",
      limits.max_redirects)};
}

}  // namespace tenter
