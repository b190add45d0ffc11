#include "webhooks/webhook_sender.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "log/log.hpp"
#include "text/digest.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t places_per_endpoint = 16;
constexpr Duration round_interval = 500ms;
constexpr Duration request_timeout = 15s;
constexpr Duration max_backoff = 1h;
constexpr Duration max_age = 72h;

std::string name_of(const Webhook& webhook) {
  return sha256({webhook.url, " ", webhook.tenant});
}

bool hears(const Webhook& webhook, const std::string& tenant) {
  return webhook.tenant.empty() || webhook.tenant == tenant;
}

/// The rest of a URL may be a secret.
std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find_first_of("/?", url.find("//") + 2));
}

/// The jitter keeps what failed together from coming back together.
Duration backoff_after(const Delivery& delivery) {
  const Duration delay =
      std::min<Duration>(1s * (1U << std::min(delivery.attempts - 1, 16)), max_backoff);
  return delay + delay / 1024 * static_cast<int>(std::hash<std::string>{}(delivery.id) % 256);
}

/// What may still be told of a deleted session: nothing that a person, a model or a tool wrote.
json::object without_content(const json::object& event) {
  json::object bare{{"deleted", true}};
  for (const char* key : {"type", "session_id", "tenant", "message_id", "approval_id", "call_id",
                          "status", "usage"}) {
    if (const json::value* value = event.if_contains(key)) bare[key] = *value;
  }
  return bare;
}

HttpHeaders headers_for(const Delivery& delivery, const std::vector<std::string>& keys) {
  const std::string time = std::to_string(std::chrono::system_clock::now().time_since_epoch() / 1s);
  const std::string content = fmt::format("{}.{}.{}", delivery.id, time, delivery.body);
  std::string signatures;
  for (const std::string& key : keys)
    signatures += (signatures.empty() ? "v1," : " v1,") + hmac_sha256(key, content);
  return {{"Content-Type", "application/json"},
          {"webhook-id", delivery.id},
          {"webhook-timestamp", time},
          {"webhook-signature", signatures}};
}

}  // namespace

bool WebhookSender::has_listener(const std::string& tenant) const {
  return source_ &&
         std::ranges::any_of(source_(), [&](const Webhook& one) { return hears(one, tenant); });
}

void WebhookSender::add_deliveries(Statements& statements, const std::string& tenant,
                                   const Event& event, const json::object& more) const {
  std::set<std::string> names;
  for (const Webhook& webhook : source_()) {
    if (hears(webhook, tenant)) names.insert(name_of(webhook));
  }
  json::object body = to_json(event);
  body.insert(more.begin(), more.end());
  body["tenant"] = tenant;
  const std::string text = json::serialize(body);
  const std::string bare = json::serialize(without_content(body));
  for (const std::string& name : names)
    statements.push_back(Outbox::insertion(name, std::string{event.session_id}, text, bare));
}

void WebhookSender::wake() {
  may_have_work_ = true;
  woken_.notify_all();
}

void WebhookSender::start(const asio::any_io_executor& executor) {
  if (source_) rounds_.spawn(executor, run());
}

Task<> WebhookSender::stop(Deadline deadline) {
  is_stopped_ = true;
  wake();
  co_await rounds_.finish(deadline);
  co_await deliveries_.finish(deadline);
}

Task<> WebhookSender::run() {
  for (bool is_last = false; !is_last;) {
    is_last = is_stopped_;
    may_have_work_ = false;
    try {
      follow_source();
      co_await renew_and_expire();
      if (!endpoints_.empty()) {
        for (std::string& name : co_await outbox_.endpoints_with_work()) {
          if (const auto found = endpoints_.find(name); found != endpoints_.end())
            co_await fill_places(found->second, std::move(name));
        }
      }
    } catch (const std::exception& error) {
      log_debug("{}", printable_line(error.what()));  // The host loop logs an outage.
    }
    if (!may_have_work_ && !is_last) co_await woken_.wait(deadline_after(round_interval));
  }
}

Task<> WebhookSender::renew_and_expire() {
  if (Clock::now() >= next_renewal_) {
    next_renewal_ = deadline_after(Outbox::lease / 4);
    std::vector<std::string> ids;
    for (const auto& [name, endpoint] : endpoints_)
      ids.insert(ids.end(), endpoint->under_way.begin(), endpoint->under_way.end());
    if (!ids.empty()) co_await outbox_.postpone(std::move(ids), Outbox::lease);
  }
  if (Clock::now() < next_sweep_) co_return;
  next_sweep_ = deadline_after(1min);
  if (const std::size_t count = co_await outbox_.give_up(max_age))
    log_error("{} webhook deliveries are given up after three days", count);
}

void WebhookSender::follow_source() {
  if (source_() == known_) return;
  known_ = source_();
  const auto earlier = std::exchange(endpoints_, {});
  for (const Webhook& webhook : known_) {
    const auto [entry, is_new] = endpoints_.try_emplace(name_of(webhook));
    auto& [name, endpoint] = *entry;
    if (is_new) {
      endpoint = earlier.contains(name) ? earlier.at(name)
                                        : std::make_shared<Endpoint>(Endpoint{webhook.url});
      endpoint->keys.clear();
    }
    endpoint->keys.push_back(
        from_base64(webhook.secret.substr(webhook.secret.find('_') + 1)).value_or(""));
  }
}

Task<> WebhookSender::fill_places(std::shared_ptr<Endpoint> endpoint, std::string name) {
  const std::size_t room = places_per_endpoint - endpoint->under_way.size();
  if (room == 0) co_return;
  const auto executor = co_await asio::this_coro::executor;
  for (Delivery& delivery : co_await outbox_.take(std::move(name), room)) {
    if (endpoint->under_way.insert(delivery.id).second)
      deliveries_.spawn(executor, deliver(endpoint, std::move(delivery)));
  }
}

Task<> WebhookSender::deliver(std::shared_ptr<Endpoint> endpoint, Delivery delivery) {
  const std::string failure = co_await post(*endpoint, delivery);
  if (std::exchange(endpoint->is_failing, !failure.empty()) != !failure.empty() && !is_stopped_) {
    if (failure.empty()) {
      log_info("the webhook at {} works again", origin_of(endpoint->url));
    } else {
      log_warning("the webhook at {} fails, and is tried again later: {}", origin_of(endpoint->url),
                  printable_line(failure));
    }
  }
  endpoint->under_way.erase(delivery.id);
  try {
    std::vector ids{delivery.id};
    Task<> settle = failure.empty() ? outbox_.remove(delivery.id)
                                    : outbox_.postpone(std::move(ids), backoff_after(delivery));
    co_await uncancellable(std::move(settle));
  } catch (const JournalError& error) {
    log_debug("{}", printable_line(error.what()));  // It is sent again when its lease has run out.
  }
  wake();
}

Task<std::string> WebhookSender::post(Endpoint& endpoint, const Delivery& delivery) {
  try {
    if (!endpoint.client) {
      HttpClient client = co_await blocking(
          [url = endpoint.url] { return HttpClient{url, {.timeout = request_timeout}}; });
      if (!endpoint.client) endpoint.client = std::move(client);
    }
    const HttpResponse response = co_await interruptible(
        endpoint.client->send("POST", "", delivery.body, headers_for(delivery, endpoint.keys)));
    co_return response.ok() ? "" : fmt::format("it answered {}", response.status);
  } catch (...) {
    co_return current_exception_text();
  }
}

}  // namespace tenter
