#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/sql_store.hpp"

struct pg_conn;
struct pg_result;

namespace tenter::postgres {

/// Between attempts to reach a database that is away.
inline constexpr std::chrono::milliseconds retry_pause{100};

struct Address {
  /// Throws `std::invalid_argument`, whose message does not repeat the URL.
  Address(std::string database_url, std::string application_name);

  std::string url;
  /// Its host and name, for messages. Never the password.
  std::string description;
  /// Tells this store's connections from all others.
  std::string application;
  bool has_several_hosts = false;
  /// While this holds, connections fail at once, and do not each wait out a silent server.
  std::function<bool()> is_given_up = [] { return false; };
  /// Called when a server that answers cannot store a change, as when its disk is full.
  std::function<void()> on_failed_write = [] {};
};

/// The database refused a statement, and the transaction was rolled back.
class Refusal : public JournalError {
 public:
  Refusal(const std::string& message, std::string_view sql_state);

  /// A race with another transaction was lost, and a second try may win.
  bool may_pass;
  /// Counted from the transaction's first.
  std::size_t statement = 0;
};

/// A connection for one thread, on which it blocks. It connects when it is first needed, and again
/// after an `Outage`.
class Connection {
 public:
  enum class Use { read, write };

  /// `patience` is for the server's silence.
  Connection(const Address& address, Use use, Duration patience = std::chrono::seconds{10})
      : address_{address}, use_{use}, patience_{patience} {}

  /// Connects, unless it is connected and the server has not hung up. Returns whether it did.
  bool open();

  /// One transaction, sent whole, so that the server holds no lock while it waits for us.
  std::vector<Rows> transact(std::span<const Statement* const> statements);
  std::vector<Rows> transact(const Statements& statements);
  /// Any number of statements with no parameters, as one transaction.
  void run_script(const std::string& sql);

  /// The payloads that other connections have sent to the channels that this one listens to.
  std::vector<std::string> take_notifications();
  [[nodiscard]] int socket() const;

 private:
  struct Close {
    void operator()(pg_conn* connection) const;
    void operator()(pg_result* result) const;
  };
  using Result = std::unique_ptr<pg_result, Close>;

  void connect();
  const std::string& prepared(const Statement& statement);
  void send(const Statement& statement);
  std::vector<Rows> receive();
  void finish_simple_command();
  Result next_result();
  void exchange(bool has_output);
  Refusal refusal_in(const pg_result& result);
  void check(int success);
  [[noreturn]] void fail(std::string_view cause);

  const Address& address_;
  Use use_;
  Duration patience_;
  std::unique_ptr<pg_conn, Close> connection_;
  /// Each statement's name on the server.
  std::map<std::string, std::string, std::less<>> names_;
};

}  // namespace tenter::postgres
