#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/llm/message.hpp>

#include "providers/quirks.hpp"

namespace tenter {

/// Chooses which of a history's images a request holds: the latest that the server takes. The model
/// is told of each other one in text. The same history gives the same choice, also after a resume.
class SentImages {
 public:
  /// Returns whether the choice has changed for any of the first `encoded` messages. `provider`'s
  /// refusals count. `history` only grows, and as a rule only its new messages are read.
  bool choose(History history, std::size_t encoded, const Quirks& quirks,
              std::string_view provider);
  /// The message at `index` as it is sent.
  [[nodiscard]] Message as_sent(const Message& message, std::size_t index) const;
  [[nodiscard]] ImageLoad load() const { return load_; }

  /// A refusal does not say which image is at fault, so the next choice leaves out those since the
  /// latest reply; or, after that, all. Returns false if the request had none.
  bool suspect_more(History history);
  /// The request has failed without them too.
  void forget_suspicion() { suspects_ = Suspects::none; }
  /// The request has gone through without them, so its reply keeps them out of later ones. Returns
  /// whether there were any.
  bool confirm_suspicion(Message& reply, std::string_view provider);

 private:
  enum class Suspects { none, latest, all };
  enum class Status { sent, unsupported, over_limit, refused };

  struct Entry {
    std::size_t message = 0;
    std::size_t bytes = 0;
    Status status = Status::sent;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  /// What the choice depends on, beside the history.
  struct Terms {
    bool refuses_images = false;
    ImageLoad max_images;
    std::string provider;
  };

  [[nodiscard]] Suspects refused_before(const Message& reply) const;
  [[nodiscard]] bool last_choice_stands(History history) const;
  void read_new_messages(History history);
  void settle_request(Suspects refused);
  void leave_out(Entry& entry, Status status);

  Terms terms_;
  std::vector<Entry> entries_;
  ImageLoad load_;
  std::size_t messages_read_ = 0;
  /// In `entries_`: the first since the latest reply; and the one before which none is sent.
  std::size_t first_new_ = 0;
  std::size_t first_sent_ = 0;
  /// The earliest message that the choice in hand has taken an image from.
  std::size_t first_changed_ = SIZE_MAX;
  /// The suspects of the last request, if it left out more than the replies before it call for.
  std::optional<Suspects> unconfirmed_;
  Suspects suspects_ = Suspects::none;
};

}  // namespace tenter
