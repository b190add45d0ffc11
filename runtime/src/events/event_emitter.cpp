
#include <tenter/runtime/events.hpp>

#include "log/log.hpp"
#include "text/exception_text.hpp"

namespace tenter {

EventEmitter::Subscription EventEmitter::subscribe(Listener listener) {
  const auto subscription = Subscription{++subscriptions_};
  auto next = std::make_shared<Listeners>(*listeners_);
  next->emplace_back(subscription, std::make_shared<const Listener>(std::move(listener)));
  listeners_ = std::move(next);
  return subscription;
}

void EventEmitter::unsubscribe(Subscription subscription) {
  auto next = std::make_shared<Listeners>(*listeners_);
  std::erase_if(*next, [&](const auto& entry) { return entry.first == subscription; });
  listeners_ = std::move(next);
}

void EventEmitter::emit(const Event& event) const {
  const auto listeners = listeners_;  // A listener may change the list.
  for (const auto& [subscription, listener] : *listeners) {
    try {
      (*listener)(event);
    } catch (...) {
      log_error("a listener for {} threw: {}", to_string(event.type),
                printable_line(current_exception_text()));
    }
  }
}

}  // namespace tenter
