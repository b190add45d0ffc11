// Stands in for a company's service in the examples: JSON over HTTP, on loopback.
#pragma once

#include <functional>
#include <string>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace stub {

namespace asio = boost::asio;
namespace json = boost::json;
using asio::use_awaitable;
using asio::ip::tcp;
using Handler = std::function<json::value(const json::value&)>;

/// Until the client hangs up, or the handler throws.
inline tenter::Task<> answer(tcp::socket socket, Handler handler) {
  const std::string length = "Content-Length: ";
  for (std::string input;;) {
    const std::size_t head = co_await asio::async_read_until(
        socket, asio::dynamic_buffer(input, 1U << 20U), "\r\n\r\n", use_awaitable);
    const std::size_t end = head + std::stoul(input.substr(input.find(length) + length.size()));
    co_await asio::async_read(socket, asio::dynamic_buffer(input, end), use_awaitable);
    const std::string body = json::serialize(handler(json::parse(input.substr(head, end - head))));
    input.erase(0, end);
    std::string reply = "HTTP/1.1 200 OK\r\n" + length;
    reply.append(std::to_string(body.size())).append("\r\n\r\n").append(body);
    co_await asio::async_write(socket, asio::buffer(reply), use_awaitable);
  }
}

inline tenter::Task<> accept(tcp::acceptor acceptor, Handler handler) {
  while (true) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    asio::co_spawn(acceptor.get_executor(), answer(std::move(socket), handler), asio::detached);
  }
}

/// Serves for as long as the loop lives, and gives the URL.
inline std::string serve(const asio::any_io_executor& loop, Handler handler) {
  tcp::acceptor acceptor{loop, {asio::ip::address_v4::loopback(), 0}};
  const auto port = acceptor.local_endpoint().port();
  asio::co_spawn(loop, accept(std::move(acceptor), std::move(handler)), asio::detached);
  return "http://127.0.0.1:" + std::to_string(port);
}

}  // namespace stub
