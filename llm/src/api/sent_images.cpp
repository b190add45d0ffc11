#include "api/sent_images.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

// In a reply's `provider_data`: the provider that has refused the images since the reply before;
// and the one that has refused all so far.
constexpr std::string_view latest_refused_key = "refused_latest_images";
constexpr std::string_view all_refused_key = "refused_earlier_images";

/// By `Fate`.
constexpr auto reasons = std::to_array<std::string_view>(
    {"", "this model takes no images. If the task depends on it, tell the user",
     "the model's server takes only so many images at a time, and only so many bytes of them",
     "the model's server refused it, or another that came with it"});

}  // namespace

bool SentImages::choose(History history, std::size_t encoded, const Quirks& quirks,
                        std::string_view provider) {
  const std::vector<Entry> earlier = std::exchange(entries_, {});
  load_ = {};
  std::size_t first_new = 0;
  for (std::size_t index = 0; index < history.size(); ++index) {
    const Message& message = *history[index];
    for (const Image& image : message.images) {
      Entry& entry = entries_.emplace_back(Entry{index, image.base64().size()});
      load_ = {load_.count + 1, load_.bytes + entry.bytes};
      if (quirks.refuses_images) leave_out(entry, Fate::unsupported);
      if (entry.bytes > quirks.max_images.bytes) leave_out(entry, Fate::over_limit);
    }
    if (message.role != Role::assistant) continue;
    Suspects refused = Suspects::none;
    if (string_in(message.provider_data, latest_refused_key) == provider)
      refused = Suspects::latest;
    if (string_in(message.provider_data, all_refused_key) == provider) refused = Suspects::all;
    settle_request(std::exchange(first_new, entries_.size()), refused, quirks);
  }
  settle_request(first_new, suspects_, quirks);
  const auto changed = std::ranges::mismatch(earlier, entries_).in1;
  return changed != earlier.end() && changed->message < encoded;
}

/// For the request that the entries from `first_new` were the first to go with.
void SentImages::settle_request(std::size_t first_new, Suspects refused, const Quirks& quirks) {
  if (refused != Suspects::none) {
    for (Entry& entry : std::span{entries_}.subspan(refused == Suspects::all ? 0 : first_new))
      leave_out(entry, Fate::refused);
  }
  const auto exceeds = [&](std::size_t divisor) {
    return load_.count > quirks.max_images.count / divisor ||
           load_.bytes > quirks.max_images.bytes / divisor;
  };
  if (!exceeds(1)) return;
  // Earlier ones go down to half the limit, since each change loses the provider's cache.
  for (std::size_t i = 0; exceeds(i < first_new ? 2 : 1); ++i)
    leave_out(entries_[i], Fate::over_limit);
}

void SentImages::leave_out(Entry& entry, Fate fate) {
  if (entry.fate != Fate::sent) return;
  entry.fate = fate;
  load_ = {load_.count - 1, load_.bytes - entry.bytes};
}

Message SentImages::as_sent(const Message& message, std::size_t index) const {
  Message sent = message;
  sent.images.clear();
  auto entry = std::ranges::lower_bound(entries_, index, {}, &Entry::message);
  for (const Image& image : message.images) {
    const Fate fate = (entry++)->fate;
    if (fate == Fate::sent) {
      sent.images.push_back(image);
    } else {
      append_line(sent.text, fmt::format("[An image ({}) is left out: {}.]", to_string(image),
                                         reasons.at(static_cast<std::size_t>(fate))));
    }
  }
  return sent;
}

bool SentImages::suspect_more(History history) {
  if (load_.count == 0) return false;
  const auto latest =
      std::ranges::find(entries_.rbegin(), entries_.rend(), Fate::sent, &Entry::fate);
  const bool is_new =
      std::ranges::count(history.subspan(latest->message), Role::assistant, &Message::role) == 0;
  suspects_ = is_new ? Suspects::latest : Suspects::all;
  return true;
}

bool SentImages::confirm_suspicion(Message& reply, std::string_view provider) {
  if (suspects_ == Suspects::none) return false;
  reply.provider_data[suspects_ == Suspects::all ? all_refused_key : latest_refused_key] = provider;
  suspects_ = Suspects::none;
  return true;
}

}  // namespace tenter
