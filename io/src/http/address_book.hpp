#pragma once

#include <memory>
#include <string>
#include <vector>

#include <boost/asio/ip/tcp.hpp>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"

namespace tenter {

/// The addresses of one host. A burst of new connections shares one look-up.
class AddressBook {
 public:
  using Addresses = std::vector<asio::ip::tcp::endpoint>;

  AddressBook(std::string host, std::uint16_t port) : host_{std::move(host)}, port_{port} {}

  /// Throws `HttpError`. A deadline or a cancellation ends the wait at once, though the
  /// system's look-up cannot be stopped.
  Task<Addresses> find(Deadline deadline);

 private:
  struct Lookup;

  [[nodiscard]] std::shared_ptr<Lookup> start_lookup(const asio::any_io_executor& executor) const;

  std::string host_;
  std::uint16_t port_;
  std::shared_ptr<Lookup> latest_;
};

}  // namespace tenter
