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

/// By `Status`.
constexpr auto reasons = std::to_array<std::string_view>(
    {"", "this model takes no images. If the task depends on it, tell the user",
     "the model's server takes only so many images at a time, and only so many bytes of them",
     "the model's server refused it, or another that came with it"});

}  // namespace

bool SentImages::choose(History history, std::size_t encoded, const Quirks& quirks,
                        std::string_view provider) {
  first_changed_ = SIZE_MAX;
  if (terms_.refuses_images == quirks.refuses_images && terms_.max_images == quirks.max_images &&
      terms_.provider == provider && last_choice_stands(history)) {
    read_new_messages(history);
    return first_changed_ < encoded;
  }
  const SentImages earlier = std::exchange(*this, {});
  terms_ = {quirks.refuses_images, quirks.max_images, std::string{provider}};
  suspects_ = earlier.suspects_;
  read_new_messages(history);
  const auto changed = std::ranges::mismatch(earlier.entries_, entries_).in1;
  return changed != earlier.entries_.end() && changed->message < encoded;
}

SentImages::Suspects SentImages::refused_before(const Message& reply) const {
  if (string_in(reply.provider_data, all_refused_key) == terms_.provider) return Suspects::all;
  if (string_in(reply.provider_data, latest_refused_key) == terms_.provider)
    return Suspects::latest;
  return Suspects::none;
}

/// What a request has left out stays out only if that request got its reply.
bool SentImages::last_choice_stands(History history) const {
  if (!unconfirmed_) return true;
  if (messages_read_ == history.size()) return false;
  const Message& next = *history[messages_read_];
  return next.role == Role::assistant && refused_before(next) == *unconfirmed_;
}

void SentImages::read_new_messages(History history) {
  for (; messages_read_ < history.size(); ++messages_read_) {
    const Message& message = *history[messages_read_];
    for (const Image& image : message.images) {
      Entry& entry = entries_.emplace_back(Entry{messages_read_, image.base64().size()});
      load_ = {load_.count + 1, load_.bytes + entry.bytes};
      if (terms_.refuses_images) leave_out(entry, Status::unsupported);
      if (entry.bytes > terms_.max_images.bytes) leave_out(entry, Status::over_limit);
    }
    if (message.role != Role::assistant) continue;
    settle_request(refused_before(message));
    first_new_ = entries_.size();
  }
  const ImageLoad confirmed = load_;
  settle_request(suspects_);
  unconfirmed_ = load_ == confirmed ? std::nullopt : std::optional{suspects_};
}

/// For the request that the entries from `first_new_` were the first to go with.
void SentImages::settle_request(Suspects refused) {
  if (refused != Suspects::none) {
    for (Entry& entry :
         std::span{entries_}.subspan(refused == Suspects::all ? first_sent_ : first_new_))
      leave_out(entry, Status::refused);
  }
  const auto exceeds = [&](std::size_t divisor) {
    return load_.count > terms_.max_images.count / divisor ||
           load_.bytes > terms_.max_images.bytes / divisor;
  };
  if (!exceeds(1)) return;
  // Earlier ones go down to half the limit, since each change loses the provider's cache.
  for (; exceeds(first_sent_ < first_new_ ? 2 : 1); ++first_sent_)
    leave_out(entries_[first_sent_], Status::over_limit);
}

void SentImages::leave_out(Entry& entry, Status status) {
  if (entry.status != Status::sent) return;
  entry.status = status;
  first_changed_ = std::min(first_changed_, entry.message);
  load_ = {load_.count - 1, load_.bytes - entry.bytes};
}

Message SentImages::as_sent(const Message& message, std::size_t index) const {
  Message sent = message;
  sent.images.clear();
  auto entry = std::ranges::lower_bound(entries_, index, {}, &Entry::message);
  for (const Image& image : message.images) {
    const Status status = (entry++)->status;
    if (status == Status::sent) {
      sent.images.push_back(image);
    } else {
      append_line(sent.text, fmt::format("[An image ({}) is left out: {}.]", to_string(image),
                                         reasons.at(static_cast<std::size_t>(status))));
    }
  }
  return sent;
}

bool SentImages::suspect_more(History history) {
  if (load_.count == 0) return false;
  const auto latest =
      std::ranges::find(entries_.rbegin(), entries_.rend(), Status::sent, &Entry::status);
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
