#pragma once

#include "support/program.hpp"
#include "support/test_server.hpp"

namespace tenter::test {

struct Answer {
  /// 0 if the connection closed first.
  int status = 0;
  std::string head;
  std::string body;

  [[nodiscard]] json::object object() const { return json::parse(body).as_object(); }
  [[nodiscard]] std::vector<json::object> data() const;
};

/// A connection to a port on loopback. Its calls block.
class Client {
 public:
  explicit Client(int port);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void send(std::string_view bytes) const;
  /// Of a stream, only the head.
  Answer answer();
  /// The next chunk of a stream; empty at its end.
  std::string chunk();
  /// The stored events, up to the next of `type`.
  std::vector<json::object> events_until(std::string_view type);

  /// The deltas that `events_until` has passed.
  std::string streamed_text;

 private:
  std::string take(std::string_view end);
  std::string take(std::size_t bytes);
  bool read_more();

  int socket_;
  std::string unread_;
  std::string events_;
};

/// The built `tenter serve`, on a port of its own.
struct Served : Cli {
  Served();

  /// The flags of the first start hold for later ones.
  void start(const Strings& more_flags = {});
  void start_scripted(const std::string& script, Strings more_flags = {});
  void start_with(const TestServer& model, Strings more_flags = {});
  /// Adds a key to the file that the server is given.
  std::string add_key(const std::string& tenant, const std::string& name, const std::string& roles);

  [[nodiscard]] std::string request_text(const std::string& line, const std::string& body = "",
                                         const std::string& headers = "") const;
  /// `line` is a method and a path.
  Answer ask(const std::string& line, const std::string& body = "",
             const std::string& headers = "") const;
  [[nodiscard]] std::string create(const std::string& folder = "work") const;
  Answer send(const std::string& id, const std::string& text = "Go.",
              const std::string& if_busy = "queue") const;
  [[nodiscard]] std::unique_ptr<Client> watch(const std::string& id,
                                              const std::string& headers = "") const;
  /// Sends a message to a new session, and gives the events of its run.
  [[nodiscard]] std::vector<json::object> run(const std::string& folder = "work") const;
  json::object await_status(const std::string& id, std::string_view status) const;

  /// Goes before the program, such as a shell that sets a limit.
  Strings launcher;
  Strings flags;
  std::string key = "the-operators-key";
  std::optional<Program> program;
  int port = 0;
};

std::vector<json::object> of_type(std::vector<json::object> events, std::string_view type);

}  // namespace tenter::test
