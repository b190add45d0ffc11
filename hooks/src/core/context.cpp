#include <boost/asio/recycling_allocator.hpp>

#include <tenter/hooks/context.hpp>

namespace tenter {

std::string_view to_string(Outcome outcome) {
  switch (outcome) {
    case Outcome::ok:
      return "ok";
    case Outcome::error:
      return "error";
    case Outcome::skipped:
      return "skipped";
    case Outcome::denied:
      return "denied";
    case Outcome::cancelled:
      return "cancelled";
    case Outcome::unknown:
      break;
  }
  return "unknown";
}

AfterToolContext::AfterToolContext(Invocation call, CallResult result)
    : Invocation{std::move(call)},
      result_{std::allocate_shared<CallResult>(asio::recycling_allocator<CallResult>{},
                                               std::move(result))} {}

}  // namespace tenter
