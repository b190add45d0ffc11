#include "http/address_book.hpp"

#include <fmt/format.h>

#include <tenter/io/condition.hpp>
#include <tenter/io/http.hpp>

namespace tenter {
namespace {

constexpr Duration lookup_lifetime = std::chrono::seconds{30};

}  // namespace

struct AddressBook::Lookup {
  Deadline expiry = deadline_after(lookup_lifetime);
  Condition finished;
  bool done = false;
  boost::system::error_code error;
  Addresses addresses;
};

Task<AddressBook::Addresses> AddressBook::find(Deadline deadline) {
  boost::system::error_code is_name;
  const auto literal = asio::ip::make_address(host_, is_name);
  if (!is_name) co_return Addresses{{literal, port_}};

  if (!latest_ || latest_->error || Clock::now() >= latest_->expiry) {
    latest_ = start_lookup(co_await asio::this_coro::executor);
  }
  const std::shared_ptr<Lookup> lookup = latest_;
  while (!lookup->done && Clock::now() < deadline) co_await lookup->finished.wait(deadline);

  if (lookup->done && !lookup->error) co_return lookup->addresses;
  throw HttpError{lookup->error == asio::error::host_not_found ? HttpError::Kind::permanent
                                                               : HttpError::Kind::transient,
                  fmt::format("cannot find the host {} ({}); check its spelling and the network",
                              host_, lookup->done ? lookup->error.message() : "timed out")};
}

std::shared_ptr<AddressBook::Lookup> AddressBook::start_lookup(
    const asio::any_io_executor& executor) const {
  auto lookup = std::make_shared<Lookup>();
  auto resolver = std::make_shared<asio::ip::tcp::resolver>(executor);
  resolver->async_resolve(host_, std::to_string(port_), asio::ip::tcp::resolver::numeric_service,
                          [lookup, resolver](boost::system::error_code error, const auto& found) {
                            lookup->done = true;
                            lookup->error = error;
                            lookup->addresses.assign(found.begin(), found.end());
                            lookup->finished.notify_all();
                          });
  return lookup;
}

}  // namespace tenter
