#pragma once

#include <chrono>
#include <deque>
#include <thread>

#include <boost/asio/io_context.hpp>

namespace tenter::app {

/// A loop that hangs answers no request and no signal. The thread that this gives logs that, and
/// ends the process after `patience`, so that its supervisor can start another.
[[nodiscard]] std::jthread watch_for_hangs(std::deque<boost::asio::io_context>& loops,
                                           std::chrono::seconds patience);

}  // namespace tenter::app
